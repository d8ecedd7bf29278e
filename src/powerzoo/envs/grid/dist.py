"""A radial distribution feeder."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from powerzoo._validate import choice, integer, number, positive, refuse
from powerzoo.case import CaseLike
from powerzoo.case.columns import Bus
from powerzoo.envs.base import overrides
from powerzoo.envs.engine.attributes import Fixed, Tunable
from powerzoo.envs.engine.model import Field, Model
from powerzoo.envs.grid.base import GridEnv, check_scale, check_slack_voltage
from powerzoo.envs.grid.limits import Band, add_limits, band_of
from powerzoo.envs.grid.network_stages import (
    add_demand,
    add_power_flow,
    line_labels,
    solve_present,
)
from powerzoo.envs.objective import Objective
from powerzoo.envs.resource.compiled import CompiledResource
from powerzoo.powerflow import PowerFlow
from powerzoo.powerflow.feeder import feeder_of
from powerzoo.powerflow.solver import MAX_ITERATIONS, MAX_TOL

BANDS_PU = {"easy": 0.12, "medium": 0.10, "hard": 0.07}


class DistGridEnv(GridEnv):
    """A feeder, solved by the backward/forward sweep at every step.

    Observation: each bus's voltage as (v - 1) / 0.1; P and Q into each closed line; each bus's
        net P and Q; the resources' own fields; the time of day. Powers are scaled to about 1.
    Reward: the energy lost in the lines, in MWh, times ``-loss_penalty_weight``.
    Costs: voltages outside their band, flows over the lines' ratings, the resources' costs, and a
        failed power flow.

    Args:
        v_slack: the source's voltage in pu; by default the case's.
        v_min, v_max: one band for all buses; by default each has its own limits in the case. The
            attributes of these names are the narrowest limits, and ``band_pu`` has every bus's.
        difficulty: ``"easy"``, ``"medium"`` or ``"hard"`` sets the band to 1 +- 0.12, 0.1 or 0.07.
        grid_kwargs: those of ``GridEnv``.

    >>> grid = DistGridEnv("Case33bw", split="test")
    >>> _ = grid.reset(day_id=0)
    >>> state, reward, terminated, truncated, info = grid.step({})
    >>> state["vm_pu"].shape, info["is_safe"]
    ((33,), True)
    """

    default_case = "Case33bw"
    solvers = ("auto", "sweep")
    state_columns: tuple[str, ...] = ("vm_pu", "p_from_mw", "q_from_mvar", "bus_p_mw", "bus_q_mvar")

    band_pu = Fixed[Band]()
    v_min = Fixed[float]()
    v_max = Fixed[float]()
    tol = Fixed[float]()
    max_iter = Fixed[int]()
    slack_voltage_pu = Tunable(check_slack_voltage, float)
    line_resistance_scale = Tunable(check_scale, float)

    def __init__(
        self,
        case: CaseLike | None = None,
        *grid_args: Any,
        max_iter: int = 100,
        tol: float = 1e-6,
        v_slack: float | None = None,
        v_min: float | None = None,
        v_max: float | None = None,
        difficulty: str | None = None,
        loss_penalty_weight: float = 1.0,
        allow_mesh_pruning: bool = False,
        violation_penalty_weight: float = 0.0,
        v_dev_penalty_weight: float = 0.0,
        **grid_kwargs: Any,
    ) -> None:
        refuse(allow_mesh_pruning, "allow_mesh_pruning", "open the tie lines in the case")
        refuse(violation_penalty_weight, "violation_penalty_weight", "violations are costs")
        refuse(v_dev_penalty_weight, "v_dev_penalty_weight", "use the voltage_control reward")
        super().__init__(case, *grid_args, **grid_kwargs)
        if difficulty is not None:
            refuse(v_min or v_max, "v_min or v_max with difficulty", "give one or the other")
            width_pu = BANDS_PU[choice(difficulty, "difficulty", BANDS_PU)]
            v_min, v_max = 1 - width_pu, 1 + width_pu
        self.band_pu = band_of(self.case, v_min, v_max)
        self.v_min, self.v_max = self.band_pu.narrowest_pu
        self.tol = positive(tol, "tol", MAX_TOL)
        self.max_iter = integer(max_iter, "max_iter", 1, MAX_ITERATIONS)
        feeder = feeder_of(self.case)
        self.slack_voltage_pu = check_slack_voltage(
            feeder.v_slack_pu if v_slack is None else v_slack, "v_slack"
        )
        self.line_resistance_scale = 1.0
        weight = number(loss_penalty_weight, "loss_penalty_weight", 0)
        self._objective = Objective("network_loss", reward_scale=weight)

    @property
    def v_slack(self) -> float:
        return self.slack_voltage_pu

    @v_slack.setter
    def v_slack(self, value: float) -> None:
        self.slack_voltage_pu = value

    def cal_pf(self, p_mw: ArrayLike | None = None, q_mvar: ArrayLike | None = None) -> PowerFlow:
        return solve_present(self, feeder_of(self.case), p_mw, q_mvar, self.tol, self.max_iter)

    def _add_network(self, model: Model) -> None:
        add_demand(model, self, "bus_p_mw")
        overridden = overrides(self, DistGridEnv, ["cal_pf"])
        add_power_flow(model, feeder_of(self.case), self.tol, self.max_iter, overridden=overridden)
        add_limits(model, self.case, self.band_pu)
        model.alias("feeder_overload_mw", model["cost_thermal_overload"])
        model.observations["grid"] = self._network_fields()

    def _network_fields(self) -> list[Field]:
        case = self.case
        bus_mva = self.max_load_ratio * np.hypot(case.bus[:, Bus.Pd], case.bus[:, Bus.Qd])
        for device in self.sub_resources.values():
            if isinstance(device, CompiledResource):
                bus_mva[case.bus_rows(device.bus_id)] += device._largest_mva()
        per_bus_mw, per_line_mw = 1 / (bus_mva.max() or 1), 1 / (bus_mva.sum() or 1)
        buses = list(enumerate(case.bus_ids))
        lines = list(line_labels(case).items())
        return [
            Field(f"{stem}_{label}", source, scale, offset, position=position)
            for stem, source, scale, offset, places in (
                ("voltage", "vm_pu", 10.0, -10.0, buses),
                ("line_p", "p_from_mw", per_line_mw, 0.0, lines),
                ("line_q", "q_from_mvar", per_line_mw, 0.0, lines),
                ("bus_p", "bus_p_mw", per_bus_mw, 0.0, buses),
                ("bus_q", "bus_q_mvar", per_bus_mw, 0.0, buses),
            )
            for position, label in places
        ]
