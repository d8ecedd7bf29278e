"""How an env's parameter is read, written and kept within bounds."""

import math
import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any


class ConstraintViolationWarning(UserWarning):
    """An update broke its parameter's constraint, and the parameter kept its value."""


@dataclass(frozen=True)
class Range:
    """The constraint ``low <= value <= high``, or ``low < value <= high`` if ``open_low``."""

    low: float = -math.inf
    high: float = math.inf
    open_low: bool = False

    def __post_init__(self) -> None:
        if not self.low <= self.high:
            raise ValueError(f"the range from {self.low} to {self.high} is empty")

    def __call__(self, value: float) -> bool:
        return self.low <= value <= self.high and not (self.open_low and value == self.low)

    def __str__(self) -> str:
        low = f"{'above' if self.open_low else 'at least'} {self.low:g}"
        return low if self.high == math.inf else f"{low} and at most {self.high:g}"


# Far beyond any physical value, and near enough to 1 that no equation of motion overflows.
LARGEST = 1e12
SIGNED = Range(-LARGEST, LARGEST)
NOT_NEGATIVE = Range(0, LARGEST)
POSITIVE = Range(0, LARGEST, open_low=True)
DIVISOR = Range(1 / LARGEST, LARGEST)


@dataclass(frozen=True)
class Tunable:
    """A parameter that can drift. NaN and infinity are always refused.

    Attributes:
        get: ``get(env)`` reads it from the unwrapped env.
        set: ``set(env, value)`` writes it, and whatever is derived from it.
        constraint: ``constraint(value)`` says whether a value is allowed.
        at_most: the name of another tunable that this one may not exceed.
    """

    get: Callable[[Any], Any]
    set: Callable[[Any, Any], None]
    constraint: Callable[[Any], bool] | None = None
    at_most: str | None = None

    def __post_init__(self) -> None:
        for role in ("get", "set") if self.constraint is None else ("get", "set", "constraint"):
            if not callable(given := getattr(self, role)):
                raise TypeError(f"a Tunable's {role} must be callable, got {reprlib.repr(given)}")

    @classmethod
    def attribute(
        cls, path: str, constraint: Callable[[Any], bool] | None = None, at_most: str | None = None
    ) -> "Tunable":
        """An attribute of the unwrapped env, such as ``"gravity"`` or ``"motor.power"``."""
        if not isinstance(path, str):
            raise TypeError(f"path must be an attribute's name, got {reprlib.repr(path)}")
        *owners, name = path.split(".")
        return cls(attrgetter(path), partial(_set_attribute, owners, name), constraint, at_most)


def _set_attribute(owners: list[str], name: str, env: Any, value: Any) -> None:
    for owner in owners:
        env = getattr(env, owner)
    setattr(env, name, value)
