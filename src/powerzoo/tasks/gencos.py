"""Generating companies bid against each other."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from powerzoo._arrays import as_float_array
from powerzoo._validate import number, positive, refuse
from powerzoo.case import Case, CaseLike, load_case
from powerzoo.case.columns import Bus, Gen
from powerzoo.data import Profiles
from powerzoo.envs.engine.model import Field
from powerzoo.envs.resource.compiled import TIME_FIELDS
from powerzoo.tasks.base import Stress
from powerzoo.tasks.constraints import ConstraintSpec
from powerzoo.tasks.features import coming_load
from powerzoo.tasks.lens import Feature, Lens, constant
from powerzoo.tasks.multi_agent import MultiAgentTask
from powerzoo.tasks.transmission import case5

_OWN = ("own_economics", "time")


def _own_economics(lmp_scale: float, lens: Lens, agent: str) -> list[Field]:
    grid: Any = lens.grid
    market, unit = grid.system, int(agent.removeprefix("genco_"))
    table = market.units.table
    p_max_mw = table["p_max_mw"].item(unit)
    per_mw, hours = 1 / max(p_max_mw, 1e-6), lens.model.step_hours
    reach = min(table["ramp_mw_per_hour"].item(unit) * hours * per_mw, 1)
    return [
        constant("cost_norm", float(np.clip(market.segment_costs[unit, 0] / lmp_scale, -10, 10))),
        constant("p_max_norm", p_max_mw / table["p_max_mw"].max()),
        Field("p_norm", "unit_power_mw", per_mw, 0, -1, 1, unit),
        Field("profit_norm", f"{agent}/profit", per_mw / (lmp_scale * hours)),
        Field("ramp_headroom_norm", "unit_power_mw", -per_mw, 1, 0, reach, unit),
    ]


def _time(lens: Lens, agent: str) -> list[Field]:
    return TIME_FIELDS


def _lmp_history(lmp_scale: float, lens: Lens, agent: str) -> list[Field]:
    count = len(lens.model.columns("mean_lmp_history"))
    return [
        Field(f"mean_lmp_t-{count - k}", "mean_lmp_history", 1 / lmp_scale, position=k)
        for k in range(count)
    ]


def _own_lmp(lmp_scale: float, lens: Lens, agent: str) -> list[Field]:
    return [Field("lmp_norm", "lmp", 1 / lmp_scale, position=lens.bus_row(agent))]


class GenCosTask(MultiAgentTask):
    """Each unit of Case5 offers its output above its cost, and is paid its bus's price.

    Agents: ``genco_0`` to ``genco_4``.
    Action: for each of three equal segments of the unit's range, a number from -1 (at cost) to 1
        (at three times the cost). They are sorted, so that the offer rises.
    Reward: the unit's own profit, in dollars.
    Costs: MW over the lines' ratings, which the clearing keeps at zero, and MW shed or spilled.
    End: truncates after a day, which is 48 steps of 30 minutes.

    Args:
        ramp_rate_fraction: the share of its capacity that a unit can move by in half an hour.
        lmp_scale: the price that an observation shows as 1.
        case_id, delta_t_hours: other ways to give ``case`` and ``delta_t_minutes``.
    """

    name = "gencos_bidding"
    revision = 2
    description = "Five generating companies bid for profit in a market with nodal prices"
    difficulty = "middle"
    card: ClassVar[dict[str, str]] = {
        "benchmark_family": "market_lite",
        "reward_contract": "each unit's own profit in dollars: its bus's price less its cost",
        "cost_contract": "MW over the lines' ratings, and MW that the clearing sheds or spills",
        "action_contract": "a markup for each segment, from -1 (none) to 1 (the highest)",
    }
    STRESS_SPLITS: ClassVar[dict[str, Stress]] = {
        "iid": Stress(),
        "demand_shift": Stress(load=1.1),
        "renewable_shock": Stress(load=1.05),
    }
    supported_modes = ("global", "local")
    local_features = (*_OWN, "own_lmp")
    mode_features: ClassVar[dict[str, tuple[str, ...]]] = {
        "global": ("own_economics", "coming_load", "time", "lmp_history")
    }

    def __init__(
        self,
        constraint_tightness: str = "standard",
        *,
        n_segments: int = 3,
        max_markup: float = 2.0,
        ramp_rate_fraction: float = 0.5,
        lmp_history_len: int = 4,
        lmp_scale: float = 100.0,
        case_id: CaseLike | None = None,
        delta_t_hours: float | None = None,
        **settings: Any,
    ) -> None:
        if case_id is not None:
            settings["case"] = _one_case(settings.get("case"), case_id)
        if delta_t_hours is not None:
            refuse(
                settings.get("delta_t_minutes"), "delta_t_minutes with delta_t_hours", "give one"
            )
            settings["delta_t_minutes"] = round(60 * positive(delta_t_hours, "delta_t_hours"), 9)
        super().__init__(constraint_tightness, **settings)
        self._load_scale = self._stress.load
        self._ramp_per_hour = 2 * positive(ramp_rate_fraction, "ramp_rate_fraction", 1000)
        self._market = {
            "n_segments": number(n_segments, "n_segments"),
            "max_markup": positive(max_markup, "max_markup"),
            "lmp_history_len": lmp_history_len,
        }
        self._lmp_scale = number(lmp_scale, "lmp_scale", 1e-6)

    @property
    def features(self) -> dict[str, Feature]:  # type: ignore[override]
        priced = {"own_economics": _own_economics, "lmp_history": _lmp_history, "own_lmp": _own_lmp}
        scaled = {name: partial(feature, self._lmp_scale) for name, feature in priced.items()}
        return {"time": _time, "coming_load": coming_load, **scaled}

    def get_scenario_config(self) -> dict[str, Any]:
        case = self.case or case5()
        grid = {
            "type": "market",
            "case": case,
            "max_load_ratio": self.by_tightness(0.7, 0.9, 0.98),
            "units": {"ramp_mw_per_hour": self._ramp_per_hour * np.abs(case.gen[:, Gen.p_max])},
        }
        return self.scenario(grid | self._market, reward={"type": "market_profit"})

    def get_agents_config(self) -> dict[str, Any]:
        return {"agent_type": "unit", "reward_type": "individual"}

    def constraint_spec(self) -> ConstraintSpec:
        return ConstraintSpec.of({"thermal_overload": 0.0, "power_balance": 0.0})


def make_gencos_env(
    case: CaseLike | None = None, load_profiles: ArrayLike | None = None, **kwargs: Any
) -> Any:
    """``gencos_bidding`` as a PettingZoo env, with the task's keywords.

    Args:
        load_profiles: the MW at each bus, ``(steps, n_bus)``, to use in place of the data. They
            start at midnight, and an episode may start on any of their days.
    """
    if load_profiles is not None:
        clash = kwargs.keys() & {"data", "max_load_ratio", "split"}
        refuse(bool(clash), f"{' and '.join(clash)} with load_profiles", "they set the load")
        case = _one_case(case, kwargs.pop("case_id", None))
        case, shapes, ratio = _with_loads(
            case5() if case is None else load_case(case), load_profiles
        )
        data = Profiles("2016-01-01", GenCosTask(**kwargs).step_minutes, system_load=shapes)
        kwargs |= {"data": data, "max_load_ratio": ratio, "split": None}
    return GenCosTask(case=case, **kwargs).create_pettingzoo_env()


def _one_case(case: CaseLike | None, case_id: CaseLike | None) -> CaseLike | None:
    """None for the task's own version of Case5, which is what that ``case_id`` stands for."""
    if case_id is None:
        return case
    refuse(case, "case with case_id", "they are the same")
    return None if load_case(case_id) is load_case("Case5") else case_id


def _with_loads(case: Case, load_profiles: ArrayLike) -> tuple[Case, ArrayLike, float]:
    """The case, load shapes and load ratio under which each bus draws exactly its column."""
    load_mw = as_float_array(load_profiles, "load_profiles")
    if load_mw.shape[1:] != (case.n_bus,) or not ((load_mw >= 0).all() and load_mw.any()):
        raise ValueError(f"load_profiles must be (steps, {case.n_bus}) MW, none negative or NaN")
    bus = case.bus.copy()
    bus[:, Bus.Pd], bus[:, Bus.Qd] = load_mw.max(axis=0), 0
    capacity_mw = case.gen[case.gen[:, Gen.status] > 0, Gen.p_max].sum()
    loaded = Case(case.name, case.base_mva, bus, case.gen, case.branch, case.gencost)
    return loaded, load_mw[:, load_mw.any(axis=0)], load_mw.sum(axis=1).max() / capacity_mw
