"""A network's voltage band and ratings, and the stages that hold a solved flow against them.

A ``prefix`` goes before the names of a network's columns, so that a model can hold two networks.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from powerzoo._limits import LINE, VIOLATION_FIELDS, GridLimits, LineLoading
from powerzoo._types import Floats, Indices
from powerzoo._validate import number
from powerzoo.case import Case
from powerzoo.case.columns import Branch, Bus
from powerzoo.envs.engine.model import Model
from powerzoo.powerflow.network import once_per_case

USUAL_BAND_PU = (0.9, 1.1)


class Band(NamedTuple):
    """Each bus's lowest and highest voltage."""

    low_pu: Floats
    high_pu: Floats

    def __deepcopy__(self, memo: dict[int, Any]) -> "Band":
        return self  # part of the model

    @property
    def narrowest_pu(self) -> tuple[float, float]:
        return float(self.low_pu.max()), float(self.high_pu.min())


def band_of(case: Case, v_min: float | None = None, v_max: float | None = None) -> Band:
    """The case's own limits, less each side that is given for all buses.

    Equal limits in a case state a set point, as at most feeders' sources, or nothing at all. Such
    a bus gets the widest band of the others.
    """
    low_pu, high_pu = case.bus[:, [Bus.Vmin, Bus.Vmax]].T.copy()
    is_set = low_pu == high_pu
    widest_pu = USUAL_BAND_PU if is_set.all() else (low_pu[~is_set].min(), high_pu[~is_set].max())
    low_pu[is_set], high_pu[is_set] = widest_pu
    if v_min is not None:
        low_pu[:] = v_min = number(v_min, "v_min", 0, 2)
    if v_max is not None:
        high_pu[:] = number(v_max, "v_max", v_min or 0, 10)
    if (crossed := np.flatnonzero(low_pu > high_pu)).size:
        bus = crossed[0]
        raise ValueError(
            f"v_max must be at least v_min, but bus {case.bus_ids[bus]} of {case.name} would have "
            f"the band {low_pu[bus]:g} to {high_pu[bus]:g} pu: give both, or mend its Vmin and Vmax"
        )
    return Band(low_pu, high_pu)


def rated_lines(case: Case) -> Indices:
    """The rows of the closed lines that have a rating."""
    return np.flatnonzero((case.branch[:, Branch.rateA] > 0) & (case.branch[:, Branch.status] != 0))


@once_per_case
def line_models(case: Case) -> NDArray[np.void]:
    """What it takes to work out the flow at each line's "to" end."""
    branch, lines = case.branch, np.zeros(case.n_line, LINE)
    lines["start"] = case.bus_rows(branch[:, Branch.from_bus])
    lines["end"] = case.bus_rows(branch[:, Branch.to_bus])
    lines["r"], lines["x"] = branch[:, [Branch.r, Branch.x]].T / case.base_mva
    is_closed = branch[:, Branch.status] != 0
    lines["charging_mvar"] = is_closed * branch[:, Branch.b] / 2 * case.base_mva
    lines["per_tap"] = 1 / np.where(branch[:, Branch.ratio] == 0, 1, branch[:, Branch.ratio])
    return lines


def add_limits(model: Model, case: Case, band: Band | None, prefix: str = "") -> None:
    """Sum the overloads, and the voltages outside the band. With none, the flow is taken as DC."""
    rated = rated_lines(case)
    low_pu, high_pu = band or (np.zeros(case.n_bus), np.full(case.n_bus, np.inf))
    model.add_stage(
        GridLimits(
            v_min=low_pu,
            v_max=high_pu,
            rated=rated,
            ratings_mva=case.branch[rated, Branch.rateA],
            converged=model[f"{prefix}converged"],
            out=model.add_record(VIOLATION_FIELDS, prefix),
            **_flow(model, case, band is not None, prefix),
        )
    )
    if band:
        model.info.floats |= {prefix + key: model[prefix + key] for key in ("v_min_pu", "v_max_pu")}


def add_line_loading(
    model: Model, case: Case, ratings_mva: Floats, is_ac: bool, prefix: str = ""
) -> None:
    out = model.add(f"{prefix}line_loading", case.n_line)
    flow = _flow(model, case, is_ac, prefix)
    model.add_stage(LineLoading(ratings_mva=ratings_mva, out=out, **flow))


def _flow(model: Model, case: Case, is_ac: bool, prefix: str) -> dict[str, Any]:
    return {
        "lines": line_models(case),
        "n_bus": case.n_bus,
        "vm_pu": model[f"{prefix}vm_pu"],
        "p_mw": model[f"{prefix}p_from_mw"],
        "q_mvar": model[f"{prefix}q_from_mvar"] if is_ac else None,
        "resistance_scale": model["line_resistance_scale"],
        "rating_scale": model["line_rating_scale"],
    }
