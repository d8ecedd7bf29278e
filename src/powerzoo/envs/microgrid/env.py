"""The data center microgrid as one Gymnasium env."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from powerzoo._types import Info, Observation
from powerzoo._validate import integer
from powerzoo.data import Profiles
from powerzoo.data.splits import DateLike, SplitDates
from powerzoo.envs.flat_env import FlatEnv
from powerzoo.envs.grid_owner import GridOwner
from powerzoo.envs.microgrid.plant import flatten_plant, plant_config
from powerzoo.envs.power_env import PowerEnv


class DCMicrogridEnv(GridOwner):
    """Run a data center on sun, a battery and diesel, with no network to fall back on.

    Action: the shares of the GPUs for training and for fine-tuning, and the cooling set point,
        each in [0, 1]; the battery in [-1, 1], where positive discharges; the diesel in [0, 1].
    Observation: the last step's balance, each device, the time, the progress and a solar forecast.
        ``get_observation_fields()`` names the entries.
    Reward: that of ``IslandGridEnv``, whose parts are ``info["reward_vector"]``.
    Costs: ``sla`` in jobs, ``overtemp`` in kelvin hours and ``power_deficit`` in MWh.
    Start: midnight of a day that the seed picks, with no jobs and a half-charged battery.
    End: terminates after ``max_steps``, by default a day.

    Args:
        data, split, start_date, end_date, split_dates: the days, of which it needs the sun alone.
        plant: the keywords in ``plant.PLANT_KEYWORDS`` (see docs/tasks/datacenter.md).

    >>> env = DCMicrogridEnv(dg_max_mw=2)
    >>> _ = env.reset(seed=0)
    >>> _, _, _, _, info = env.step([1, 1, 0.5, 0, 1])
    >>> info["p_dg_mw"], info["power_deficit_mw"]
    (2.0, 0.0)
    """

    def __init__(
        self,
        *,
        max_steps: int | None = None,
        delta_t_minutes: float = 5,
        data: Profiles | None = None,
        split: str | None = None,
        start_date: DateLike | None = None,
        end_date: DateLike | None = None,
        split_dates: SplitDates | None = None,
        **plant: Any,
    ) -> None:
        super().__init__(delta_t_minutes)
        self._days = {
            "max_episode_steps": None if max_steps is None else integer(max_steps, "max_steps", 1),
            "data": data,
            "split": split,
            "start_date": start_date,
            "end_date": end_date,
            "split_dates": split_dates,
        }
        self._build(plant)

    def set_profiles(
        self,
        cpu: ArrayLike | None = None,
        solar: ArrayLike | None = None,
        temp: ArrayLike | None = None,
    ) -> None:
        """Replace the series that are given: one value a step, placed as a ``cf_array`` is.

        ``cpu`` is inference as a share of its peak, ``solar`` a capacity factor and ``temp`` the
        outdoor temperature in degrees Celsius. The env then needs a reset.
        """
        given = {"cpu_profile": cpu, "solar_profile": solar, "outdoor_temp_profile": temp}
        old = self.grid
        self._build(self._plant | {key: new for key, new in given.items() if new is not None})
        self.grid.take_settings(old)

    def get_observation_fields(self) -> tuple[str, ...]:
        return self.env.get_observation_fields()

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        observation, info = self.env.reset(seed=seed, options=options)  # type: ignore[arg-type]
        return self.obs(observation), info

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self.obs(observation), reward, terminated, truncated, info

    def obs(self, state: Any = None) -> Any:
        return FlatEnv._join(self.env, None) if state is None else state

    def _build(self, plant: dict[str, Any]) -> None:
        config = plant_config(plant, self.delta_t_minutes)
        config["grid"] |= self._days
        scenario = PowerEnv(config | {"constraints": ["sla", "overtemp", "power_deficit"]})
        self._plant = plant
        self._own(scenario.grid)
        self.env = flatten_plant(scenario)
        self.observation_space = self.env.observation_space
        self.action_space = self.env.action_space
