"""The multi-agent adapter as a PettingZoo parallel env."""

import copy
import difflib
from collections.abc import Mapping
from typing import Any

from gymnasium import spaces
from pettingzoo import ParallelEnv

from powerzoo._sharing import CheapCopy
from powerzoo._types import Info, Observation
from powerzoo.envs.engine.attributes import OfGrid, TunablesOfGrid
from powerzoo.envs.engine.simulator import RESET_OPTIONS
from powerzoo.tasks.adapters.multi_agent import Observations, Step, TaskMultiAgentEnv

_FORWARDED = {
    "base_env",
    "constraint_names",
    "cost_threshold",
    "delta_t_minutes",
    "get_episode_data",
    "get_observation_fields",
    "get_state_fields",
    "grid",
    "render_mode",
    "resources",
    "selected_constraint_names",
    "stacked",
    "state_space",
    "task",
    "time_step",
    "observation_spaces",
    "action_spaces",
}


class TaskPettingZooWrapper(CheapCopy, TunablesOfGrid, ParallelEnv):  # type: ignore[misc]
    """The same observations, rewards and infos as ``env``; ``agents`` empties when it ends."""

    np_random, np_random_seed = OfGrid(), OfGrid()

    def __init__(self, env: TaskMultiAgentEnv) -> None:
        if not isinstance(env, TaskMultiAgentEnv):
            raise TypeError(f"{type(self).__name__} wraps a multi-agent task's env, got {env}")
        self.env = env
        self.metadata: dict[str, Any] = {
            "name": getattr(env.task, "name", "powerzoo"),
            **copy.deepcopy(env.metadata),
        }
        self.possible_agents = list(env.possible_agents)
        self.agents: list[str] = []

    def __getattr__(self, name: str) -> Any:
        if name not in _FORWARDED:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self.env, name)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.env.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.env.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Info]]:
        if isinstance(options, Mapping) and not self.env.grid.model.hosted:
            # PettingZoo wants other options passed over; a misspelt one of ours is still refused.
            options = {
                key: value
                for key, value in options.items()
                if difflib.get_close_matches(str(key).casefold(), RESET_OPTIONS)
            }
        result = self.env.reset(seed=seed, options=options)
        self.agents = list(self.possible_agents)
        return result

    def step(self, actions: Mapping[str, Any]) -> Step:
        result = self.env.step(actions)
        if result[2].pop("__all__") | result[3].pop("__all__"):
            self.agents = []
        return result

    def state(self) -> Observation:
        return self.env.state()

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()
