"""When a parameter changes.

Each scheduler fires only from ``start`` to ``end`` inclusive. Time is the step of the episode,
0 for the first, and is not counted from ``start``. A seed given to ``reset`` replaces ``seed``.
"""

import reprlib
from collections.abc import Callable, Iterable
from math import ceil, exp, inf

import numpy as np
from numpy.typing import NDArray

from ns_gym import _check
from ns_gym._copying import Constant
from ns_gym.base.functions import Scheduler, Seed

__all__ = [
    "BurstScheduler",
    "ContinuousScheduler",
    "CustomScheduler",
    "DecayingProbabilityScheduler",
    "DiscreteScheduler",
    "MemorylessScheduler",
    "PeriodicScheduler",
    "RandomScheduler",
    "WindowScheduler",
]


class ContinuousScheduler(Scheduler):
    """Fires at every step."""

    def _check(self, t: float) -> bool:
        return True


class PeriodicScheduler(Scheduler):
    """Fires when ``t`` is a multiple of ``period``, so also at 0."""

    def __init__(self, period: int, start: float = 0, end: float = inf) -> None:
        super().__init__(start, end)
        self.period = _check.integer(period, "period", 1)

    def _check(self, t: float) -> bool:
        return t % self.period == 0


class DiscreteScheduler(Scheduler):
    """Fires at the steps listed."""

    def __init__(self, event_list: Iterable[int], start: float = 0, end: float = inf) -> None:
        super().__init__(start, end)
        events = _check.listed(event_list, "event_list")
        self.event_list = frozenset(_check.integer(t, "an event", start, end) for t in events)

    def _check(self, t: float) -> bool:
        return t in self.event_list


class BurstScheduler(Scheduler):
    """Fires for ``on_duration`` steps, rests for ``off_duration``, and repeats."""

    def __init__(
        self, on_duration: int, off_duration: int, start: float = 0, end: float = inf
    ) -> None:
        super().__init__(start, end)
        self.on_duration = _check.integer(on_duration, "on_duration", 0)
        self.off_duration = _check.integer(off_duration, "off_duration", 0)
        if not self.on_duration + self.off_duration:
            raise ValueError("on_duration and off_duration must not both be 0")

    def _check(self, t: float) -> bool:
        return t % (self.on_duration + self.off_duration) < self.on_duration


class WindowScheduler(Scheduler):
    """Fires inside any of the inclusive ``(first, last)`` windows."""

    def __init__(
        self, windows: Iterable[tuple[float, float]], start: float = 0, end: float = inf
    ) -> None:
        super().__init__(start, end)
        pairs = _check.listed(windows, "windows")
        self.windows = Constant(tuple(_check.listed(pair, "a window")) for pair in pairs)
        if any(len(window) != 2 for window in self.windows):
            raise ValueError("each window must be a pair: its first step and its last")
        for first, last in self.windows:
            _check.number(first, "a window's first step")
            if last != inf:
                _check.number(last, "a window's last step", first)

    def _check(self, t: float) -> bool:
        return any(first <= t <= last for first, last in self.windows)


class CustomScheduler(Scheduler):
    """Fires when ``event_function(t)`` is true."""

    def __init__(
        self, event_function: Callable[[float], bool], start: float = 0, end: float = inf
    ) -> None:
        super().__init__(start, end)
        if not callable(event_function):
            raise TypeError(f"event_function must be callable, got {reprlib.repr(event_function)}")
        self.event_function = event_function

    def _check(self, t: float) -> bool:
        return self.event_function(t)


class RandomScheduler(Scheduler):
    """Fires at each step with the same probability."""

    def __init__(
        self, probability: float = 0.5, start: float = 0, end: float = inf, seed: Seed = None
    ) -> None:
        super().__init__(start, end)
        self.probability = _check.number(probability, "probability", 0, 1)
        self._start_rng(seed)

    def _check(self, t: float) -> bool:
        return self.rng.random() < self.probability


class DecayingProbabilityScheduler(Scheduler):
    """Fires with probability ``initial_probability * exp(-decay_rate * t)``."""

    def __init__(
        self,
        initial_probability: float,
        decay_rate: float,
        start: float = 0,
        end: float = inf,
        seed: Seed = None,
    ) -> None:
        super().__init__(start, end)
        self.initial_probability = _check.number(initial_probability, "initial_probability", 0, 1)
        self.decay_rate = _check.number(decay_rate, "decay_rate", 0)
        self._start_rng(seed)

    def _check(self, t: float) -> bool:
        return self.rng.random() < self.initial_probability * exp(-self.decay_rate * t)


class MemorylessScheduler(Scheduler):
    """Fires after waits drawn from Geometric(``p``), the first counted from step 0."""

    def __init__(self, p: float, start: float = 0, end: float = inf, seed: Seed = None) -> None:
        super().__init__(start, end)
        self.p = _check.positive(p, "p", 1)
        self._start_rng(seed)
        self._asked_at = 0.0
        self._due: int | None = None

    @property
    def transition_time(self) -> NDArray[np.int64]:
        """The step of the next firing, as an array of one."""
        if self._due is None:
            self._wait_from(max(self._asked_at, ceil(self.start) - 1))
        return np.array([self._due])

    def _wait_from(self, t: float) -> None:
        self._due = ceil(t) + int(self.rng.geometric(self.p))

    def _forget_draws(self) -> None:
        self._due = None

    def _check(self, t: float) -> bool:
        # The wait has no memory, so it may start again after a missed firing or a new episode.
        if self._due is None or not self._asked_at <= t <= self._due:
            self._wait_from(max(t - 1, 0))
        self._asked_at = t
        if t != self._due:
            return False
        self._wait_from(t)
        return True
