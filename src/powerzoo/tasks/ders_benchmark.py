"""Batteries, solar plants and flexible loads support a large feeder together."""

from collections.abc import Sequence
from typing import Any

from powerzoo.tasks.constraints import ConstraintSpec
from powerzoo.tasks.feeders import Sites, flexible_load, place
from powerzoo.tasks.multi_agent import MultiAgentTask
from powerzoo.tasks.observation import FEEDER_FEATURES, MARKET_FEATURES

_BATTERIES = Sites("batteries", "Case141", 4, (9, 55, 17, 122))
_PLANTS = Sites("solar plants", "Case141", 4, (6, 73, 72, 82))
_LOADS = Sites("flexible loads", "Case141", 4, (41, 70, 135, 24))


class DERsBenchmarkTask(MultiAgentTask):
    """Keep the voltages in band at the least cost in losses and payments.

    Agents: ``bat_0`` to ``bat_3``, ``fl_0`` to ``fl_3`` and ``pv_0`` to ``pv_3``, on Case141.
    Action: two numbers. A battery's P and Q and a plant's output and Q are in [-1, 1]; a load's
        curtailment and shift are in [0, 1].
    Reward: shared; minus the EUR of the line losses and the curtailed solar energy at the
        day-ahead price, and of the payments to flexible loads. Stored energy is settled at the
        losses that it stands for.
    Cost: voltage outside 0.96 to 1.04 pu, summed over the buses.
    End: terminates after a day, which is 48 steps of 30 minutes.
    """

    name = "marl_ders_benchmark"
    revision = 2
    description = "Batteries, solar plants and flexible loads hold a 141-bus feeder's voltages"
    difficulty = "complex"
    card = {  # noqa: RUF012
        "benchmark_family": "intertemporal_der_control",
        "reward_contract": "shared; minus the EUR of line losses, curtailed sun and paid demand",
        "cost_contract": "pu outside the voltage band, summed over buses and steps",
        "action_contract": "battery (P, Q), solar (output, Q) in [-1, 1]; load (curtail, shift)",
    }
    supported_modes = ("ders_local", "local", "local_plus_voltage", "global")
    global_features = FEEDER_FEATURES
    local_features = (*MARKET_FEATURES, "episode_progress", "ders_state")

    def __init__(
        self,
        constraint_tightness: str = "standard",
        *,
        num_batteries: int | None = None,
        num_pv: int | None = None,
        num_flexloads: int | None = None,
        battery_bus_ids: Sequence[int] | None = None,
        pv_bus_ids: Sequence[int] | None = None,
        flexload_bus_ids: Sequence[int] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(constraint_tightness, **settings)
        self._buses = {
            "bat": place(_BATTERIES, num_batteries, battery_bus_ids, self.case),
            "pv": place(_PLANTS, num_pv, pv_bus_ids, self.case),
            "fl": place(_LOADS, num_flexloads, flexload_bus_ids, self.case),
        }

    def get_scenario_config(self) -> dict[str, Any]:
        inverter = {"enable_q_control": True}
        devices = {
            "bat": {"type": "battery", "power_mw": 0.2, "capacity_mwh": 0.6, "s_rated_mva": 0.3}
            | inverter,
            "pv": {"type": "solar", "capacity_mw": 0.4, "s_rated_mva": 0.44} | inverter,
            "fl": flexible_load(0.2, self.step_minutes),
        }
        grid = {"case": "Case141", "max_load_ratio": 0.9, "v_min": 0.96, "v_max": 1.04}
        return self.scenario(
            {"type": "distribution", "v_slack": 1.0, **grid},
            resources=[
                {**devices[kind], "name": f"{kind}_{k}", "bus_id": bus_id}
                for kind, buses in self._buses.items()
                for k, bus_id in enumerate(buses)
            ],
            reward={"type": "network_cost"},
        )

    def constraint_spec(self) -> ConstraintSpec:
        return self.feeder_constraints(voltage_pu=self.by_tightness(0.25, 0.05, 0.01))
