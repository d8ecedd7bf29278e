"""The parent class of tasks with several agents."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

from powerzoo._validate import choice, integer, refuse
from powerzoo.envs.config import MAX_LOOKAHEAD
from powerzoo.tasks.adapters import StackedAgents, TaskMultiAgentEnv
from powerzoo.tasks.base import Task
from powerzoo.tasks.lens import Feature
from powerzoo.tasks.observation import make_observation_config
from powerzoo.tasks.team import Team

REWARD_TYPES = ("shared", "individual")


class MultiAgentTask(Task):
    """Each controlled resource or unit is an agent.

    A subclass either lists its features in the class attributes below, or returns its own
    ``"observation"`` from ``get_agents_config``. With neither, an agent sees its device's fields.

    Args:
        obs_mode: one of ``supported_modes``; ``observation_mode`` is another name for it.
        forecast_horizon_steps: how far ``local_plus_forecast`` looks.
    """

    agent_mode = "multi"
    supported_modes: ClassVar[tuple[str, ...]] = ("local",)  # the first is the default
    global_features: ClassVar[tuple[str, ...]] = ()
    local_features: ClassVar[tuple[str, ...]] = ()
    forecast_features: ClassVar[tuple[str, ...]] = ()
    mode_features: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    default_forecast_steps: ClassVar[int] = 4
    features: ClassVar[Mapping[str, Feature]] = {}  # the task's own, beside the standard ones

    def __init__(
        self,
        constraint_tightness: str = "standard",
        *,
        obs_mode: str | None = None,
        observation_mode: str | None = None,
        forecast_horizon_steps: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(constraint_tightness, **settings)
        if None not in (obs_mode, observation_mode) and obs_mode != observation_mode:
            raise ValueError("obs_mode and observation_mode are the same setting: give one")
        self._asked_mode = observation_mode if obs_mode is None else obs_mode
        self._asked_steps = forecast_horizon_steps
        if forecast_horizon_steps is not None:
            integer(forecast_horizon_steps, "forecast_horizon_steps", 1, MAX_LOOKAHEAD)

    @property
    def obs_mode(self) -> str:
        mode: str = self.observation_config()["mode"]
        return mode

    def observation_config(self) -> dict[str, Any]:
        """The task's declaration, with the mode and the horizon that were asked for."""
        declared: dict[str, Any] = {
            "mode": self.supported_modes[0],
            "supported_modes": self.supported_modes,
            "global_features": self.global_features,
            "local_features": self.local_features,
            "forecast_features": self.forecast_features,
            "forecast_horizon_steps": self.default_forecast_steps,
            "mode_features": self.mode_features,
            **(self.agents_config().get("observation") or {}),
        }
        declared.pop("features", None)
        asked: dict[str, Any] = {
            "mode": self._asked_mode,
            "forecast_horizon_steps": self._asked_steps,
        }
        return make_observation_config(
            **declared | {key: value for key, value in asked.items() if value is not None}
        )

    def create_gymnasium_env(self) -> StackedAgents:
        config, observation = self.agents_config(), self.observation_config()
        refuse(config["agent_type"] == "single", "agent_type 'single'", "use SingleAgentTask")
        reward_type = choice(config.get("reward_type", "shared"), "reward_type", REWARD_TYPES)
        env = self.create_scenario()
        team = Team(
            env.grid.model.those_that_act(self.controlled(env)),
            observation["features"] or None,
            observation["forecast_horizon_steps"],
            reward_type == "shared",
            self.features,
        )
        return StackedAgents(env, team)

    def create_env(self) -> TaskMultiAgentEnv:
        return rllib_env_class(required=False)(self.create_gymnasium_env())

    def create_pettingzoo_env(self) -> Any:
        from powerzoo.tasks.interfaces.pettingzoo import TaskPettingZooWrapper

        return TaskPettingZooWrapper(TaskMultiAgentEnv(self.create_gymnasium_env()))


@cache
def rllib_env_class(required: bool) -> type[TaskMultiAgentEnv]:
    """The adapter, as an RLlib ``MultiAgentEnv`` if RLlib is installed."""
    try:
        from powerzoo.tasks.interfaces.rllib import TaskRLlibEnv
    except ModuleNotFoundError as error:
        if required:
            raise ImportError(
                f"framework='rllib' needs RLlib, but {error.name} is missing: "
                "pip install 'ray[rllib]'"
            ) from error
        return TaskMultiAgentEnv
    return TaskRLlibEnv
