"""A batch of envs that have to be stepped one by one, because users' code wraps their steps."""

import copy
import secrets
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from powerzoo._sharing import CheapCopy
from powerzoo._types import Info
from powerzoo.envs.vector import as_autoreset_mode


def one_by_one(
    env: gym.Env[Any, Any], num_envs: int, autoreset_mode: AutoresetMode | str
) -> SyncVectorEnv:
    members = [partial(_Member, env, index, num_envs) for index in range(num_envs)]
    return SyncVectorEnv(members, autoreset_mode=as_autoreset_mode(autoreset_mode))


class _Member(CheapCopy, gym.Wrapper[Any, Any, Any, Any]):
    """An unseeded copy of the env, which takes what a native batch takes and refuses the rest."""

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

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        if not self.env.set_wrapper_attr(name, value, force=False):
            known = ", ".join(self.get_wrapper_attr("grid").model.tunables)
            raise ValueError(f"unknown attribute {name!r}. The tunables are {known}")
        return True
