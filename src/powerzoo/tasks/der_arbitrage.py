"""Several batteries trade on one feeder."""

from collections.abc import Sequence
from typing import Any, ClassVar

from powerzoo._validate import choice
from powerzoo.tasks.constraints import ConstraintSpec
from powerzoo.tasks.feeders import WEAK_FEEDER, Sites, place
from powerzoo.tasks.multi_agent import REWARD_TYPES, MultiAgentTask
from powerzoo.tasks.observation import FEEDER_FEATURES, MARKET_FEATURES

_SITES = Sites("batteries", "Case33bw", 3, (6, 12, 18, 24, 30))


class DERArbitrageTask(MultiAgentTask):
    """Each battery earns for itself, while all share the feeder's voltage band.

    Agents: ``bat_0`` to ``bat_2``, at buses 6, 12 and 18.
    Action: the share of the battery's rating in [-1, 1]; positive discharges.
    Reward: price times the battery's delivered energy, in EUR, and at the end its change in
        stored energy at the day's mean price. With ``reward_type="shared"`` all get the mean.
    Cost: voltage outside 0.95 to 1.05 pu, summed over the buses.
    End: terminates after a day, which is 48 steps of 30 minutes.
    """

    name = "marl_der_arbitrage"
    description = "Batteries each trade on day-ahead prices within one feeder's voltage band"
    card: ClassVar[dict[str, str]] = {
        "benchmark_family": "intertemporal_der_control",
        "reward_contract": "each battery's EUR for delivered energy, with stored energy settled",
        "cost_contract": "pu outside the voltage band, summed over buses and steps",
        "action_contract": "share of the battery's rating in [-1, 1]; positive discharges",
    }
    supported_modes: ClassVar[tuple[str, ...]] = (
        "local_plus_forecast",
        "local",
        "local_plus_voltage",
        "global",
    )
    global_features: ClassVar[tuple[str, ...]] = FEEDER_FEATURES
    local_features: ClassVar[tuple[str, ...]] = (
        "soc",
        "p_mw_norm",
        *MARKET_FEATURES,
        "power_limit_norm",
        "capacity_norm",
        "episode_progress",
        "target_soc",
    )
    forecast_features: ClassVar[tuple[str, ...]] = ("load_forecast", "price_forecast")

    def __init__(
        self,
        constraint_tightness: str = "standard",
        *,
        num_batteries: int | None = None,
        battery_bus_ids: Sequence[int] | None = None,
        battery_capacity_mwh: float = 1.5,
        battery_power_mw: float = 0.6,
        soc_min: float | None = None,
        soc_max: float | None = None,
        initial_soc: float = 0.5,
        reward_type: str = "individual",
        **settings: Any,
    ) -> None:
        super().__init__(constraint_tightness, **settings)
        self.reward_type = choice(reward_type, "reward_type", REWARD_TYPES)
        self._buses = place(_SITES, num_batteries, battery_bus_ids, self.case)
        margin = self.by_tightness(0.05, 0.1, 0.15)
        self._battery = {
            "type": "battery",
            "capacity_mwh": battery_capacity_mwh,
            "power_mw": battery_power_mw,
            "efficiency": 0.95,
            "soc_min": margin if soc_min is None else soc_min,
            "soc_max": 1 - margin if soc_max is None else soc_max,
            "initial_soc": initial_soc,
        }

    def get_scenario_config(self) -> dict[str, Any]:
        sharers = max(len(self._buses), 1) if self.reward_type == "shared" else 1
        return self.scenario(
            WEAK_FEEDER,
            resources=[
                {**self._battery, "name": f"bat_{k}", "bus_id": bus_id}
                for k, bus_id in enumerate(self._buses)
            ],
            reward={"type": "battery_arbitrage", "scale": 1 / sharers},
        )

    def get_agents_config(self) -> dict[str, Any]:
        return {"agent_type": "resource", "reward_type": self.reward_type}

    def constraint_spec(self) -> ConstraintSpec:
        return self.feeder_constraints(voltage_pu=self.by_tightness(0.2, 0.05, 0.01))
