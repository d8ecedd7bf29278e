"""A batch of envs that have to be stepped one by one, because users' code wraps their steps."""

import copy
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from powerzoo._arrays import as_action
from powerzoo._exports import FinalObservations
from powerzoo._sharing import CheapCopy
from powerzoo._types import Info
from powerzoo.envs.batch import Batch, as_autoreset_mode
from powerzoo.envs.engine.simulator import checked_days


class OneByOne(Batch, SyncVectorEnv):
    """Takes what a native batch takes, and checks it before any env has moved."""

    np_random: Any = VectorEnv.np_random  # the batch's own, which can be assigned
    np_random_seed: Any = VectorEnv.np_random_seed
    _is_seeded = True  # each env draws its own entropy

    def __init__(
        self, env: gym.Env[Any, Any], num_envs: int, autoreset_mode: AutoresetMode | str
    ) -> None:
        members = [partial(_Member, env, index, num_envs) for index in range(num_envs)]
        super().__init__(members, autoreset_mode=as_autoreset_mode(autoreset_mode))
        self.metadata = copy.deepcopy(self.metadata)  # which may be the first env's

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        own_options, mask = self._checked_options(options)
        if (day_id := own_options.get("day_id")) is not None:
            checked_days(day_id, self.num_envs, self._model().n_days)
        seeds = self._checked_seeds(seed)
        first = self._first_seed(seeds, has_streams=True)
        each: list[Any] = seeds if isinstance(seeds, list) else [None] * self.num_envs
        if first is not None:
            each = [first + env if own is None else own for env, own in enumerate(each)]
        if not mask.all():
            own_options["reset_mask"] = mask
        self._is_in_step = False
        result = super().reset(seed=each, options=own_options or None)
        if self._ended is not None:
            self._note_ended(self._ended & ~mask)
        self._is_in_step = True
        return result

    def step(self, actions: Any) -> Any:
        self._check_can_step()
        if isinstance(space := self.action_space, gym.spaces.Box):
            actions = as_action(actions, space.shape, "actions")
        self._is_in_step = False
        _, _, terminations, truncations, info = result = super().step(actions)
        self._note_ended(terminations | truncations)
        if "final_obs" in info:
            info["final_obs"] = info["final_obs"].view(FinalObservations)
        self._is_in_step = True
        return result

    def constraint_names(self) -> tuple[str, ...]:
        return tuple(self.envs[0].get_wrapper_attr("constraint_names")())

    def selected_constraint_names(self) -> tuple[str, ...]:
        return tuple(self.envs[0].get_wrapper_attr("selected_constraint_names")())

    def set_attr(self, name: str, values: Any) -> None:
        """Set a tunable, or any attribute that the envs have."""
        model = self._model()
        if name in model.tunables or not self.envs[0].has_wrapper_attr(name):
            name, values = self._checked_tunable(model, name, values)
            values = values if len(values) > 1 else values[0]
        super().set_attr(name, values)

    def _model(self) -> Any:
        return self.envs[0].get_wrapper_attr("grid").model

    def _note_ended(self, ended: Any) -> None:
        self._ended = ended if ended.any() else None


class _Member(CheapCopy, gym.Wrapper[Any, Any, Any, Any]):
    """An unseeded copy of the env, which picks its own day from a list of them."""

    def __init__(self, env: gym.Env[Any, Any], index: int, num_envs: int) -> None:
        gym.Wrapper.__init__(self, copy.deepcopy(env))
        self.get_wrapper_attr("grid")._restart_np_random(None)
        self._index, self._num_envs = index, num_envs

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        if options and np.shape(options.get("day_id", 0)) == (self._num_envs,):
            options = {**options, "day_id": options["day_id"][self._index]}
        return self.env.reset(seed=seed, options=options)
