"""When a parameter changes, and how."""

import inspect
import math
import reprlib
from abc import ABC
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.random import Generator, SeedSequence

from ns_gym import _check
from ns_gym._copying import Constant
from ns_gym._distributions import as_distribution, distance_moved
from ns_gym._random import GENERATORS, is_unseeded, reseed
from ns_gym.base._functions import Snapshot, call_update

Seed = int | SeedSequence | None

_brief = reprlib.Repr()
_brief.maxother = 200


def _sequence(seed: Seed) -> SeedSequence:
    if isinstance(seed, SeedSequence):
        return seed
    return SeedSequence(None if seed is None else _check.integer(seed, "seed", 0))


def _child(sequence: SeedSequence, branch: int) -> SeedSequence:
    return SeedSequence(sequence.entropy, spawn_key=(*sequence.spawn_key, branch))


def _contents(values: Iterable[Any]) -> Iterator[Any]:
    """The values, with what each list, tuple or dict holds in its place."""
    for value in values:
        if type(value) in (list, tuple, dict):
            yield from _contents(value.values() if type(value) is dict else value)
        else:
            yield value


class Stateful(ABC):
    """Seeding, rewinding and printing, for schedulers and update functions alike.

    A subclass keeps its state in ordinary attributes and its randomness in NumPy generators,
    by custom one named ``rng``. It needs no code of its own to be reset, seeded or copied.
    """

    rng: Generator
    _unseeded: bool | None = None  # None if a subclass has made its own ``rng``
    _rewind_point: Snapshot

    def seed(self, seed: Seed = None) -> None:
        """Rebuild ``rng`` from the seed, and all other generators here and below from children."""
        sequence = _sequence(seed)
        names = self._random_members()
        others = _contents(value for name, value in vars(self).items() if name not in names)
        members: dict[Any, Any] = {name: getattr(self, name) for name in names}
        members |= {id(v): v for v in others if isinstance(v, (Stateful, *GENERATORS))}
        for branch, (name, member) in enumerate(members.items()):
            child = sequence if name == "rng" else _child(sequence, branch)
            if isinstance(member, Stateful):
                type(member).seed(member, child)
            elif name in names:
                setattr(self, name, np.random.default_rng(child))
            else:
                reseed(member, child)
        self._unseeded = False
        self._forget_draws()

    def _start_rng(self, seed: Seed) -> None:
        self.rng = np.random.default_rng(_sequence(seed))
        self._unseeded = seed is None

    def _random_members(self) -> list[str]:
        return [name for name, v in vars(self).items() if isinstance(v, Generator | Stateful)]

    def _stateful_members(self) -> list["Stateful"]:
        # isinstance is slow on an ABC.
        return [part for part in _contents(vars(self).values()) if Stateful in type(part).__mro__]

    def _unseeded_generators(self) -> Iterator[Generator]:
        """Those that nobody has seeded, here and below. Copies must not share their draws."""
        for part in _contents(vars(self).values()):
            if isinstance(part, Stateful):
                yield from part._unseeded_generators()
            elif isinstance(part, Generator):
                known = self._unseeded if part is vars(self).get("rng") else None
                if is_unseeded(part) if known is None else known:
                    yield part

    def _forget_draws(self) -> None:
        """Drop whatever has been drawn ahead of time, here and below."""
        for part in self._stateful_members():
            part._forget_draws()

    def _mark_start(self) -> None:
        """Make the present state the one to rewind to. It is called on a wrapper's own copy."""
        self._forget_draws()
        for part in self._stateful_members():
            part._mark_start()
        self._rewind_point = Snapshot(self, ("_rewind_point", *self._random_members()))

    def __repr__(self) -> str:
        shown = []
        for name, parameter in inspect.signature(type(self)).parameters.items():
            if name not in vars(self):
                continue
            value = vars(self)[name]
            if isinstance(value, Stateful):
                shown.append(repr(value))
            elif not (isinstance(value, int | float) and value == parameter.default):
                value = list(value[:7]) if isinstance(value, Constant) else value
                shown.append(f"{name}={getattr(value, '__name__', None) or _brief.repr(value)}")
        return f"{type(self).__name__}({', '.join(shown)})"


class Scheduler(Stateful):
    """Decides at which steps a parameter is updated, from ``start`` to ``end`` inclusive.

    A subclass overrides ``_check(t)``, which is asked only inside that window, or ``__call__``.
    """

    def __init__(self, start: float = 0, end: float = math.inf) -> None:
        _check.number(start, "start")
        if end != math.inf:
            _check.number(end, "end", start)
        self.start = start
        self.end = end

    def __call__(self, t: float) -> bool:
        """Whether to update at step ``t``."""
        return bool(self.start <= t <= self.end and self._check(t))

    def _check(self, t: float) -> bool:
        raise NotImplementedError(f"{type(self).__name__} must override _check or __call__")


class UpdateFn(Stateful):
    """Moves a scalar parameter whenever its scheduler fires. Subclasses override ``_update``.

    Attributes:
        prev_param: the value passed to the last call; None before it.
        prev_time: the step of the last update; -1 before it.
    """

    def __init__(self, scheduler: Scheduler) -> None:
        if not isinstance(scheduler, Scheduler):
            raise TypeError(f"scheduler must be a Scheduler, got {reprlib.repr(scheduler)}")
        self.scheduler = scheduler
        self.prev_param: Any = None
        self.prev_time: float = -1

    def __call__(self, param: Any, t: float) -> tuple[Any, int, float]:
        """``(new value, 1, size of the change)`` if scheduled, else ``(param, 0, 0.0)``."""
        return call_update(self, param, t)

    def _update(self, param: Any, t: float) -> Any:
        """The new value. ``param`` is a copy, so it may be changed in place."""
        raise NotImplementedError(f"{type(self).__name__} must override _update")

    def _get_delta_change(self, param: Any, updated_param: Any, t: float) -> float:
        delta: float = updated_param - param
        return delta


class UpdateDistributionFn(UpdateFn):
    """Moves a list of probabilities. The size of a change is the Wasserstein-1 distance.

    Attributes:
        size: how many probabilities it works on, or 0 for any number.
    """

    size = 0

    def __call__(self, param: Any, t: float) -> tuple[Any, int, float]:
        return call_update(self, as_distribution(param, "param", self.size), t)

    def _get_delta_change(self, param: Any, updated_param: Any, t: float) -> float:
        return distance_moved(param, updated_param)
