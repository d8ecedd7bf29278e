"""Controllers that hold a feeder's voltages in band."""

from typing import Any

import numpy as np

from powerzoo._types import Floats
from powerzoo.benchmarks.scene import Scene

MARGIN_PU = 0.0015  # for the error of the forecast

# From cheap to dear: the shares of reactive power, discharge, curtailment and shift.
_LADDER = np.array(
    [
        [1, -0.5, 0, 0],
        [1, 0, 0, 0],
        [1, 0.5, 0.125, 0],
        [1, 1, 0.25, 0],
        [1, 1, 0.5, 0],
        [1, 1, 0.75, 0],
        [1, 1, 1, 0],
        [1, 1, 1, 0.25],
        [1, 1, 1, 0.5],
        [1, 1, 1, 1],
        [0, 0, 0, 0],
        [-1, -1, 0, 0],
    ]
)
_NEAR_PU = 0.02  # a load this close to the lower limit is near enough to the trouble to help
_NIGHT_LOAD = 0.5  # of the peak; below it batteries recharge


def first_within_limits(scene: Scene, candidates: Floats) -> Floats:
    """For each env, the first of ``(k, n_envs, width)`` actions that does least forecast harm."""
    grid: Any = scene.grid
    after = scene.try_out(candidates)
    vm_pu, (low_pu, high_pu) = scene.read("vm_pu", after), grid.band_pu
    high_pu = np.maximum(high_pu - MARGIN_PU, grid.v_slack)
    harm = (
        (low_pu + MARGIN_PU - vm_pu).max(axis=-1, keepdims=True, initial=0)
        + (vm_pu - high_pu).max(axis=-1, keepdims=True, initial=0)
        + scene.read("feeder_overload_mw", after)
        + scene.read("cost_pf_failure", after)
    )
    chosen: Floats = candidates[harm[..., 0].argmin(axis=0), np.arange(candidates.shape[1])]
    return chosen


def support_voltage(scene: Scene) -> Floats:
    """Reactive power first, as it is free; then the batteries; then the loads, which are paid."""
    grid: Any = scene.grid
    reactive, discharge, curtail, shift = _LADDER.T[:, :, None, None]
    candidates = scene.idle(len(_LADDER))

    plants = [p for p in scene.devices("solar", "wind") if scene.can_ask(p, "q_request_norm")]
    scene.ask(candidates, plants, "q_request_norm", reactive)

    cells = scene.devices("battery")
    is_night = scene.read("load_ratio") < _NIGHT_LOAD * grid.max_load_ratio
    p_mw = np.clip(
        discharge * scene.ratings(cells, "discharge_mw"),
        -scene.read_each(cells, "p_charge_max_mw") * is_night,
        scene.read_each(cells, "p_discharge_max_mw"),
    )
    scene.ask(candidates, cells, "p_request_mw", p_mw)
    inverters = [name for name in cells if scene.can_ask(name, "q_request_mvar")]
    q_mvar = reactive * scene.ratings(inverters, "s_rated_mva")
    scene.ask(candidates, inverters, "q_request_mvar", q_mvar)

    loads = scene.devices("flexload")
    is_low = scene.read("vm_pu") < grid.band_pu.low_pu + _NEAR_PU
    helps = is_low[:, grid.case.bus_rows(scene.ratings(loads, "bus_id"))] | (shift > 0)
    can_shift = scene.read("steps_left") > 1
    curtail_mw = helps * curtail * scene.ratings(loads, "curtail_cap_mw")
    scene.ask(candidates, loads, "curtail_request_mw", curtail_mw)
    shift_mw = can_shift * shift * scene.ratings(loads, "shift_cap_mw")
    scene.ask(candidates, loads, "shift_request_mw", shift_mw)
    return first_within_limits(scene, candidates)
