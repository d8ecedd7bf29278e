"""Checks of users' arguments. Each returns the clean value or raises an error that names it."""

import numbers
import operator
import reprlib
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from gym_simplegrid._walker import NO_LIMIT

MAX_STEPS = 2**62
MAX_SEED = 2**128 - 1


def integer(value: Any, name: str, low: int, high: int) -> int:
    """An integer from ``low`` to ``high``."""
    try:
        checked = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, got {reprlib.repr(value)}") from None
    if isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, got {value}")
    if not low <= checked <= high:
        raise ValueError(f"{name} must be from {low:,} to {high:,}, got {reprlib.repr(checked)}")
    return checked


def real(value: Any, name: str, low: float, high: float) -> float:
    """A number from ``low`` to ``high``, which NaN is not."""
    if type(value) is not float:
        value = value.item() if isinstance(value, np.ndarray) and value.ndim == 0 else value
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be a number, got {reprlib.repr(value)}")
    if low <= value <= high:
        return float(value)
    raise ValueError(f"{name} must be from {low:g} to {high:g}, got {reprlib.repr(value)}")


def step_limit(value: Any, name: str) -> int:
    """A number of steps, with None for no limit."""
    return NO_LIMIT if value is None else integer(value, name, 1, MAX_STEPS)


def frame_rate(value: Any) -> float:
    """Frames a second. A whole rate stays an int, as video writers expect."""
    rate = real(value, "render_fps", 0.01, 1e6)
    return int(rate) if rate.is_integer() else rate


def render_mode(value: Any, modes: Collection[str]) -> str | None:
    if value is None or (isinstance(value, str) and value in modes):
        return value
    raise ValueError(f"render_mode must be None or one of {list(modes)}, got {reprlib.repr(value)}")


def reset_options(options: Any, known: Collection[str]) -> Mapping[str, Any]:
    if options is None:
        return {}
    if not isinstance(options, (dict, Mapping)):
        raise TypeError(f"options must be a dict or None, got {reprlib.repr(options)}")
    for key in options:
        if key not in known:
            raise ValueError(f"unknown reset option {key!r}. Known: {', '.join(known)}")
    return options
