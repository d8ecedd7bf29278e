"""Spreads the load series over a network's buses."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from powerzoo._sharing import Shared
from powerzoo._types import Floats, Indices
from powerzoo._validate import choices, number, positive
from powerzoo.case import Case
from powerzoo.case.columns import Bus
from powerzoo.data import Profiles


class Loads(Shared):
    """Each bus draws its demand in the case times one of the shapes, which are dealt out in turn.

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
        self.shape_of_bus: Indices = (np.cumsum(has_load) - 1) % len(chosen)
        sizes = np.abs(case.bus[:, Bus.Pd]) if case.bus[:, Bus.Pd].any() else np.ones(case.n_bus)
        shares = np.bincount(self.shape_of_bus, sizes, len(chosen)) / sizes.sum()
        self.actual, self.forecast = _scaled_shapes(
            data, signal, step_minutes, chosen, tuple(shares), max_ratio, min_ratio
        )


@lru_cache(maxsize=8)  # envs that are built alike share the arrays
def _scaled_shapes(
    data: Profiles,
    signal: str,
    step_minutes: int,
    chosen: tuple[int, ...],
    shares: tuple[float, ...],
    max_ratio: float,
    min_ratio: float | None,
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
        shapes = data.series(signal, step_minutes, forecast)[:, chosen] / peaks
        table = np.ascontiguousarray(with_total(gain * shapes + lift))
        table.flags.writeable = False
        return table

    return scaled(False), scaled(True)
