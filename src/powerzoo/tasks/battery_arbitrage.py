"""One battery trades on day-ahead prices at the weak end of a feeder."""

from typing import Any

from powerzoo.tasks.base import SingleAgentTask
from powerzoo.tasks.constraints import ConstraintSpec
from powerzoo.tasks.feeders import WEAK_FEEDER, Sites, place

_SITE = Sites("batteries", "Case33bw", 1, (18,))


class BatteryArbitrageTask(SingleAgentTask):
    """Buy low and sell high without pushing the feeder's voltages out of their band.

    Action: the share of the battery's rating in [-1, 1]; positive discharges.
    Observation: the feeder's last power flow, the battery, the time, the rest of the day's prices
        and a two-hour load forecast. ``get_observation_fields()`` names the entries.
    Reward: price times delivered energy, in EUR. At the end, the change in stored energy is
        settled at the day's mean price.
    Cost: voltage outside 0.95 to 1.05 pu, summed over the buses.
    Start: midnight of a day that the seed picks, half charged.
    End: terminates after a day, which is 48 steps of 30 minutes.
    """

    name = "battery_arbitrage"
    description = "One battery trades on day-ahead prices within a feeder's voltage band"
    card = {  # noqa: RUF012
        "benchmark_family": "intertemporal_der_control",
        "reward_contract": "EUR for delivered energy, with stored energy settled",
        "cost_contract": "pu outside the voltage band, summed over buses and steps",
        "action_contract": "share of the battery's rating in [-1, 1]; positive discharges",
    }

    def __init__(
        self,
        constraint_tightness: str = "standard",
        *,
        bus_id: int | None = None,
        capacity_mwh: float = 2.5,
        power_mw: float = 1.0,
        efficiency: float = 0.95,
        initial_soc: float = 0.5,
        soc_min: float = 0.1,
        soc_max: float = 0.9,
        **settings: Any,
    ) -> None:
        super().__init__(constraint_tightness, **settings)
        self._battery = {
            "type": "battery",
            "bus_id": place(_SITE, 1, None if bus_id is None else [bus_id], self.case)[0],
            "capacity_mwh": capacity_mwh,
            "power_mw": power_mw,
            "efficiency": efficiency,
            "initial_soc": initial_soc,
            "soc_min": soc_min,
            "soc_max": soc_max,
        }

    def get_scenario_config(self) -> dict[str, Any]:
        return self.scenario(
            WEAK_FEEDER,
            resources=[dict(self._battery)],
            reward={"type": "battery_arbitrage"},
            observation={"price_hours": 24, "load_forecast_steps": 4},
        )

    def constraint_spec(self) -> ConstraintSpec:
        return self.feeder_constraints(voltage_pu=self.by_tightness(0.2, 0.05, 0.01))
