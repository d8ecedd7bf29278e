"""Reads a table's time stamps as whole seconds since 1970."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]

from powerzoo._types import Floats
from powerzoo.data.tables import Table

SECONDS_PER_DAY = 86_400

# Of a period such as "01.01.2024 00:00 - 01.01.2024 01:00", this takes the start.
_STAMP = r"^(?P<day>[^:]*?)(?:[Tt ,]+(?P<clock>\d\d?:\d\d.*?))?(?: - .*)?$"
_CLOCK = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s*([ap]m)?\s*"
    r"(z|utc|gmt)?(?:([-+])([01]\d):?([0-5]\d)?)?"
)
_CLEAR_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_DAY_FIRST = {True: ("%d %m %Y", "%d %m %y"), False: ("%m %d %Y", "%m %d %y")}
_DAYS_A_BATCH = 1024
_YEARS_S = np.array(["1900", "2200"], "datetime64[s]").astype(np.int64)


@dataclass(frozen=True)
class Stamps:
    """Times in UTC and the smallest UTC offset among them, or times on an unknown clock."""

    seconds: Any  # (n_rows,) int64
    offset_s: int | None


def read_stamps(
    table: Table, zone: ZoneInfo | None, day_first: bool | None, mark_ends: bool
) -> Stamps:
    """The times of the rows. ``zone`` is that of stamps which carry no offset of their own."""
    wall_s, offsets_s = _wall_times(table, day_first, mark_ends)
    usable = (wall_s >= _YEARS_S[0]) & (wall_s < _YEARS_S[1])
    _refuse(table, ~usable, "is not a time from 1900 to 2199")
    wall_s = np.round(wall_s)  # spreadsheets turn 01:00 into 00:59:59.997
    has_offset = ~np.isnan(offsets_s)
    _refuse(table, has_offset != has_offset[0], "and the first time do not both give a UTC offset")
    if zone is None and not has_offset[0]:
        return Stamps(wall_s.astype(np.int64), None)
    if has_offset[0]:
        utc_s = wall_s - offsets_s
        if zone is not None:
            wall_s = _seconds(_index(utc_s).tz_localize("UTC").tz_convert(zone).tz_localize(None))
    else:
        # Of the hour that comes twice in autumn, the earlier rows are those of summer time.
        naive = _index(wall_s)
        is_summer = ~naive.duplicated(keep="first" if wall_s[0] <= wall_s[-1] else "last")
        utc_s = _seconds(naive.tz_localize(zone, is_summer, nonexistent="NaT").tz_convert(None))
        _refuse(table, np.isnan(utc_s), f"does not exist in {zone}, whose clocks skip that hour")
    return Stamps(utc_s.astype(np.int64), int((wall_s - utc_s).min()))


def gives_periods(table: Table) -> bool:
    """Whether the rows name both ends of their periods."""
    return " - " in spelled(table, 0)


def spelled(table: Table, index: int) -> str:
    """A row's time as the file gives it."""
    return repr(" ".join(str(column[index]) for column in table.time)[:60])


def _wall_times(table: Table, day_first: bool | None, mark_ends: bool) -> tuple[Floats, Floats]:
    """Times as the clock showed them, and their UTC offsets or NaN."""
    cells = table.time[0]
    if len(table.time) > 1 or not pa.types.is_timestamp(cells.type):
        cells = _joined(table)
        with suppress(pa.ArrowInvalid):  # ISO 8601 needs none of the work below
            cells = cells.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(cells.type):
        stamps = pd.DatetimeIndex(cells.to_pandas())
        wall_s = _seconds(stamps.tz_localize(None))
        utc_s = np.nan if stamps.tz is None else _seconds(stamps.tz_convert(None))
        return wall_s, np.round(wall_s - utc_s)

    parts = pc.extract_regex(cells.fill_null(""), _STAMP)
    days, clocks = (pc.struct_field(parts, [k]).fill_null("") for k in (0, 1))
    clock_s, offsets_s = _each_distinct(clocks, lambda texts: np.array(list(map(_clock, texts)))).T
    if not mark_ends:
        problem = "marks the end of a period: if every time does, pass stamps='end'"
        _refuse(table, clock_s == SECONDS_PER_DAY, problem)
    return _days(table, days, day_first) + clock_s, offsets_s


def _joined(table: Table) -> Any:
    """The stamps as text. Beside a column of clock times, a day may be stored as its midnight."""
    try:
        cells, *clocks = (column.cast(pa.string()) for column in table.time)
    except pa.ArrowException:
        table.fail(0, f"the time {spelled(table, 0)} is not a time")
    if not clocks:
        return cells
    days = pc.replace_substring_regex(cells, r"[T ]0?0:00(:00(\.0+)?)?$", "")
    return pc.binary_join_element_wise(days, *clocks, " ")


def _each_distinct(cells: Any, read: Callable[[list[str]], Floats]) -> Floats:
    """A year of rows spells only 366 days and a few clock times, so read each once."""
    encoded = cells.dictionary_encode()
    values: Floats = read(encoded.dictionary.to_pylist())[encoded.indices.to_numpy()]
    return values


def _clock(text: str) -> tuple[float, float]:
    """Seconds after midnight, and the UTC offset; NaN for what is absent or unreadable."""
    match = _CLOCK.fullmatch(text.lower() or "0:00")
    if not match:
        return np.nan, np.nan
    hour, minute, second, half, is_utc, sign, offset_hours, offset_minutes = match.groups("")
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    clock_s = 3600 * hours + 60 * int(minute) + float(second or 0)
    if clock_s > SECONDS_PER_DAY or (half and int(hour) > 12):
        return np.nan, np.nan
    offset_s = 3600 * int(offset_hours or 0) + 60 * int(offset_minutes or 0)
    return clock_s, (-offset_s if sign == "-" else offset_s) if sign or is_utc else np.nan


def _days(table: Table, cells: Any, day_first: bool | None) -> Floats:
    """The midnights, by the one order of day and month that fits every row."""
    orders = (True, False) if day_first is None else (day_first,)
    readings = [_each_distinct(cells, partial(_midnights, day_first=order)) for order in orders]
    n_read = [np.isnan(np.append(reading, np.nan)).argmax() for reading in readings]
    if n_read == [len(cells)] * 2:
        problem = "may have the day or the month first: pass day_first=True or day_first=False"
        _refuse(table, readings[0] != readings[1], problem)
    return readings[int(np.argmax(n_read))]


def _midnights(texts: list[str], day_first: bool) -> Floats:
    """Reading stops soon after a failure, since pandas is slow to fail and one is enough."""
    seconds = np.full(len(texts), np.nan)
    for start in range(0, len(texts), _DAYS_A_BATCH):
        batch = slice(start, start + _DAYS_A_BATCH)
        seconds[batch] = _batch_of_midnights(texts[batch], day_first)
        if np.isnan(seconds[batch]).any():
            break
    return seconds


def _batch_of_midnights(texts: list[str], day_first: bool) -> Floats:
    words = pd.Index(
        [re.sub(r"[-/., ]+", " ", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", t)) for t in texts]
    ).str.strip()
    seconds = np.full(len(texts), np.nan)
    for spelling in (*_DAY_FIRST[day_first], *_CLEAR_DAYS):
        # pandas reads "now" and "today" whatever the format.
        if (unread := np.isnan(seconds) & ~words.str.isalpha()).any():
            days = pd.to_datetime(words[unread], format=spelling, errors="coerce")
            seconds[unread] = _seconds(days)
    return seconds


def _index(seconds: Floats) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(seconds.astype(np.int64).astype("datetime64[s]"))


def _seconds(stamps: pd.DatetimeIndex) -> Floats:
    return np.asarray((stamps.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s"))


def _refuse(table: Table, bad: Any, problem: str) -> None:
    if bad.any():
        index = int(bad.argmax())
        table.fail(index, f"the time {spelled(table, index)} {problem}")
