"""What the agent of a generating unit can observe, beside the standard features."""

from functools import partial
from typing import Any

import numpy as np

from powerzoo.case.columns import Branch
from powerzoo.envs.engine.model import Field
from powerzoo.envs.grid.network_stages import line_labels
from powerzoo.tasks.features import FEATURES, coming_load
from powerzoo.tasks.lens import Feature, Lens, constant


def _line_flows(lens: Lens, agent: str) -> list[Field]:
    def fields() -> list[Field]:
        grid: Any = lens.grid
        rows = line_labels(grid.system.case)
        return [Field(f"line_flow_util_{row}", "line_loading", position=row) for row in rows]

    return lens.once("line flows", fields)


def _adjacent_flows(lens: Lens, agent: str) -> list[Field]:
    """The lines at the unit's bus, positive away from it; zeros fill up to the busiest unit's."""
    grid: Any = lens.grid

    def lines_by_bus() -> dict[int, list[tuple[int, int]]]:
        lines: dict[int, list[tuple[int, int]]] = {bus: [] for bus in grid.system.units.bus_ids}
        for row in line_labels(grid.case):
            for end, sign in ((Branch.from_bus, 1), (Branch.to_bus, -1)):
                lines.get(int(grid.case.branch[row, end]), []).append((row, sign))
        return lines

    lines = lens.once("lines by bus", lines_by_bus)
    own = [
        Field("", "line_loading", sign, position=row)
        for row, sign in lines[lens.model.actors[agent].bus_id]
    ]
    padded = own + [constant("", 0)] * (max(map(len, lines.values())) - len(own))
    return [field._replace(name=f"adjacent_line_flow_util_{k}") for k, field in enumerate(padded)]


def _bus_load(lens: Lens, agent: str) -> list[Field]:
    grid: Any = lens.grid
    scale = lens.once("per bus load", lambda: 1 / grid.largest_bus_load_mw)
    return [Field("bus_load_norm", "bus_load_mw", scale, position=lens.bus_row(agent))]


def _commitments(lens: Lens, agent: str) -> list[Field]:
    def fields() -> list[Field]:
        units = range(len(lens.model.columns("committed")))
        return [Field(f"commitment_{k}", "committed", low=0, high=1, position=k) for k in units]

    return lens.once("commitments", fields)


def _load_forecast(lens: Lens, agent: str) -> list[Field]:
    """A dispatch is for the coming step, so the forecast starts there."""
    coming = coming_load(lens, agent)[0]._replace(scale=1 / lens.grid.max_load_ratio)
    return [coming, *FEATURES["load_forecast"](lens, agent)]


def _unit_constants(grid: Any) -> dict[str, dict[str, float]]:
    """Limits as shares of the largest unit; the marginal cost's start and rise, of the highest."""
    units = grid.system.units
    limits = np.array([units.table["p_min_mw"], units.table["p_max_mw"]])
    first, last = units.marginal_costs()
    rows = [
        np.arange(len(first)) / len(first),
        *limits / np.abs(limits).max(),
        *(part / (np.abs(part).max() or 1) for part in (last - first, first)),
    ]
    by_unit = zip(units.names, np.transpose(rows).tolist(), strict=True)
    return {name: dict(zip(UNIT_CONSTANTS, values, strict=True)) for name, values in by_unit}


def _unit_constant(name: str, lens: Lens, agent: str) -> list[Field]:
    constants = lens.once("unit constants", partial(_unit_constants, lens.grid))
    return [constant(name, constants[agent][name] if agent in constants else 0)]


UNIT_CONSTANTS = ("unit_idx_norm", "p_min_norm", "p_max_norm", "mc_b_norm", "mc_c_norm")
UNIT_FEATURES: dict[str, Feature] = {
    "line_flow_util": _line_flows,
    "adjacent_line_flow_util": _adjacent_flows,
    "bus_load_norm": _bus_load,
    "commitment": _commitments,
    "load_forecast": _load_forecast,
    **{name: partial(_unit_constant, name) for name in UNIT_CONSTANTS},
}
