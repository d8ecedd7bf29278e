"""Reads a table's cells as numbers, with a decimal point or a decimal comma."""

import reprlib
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]

from powerzoo._types import Floats
from powerzoo.data.errors import DataFileError
from powerzoo.data.tables import Table

_NUMERIC_KINDS = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)
_MISSING = ["", "-", "nan", "na", "n/a", "#n/a", "n/e", "null", "none"]
_OTHER_MARK = {".": ",", ",": "."}
_GROUP_MARKS = " '\u2019\u00a0\u202f"
_NEGATIVE = "^(?:\u2212(.+)|[(](.+)[)]|(.+)-)$"


def read_numbers(table: Table, decimal: str | None) -> dict[str, Floats]:
    """Each column as floats, with NaN where a cell is empty or says that it has no value."""
    numbers, texts = {}, {}
    for name, cells in table.columns.items():
        kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        if any(is_kind(kind) for is_kind in _NUMERIC_KINDS):
            numbers[name] = _floats(cells)
        elif "string" in str(kind) and not pa.types.is_nested(kind):
            texts[name] = cells.cast(pa.string())
        else:
            raise DataFileError(f"{table.path}: {name!r} holds {kind}, not numbers")
    return numbers | _from_text(table, texts, decimal)


def _from_text(table: Table, texts: dict[str, Any], decimal: str | None) -> dict[str, Floats]:
    if (decimal or table.decimal) == ".":
        with suppress(pa.ArrowInvalid):  # plain numbers need none of the work below
            return {name: _floats(cells) for name, cells in texts.items()}
    texts = {name: _tidied(cells) for name, cells in texts.items()}
    # One mark serves the whole file, so "12,5" in one column settles "1.234" in another.
    misfits = {
        mark: [(name, k) for name, cells in texts.items() for k in _first_misfit(cells, mark)]
        for mark in decimal or ".,"
    }
    fitting = [mark for mark, found in misfits.items() if not found]
    if not fitting:
        earliest = [min(found, key=lambda misfit: misfit[1]) for found in misfits.values()]
        name, index = max(earliest, key=lambda misfit: misfit[1])
        cell = reprlib.repr(table.columns[name][index].as_py())
        table.fail(index, f"{name!r} is {cell}, which is not a number written like the others")
    if len(fitting) > 1:
        for name, cells in texts.items():
            unclear = pc.match_substring_regex(cells, "," if table.decimal else "[.,]")
            if (index := pc.index(unclear, True).as_py()) >= 0:
                table.fail(
                    index,
                    f"{name!r} is {cells[index].as_py()!r}, where the mark may set off decimals "
                    "or thousands: pass decimal='.' or decimal=','",
                )
    return {name: _floats(_plain(cells, fitting[0])) for name, cells in texts.items()}


def _tidied(cells: Any) -> Any:
    """With null for a missing value, and a leading hyphen for every kind of minus."""
    cells = pc.ascii_lower(pc.utf8_trim_whitespace(cells))
    cells = pc.if_else(pc.is_in(cells, pa.array(_MISSING, cells.type)), None, cells)
    if pc.any(pc.match_substring_regex(cells, "^[\u2212(]|-$")).as_py():
        return pc.replace_substring_regex(cells, _NEGATIVE, r"-\1\2\3")
    return cells


def _first_misfit(cells: Any, mark: str) -> list[int]:
    whole = rf"\d+|[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}{_GROUP_MARKS}]\d{{3}})+"
    number = rf"^[-+]?(({whole})([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?$"
    index = pc.index(pc.match_substring_regex(cells, number), False).as_py()
    return [index] if index >= 0 else []


def _plain(cells: Any, mark: str) -> Any:
    ungrouped = pc.replace_substring_regex(cells, f"[{_OTHER_MARK[mark]}{_GROUP_MARKS}]", "")
    return pc.replace_substring(ungrouped, mark, ".")


def _floats(cells: Any) -> Floats:
    return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
