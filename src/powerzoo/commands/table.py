"""Prints rows as aligned columns."""

from collections.abc import Sequence


def print_table(rows: Sequence[Sequence[object]], right_from: int | None = None) -> None:
    """Columns from ``right_from`` on hold numbers, and are aligned to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    first_number = len(widths) if right_from is None else right_from
    for row in cells:
        padded = [
            cell.rjust(width) if k >= first_number else cell.ljust(width)
            for k, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        print("  ".join(padded).rstrip())
