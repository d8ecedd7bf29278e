"""One array in and one array out: the face of a ``PowerEnv`` that learners use."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from powerzoo._arrays import as_action
from powerzoo._types import Floats, Info, Observation
from powerzoo._validate import choices
from powerzoo.envs.base import overrides
from powerzoo.envs.engine.copying import CheapCopy
from powerzoo.envs.engine.interface import Interface
from powerzoo.envs.grid import GridEnv
from powerzoo.envs.power_env import PowerEnv

_OUTER_METHODS = ("step", "reset", "obs")


class FlattenWrapper(CheapCopy, gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Joins a ``PowerEnv``'s observation groups, and its resources' actions, into vectors.

    Where nothing lies between it and the kernels, it steps them directly and builds no dict.

    Args:
        resource_names: the resources that the action controls, in order; the others idle.
        obs_keys: the observation groups to keep, in order.
        custom_obs_fn: makes the vector from the dict observation instead. The space is unbounded.
        custom_action_fn: makes the dict action from the clipped vector instead.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        resource_names: Sequence[str] | None = None,
        obs_keys: Sequence[str] | None = None,
        custom_obs_fn: Callable[[dict[str, Observation]], Any] | None = None,
        custom_action_fn: Callable[[Floats], Mapping[str, Any]] | None = None,
    ) -> None:
        if not isinstance(getattr(env, "unwrapped", None), PowerEnv):
            raise TypeError(f"FlattenWrapper wraps a PowerEnv, got {env}")
        gym.utils.RecordConstructorArgs.__init__(
            self,
            resource_names=resource_names,
            obs_keys=obs_keys,
            custom_obs_fn=custom_obs_fn,
            custom_action_fn=custom_action_fn,
        )
        gym.Wrapper.__init__(self, env)
        self.grid: GridEnv = env.get_wrapper_attr("grid")
        self._resource_names, self._obs_keys = resource_names, obs_keys
        self._custom_obs_fn, self._custom_action_fn = custom_obs_fn, custom_action_fn
        self._bind()

    @property
    def time_step(self) -> int:
        return int(self.grid.time_step)

    @property
    def delta_t_minutes(self) -> int:
        return int(self.grid.delta_t_minutes)

    def get_observation_fields(self) -> tuple[str, ...]:
        """The name of each entry of the observation, as ``"<group>/<field>"``."""
        if self._custom_obs_fn is not None:
            raise ValueError("the entries of a custom_obs_fn have no names")
        return tuple(field.name for field in self.interface.observed)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        if self.grid.model is not self.interface.model:  # a resource has come or gone
            self._bind()
        if not self.is_direct:
            groups, info = self.env.reset(seed=seed, options=options)
            return self._join(groups), info
        simulator = self.grid._prepare_reset(seed, options)
        observation = np.empty(self.interface.observation_shape, np.float32)
        simulator.run(self.interface.reset_program, None, observation, given=[options or {}])
        return observation, self.grid._info()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        interface = self.interface
        simulator = self.grid._running_simulator()
        if simulator.model is not interface.model:
            raise gym.error.ResetNeeded("call reset() before step(): the resources have changed")
        action = as_action(action, interface.action_shape, "action")
        if not self.is_direct:
            groups, reward, terminated, truncated, info = self.env.step(self._split(action))
            return self._join(groups), float(reward), terminated, truncated, info
        observation = np.empty(interface.observation_shape, np.float32)
        given = interface.hosted_actions(action)
        simulator.run(interface.step_program, action, observation, None, None, given)
        read = simulator.table.item
        reward_at, terminated_at, truncated_at = interface.outcome_columns
        ends = read(terminated_at) != 0, read(truncated_at) != 0
        return observation, read(reward_at), *ends, self.grid._info()

    def _bind(self) -> None:
        env, grid, model = self.env, self.grid, self.grid.model
        self.is_direct = (
            env is env.unwrapped
            and not (self._custom_obs_fn or self._custom_action_fn)
            and not overrides(env, PowerEnv, _OUTER_METHODS)
            and not overrides(grid, GridEnv, (*_OUTER_METHODS, "state"))
        )
        declared: Any = None if self.is_direct else env.observation_space
        self._groups = choices(self._obs_keys, "observation group", declared or model.observations)
        self._controlled = choices(self._resource_names, "resource", grid.sub_resources)
        observed = [
            field._replace(name=f"{group}/{field.name}")
            for group in self._groups
            for field in model.observations.get(group, ())
        ]
        self.interface = Interface(model, observed, self._controlled)
        self.action_space = self.interface.action_space()
        if self.is_direct:
            self.observation_space = self.interface.observation_space()
            return
        kept = spaces.Tuple([declared[group] for group in self._groups])
        self.observation_space = spaces.flatten_space(kept)
        if self._custom_obs_fn is not None:
            example = self._join({group: space.high * 0 for group, space in declared.items()})
            self.observation_space = spaces.Box(-np.inf, np.inf, example.shape)

    def _join(self, groups: dict[str, Observation]) -> Observation:
        kept = {group: groups[group] for group in self._groups}
        if self._custom_obs_fn is not None:
            return np.ravel(self._custom_obs_fn(kept)).astype(np.float32)
        return np.concatenate([np.ravel(values) for values in kept.values()], dtype=np.float32)

    def _split(self, action: Floats) -> Mapping[str, Any]:
        space: Any = self.action_space
        action = np.clip(action, space.low, space.high)
        if self._custom_action_fn is not None:
            return self._custom_action_fn(action)
        return self.interface.split(action)
