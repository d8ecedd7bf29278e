"""A data center on a feeder, and one on an island."""

from typing import Any

from powerzoo.envs.microgrid.plant import (
    DATACENTER_KEYWORDS,
    PLANT_KEYWORDS,
    flatten_plant,
    plant_config,
)
from powerzoo.tasks.base import SingleAgentTask
from powerzoo.tasks.constraints import ConstraintSpec
from powerzoo.tasks.feeders import WEAK_FEEDER, Sites, place

_SITE = Sites("data centers", "Case33bw", 1, (6,))


class _DataCenterTask(SingleAgentTask):
    """Hands the ``EXTRA_KEYWORDS`` of a subclass on to its equipment."""

    EXTRA_KEYWORDS: tuple[str, ...]
    difficulty = "middle"

    def __init__(self, constraint_tightness: str = "standard", **settings: Any) -> None:
        equipment = {key: settings.pop(key) for key in self.EXTRA_KEYWORDS if key in settings}
        super().__init__(constraint_tightness, **settings)
        self._equipment = {"t_critical": self.by_tightness(38, 35, 32), **equipment}

    @property
    def n_days(self) -> float:
        return self.n_steps * self.step_minutes / 1440

    def site_limits(self) -> dict[str, float]:
        """Missed jobs and kelvin hours. A day's budget serves a shorter episode too."""
        days = max(self.n_days, 1)
        return {"sla": days * self.by_tightness(12, 8, 6), "overtemp": days * 0.5}


class DCSchedulingTask(_DataCenterTask):
    """Move a data center's jobs and cooling to cheap hours, within deadlines and limits.

    Action: the shares of the GPUs for training and for fine-tuning, and the cooling set point,
        each in [-1, 1].
    Observation: the feeder's last power flow, the data center, the time, the rest of the day's
        prices and a two-hour load forecast.
    Reward: minus the bill for energy and for dropped work, in EUR. At the end, unfinished work and
        the heat left in the hall are settled at the day's mean price.
    Costs: missed jobs, kelvin hours above ``t_critical``, and voltage outside 0.95 to 1.05 pu.
    Start: midnight of a day that the seed picks, with no jobs.
    End: terminates after a day, which is 48 steps of 30 minutes.
    """

    name = "dc_scheduling"
    description = "A data center on a feeder moves its jobs and cooling to cheap hours"
    card = {  # noqa: RUF012
        "benchmark_family": "intertemporal_der_control",
        "reward_contract": "minus EUR for energy and dropped work, with deferred work settled",
        "cost_contract": "missed jobs, kelvin hours too hot, and pu outside the voltage band",
        "action_contract": "GPU shares for training and fine-tuning, and a set point, in [-1, 1]",
    }
    EXTRA_KEYWORDS = DATACENTER_KEYWORDS

    def __init__(
        self, constraint_tightness: str = "standard", *, bus_id: int | None = None, **settings: Any
    ) -> None:
        super().__init__(constraint_tightness, **settings)
        self._bus_id = place(_SITE, 1, None if bus_id is None else [bus_id], self.case)[0]

    def get_scenario_config(self) -> dict[str, Any]:
        site = {"type": "datacenter", "name": "dc_0", "bus_id": self._bus_id, "ua_cooling": 110.0}
        return self.scenario(
            WEAK_FEEDER | {"max_load_ratio": 0.75},
            resources=[site | self._equipment],
            reward={"type": "dc_scheduling"},
            observation={"price_hours": 24, "load_forecast_steps": 4},
        )

    def constraint_spec(self) -> ConstraintSpec:
        return self.feeder_constraints(self.by_tightness(0.2, 0.05, 0.01), **self.site_limits())


class DCMicrogridTask(_DataCenterTask):
    """Run an islanded data center on as little diesel as keeps it supplied, cool and on time.

    The action, observation, reward, costs and keywords are those of ``DCMicrogridEnv``.
    End: terminates after a day, which is 288 steps of 5 minutes.
    """

    name = "dc_microgrid"
    description = "An islanded data center runs on sun, a battery and diesel"
    default_step_minutes = 5
    card = {  # noqa: RUF012
        "benchmark_family": "intertemporal_der_control",
        "reward_contract": "minus EUR for fuel, carbon, wear, unserved energy and dropped work, "
        "with stored energy and deferred work settled",
        "cost_contract": "missed jobs, kelvin hours too hot, and MWh not served",
        "action_contract": "two GPU shares and a set point in [0, 1], the battery in [-1, 1], "
        "and the diesel in [0, 1]",
    }
    EXTRA_KEYWORDS = PLANT_KEYWORDS

    def get_scenario_config(self) -> dict[str, Any]:
        return self.scenario(**plant_config(self._equipment, self.step_minutes))

    def constraint_spec(self) -> ConstraintSpec:
        deficit_mwh = max(self.n_days, 1) * self.by_tightness(0.05, 0.02, 0.01)
        return ConstraintSpec.of(self.site_limits() | {"power_deficit": deficit_mwh})

    def create_env(self) -> Any:
        return flatten_plant(self.create_scenario())


class SafeDCMicrogridTask(DCMicrogridTask):
    """``dc_microgrid`` under the name that results of constrained learners are reported by."""

    name = "dc_microgrid_safe"
    description = "The data center microgrid, for learners that treat each cost as a constraint"
