"""Decides what a reset starts its random streams from: a seed, a generator or entropy."""

import secrets
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

_ASSIGNED = -1  # Gymnasium's np_random_seed once a generator has been assigned
_DRAWN_SEEDS = 2**53


class Seeding:
    """For a Gymnasium env or vector env whose kernels have streams apart from ``np_random``.

    Entropy is drawn at the first reset, so copies made before it differ, and later ones replay.
    """

    np_random: Any
    _np_random_seed: int | None
    _is_seeded = False

    def _seed_of_reset(self, seed: int | None, has_stream: bool) -> int | None:
        """The seed for the kernels' streams, or None if they go on."""
        if seed is None and has_stream and self._is_seeded and self._np_random_seed != _ASSIGNED:
            return None
        if (seed := self._start_np_random(seed)) is not None:
            return seed
        if not isinstance(self.np_random, np.random.Generator | np.random.RandomState):
            raise TypeError(f"np_random must be a Generator, got {type(self.np_random).__name__}")
        return int(self.np_random.random() * _DRAWN_SEEDS)

    def _start_np_random(self, seed: int | None) -> int | None:
        """Restart it from the seed, or the first time from entropy. None if it goes on."""
        if seed is None and not self._is_seeded and self._np_random_seed != _ASSIGNED:
            seed = secrets.randbelow(_DRAWN_SEEDS)
        if seed is not None:
            self._restart_np_random(seed)
        return seed

    def _restart_np_random(self, seed: int | None) -> None:
        """With None the env is as if it had never been seeded."""
        vars(self).pop("_np_random", None)
        self._np_random_seed, self._is_seeded = seed, seed is not None

    def _take_np_random(self, other: "Seeding") -> None:
        self._np_random, self._np_random_seed = other._np_random, other._np_random_seed
        self._is_seeded = other._is_seeded

    def _seeded_generator(self) -> Any:
        """Made on demand, since making or copying it takes as long as several steps."""
        seed = self._np_random_seed
        return None if seed in (None, _ASSIGNED) else gym.utils.seeding.np_random(seed)[0]

    _np_random: Any = cached_property(_seeded_generator)
