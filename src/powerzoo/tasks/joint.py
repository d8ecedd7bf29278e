"""Generating units and a feeder's batteries act on one system."""

from typing import Any, ClassVar

from powerzoo.case import CaseLike
from powerzoo.envs.engine.model import Field
from powerzoo.tasks.constraints import ConstraintSpec
from powerzoo.tasks.der_arbitrage import DERArbitrageTask
from powerzoo.tasks.lens import Feature, Lens
from powerzoo.tasks.observation import MARKET_FEATURES
from powerzoo.tasks.transmission import case5
from powerzoo.tasks.unit_features import UNIT_CONSTANTS, UNIT_FEATURES

_OWN = ("p_norm", *UNIT_CONSTANTS, "soc", "p_mw_norm", *MARKET_FEATURES, "episode_progress")


def _system_load(lens: Lens, agent: str) -> list[Field]:
    return [Field("system_load_norm", "trans_load_ratio")]


def _system_load_forecast(lens: Lens, agent: str) -> list[Field]:
    grid: Any = lens.grid
    field = Field("system_load_forecast", "system_load_forecast")
    return lens.forecast(field, lambda: grid._system_loads.forecast[:, -1], "load_scale")


class JointTask(DERArbitrageTask):
    """The feeder of ``marl_der_arbitrage`` hangs on bus 3 of the grid of ``marl_opf``.

    Agents: ``bat_0`` to ``bat_2`` and ``unit_0`` to ``unit_4``, which act as in those tasks.
    Reward: each battery's own trade in tens of EUR; for each unit, minus the system's cost in
        thousands of dollars. With ``reward_type="shared"`` all get the sum of the two.
    Costs: MW over the ratings of both networks and out of balance, and the feeder's voltage
        outside its band.
    End: terminates after a day, which is 48 steps of 30 minutes.

    Args:
        trans_case, feeder_bus_id, trans_load_ratio: the transmission grid, the bus of it that
            supplies the feeder, and its peak load as a share of its capacity.
    """

    name = "joint_trans_dist"
    revision = 2
    description = "Generators and a feeder's batteries keep both networks within their limits"
    difficulty = "complex"
    card: ClassVar[dict[str, str]] = {}
    supported_modes = ("global", "local", "local_plus_forecast")
    features: ClassVar[dict[str, Feature]] = {
        **{name: UNIT_FEATURES[name] for name in ("line_flow_util", *UNIT_CONSTANTS)},
        "system_load_norm": _system_load,
        "system_load_forecast": _system_load_forecast,
    }
    global_features = ("system_load_norm", "line_flow_util", "total_load_norm", "feeder_voltage")
    local_features = _OWN
    forecast_features = ("system_load_forecast", "load_forecast", "price_forecast")

    def __init__(
        self,
        constraint_tightness: str = "standard",
        *,
        trans_case: CaseLike | None = None,
        feeder_bus_id: int = 3,
        trans_load_ratio: float = 0.9,
        **settings: Any,
    ) -> None:
        super().__init__(constraint_tightness, **settings)
        transmission = {
            "case": case5() if trans_case is None else trans_case,
            "max_load_ratio": trans_load_ratio,
            "action_mode": "score",
            "normalize_actions": False,
        }
        self._joint = {
            "type": "joint",
            "transmission": transmission,
            "feeder_bus_id": feeder_bus_id,
        }

    def get_scenario_config(self) -> dict[str, Any]:
        config = super().get_scenario_config()
        config["grid"] |= self._joint
        return config | {"reward": {"type": "joint", "scale": 0.1}}

    def get_agents_config(self) -> dict[str, Any]:
        return {"reward_type": self.reward_type}

    def constraint_spec(self) -> ConstraintSpec:
        overload_mw = self.by_tightness(50.0, 15.0, 4.0) * (self.n_steps / 48)
        voltage_pu = self.by_tightness(0.2, 0.05, 0.01)
        return self.feeder_constraints(voltage_pu, thermal_overload=overload_mw, power_balance=0)


class JointWeekTask(JointTask):
    """``JointTask`` over a week, which is 336 steps."""

    name = "joint_trans_dist_7d"
    description = "Generators and a feeder's batteries keep both networks in limits for a week"
    default_hours = 168
