"""A team of agents as one Gymnasium env."""

from dataclasses import replace
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from powerzoo._types import Floats, Info, Observation
from powerzoo.envs.engine.interface import Interface
from powerzoo.envs.flat_env import FlatEnv
from powerzoo.tasks.team import Team


class StackedAgents(FlatEnv):
    """Observations are ``(n_agents, obs_dim)`` and actions ``(n_agents, act_dim)``.

    The reward is the mean of ``info["agent_rewards"]``. Rows are in the order of
    ``possible_agents``; where actions differ in length, the ends of the shorter rows are unused.
    """

    def __init__(self, env: gym.Env[Any, Any], team: Team) -> None:
        super().__init__(env)
        before = self.grid._objective
        self.grid._set_objective(replace(before, team=team))
        try:
            self._bind()
        except Exception:
            self.grid._set_objective(before)
            raise

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        """The entry point makes this view, so a spec must not list it as a wrapper to add."""
        return self.env.spec

    @property
    def possible_agents(self) -> list[str]:
        return list(self.interface.model.agents)

    def _bind(self) -> None:
        model = self.grid.model
        observed = [field for agent in model.agents.values() for field in agent.observed]
        self.is_direct = self._wraps_stock_env()
        self.interface = Interface(model, observed, list(model.agents), stacked=True)
        self.observation_space = self.interface.observation_space()
        self.action_space = self.interface.action_space()

    def _step_through(self, action: Floats) -> tuple[Observation, float, bool, bool, Info]:
        observation, reward, terminated, truncated, info = super()._step_through(action)
        # What a wrapper or an override adds to the scenario's reward goes to every agent.
        added = reward - self.grid._place()[0].table.item(self.interface.model["reward"])
        info["agent_rewards"] = rewards = info["agent_rewards"] + added
        return observation, float(rewards.mean()), terminated, truncated, info
