"""A simulator that remembers the episode, so that it can be drawn."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from powerzoo._types import Floats
from powerzoo.envs.engine.simulator import MAX_STATE_BYTES, Simulator


class RecordingSimulator(Simulator):
    """Keeps some columns of every step. An env that does not render pays nothing for this."""

    def __init__(self, simulator: Simulator, columns: Sequence[int], horizon: int) -> None:
        shape = len(simulator.table), horizon + 1, len(columns)
        if 8 * np.prod(shape, dtype=float) > MAX_STATE_BYTES:
            raise ValueError(f"the episodes of {shape[0]:,} envs are too large to keep for drawing")
        vars(self).update(vars(simulator))
        self._columns = np.array(columns, np.intp)
        self._history = np.full(shape, np.nan)

    def advance(self, *args: Any) -> None:
        super().advance(*args)
        self._record()

    def run(self, *args: Any, **kwargs: Any) -> None:
        super().run(*args, **kwargs)
        self._record()

    def _record(self) -> None:
        steps = self.table[:, self.model["episode_step"]].astype(int)
        self._history[np.arange(len(steps)), steps] = self.table[:, self._columns]

    def episode(self, env: int) -> dict[int, Floats]:
        """By column, its value after the reset and after each step so far."""
        steps = int(self.table[env, self.model["episode_step"]])
        return dict(zip(self._columns.tolist(), self._history[env, : steps + 1].T, strict=True))
