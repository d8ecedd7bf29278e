"""One vector in and one vector out: the face of a ``PowerEnv`` that learners use."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from powerzoo._types import Floats, Observation
from powerzoo._validate import choices
from powerzoo.envs.engine.interface import Interface
from powerzoo.envs.flat_env import FlatEnv


class FlattenWrapper(FlatEnv, gym.utils.RecordConstructorArgs):
    """Joins an env's observation groups, and its resources' actions, into vectors.

    Args:
        env: a ``PowerEnv``, or a grid, whose one group is ``"grid"``.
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
        gym.utils.RecordConstructorArgs.__init__(
            self,
            resource_names=resource_names,
            obs_keys=obs_keys,
            custom_obs_fn=custom_obs_fn,
            custom_action_fn=custom_action_fn,
        )
        for name, function in (("obs", custom_obs_fn), ("action", custom_action_fn)):
            if not (function is None or callable(function)):
                raise TypeError(f"custom_{name}_fn must be callable, got {type(function).__name__}")
        FlatEnv.__init__(self, env)
        self._resource_names, self._obs_keys = resource_names, obs_keys
        self._custom_obs_fn, self._custom_action_fn = custom_obs_fn, custom_action_fn
        self._bind()

    def get_observation_fields(self) -> tuple[str, ...]:
        """The name of each entry of the observation, as ``"<group>/<field>"``."""
        if self._custom_obs_fn is not None:
            raise ValueError("the entries of a custom_obs_fn have no names")
        return super().get_observation_fields()

    def _bind(self) -> None:
        model, is_bare = self.grid.model, self.env.unwrapped is self.grid
        is_custom = self._custom_obs_fn or self._custom_action_fn
        self.is_direct = self._wraps_stock_env() and not is_custom
        declared: Any = model.observations if self.is_direct else self.env.observation_space
        declared = {"grid": declared} if is_bare else declared
        self._groups = choices(self._obs_keys, "observation group", declared)
        if not self._groups:
            raise ValueError(f"obs_keys is empty: choose from {', '.join(declared)}")
        wanted = model.actors if self._resource_names is None else self._resource_names
        controlled = choices(wanted, "resource", [*model.actors, *model.actions])
        self.interface = Interface(model, model.fields_of(self._groups), controlled)
        self.action_space = self.interface.action_space()
        if self.is_direct:
            self.observation_space = self.interface.observation_space()
            return
        kept = spaces.Tuple([declared[group] for group in self._groups])
        self.observation_space = spaces.flatten_space(kept)
        if self._custom_obs_fn is not None:
            zeros = {group: np.zeros_like(space.high) for group, space in declared.items()}
            self.observation_space = spaces.Box(-np.inf, np.inf, self._concatenate(zeros).shape)

    def _join(self, observation: Any) -> Observation:
        if self.env.unwrapped is self.grid:
            is_state = isinstance(observation, Mapping)
            observation = {"grid": self.grid.obs(observation) if is_state else observation}
        joined = self._concatenate(observation)
        if joined.shape != self.observation_space.shape:
            raise ValueError(
                f"the env observes {joined.size} numbers where its space has "
                f"{self.observation_space.shape}: override observation_space along with obs"
            )
        return joined

    def _concatenate(self, groups: dict[str, Any]) -> Observation:
        kept = {group: groups[group] for group in self._groups}
        if self._custom_obs_fn is not None:
            return np.ravel(self._custom_obs_fn(kept)).astype(np.float32)
        return np.concatenate([np.ravel(values) for values in kept.values()], dtype=np.float32)

    def _split(self, action: Floats) -> Mapping[str, Any]:
        return (self._custom_action_fn or self.interface.split)(action)
