"""What the feeder tasks share: their network settings, and the placing of their devices."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from powerzoo._validate import integer
from powerzoo.case import Case, CaseLike, load_case
from powerzoo.case.columns import Branch, Bus, BusType
from powerzoo.envs.grid.base import MAX_RESOURCES
from powerzoo.envs.grid.bus_order import turns_of

# Safe with no devices, with little to spare at the far end in the busiest hours.
WEAK_FEEDER = {
    "type": "distribution",
    "case": "Case33bw",
    "max_load_ratio": 0.85,
    "v_slack": 1.02,
    "v_min": 0.95,
    "v_max": 1.05,
}


class Sites(NamedTuple):
    """Where a task puts one kind of device unless it is told otherwise."""

    noun: str
    case: str
    how_many: int
    buses: tuple[int, ...]  # may be more than how_many


def place(
    usual: Sites, count: int | None, bus_ids: Sequence[int] | None, case: CaseLike | None
) -> list[int]:
    """The bus of each device.

    Without ``bus_ids`` they take the task's usual buses. On another ``case``, or when those run
    out, they are spread evenly over the buses that have load, several to a bus if need be.
    """
    if count is not None:
        count = integer(count, f"the number of {usual.noun}", 0, MAX_RESOURCES)
    if bus_ids is not None:
        if isinstance(bus_ids, str) or np.ndim(bus_ids) != 1:
            raise TypeError(f"the buses of the {usual.noun} must be a list of bus numbers")
        if count not in (None, len(bus_ids)):
            raise ValueError(f"{count} {usual.noun} need {count} buses, got {len(bus_ids)}")
        return list(bus_ids)
    count = usual.how_many if count is None else count
    network = load_case(usual.case if case is None else case)
    if network.name == usual.case and count <= len(usual.buses):
        return list(usual.buses[:count])
    return _spread(count, network)


def _spread(count: int, case: Case) -> list[int]:
    """In an order that follows the network, so that its numbering does not matter."""
    ends = case.bus_rows(case.branch[:, [Branch.from_bus, Branch.to_bus]])
    resistance_pu = np.bincount(ends, np.repeat(case.branch[:, Branch.r], 2), case.n_bus)
    bus = case.bus[np.lexsort([resistance_pu, turns_of(case)])]
    fed = bus[bus[:, Bus.type] != BusType.SLACK]
    loaded = fed[fed[:, Bus.Pd] > 0]
    ids = next(rows for rows in (loaded, fed, bus) if len(rows))[:, Bus.id].astype(int)
    return [int(ids[(2 * k + 1) * len(ids) // (2 * count)]) for k in range(count)]


def flexible_load(cap_mw: float, step_minutes: int) -> dict[str, Any]:
    """A ``FlexLoad`` that makes up for what it puts off within two hours."""
    horizon = max(round(120 / step_minutes), 1)
    caps = {"curtail_cap_mw": cap_mw, "shift_cap_mw": cap_mw}
    return {"type": "flexload", **caps, "shift_horizon": horizon}
