"""A batch of envs that have to be stepped one by one, because users' code wraps their steps."""

import copy
import secrets
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from powerzoo._arrays import as_action
from powerzoo._sharing import CheapCopy
from powerzoo._types import Info
from powerzoo.envs.vector import as_autoreset_mode, checked_seeds, checked_tunable


class OneByOne(SyncVectorEnv):
    """Takes what a native batch takes, and checks it before any env has moved."""

    def __init__(
        self, env: gym.Env[Any, Any], num_envs: int, autoreset_mode: AutoresetMode | str
    ) -> None:
        members = [partial(_Member, env, index, num_envs) for index in range(num_envs)]
        super().__init__(members, autoreset_mode=as_autoreset_mode(autoreset_mode))

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        return super().reset(seed=checked_seeds(seed, self.num_envs), options=options)

    def step(self, actions: Any) -> Any:
        if isinstance(space := self.action_space, gym.spaces.Box):
            actions = as_action(actions, space.shape, "actions")
        return super().step(actions)

    def constraint_names(self) -> tuple[str, ...]:
        return tuple(self.envs[0].get_wrapper_attr("constraint_names")())

    def selected_constraint_names(self) -> tuple[str, ...]:
        return tuple(self.envs[0].get_wrapper_attr("selected_constraint_names")())

    def set_attr(self, name: str, values: Any) -> None:
        """Set a tunable, or any attribute that the envs have."""
        model = self.envs[0].get_wrapper_attr("grid").model
        if name in model.tunables or not self.envs[0].has_wrapper_attr(name):
            name, values = checked_tunable(model, name, values, self.num_envs)
            values = values if len(values) > 1 else values[0]
        super().set_attr(name, values)


class _Member(CheapCopy, gym.Wrapper[Any, Any, Any, Any]):
    """An unseeded copy of the env, which picks its own day from a list of them."""

    def __init__(self, env: gym.Env[Any, Any], index: int, num_envs: int) -> None:
        gym.Wrapper.__init__(self, copy.deepcopy(env))
        self.get_wrapper_attr("grid").reseed(secrets.randbits(53))
        self._index, self._num_envs = index, num_envs

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        if options and np.shape(options.get("day_id", 0)) == (self._num_envs,):
            options = {**options, "day_id": options["day_id"][self._index]}
        return self.env.reset(seed=seed, options=options)
