"""Electric vehicles trade while they are parked."""

from collections.abc import Mapping, Sequence
from typing import Any

from powerzoo._validate import choice
from powerzoo.envs.resource.vehicle import USUAL_DELAY_HOURS, USUAL_ENERGY_SPREAD
from powerzoo.tasks.constraints import ConstraintSpec
from powerzoo.tasks.feeders import WEAK_FEEDER, Sites, place
from powerzoo.tasks.multi_agent import REWARD_TYPES, MultiAgentTask
from powerzoo.tasks.observation import FEEDER_FEATURES, MARKET_FEATURES

_SITES = Sites("vehicles", "Case33bw", 5, (6, 10, 14, 18, 22, 25, 28, 30, 32, 33))
# Each driver's hour-long trips, as the kWh of the one that departs at each hour.
_COMMUTES = ({8: 8, 18: 8}, {7: 10, 17: 10}, {6: 6, 19: 6}, {8: 5, 12: 3, 18: 5}, {10: 4, 16: 4})


class EVTask(MultiAgentTask):
    """Charge cheaply and sell dearly, and still be charged for every trip.

    Agents: ``ev_0`` to ``ev_4``, each with 60 kWh and a 7 kW plug.
    Action: the share of the plug's rating in [-1, 1]; positive discharges.
    Reward: the mean over the vehicles of price times delivered energy, in EUR. At the end, the
        change in stored energy is settled at the last day's mean price. With
        ``reward_type="individual"`` each gets its own.
    Cost: the MWh missing at departures, to reach ``soc_departure_min``; and the feeder's limits.
    Start: midnight of a day that the seed picks, 60% charged. The seed also delays each trip by
        up to two hours, and changes its energy by up to a quarter.
    End: terminates after a week, which is 168 steps of 60 minutes.
    """

    name = "marl_ev_v2g"
    description = "Electric vehicles trade on day-ahead prices and must be charged for each trip"
    difficulty = "middle"
    card = {  # noqa: RUF012
        "benchmark_family": "intertemporal_der_control",
        "reward_contract": "mean EUR for delivered energy, with stored energy settled",
        "cost_contract": "MWh missing at departures, and pu outside the voltage band",
        "action_contract": "share of the plug's rating in [-1, 1]; positive discharges",
    }
    default_step_minutes = 60
    default_hours = 168
    default_forecast_steps = 6
    supported_modes = ("local_plus_forecast", "local", "global")
    global_features = FEEDER_FEATURES
    local_features = (
        "soc",
        "is_home",
        "departure_ready",
        "time_to_departure_norm",
        *MARKET_FEATURES,
        "charge_max_norm",
        "discharge_max_norm",
        "episode_progress",
        "soc_departure_min",
    )
    forecast_features = ("load_forecast", "price_forecast", "home_forecast")

    def __init__(
        self,
        constraint_tightness: str = "standard",
        *,
        num_evs: int | None = None,
        ev_bus_ids: Sequence[int] | None = None,
        ev_capacity_kwh: float = 60.0,
        ev_charge_power_kw: float = 7.0,
        ev_discharge_power_kw: float = 7.0,
        commute_schedules: Sequence[Sequence[Mapping[str, float]]] | None = None,
        soc_departure_min: float | None = None,
        max_delay_hours: float = USUAL_DELAY_HOURS,
        trip_energy_spread: float = USUAL_ENERGY_SPREAD,
        reward_type: str = "shared",
        **settings: Any,
    ) -> None:
        super().__init__(constraint_tightness, **settings)
        self.reward_type = choice(reward_type, "reward_type", REWARD_TYPES)
        self._buses = place(_SITES, num_evs, ev_bus_ids, self.case)
        if commute_schedules is None:
            commute_schedules = [
                [{"departure": h, "arrival": h + 1, "energy_kWh": kwh} for h, kwh in day.items()]
                for day in _COMMUTES
            ]
        if not isinstance(commute_schedules, list | tuple) or not commute_schedules:
            raise ValueError("commute_schedules must be a list of schedules, dealt out in turn")
        self._schedules = commute_schedules
        if soc_departure_min is None:
            soc_departure_min = self.by_tightness(0.6, 0.8, 0.9)
        self._vehicle = {
            "type": "vehicle",
            "E_max_kWh": ev_capacity_kwh,
            "p_charge_max_kW": ev_charge_power_kw,
            "p_discharge_max_kW": ev_discharge_power_kw,
            "soc_init": 0.6,
            "soc_departure_min": soc_departure_min,
            "max_delay_hours": max_delay_hours,
            "trip_energy_spread": trip_energy_spread,
        }

    def get_scenario_config(self) -> dict[str, Any]:
        sharers = max(len(self._buses), 1) if self.reward_type == "shared" else 1
        return self.scenario(
            WEAK_FEEDER | {"max_load_ratio": 0.7},
            resources=[
                {
                    **self._vehicle,
                    "name": f"ev_{k}",
                    "bus_id": bus_id,
                    "commute_schedule": self._schedules[k % len(self._schedules)],
                }
                for k, bus_id in enumerate(self._buses)
            ],
            reward={"type": "ev_arbitrage", "scale": 1 / sharers},
        )

    def get_agents_config(self) -> dict[str, Any]:
        return {"agent_type": "resource", "reward_type": self.reward_type}

    def constraint_spec(self) -> ConstraintSpec:
        """The unmet energy is a budget for five vehicles and a week, and grows with both."""
        share = len(self._buses) / 5 * self.n_steps * self.step_minutes / (168 * 60)
        unmet_mwh = share * self.by_tightness(0.02, 0.005, 0.001)
        return self.feeder_constraints(voltage_pu=0.0, unmet_energy=unmet_mwh)
