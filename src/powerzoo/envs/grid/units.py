"""A case's generating units, with what MATPOWER does not say about running them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from powerzoo._arrays import as_float_array
from powerzoo._sharing import Shared
from powerzoo._types import Floats
from powerzoo._units import SEGMENT, UNIT
from powerzoo._validate import section
from powerzoo.case import Case
from powerzoo.case.columns import Gen
from powerzoo.powerflow.costs import MAX_MAGNITUDE, CostCurves, bounded
from powerzoo.powerflow.mesh import in_service

DEFAULTS = {
    "startup_cost": 0.0,
    "shutdown_cost": 0.0,
    "no_load_cost": 0.0,
    "ramp_mw_per_hour": MAX_MAGNITUDE,
    "min_up_hours": 0.0,
    "min_down_hours": 0.0,
    "initial_up_hours": 0.0,
}


class Units(Shared):
    """One unit for each row of the case's ``gen``; one that is out of service has no range.

    Args:
        settings: maps keys of ``DEFAULTS`` to one number, or one for each unit. Without
            ``costs``, those of starting and stopping default to the case's.

    Attributes:
        table: a read-only record for each unit, with those keys, ``p_min_mw`` and ``p_max_mw``.
    """

    def __init__(
        self, case: Case, costs: CostCurves | None, settings: Mapping[str, Any] | None
    ) -> None:
        running = in_service(case)
        limits_mw = np.where(running, case.gen[:, [Gen.p_min, Gen.p_max]].T, 0)
        p_min_mw, p_max_mw = bounded(limits_mw, f"a unit's limit in {case.name}")
        if (crossed := p_min_mw > p_max_mw).any():
            raise ValueError(f"unit {crossed.argmax()} of {case.name} has p_min above p_max")
        self.capacity_mw = float(p_max_mw.sum())
        if self.capacity_mw <= 0:
            raise ValueError(f"{case.name} has no unit in service that can generate")
        self.costs = CostCurves.for_case(case, costs)
        self.names = [f"unit_{k}" for k in range(len(case.gen))]
        self.bus_ids: list[int] = case.gen[:, Gen.bus_id].astype(int).tolist()

        table = self.table = np.zeros(len(case.gen), UNIT)
        table["bus"] = case.bus_rows(self.bus_ids)
        table["p_min_mw"], table["p_max_mw"] = p_min_mw, p_max_mw
        table["fixed_cost"] = running * self.costs.fixed
        usual: dict[str, Any] = dict(DEFAULTS)
        if costs is None:
            usual["startup_cost"], usual["shutdown_cost"] = case.gencost[: len(table), 1:3].T
        for name, given in (usual | section(settings, "units", DEFAULTS)).items():
            values = as_float_array(given, name)
            if values.shape == table.shape:
                values = np.where(running, values, 0)
            values = bounded(values, name)
            if values.shape not in ((), table.shape) or (values < 0).any():
                raise ValueError(f"{name} must be one number or {len(table)}, none negative")
            table[name] = values * running
        table.flags.writeable = False

        self.segments = np.zeros(len(self.costs.unit), SEGMENT)
        for name in ("unit", "start_mw", "end_mw", "price", "quadratic"):
            self.segments[name] = getattr(self.costs, name)

    def has_ramps(self, step_hours: float) -> bool:
        """Whether any unit needs more than a step to cross its range."""
        range_mw = self.table["p_max_mw"] - self.table["p_min_mw"]
        return bool((self.table["ramp_mw_per_hour"] * step_hours < range_mw).any())

    def marginal_costs(self) -> tuple[Floats, Floats]:
        """Each unit's price for its first MWh, and for its last."""
        costs, units = self.costs, np.arange(len(self.table))
        at_full = costs.price + 2 * costs.quadratic * self.table["p_max_mw"][costs.unit]
        first, last = (np.searchsorted(costs.unit, units, side) for side in ("left", "right"))
        return costs.price[first], at_full[last - 1]
