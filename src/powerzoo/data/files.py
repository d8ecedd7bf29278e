"""Builds ``Profiles`` from users' CSV and Parquet files."""

import os
import reprlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from powerzoo._validate import MINUTES_PER_DAY, choice, choices, flag, positive
from powerzoo.data.bundled import bundled_profiles, bundled_signal
from powerzoo.data.errors import DataFileError
from powerzoo.data.profiles import INPUTS, SHARES_OF_CAPACITY, SIGNALS, Profiles, allowed_range
from powerzoo.data.splits import SplitDates

PathLike: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]

GAP_RULES = ("error", "skip", "interpolate")


def load_profiles(
    path: PathLike | Sequence[PathLike],
    columns: Mapping[str, Names] | None = None,
    time: Names | None = None,
    *,
    timezone: str | None = None,
    day_first: bool | None = None,
    stamps: str = "start",
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    gaps: str = "error",
    capacity: Mapping[str, float] | None = None,
    bundled: Names = (),
    split_dates: SplitDates | None = None,
) -> Profiles:
    """Read time series to pass as ``data=`` to a task or a grid (see docs/your-data.md).

    The result holds the whole days that every column covers. What cannot be read without a
    guess raises ``DataFileError``, with the row and the argument that settles it.

    Args:
        path: a CSV or Parquet file, or a list of them. They may hold different columns at
            different steps, or continue one another in time.
        columns: the column, or list of columns, of each signal: ``load``, ``load_forecast``,
            ``system_load``, ``solar``, ``wind``, ``price``. By default, those with these names.
        time: the column of time stamps, or those of the day and of the clock time, in every file.
            By default, the only one that holds dates.
        timezone: the zone of local times, such as ``"Europe/Berlin"``, and of the days.
        day_first: whether 01/02/2024 is 1 February, if no row shows it.
        stamps: whether a stamp marks the ``"start"`` or the ``"end"`` of its row's period.
        decimal: ``"."`` or ``","``, if no cell shows whether 1.234 is above a thousand.
        encoding: that of the CSV files.
        gaps: for missing rows and empty cells, ``"error"``, ``"skip"`` (no episode uses their
            days) or ``"interpolate"``.
        capacity: what to divide ``solar`` or ``wind`` by, if they are not shares of capacity.
        bundled: signals to take from the bundled year, by season and day of the week.
        split_dates: each split's first and last day; by default 70/15/15 in time order.
    """
    from powerzoo.data.alignment import align, in_order
    from powerzoo.data.numerals import read_numbers
    from powerzoo.data.stamps import gives_periods, read_stamps
    from powerzoo.data.tables import listed, read_table

    paths = _paths(path)
    names_of = _names_by_signal(columns)
    time_names = [] if time is None else _names(time, "time")
    zone = _zone(timezone)
    day_first = None if day_first is None else flag(day_first, "day_first")
    mark_ends = choice(stamps, "stamps", ("start", "end")) == "end"
    decimal = None if decimal is None else choice(decimal, "decimal", ".,")
    gaps = choice(gaps, "rule for gaps", GAP_RULES)
    capacities = _capacities(capacity)
    borrowed = choices(bundled or (), "bundled signal", SIGNALS)

    wanted = dict.fromkeys(name for names in names_of.values() for name in names)
    recordings = []
    for file in paths:
        table = read_table(file, wanted, time_names, encoding)
        if len(table.rows) < 2:
            raise DataFileError(f"{file} needs two or more rows of data to show its step")
        numbers = read_numbers(table, decimal)
        for signal, names in names_of.items():
            for name in filter(numbers.__contains__, names):
                _check_range(table, signal, name, numbers[name], capacities.get(signal, 1))
        at_ends = mark_ends and not gives_periods(table)  # of a period, the start is read
        times = read_stamps(table, zone, day_first, at_ends)
        recordings.append(in_order(table, times, numbers, at_ends))

    found = {name for recording in recordings for name in recording.values}
    if columns is None:
        names_of = {signal: names for signal, names in names_of.items() if signal in found}
    elif absent := [name for name in wanted if name not in found]:
        present = "; ".join(f"{r.table.path} has {listed(r.table.header)}" for r in recordings)
        raise DataFileError(f"there is no column {absent[0]!r}: {present}")
    if twice := [signal for signal in borrowed if signal in names_of]:
        raise ValueError(f"{twice[0]} is in your files: leave it out of bundled= or of columns=")
    if unused := [signal for signal in capacities if signal not in names_of]:
        raise ValueError(f"capacity is given for {unused[0]}, which is not read from your files")

    days = align(recordings, gaps, bundled_profiles().step_minutes if borrowed else MINUTES_PER_DAY)
    signals: dict[str, Any] = {
        signal: {name: days.values[name] / capacities.get(signal, 1) for name in names}
        for signal, names in names_of.items()
    }
    n_days = len(next(iter(days.values.values()))) * days.step_minutes // MINUTES_PER_DAY
    for signal in borrowed:
        signals[signal] = bundled_signal(signal, days.start, n_days, days.step_minutes)
    skipped_days = days.days_with_gaps if gaps == "skip" else []
    return Profiles(
        days.start, days.step_minutes, split_dates=split_dates, skipped_days=skipped_days, **signals
    )


def _paths(path: Any) -> list[Path]:
    given = path if isinstance(path, list | tuple) else [path]
    if not given or not all(isinstance(file, str | os.PathLike) for file in given):
        raise TypeError(f"path must be a file's path or a list of them, got {reprlib.repr(path)}")
    return [Path(file).expanduser() for file in given]


def _names(value: Any, argument: str) -> list[str]:
    names = list(value) if isinstance(value, list | tuple) else [value]
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError(f"{argument} must be a column's name or a list, got {reprlib.repr(value)}")
    if len(set(names)) < len(names):
        raise ValueError(f"{argument} names a column twice")
    return names


def _names_by_signal(columns: Any) -> dict[str, list[str]]:
    if columns is None:
        return {signal: [signal] for signal in INPUTS}
    if not isinstance(columns, Mapping) or not columns:
        raise TypeError("columns must map signals to columns, as in {'load': 'Demand'}")
    signals = choices(columns, "signal", INPUTS)
    return {
        signal: _names(names, f"columns[{signal!r}]")
        for signal, names in zip(signals, columns.values(), strict=True)
    }


def _zone(timezone: Any) -> ZoneInfo | None:
    try:
        return None if timezone is None else ZoneInfo(str(timezone))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(
            f"unknown timezone {reprlib.repr(timezone)}: give a name such as 'Europe/Berlin'"
        ) from None


def _capacities(capacity: Any) -> dict[str, float]:
    if not isinstance(capacity, Mapping | None):
        raise TypeError("capacity must map solar or wind to a number, as in {'solar': 5.0}")
    return {
        choice(signal, "key of capacity", SHARES_OF_CAPACITY): positive(value, f"{signal} capacity")
        for signal, value in (capacity or {}).items()
    }


def _check_range(table: Any, signal: str, name: str, values: Any, capacity: float) -> None:
    low, high = (capacity * bound for bound in allowed_range(signal))
    if (bad := np.flatnonzero((values < low) | (values > high))).size:
        value = values[bad[0]]
        needs_capacity = signal in SHARES_OF_CAPACITY and value > high
        hint = f": give its rating in the same unit, as in capacity={{{signal!r}: ...}}"
        problem = f"{name!r} is {value:g}, outside {low:g} to {high:g}"
        table.fail(bad[0], problem + hint * bool(needs_capacity))
