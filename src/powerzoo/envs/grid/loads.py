"""Spreads the load series over a network's buses."""

import copy
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from powerzoo._sharing import Shared
from powerzoo._types import Floats, Indices
from powerzoo._validate import MINUTES_PER_DAY, choices, number, positive
from powerzoo.case import Case
from powerzoo.case.columns import Bus
from powerzoo.data import Profiles, bundled_profiles
from powerzoo.data.profiles import resample
from powerzoo.envs.grid.bus_order import turns_of

# The bundled system load is one substation's. Its faster swings would cancel in a whole system.
BUNDLED_TREND_MINUTES = 30


class Loads(Shared):
    """Each bus draws its demand in the case times one of the shapes, which are dealt out in turn.

    The turns follow the network, so the numbers and the order of its buses do not matter. A
    user's data with a column for every loaded bus goes to them in the case's order instead.

    The shapes are scaled together so that the network's load peaks at ``max_ratio`` of the case's
    (and bottoms out at ``min_ratio``, if given). The peak is that of all the data at its own
    step, so the split and the step length do not change the scale.

    Attributes:
        actual, forecast: ``(steps, n_shapes + 1)``; the last column is the network's load ratio.
    """

    def __init__(
        self,
        case: Case,
        data: Profiles,
        signal: str,
        step_minutes: int,
        columns: Sequence[str] | str | None,
        max_ratio: float,
        min_ratio: float | None,
    ) -> None:
        data.series(signal)
        names = data.columns[signal]
        chosen = tuple(map(names.index, choices(columns, "load column", names)))
        if not chosen:
            raise ValueError(f"load_columns is empty: choose from {', '.join(names)}")
        max_ratio = positive(max_ratio, "max_load_ratio", 1000)
        if min_ratio is not None:
            min_ratio = number(min_ratio, "min_load_ratio", 0, max_ratio)

        has_load = case.bus[:, [Bus.Pd, Bus.Qd]].any(axis=1)
        turns = np.arange(case.n_bus)
        if len(chosen) > 1 and (len(chosen) < has_load.sum() or data is bundled_profiles()):
            turns = turns_of(case)
        self.shape_of_bus: Indices = (np.cumsum(np.bincount(turns, has_load) > 0) - 1)[turns]
        self.shape_of_bus %= len(chosen)
        sizes = np.abs(case.bus[:, Bus.Pd]) if case.bus[:, Bus.Pd].any() else np.ones(case.n_bus)
        shares = np.bincount(self.shape_of_bus, sizes, len(chosen)) / sizes.sum()
        self._scaling = data, signal, step_minutes, chosen, tuple(shares), max_ratio, min_ratio
        self.actual, self.forecast = _scaled_shapes(*self._scaling, row_minutes=step_minutes)

    def without_jumps(self) -> "Loads":
        """The same for units with ramps: within a step shorter than the data's, it moves evenly."""
        data, _, step_minutes, *_ = self._scaling
        row_minutes = BUNDLED_TREND_MINUTES if data is bundled_profiles() else data.step_minutes
        even = copy.copy(self)
        even.actual, even.forecast = _scaled_shapes(
            *self._scaling, row_minutes=max(row_minutes, step_minutes)
        )
        return even


@lru_cache(maxsize=8)  # envs that are built alike share the arrays
def _scaled_shapes(
    data: Profiles,
    signal: str,
    step_minutes: int,
    chosen: tuple[int, ...],
    shares: tuple[float, ...],
    max_ratio: float,
    min_ratio: float | None,
    row_minutes: int,
) -> tuple[Floats, Floats]:
    def with_total(shapes: Floats) -> Floats:
        # Not a matrix product, whose rounding can depend on how many threads BLAS has.
        return np.column_stack([shapes, (shapes * shares).sum(axis=1)])

    native = data.series(signal)[:, chosen]
    peaks = native.max(axis=0)
    if not (peaks > 0).all():
        raise ValueError(f"load {data.columns[signal][chosen[peaks.argmin()]]} is never above 0")
    total = with_total(native / peaks)[:, -1]
    gain, lift = max_ratio / total.max(), 0.0
    if min_ratio is not None and min_ratio != total.min() * gain:
        if total.max() == total.min():
            raise ValueError("min_load_ratio cannot be met, since the load never changes")
        gain = (max_ratio - min_ratio) / (total.max() - total.min())
        lift = min_ratio - gain * total.min()

    def scaled(forecast: bool) -> Floats:
        shapes = data.series(signal, row_minutes, forecast)[:, chosen] / peaks
        if row_minutes > step_minutes:
            shapes = _interpolated(shapes, row_minutes, step_minutes)
        table = np.ascontiguousarray(with_total(gain * shapes + lift))
        table.flags.writeable = False
        return table

    return scaled(False), scaled(True)


def _interpolated(rows: Floats, row_minutes: int, step_minutes: int) -> Floats:
    """Straight lines between the rows' middles, lifted so that each day keeps its energy."""
    repeated = resample(rows, row_minutes, step_minutes)
    steps = np.arange(len(repeated))
    at, middles = (steps + 0.5) * step_minutes / row_minutes, np.arange(len(rows)) + 0.5
    day = steps * step_minutes // MINUTES_PER_DAY
    columns = []
    for row_means, step_means in zip(rows.T, repeated.T, strict=True):
        line = np.interp(at, middles, row_means)
        columns.append(line + (np.bincount(day, step_means - line) / np.bincount(day))[day])
    return np.column_stack(columns)
