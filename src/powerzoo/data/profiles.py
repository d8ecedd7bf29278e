"""A set of evenly spaced time series."""

import math
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from powerzoo import _validate
from powerzoo._arrays import as_float_array
from powerzoo._sharing import Shared
from powerzoo._types import Floats
from powerzoo._validate import MINUTES_PER_DAY, choice
from powerzoo.data.forecasts import forecast_of
from powerzoo.data.splits import (
    Block,
    DateLike,
    SplitDates,
    as_blocks,
    as_date,
    in_time_order,
    without_days,
)

SIGNALS = ("load", "system_load", "solar", "wind", "price")
INPUTS = (*SIGNALS, "load_forecast")
SHARES_OF_CAPACITY = ("solar", "wind")
MAX_RESAMPLED_VALUES = 200_000_000


class Profiles(Shared):
    """Read-only series that start at midnight of ``start``, one row every ``step_minutes``.

    Each signal is a ``(T,)`` or ``(T, k)`` array, or a mapping from column names to ``(T,)``
    arrays. A row is the mean over its step. ``load`` drives feeders, and only its shape matters;
    ``solar`` and ``wind`` are shares of capacity; ``price`` is money per MWh. ``system_load``
    drives transmission grids, and is by default the sum of ``load``. ``load_forecast``, with one
    column for each of ``load``, takes the place of its generated forecast. Without ``split_dates``
    the days are split 70/15/15 in time order. No episode uses any of ``skipped_days``.

    >>> week = Profiles("2030-01-07", 60, load=np.ones(168), price=np.arange(168))
    >>> week.series("price", 120)[:3, 0].tolist()
    [0.5, 2.5, 4.5]
    """

    def __init__(
        self,
        start: DateLike,
        step_minutes: int,
        *,
        split_dates: SplitDates | None = None,
        skipped_days: Iterable[DateLike] = (),
        **signals: ArrayLike | Mapping[str, ArrayLike],
    ) -> None:
        self.start = as_date(start, "start")
        self.step_minutes = _validate.step_minutes(step_minutes, "step_minutes")
        self.columns: dict[str, tuple[str, ...]] = {}
        self._actual: dict[str, Floats] = {}
        self._resampled: dict[tuple[str, int, bool], Floats] = {}
        for name, values in signals.items():
            signal = choice(name, "signal", INPUTS)
            self.columns[signal], self._actual[signal] = _checked_signal(signal, values)
        lengths = {signal: len(values) for signal, values in self._actual.items()}
        if len(set(lengths.values())) != 1:
            raise ValueError(f"give one or more signals of the same length, got {lengths}")
        self.n_minutes = max(lengths.values()) * self.step_minutes
        n_days = math.ceil(self.n_minutes / MINUTES_PER_DAY)
        self.end = self.start + timedelta(n_days - 1)
        self.split_dates = as_blocks(split_dates or in_time_order(self.start, n_days))
        self.skipped_days = tuple(sorted({as_date(day, "skipped_days") for day in skipped_days}))
        self._forecasts = self._take_load_forecast()
        if "load" in self._actual and "system_load" not in self._actual:
            self.columns["system_load"] = ("system_load",)
            for tables in (self._actual, self._forecasts):
                if "load" in tables:
                    tables["system_load"] = tables["load"].sum(axis=1, keepdims=True)

    def _take_load_forecast(self) -> dict[str, Floats]:
        if (names := self.columns.pop("load_forecast", None)) is None:
            return {}
        if len(names) != (n_loads := len(self.columns.get("load", ()))):
            raise ValueError(f"load_forecast has {len(names)} columns where load has {n_loads}")
        return {"load": self._actual.pop("load_forecast")}

    def __repr__(self) -> str:
        return f"<Profiles {self.start} to {self.end}: {', '.join(self.columns)}>"

    def series(
        self, signal: str, step_minutes: int | None = None, forecast: bool = False
    ) -> Floats:
        """A signal or its day-ahead forecast as ``(steps, k)``, by default at its own step.

        Resampling keeps the energy: longer steps take the mean, and shorter ones repeat.
        """
        if signal not in self._actual:
            choice(signal, "signal", SIGNALS)
            raise ValueError(
                f"the data has no {signal!r} series, only {', '.join(self._actual)}: give one, or "
                f"take it from the bundled year with load_profiles(..., bundled=[{signal!r}])"
            )
        minutes = self.step_minutes if step_minutes is None else step_minutes
        key = (signal, _validate.step_minutes(minutes, "step_minutes"), forecast)
        if key not in self._resampled:
            values = self._actual[signal]
            if forecast and signal in self._forecasts:
                values = self._forecasts[signal]
            elif forecast:
                values = forecast_of(signal, values, self.step_minutes)
            self._resampled[key] = resample(values, self.step_minutes, key[1])
        return self._resampled[key]

    def blocks(
        self,
        split: str | None = None,
        start_date: DateLike | None = None,
        end_date: DateLike | None = None,
        split_dates: SplitDates | None = None,
    ) -> list[Block]:
        """The runs of days in ``split`` (None: all days) from ``start_date`` to ``end_date``."""
        first = self.start if start_date is None else as_date(start_date, "start_date")
        last = self.end if end_date is None else as_date(end_date, "end_date")
        blocks: tuple[Block, ...] = ((self.start, self.end),)
        if split is not None:
            splits = as_blocks(split_dates) if split_dates else self.split_dates
            blocks = splits[choice(split, "split", splits)]
        elif split_dates:
            raise ValueError("split_dates needs a split to choose from them")
        for day in (first, last, blocks[0][0], blocks[-1][1]):
            if not self.start <= day <= self.end:
                raise ValueError(
                    f"{day} is outside the data, which covers {self.start} to {self.end}"
                )
        clipped = [(max(begin, first), min(end, last)) for begin, end in blocks]
        if not (chosen := without_days(clipped, self.skipped_days)):
            days = "day" if split is None else f"day of the {split} split"
            days += " without a gap" if self.skipped_days else ""
            raise ValueError(f"no {days} lies from start_date {first} to end_date {last}")
        return chosen

    def step_of(self, day: date, step_minutes: int) -> int:
        """The row of a day's midnight in the series at that step length."""
        return (day - self.start).days * MINUTES_PER_DAY // step_minutes


def allowed_range(signal: str) -> tuple[float, float]:
    return (0, 1) if signal in SHARES_OF_CAPACITY else (-1e15, 1e15)


def _checked_signal(signal: str, values: Any) -> tuple[tuple[str, ...], Floats]:
    names: tuple[str, ...] = ()
    if isinstance(values, Mapping):
        names, table = tuple(map(str, values)), as_float_array(list(values.values()), signal).T
    else:
        table = as_float_array(values, signal)
    if table.ndim not in (1, 2) or table.size == 0:
        raise ValueError(f"{signal} has shape {table.shape}, expected (T,) or (T, k)")
    table = table.reshape(len(table), -1).copy()
    if signal == "price" and table.shape[1] != 1:
        raise ValueError(f"price must be one column, got {table.shape[1]}")
    low, high = allowed_range(signal)
    if (bad := np.argwhere(~((table >= low) & (table <= high)))).size:
        value = table[tuple(bad[0])]
        problem = "NaN" if np.isnan(value) else f"{value:g}, outside {low:g} to {high:g},"
        raise ValueError(f"{signal} is {problem} in row {bad[0][0]}")
    table.flags.writeable = False
    return names or tuple(f"{signal}_{k}" for k in range(table.shape[1])), table


def resample(values: Floats, from_step: int, to_step: int) -> Floats:
    """Read-only means over another step, which is given in the same unit as the first."""
    if from_step != to_step:
        tick = math.gcd(from_step, to_step)
        if values.size * from_step // tick > MAX_RESAMPLED_VALUES:
            raise ValueError(f"resampling would take over {MAX_RESAMPLED_VALUES:,} values")
        ticks, per_step = np.repeat(values, from_step // tick, axis=0), to_step // tick
        n_steps = len(ticks) // per_step
        values = (
            ticks[: n_steps * per_step].reshape(n_steps, per_step, values.shape[1]).mean(axis=1)
        )
    values.flags.writeable = False
    return values
