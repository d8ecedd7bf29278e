"""A transmission grid with generating units."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from powerzoo._types import Floats
from powerzoo._validate import choice, flag, number, positive, refuse
from powerzoo.case import Case, CaseLike
from powerzoo.case.columns import Bus
from powerzoo.envs.base import overrides
from powerzoo.envs.engine.attributes import Fixed, Tunable
from powerzoo.envs.engine.model import Model
from powerzoo.envs.grid.base import check_scale, check_slack_voltage
from powerzoo.envs.grid.delivery import connections_of
from powerzoo.envs.grid.limits import Band, band_of
from powerzoo.envs.grid.network_stages import add_demand, solve_present
from powerzoo.envs.grid.trans_system import TOL, Transmission
from powerzoo.envs.grid.units import Units
from powerzoo.envs.grid.with_units import GridWithUnits
from powerzoo.envs.objective import Objective
from powerzoo.powerflow import CostCurves, PowerFlow
from powerzoo.powerflow.mesh import is_live

DIFFICULTIES = {
    "easy": {"max_load_ratio": 0.7, "delta_t_minutes": 60},
    "medium": {"max_load_ratio": 0.9, "delta_t_minutes": 30},
    "hard": {"max_load_ratio": 0.95, "delta_t_minutes": 15},
}
LOST_LOAD_PRICE = 1000.0

_NO_AC_OPF = "there is no AC optimal power flow; physics='ac' needs solver_mode='pf'"


@dataclass(frozen=True)
class ACConfig:
    """The voltage band of AC physics. The other fields would set up an AC-OPF, and raise."""

    v_min: float = 0.95
    v_max: float = 1.05
    q_factor: float = 0.75
    backend: str = "auto"
    solver: str = "builtin"

    def __post_init__(self) -> None:
        number(self.v_max, "v_max", number(self.v_min, "v_min", 0, 2), 10)
        for name in ("q_factor", "backend", "solver"):
            refuse(getattr(self, name) != getattr(ACConfig, name), name, _NO_AC_OPF)


class _AcTunable(Tunable[float]):
    """A parameter that DC physics would ignore."""

    def __set__(self, grid: Any, value: float) -> None:
        refuse(self.name in vars(grid) and grid.physics == "dc", self.name, "it needs physics='ac'")
        super().__set__(grid, value)


class TransGridEnv(GridWithUnits):
    """A meshed grid whose units must meet the load at every step (see docs/tasks/transmission.md).

    Action: a dict. ``unit_power_mw`` has an entry for each unit, and ``commitment`` switches them
        on and off; ``unit_0`` and so on act for one unit, and resources go by their ids. Units
        that are left out stay on and supply what remains.
    Observation: each closed line's loading; each bus's load; with AC physics each bus's voltage;
        each unit's output; the resources' own fields; the time of day.
    Reward: the step's cost of generation, switching, losses and lost load, times
        ``-reward_scale``.
    Costs: flows over the lines' ratings, voltages outside the band, the MW by which generation
        misses the load, the resources' costs, and a failed power flow.

    Args:
        physics: ``"dc"``, or ``"ac"``, where the slack bus supplies the losses.
        solver_mode: the units that the action leaves out get their DC-optimal outputs
            (``"opf"``, the default with DC physics) or share the load by size (``"pf"``).
        action_mode: a unit's entry is its output (``"direct"``), or its weight in the sharing of
            the load (``"score"``).
        normalize_actions: all entries are in [-1, 1], and a unit is on above 0. Otherwise outputs
            are in MW, scores and switches in [0, 1], and a unit is on from 0.5.
        unit_commitment: put the switches into the action space, and their state into the rest.
        units: ``startup_cost``, ``shutdown_cost``, ``no_load_cost`` (an hour),
            ``ramp_mw_per_hour``, ``min_up_hours``, ``min_down_hours`` and ``initial_up_hours``
            (how long it has run at a reset), for all or by unit.
        costs: the units' cost curves; by default the case's.
        lost_load_price: per MWh; by default 1,000, or twice the dearest MWh if that is more.
        reserve_margin: adds the cost ``reserve_shortfall``, the MW by which the capacity that is
            on falls short of the load and this share of it.
        ac_config, v_min, v_max, v_slack: with AC physics, the band and the slack bus's voltage;
            by default the case's, bus by bus.
        difficulty: sets ``max_load_ratio`` and ``delta_t_minutes``.
        control_der: if False, the resources take no actions.
        grid_kwargs: those of ``GridEnv``. Load ratios are shares of the units' capacity.

    >>> grid = TransGridEnv(time_series=[1.0] * 48, max_load_ratio=1000 / 1530)
    >>> _ = grid.reset()
    >>> state, reward, terminated, truncated, info = grid.step({})
    >>> info["lmp"].round(2).tolist(), round(info["gen_cost"] / grid.step_hours, 1)
    ([16.98, 26.38, 30.0, 39.94, 10.0], 17479.9)
    """

    ALIASES: ClassVar[dict[str, str]] = {"ac_v_min": "v_min", "ac_v_max": "v_max"}
    default_case = "Case5"
    load_signal = "system_load"
    solvers = ("auto",)

    physics = Fixed[str]()
    solver_mode = Fixed[str]()
    action_mode = Fixed[str]()
    slack_voltage_pu = _AcTunable(check_slack_voltage, float)
    line_resistance_scale = _AcTunable(check_scale, float)

    def __init__(
        self,
        case: CaseLike | None = None,
        *grid_args: Any,
        physics: str = "dc",
        solver_mode: str | None = None,
        solver_type: str = "auto",
        action_mode: str = "direct",
        normalize_actions: bool = True,
        unit_commitment: bool = False,
        units: Mapping[str, ArrayLike] | None = None,
        costs: CostCurves | None = None,
        lost_load_price: float | None = None,
        reserve_margin: float | None = None,
        ac_config: ACConfig | None = None,
        v_min: float | None = None,
        v_max: float | None = None,
        v_slack: float | None = None,
        difficulty: str | None = None,
        reward_scale: float = 0.01,
        control_der: bool = True,
        **grid_kwargs: Any,
    ) -> None:
        self.physics = choice(physics, "physics", ("dc", "ac"))
        self.action_mode = choice(action_mode, "action_mode", ("direct", "score"))
        self.solver_mode = _solver_mode(solver_mode, self.physics, self.action_mode)
        self.control_der = flag(control_der, "control_der")
        choice(solver_type, "solver_type", ("auto", "highs"))
        if difficulty is not None:
            preset = DIFFICULTIES[choice(difficulty, "difficulty", DIFFICULTIES)]
            clashes = len(grid_args) > 1 or not preset.keys().isdisjoint(grid_kwargs)
            refuse(clashes, "a load ratio or a step with difficulty", "give one or the other")
            grid_kwargs |= preset
        super().__init__(case, *grid_args, **grid_kwargs)
        refuse(not is_live(self.case).all(), "an isolated bus", "take it out of the case")
        demand_mw = positive(self.case.bus[:, Bus.Pd].sum(), f"the demand of {self.case.name}")

        fleet = Units(self.case, costs, units)
        self.has_ramps = fleet.has_ramps(self.step_hours)
        if self.has_ramps:
            self._loads = self._loads.without_jumps()
        if lost_load_price is None:
            lost_load_price = max(LOST_LOAD_PRICE, 2 * fleet.marginal_costs()[1].max())
        self.system = self._make_system(
            self.case,
            fleet,
            band_pu=_band_pu(self.case, self.physics, ac_config, v_min, v_max, v_slack),
            optimises=self.solver_mode == "opf",
            scored=self.action_mode == "score",
            normalized=flag(normalize_actions, "normalize_actions"),
            commits=flag(unit_commitment, "unit_commitment"),
            lost_load_price=positive(lost_load_price, "lost_load_price", 10**9),
            reserve_margin=reserve_margin and number(reserve_margin, "reserve_margin", 0, 10),
        )
        self.slack_voltage_pu = self.system.network.v_slack_pu if v_slack is None else v_slack
        self.line_resistance_scale = 1.0
        self.load_factor = fleet.capacity_mw / demand_mw  # the case's demand times this fills it
        self.network_costs = ("thermal_overload", "voltage_violation", "power_balance")
        self.network_costs += () if reserve_margin is None else ("reserve_shortfall",)
        self.state_columns = ("unit_power_mw", "committed", "bus_load_mw", "bus_p_mw", "vm_pu")
        self.state_columns += ("va_deg", "p_from_mw", "line_loading")
        self.state_columns += ("bus_q_mvar", "q_from_mvar") if self.physics == "ac" else ()
        weight = number(reward_scale, "reward_scale", 0)
        self._objective = Objective("economic_dispatch", reward_scale=weight)

    def _make_system(self, *arguments: Any, **settings: Any) -> Transmission:
        return Transmission(*arguments, **settings)

    def cal_pf(self, p_mw: ArrayLike | None = None, q_mvar: ArrayLike | None = None) -> PowerFlow:
        """The power flow for a demand net of all generation, by default the present one."""
        refuse(self.physics == "dc" and q_mvar is not None, "q_mvar", "it needs physics='ac'")
        return solve_present(self, self.system.network, p_mw, q_mvar, TOL, None)

    def _add_network(self, model: Model) -> None:
        add_demand(model, self, "bus_load_mw", self.load_factor)
        self.system.add_to(
            model,
            overridden=overrides(self, TransGridEnv, ["cal_pf"]),
            devices=connections_of(self.sub_resources, self.case),
        )
        model.observations["grid"] = self.system.fields(self.largest_bus_load_mw)
        if self.physics == "dc":
            del model.tunables["slack_voltage_pu"], model.tunables["line_resistance_scale"]
        if not self.control_der:
            model.actors = {k: a for k, a in model.actors.items() if k not in self.sub_resources}

    def _supply_by_bus(self) -> Floats:
        units = self.system.units.table
        shares = units["p_max_mw"] / self.system.units.capacity_mw
        return np.asarray(np.bincount(units["bus"], shares, self.case.n_bus), float)

    @property
    def largest_bus_load_mw(self) -> float:
        return (
            self.max_load_ratio * self.load_factor * float(np.abs(self.case.bus[:, Bus.Pd]).max())
        )


def _solver_mode(given: str | None, physics: str, action_mode: str) -> str:
    if given is None:
        return "opf" if (physics, action_mode) == ("dc", "direct") else "pf"
    mode = choice(given, "solver_mode", ("opf", "pf"))
    if mode == "opf" and physics == "ac":
        raise ValueError(_NO_AC_OPF)
    if mode == "opf" and action_mode == "score":
        raise ValueError("scores leave nothing to optimise: use solver_mode='pf'")
    return mode


def _band_pu(
    case: Case,
    physics: str,
    config: ACConfig | None,
    v_min: float | None,
    v_max: float | None,
    v_slack: float | None,
) -> Band | None:
    has_limit = v_min is not None or v_max is not None
    if physics == "dc":
        is_given = config is not None or has_limit or v_slack is not None
        refuse(is_given, "a voltage setting with DC physics", "it needs physics='ac'")
        return None
    if not isinstance(config, ACConfig | None):
        raise TypeError(f"ac_config must be an ACConfig, got {type(config).__name__}")
    refuse(bool(config and has_limit), "v_min or v_max with ac_config", "give one or the other")
    return band_of(case, config.v_min, config.v_max) if config else band_of(case, v_min, v_max)
