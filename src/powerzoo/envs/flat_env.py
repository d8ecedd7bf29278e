"""The parent of the wrappers that take one array and give one array."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from powerzoo._arrays import as_action
from powerzoo._sharing import CheapCopy
from powerzoo._types import Floats, Info, Observation
from powerzoo.envs.base import overrides
from powerzoo.envs.engine.attributes import ConstraintsOfGrid, TunablesOfGrid
from powerzoo.envs.engine.interface import Interface
from powerzoo.envs.engine.simulator import Simulator
from powerzoo.envs.grid import GridEnv
from powerzoo.envs.grid.base import all_or_reset
from powerzoo.envs.power_env import PowerEnv
from powerzoo.envs.resource import ResourceEnv

_OUTER_METHODS = ("step", "reset", "obs")


class FlatEnv(CheapCopy, ConstraintsOfGrid, TunablesOfGrid, gym.Wrapper[Any, Any, Any, Any], ABC):
    """Wraps a ``PowerEnv`` or a grid.

    Where nothing lies between it and the kernels, it steps them directly and builds no dict.
    Otherwise it goes through the wrapped env, so that wrappers and overrides are called.
    """

    interface: Interface
    is_direct: bool

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        inner = getattr(env, "unwrapped", None)
        if not isinstance(inner, PowerEnv | GridEnv):
            raise TypeError(f"{type(self).__name__} wraps a PowerEnv or a grid, got {env}")
        if not isinstance(env.action_space, gym.spaces.Dict):
            raise TypeError(f"{env} is flat already: wrap env.unwrapped, or use it as it is")
        gym.Wrapper.__init__(self, env)
        self.grid: GridEnv = inner.grid if isinstance(inner, PowerEnv) else inner

    @abstractmethod
    def _bind(self) -> None:
        """Set ``is_direct``, ``interface`` and the spaces for the grid's present model."""

    def _join(self, observation: Any) -> Observation:
        """The array for what the wrapped env has returned; by default it is read off the state."""
        joined = np.empty(self.interface.observation_shape, np.float32)
        self.grid._place()[0].run(self.interface.look_program, None, joined)
        return joined

    @property
    def resources(self) -> dict[str, ResourceEnv]:
        return self.grid.sub_resources

    @property
    def cost_threshold(self) -> float | None:
        """The task's limit on an episode's sum of ``info["cost"]``."""
        return getattr(self.unwrapped, "cost_threshold", None)

    @property
    def time_step(self) -> int:
        return int(self.grid.time_step)

    @property
    def delta_t_minutes(self) -> int:
        return int(self.grid.delta_t_minutes)

    def get_observation_fields(self) -> tuple[str, ...]:
        """The name of each entry along the observation's last axis."""
        return self.interface.observation_names

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        if self.grid.model is not self.interface.model:  # a resource has come or gone
            self._bind()
        if not self.is_direct:
            return self._reset_through(seed, options)
        simulator = self.grid._prepare_reset(seed, options)
        observation = np.empty(self.interface.observation_shape, np.float32)
        simulator.advance(self.interface.reset_program, None, observation, [options or {}])
        return observation, self.grid._info()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        simulator = self._running_simulator()
        action = as_action(action, self.interface.action_shape, "action")
        if not self.is_direct:
            return self._step_through(action)
        observation = self._step_kernels(simulator, action)
        read = simulator.table.item
        reward_at, terminated_at, truncated_at = self.interface.outcome_columns
        ends = read(terminated_at) != 0, read(truncated_at) != 0
        return observation, read(reward_at), *ends, self.grid._info()

    def _running_simulator(self) -> Simulator:
        simulator = self.grid._running_simulator()
        if simulator.model is not self.interface.model:
            raise gym.error.ResetNeeded("call reset() before step(): the resources have changed")
        return simulator

    def _step_kernels(self, simulator: Simulator, action: Floats) -> Observation:
        interface = self.interface
        observation = np.empty(interface.observation_shape, np.float32)
        given = interface.hosted_actions(action)
        simulator.advance(interface.step_program, action, observation, given)
        return observation

    @all_or_reset
    def _reset_through(
        self, seed: int | None, options: dict[str, Any] | None
    ) -> tuple[Observation, Info]:
        outer, info = self.env.reset(seed=seed, options=options)
        return self._join(outer), info

    @all_or_reset
    def _step_through(self, action: Floats) -> tuple[Observation, float, bool, bool, Info]:
        space: Any = self.action_space
        outer, reward, terminated, truncated, info = self.env.step(
            self._split(np.clip(action, space.low, space.high))
        )
        return self._join(outer), float(reward), terminated, truncated, info

    def _split(self, action: Floats) -> Mapping[str, Any]:
        return self.interface.split(action)

    def _wraps_stock_env(self) -> bool:
        env, grid = self.env, self.grid
        return (
            env is env.unwrapped
            and (env is grid or not overrides(env, PowerEnv, _OUTER_METHODS))
            and not overrides(grid, GridEnv, (*_OUTER_METHODS, "state"))
        )
