"""Turns a user's map into an array of 0 (free) and 1 (wall)."""

import reprlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gym_simplegrid.maps import MAPS, check_size

MapLike: TypeAlias = str | Sequence[str] | Sequence[Sequence[int]] | NDArray[Any]


class MapParser:
    """Reads a map's name, rows of text such as ``"0010"``, or rows of numbers."""

    @staticmethod
    def parse(rows: MapLike) -> NDArray[np.int8]:
        """A new ``(nrow, ncol)`` array. Raises ValueError if empty, ragged or not 0 and 1."""
        if isinstance(rows, str):
            if rows not in MAPS:
                raise ValueError(
                    f"unknown map {reprlib.repr(rows)}: give a list of rows or one of {list(MAPS)}"
                )
            rows = MAPS[rows]
        nrow, ncol = _shape(rows)
        if all(isinstance(row, str) for row in rows):
            # Each character that is not ASCII becomes one "?", so positions are kept.
            text = "".join(map(str, rows)).encode("ascii", "replace")
            cells = np.frombuffer(text, np.uint8).reshape(nrow, ncol)
            symbols: Sequence[object] = b"01"
        else:
            cells = np.asarray(rows, object if any(isinstance(r, str) for r in rows) else None)
            if cells.shape != (nrow, ncol):
                raise ValueError("the map's rows must be all strings or all flat lists of numbers")
            symbols = "01" if cells.dtype.kind == "U" else (0, 1)
        wall = cells == symbols[1]
        if not (known := wall | (cells == symbols[0])).all():
            row, col = divmod(int(known.argmin()), ncol)
            found = np.asarray(rows[row][col]).tolist()
            raise ValueError(
                f"the map has {found!r} at ({row}, {col}); a cell is 0 (free) or 1 (wall)"
            )
        return np.ascontiguousarray(wall, np.int8)


def _is_sequence(value: object) -> bool:
    return value.ndim > 0 if isinstance(value, np.ndarray) else isinstance(value, Sequence)


def _shape(rows: Any) -> tuple[int, int]:
    if not _is_sequence(rows) or (len(rows) and not _is_sequence(rows[0])):
        raise TypeError(f"a map is a list of rows such as ['00', '10'], got {reprlib.repr(rows)}")
    ncol = len(rows[0]) if len(rows) else 0
    check_size(len(rows), ncol)
    for index, row in enumerate(rows):
        if not _is_sequence(row) or len(row) != ncol:
            raise ValueError(
                f"the map is ragged: row 0 has {ncol} cells, but row {index} is {reprlib.repr(row)}"
            )
    if not ncol:
        raise ValueError("the map is empty")
    return len(rows), ncol
