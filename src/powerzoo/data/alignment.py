"""Lays the rows of one or more files on a single run of whole, evenly stepped days."""

import math
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NoReturn

import numpy as np

from powerzoo._types import Floats, Indices
from powerzoo.data.errors import DataFileError
from powerzoo.data.profiles import resample
from powerzoo.data.stamps import SECONDS_PER_DAY, Stamps, spelled
from powerzoo.data.tables import MAX_VALUES, Table

_CLOCK_HINT = "If the times are local and the clocks changed, pass timezone=, as in 'Europe/Berlin'"


@dataclass(frozen=True)
class Recording:
    """One file's rows in time order. Each holds from its ``starts_s`` for ``step_s``."""

    table: Table
    order: Indices  # positions in the table
    starts_s: Any
    step_s: int
    offset_s: int | None
    values: dict[str, Floats]

    def fail(self, position: int, problem: str) -> NoReturn:
        index = int(self.order[position])
        self.table.fail(index, problem.replace("{time}", spelled(self.table, index)))


@dataclass(frozen=True)
class Aligned:
    start: date
    step_minutes: int
    values: dict[str, Floats]
    days_with_gaps: list[date]


def in_order(table: Table, stamps: Stamps, values: dict[str, Floats], mark_ends: bool) -> Recording:
    """Sort the rows and find their step. A time that comes twice or out of step is an error."""
    order = np.argsort(stamps.seconds, kind="stable")
    seconds = stamps.seconds[order]
    steps_s = np.diff(seconds)
    if not steps_s.all():
        earlier, later = order[steps_s.argmin() :][:2]
        hint = f". {_CLOCK_HINT}" if stamps.offset_s is None else ""
        twin = f"a duplicate of row {table.rows[earlier]}"
        table.fail(later, f"the time {spelled(table, later)} is {twin}{hint}")
    lengths, counts = np.unique(steps_s, return_counts=True)
    step_s = int(lengths[counts.argmax()])
    in_time = {name: column[order] for name, column in values.items()}
    starts_s = seconds - step_s * mark_ends
    recording = Recording(table, order, starts_s, step_s, stamps.offset_s, in_time)
    if (uneven := np.flatnonzero(steps_s % step_s)).size:
        recording.fail(
            uneven[0] + 1,
            f"the time {{time}} is {_span(steps_s[uneven[0]])} after the one before it, "
            f"where the file's step is {_span(step_s)}",
        )
    return recording


def align(recordings: list[Recording], gaps: str, longest_step_minutes: int) -> Aligned:
    """The days that every column covers. Files that share a column continue each other."""
    offset_s = _common_offset(recordings)
    sources: dict[str, list[Recording]] = {}
    for recording in sorted(recordings, key=lambda recording: recording.starts_s[0]):
        for name in recording.values:
            sources.setdefault(name, []).append(recording)
    begin_s = max(int(files[0].starts_s[0]) for files in sources.values())
    end_s = min(max(int(f.starts_s[-1]) + f.step_s for f in files) for files in sources.values())
    first_day = math.ceil((begin_s + offset_s) / SECONDS_PER_DAY)
    n_days = (end_s + offset_s) // SECONDS_PER_DAY - first_day
    origin_s = first_day * SECONDS_PER_DAY - offset_s

    # A tick is the longest time on whose multiples every row starts and ends.
    edges_s = [s for r in recordings for s in (r.step_s, int(r.starts_s[0]) - origin_s)]
    tick_s = math.gcd(60 * longest_step_minutes, *edges_s)
    tick_s = math.gcd(tick_s, 60) if tick_s % 60 else tick_s
    ticks_a_day, step_s = SECONDS_PER_DAY // tick_s, max(tick_s, 60)
    if n_days < 1:
        raise DataFileError(f"no whole day, midnight to midnight, is covered: {_spans(recordings)}")
    if n_days * ticks_a_day * len(sources) > MAX_VALUES:
        raise DataFileError(
            f"steps of {_span(tick_s)} are over the limit of {MAX_VALUES:,} values: "
            f"{_spans(recordings)}"
        )

    times_s = origin_s + tick_s * np.arange(n_days * ticks_a_day)
    values, has_gap = {}, np.zeros(n_days, bool)
    for name, files in sources.items():
        column = _sampled(name, files, times_s)
        if (missing := np.isnan(column)).any():
            known = np.flatnonzero(~missing)
            if gaps == "error" or not known.size:
                _fail_at_gap(name, files, times_s[missing][0], _gap_advice(missing, tick_s))
            if gaps == "interpolate" and (missing[0] or missing[-1]):
                at_s = times_s[0 if missing[0] else known[-1] + 1]
                _fail_at_gap(name, files, at_s, "A gap at either end needs gaps='skip'")
            # Skipped days are filled too, so that peaks and means stay finite.
            column[missing] = np.interp(np.flatnonzero(missing), known, column[known])
            has_gap |= missing.reshape(n_days, -1).any(axis=1)
        values[name] = resample(column[:, None], tick_s, step_s)[:, 0]
    start = date(1970, 1, 1) + timedelta(first_day)
    days_with_gaps = [start + timedelta(day) for day in np.flatnonzero(has_gap).tolist()]
    return Aligned(start, step_s // 60, values, days_with_gaps)


def _common_offset(recordings: list[Recording]) -> int:
    zoned = [recording for recording in recordings if recording.offset_s is not None]
    unzoned = [recording for recording in recordings if recording.offset_s is None]
    if zoned and unzoned:
        raise DataFileError(
            f"{zoned[0].table.path} gives UTC offsets and {unzoned[0].table.path} does not: "
            "say which clock it uses with timezone="
        )
    return min(recording.offset_s or 0 for recording in recordings)


def _sampled(name: str, files: list[Recording], times_s: Any) -> Floats:
    """The column at each of the times, or NaN where no row covers it."""
    column = np.full(len(times_s), np.nan)
    for earlier, file in zip([None, *files], files, strict=False):
        if earlier and file.starts_s[0] < earlier.starts_s[-1] + earlier.step_s:
            file.fail(0, f"{name!r} at {{time}} is a duplicate: {earlier.table.path} covers it too")
        within = slice(*np.searchsorted(times_s, file.starts_s[[0, -1]] + [0, file.step_s]))
        rows = np.searchsorted(file.starts_s, times_s[within], side="right") - 1
        is_covered = times_s[within] < file.starts_s[rows] + file.step_s
        column[within] = np.where(is_covered, file.values[name][rows], np.nan)
    return column


def _gap_advice(missing: Any, tick_s: int) -> str:
    n_gaps = np.count_nonzero(np.diff(missing, prepend=False) & missing)
    return (
        f"Gaps in this column: {n_gaps:,}, of {_span(missing.sum() * tick_s)} in all. "
        "Pass gaps='skip' to leave out their days, or gaps='interpolate' to fill them"
    )


def _fail_at_gap(name: str, files: list[Recording], at_s: int, advice: str) -> NoReturn:
    file = next(file for file in files if at_s < file.starts_s[-1] + file.step_s)
    position = int(np.searchsorted(file.starts_s + file.step_s, at_s, side="right"))
    if file.starts_s[position] <= at_s:
        file.fail(position, f"{name!r} has no value at {{time}}. {advice}")
    length_s = file.starts_s[position] - at_s
    hint = f". {_CLOCK_HINT}" if file.offset_s is None and length_s == 3600 else ""
    file.fail(position, f"{name!r} has a gap of {_span(length_s)} before {{time}}. {advice}{hint}")


def _span(seconds: int) -> str:
    units = ((SECONDS_PER_DAY, "d"), (3600, "h"), (60, "min"), (1, "s"))
    return next(f"{seconds // size:,} {unit}" for size, unit in units if not seconds % size)


def _spans(recordings: list[Recording]) -> str:
    def end(recording: Recording, position: int) -> str:
        index = recording.order[position]
        return f"{spelled(recording.table, index)} (row {recording.table.rows[index]})"

    return "; ".join(f"{r.table.path} runs from {end(r, 0)} to {end(r, -1)}" for r in recordings)
