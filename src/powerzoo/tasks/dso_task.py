"""A network operator buys flexibility to hold its feeder's voltages."""

from collections.abc import Mapping, Sequence
from typing import Any

from powerzoo._validate import refuse
from powerzoo.envs.flatten import FlattenWrapper
from powerzoo.tasks.base import SingleAgentTask
from powerzoo.tasks.constraints import ConstraintSpec
from powerzoo.tasks.feeders import Sites, flexible_load, place

_CAPS_MW = {"fl_a1": 0.15, "fl_a2": 0.1, "fl_a3": 0.1, "fl_b1": 0.08, "fl_c1": 0.12, "fl_c2": 0.1}
_SITES = Sites("flexible loads", "Case33bw", 6, (6, 14, 18, 22, 28, 33))


class DSOTask(SingleAgentTask):
    """Keep the voltages in band at the least cost in losses and payments.

    Action: for each of six flexible loads, [curtail, shift] as shares of its cap in [0, 1].
    Observation: the feeder's last power flow, the loads, the time and a two-hour load forecast.
    Reward: minus the EUR of the line losses at the day-ahead price, and of the payments to the
        loads: 50 for a curtailed MWh, and 10 for one put off by up to two hours.
    Cost: voltage outside 0.94 to 1.06 pu, summed over the buses.
    End: terminates after a day, which is 48 steps of 30 minutes; all that was put off is repaid.

    Args:
        num_flexloads, flexload_bus_ids: other loads, of 0.1 MW each, named ``fl_0`` and so on.
        flexload_config: or a list of ``FlexLoad`` arguments, each with ``bus_id`` and a ``name``.
    """

    name = "dso"
    revision = 2
    description = "A network operator curtails and shifts demand to hold a feeder's voltages"
    difficulty = "middle"
    card = {  # noqa: RUF012
        "benchmark_family": "intertemporal_der_control",
        "reward_contract": "minus the EUR of line losses and of payments to flexible loads",
        "cost_contract": "pu outside the voltage band, summed over buses and steps",
        "action_contract": "[curtail, shift] for each load, as shares of its cap in [0, 1]",
    }

    def __init__(
        self,
        constraint_tightness: str = "standard",
        *,
        num_flexloads: int | None = None,
        flexload_bus_ids: Sequence[int] | None = None,
        flexload_config: Sequence[Mapping[str, Any]] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(constraint_tightness, **settings)
        if flexload_config is not None:
            for other in (num_flexloads, flexload_bus_ids):
                refuse(other, "flexload_config with a number or buses of loads", "give one way")
            if not all(isinstance(entry, Mapping) for entry in flexload_config):
                raise TypeError("flexload_config must be a list of dicts")
            usual = flexible_load(0.1, self.step_minutes)
            self._loads = [{**usual, **entry} for entry in flexload_config]
            return
        buses = place(_SITES, num_flexloads, flexload_bus_ids, self.case)
        is_usual = tuple(buses) == _SITES.buses
        caps = _CAPS_MW if is_usual else {f"fl_{k}": 0.1 for k in range(len(buses))}
        self._loads = [
            {**flexible_load(cap_mw, self.step_minutes), "name": name, "bus_id": bus_id}
            for (name, cap_mw), bus_id in zip(caps.items(), buses, strict=True)
        ]

    def get_scenario_config(self) -> dict[str, Any]:
        grid = {"case": "Case33bw", "max_load_ratio": 1.15, "v_min": 0.94, "v_max": 1.06}
        return self.scenario(
            {"type": "distribution", "v_slack": 1.0, **grid},
            resources=[dict(load) for load in self._loads],
            reward={"type": "network_cost"},
            observation={"price_hours": 0, "load_forecast_steps": 4},
        )

    def constraint_spec(self) -> ConstraintSpec:
        return self.feeder_constraints(voltage_pu=self.by_tightness(0.2, 0.05, 0.01))


def make_dso_env(split: str | None = "train", **kwargs: Any) -> FlattenWrapper:
    """The same as ``make_task_env("dso", split, **kwargs)``."""
    env: FlattenWrapper = DSOTask(split=split, **kwargs).create_env()
    return env
