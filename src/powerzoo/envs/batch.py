"""What the native batch and the one that steps one by one have in common."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from powerzoo._validate import choice
from powerzoo.envs.engine.attributes import Fixed, OfGrid, TunablesOfGrid
from powerzoo.envs.engine.model import Model
from powerzoo.envs.engine.seeding import Seeding
from powerzoo.envs.engine.simulator import checked_seed

Mask = NDArray[np.bool_]
Seeds = int | list[int | None] | None


class Batch(Seeding):
    """Checks a call before any env has moved.

    ``_is_in_step`` is false from a call's first change to its last, so after Ctrl-C or an error
    at any line between, which may leave some envs a step behind, only a full reset is taken.
    """

    num_envs: int
    autoreset_mode = Fixed[AutoresetMode]()
    _is_in_step = False
    _ended: Mask | None = None  # None while every env is running

    def _check_can_step(self) -> None:
        if not self._is_in_step:
            raise gym.error.ResetNeeded("call reset() before step(), and after a call that failed")
        if self._ended is not None and self.autoreset_mode is AutoresetMode.DISABLED:
            raise gym.error.ResetNeeded(
                f"env {self._ended.argmax()} has ended: call reset(options={{'reset_mask': ...}})"
            )

    def _checked_options(self, options: Any) -> tuple[dict[str, Any], Mask]:
        """The options for each env, and which of the envs to reset."""
        own = dict(options or {})
        if (given := own.pop("reset_mask", None)) is None:
            return own, np.ones(self.num_envs, bool)
        mask: Mask = np.asarray(given)
        if mask.dtype != bool or mask.shape != (self.num_envs,) or not mask.any():
            raise ValueError(f"reset_mask must be {self.num_envs} bools, at least one of them true")
        if not (self._is_in_step or mask.all()):
            raise gym.error.ResetNeeded(
                "reset every env before using reset_mask: at first, and after a call that failed"
            )
        return own, mask

    def _checked_seeds(self, seed: Any) -> Seeds:
        """The first env's seed, or one for each."""
        if not isinstance(seed, list | tuple) and np.ndim(seed) == 0:
            return checked_seed(seed)
        if len(seed) != self.num_envs:
            raise ValueError(f"seed has {len(seed)} entries for {self.num_envs} envs")
        return [checked_seed(own) for own in seed]

    def _first_seed(self, seeds: Seeds, has_streams: bool) -> int | None:
        """Each env ``i`` with no seed of its own gets this plus ``i``, or for None goes on."""
        if not isinstance(seeds, list):
            return self._seed_of_reset(seeds, has_streams)
        first = self._seed_of_reset(None, has_streams)
        if (given := next((own for own in seeds if own is not None), None)) is not None:
            self._restart_np_random(given)  # as any seed does, it replaces an assigned generator
        return first

    def _checked_tunable(self, model: Model, name: str, values: Any) -> tuple[str, list[float]]:
        """Its name, and one value or one for each env."""
        name = choice(name, "tunable", model.tunables)
        if np.shape(values) not in ((), (self.num_envs,)):
            raise ValueError(f"{name} has shape {np.shape(values)}: give one value, or one per env")
        return name, [model.tunables[name](value, name) for value in np.ravel(values).tolist()]


def _pointer_to_set_attr(name: str) -> property:
    def refuse(batch: Batch, value: Any = None) -> None:
        raise AttributeError(
            f"each env of a batch has its own {name}: use set_attr({name!r}, ...) and get_attr"
        )

    return property(refuse, refuse)


for _name, _attribute in vars(TunablesOfGrid).items():
    if isinstance(_attribute, OfGrid):
        setattr(Batch, _name, _pointer_to_set_attr(_name))


def as_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    spellings = {text: known for known in AutoresetMode for text in (known.name, known.value)}
    return spellings[choice(mode, "autoreset_mode", spellings)]
