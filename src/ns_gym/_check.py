"""The distribution's argument checks, loaded on first use so that importing us imports no grid."""

import reprlib
from collections.abc import Iterable
from importlib import import_module
from itertools import islice
from typing import TYPE_CHECKING, Any

import gymnasium as gym

if TYPE_CHECKING:
    from powerzoo._validate import choice, flag, integer, number, positive

__all__ = ["choice", "environment", "flag", "integer", "listed", "number", "positive"]

MAX_ENTRIES = 1_000_000


def environment(value: Any, name: str = "env") -> gym.Env[Any, Any]:
    if not isinstance(value, gym.Env):
        is_team = hasattr(value, "possible_agents")
        hint = "; for a multi-agent task, use gym.make('PowerZoo/<task>-v0')" if is_team else ""
        raise TypeError(f"{name} must be a Gymnasium env, got {reprlib.repr(value)}{hint}")
    return value


def listed(values: Any, name: str) -> list[Any]:
    """The entries of any iterable that has at most ``MAX_ENTRIES``."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list, got {reprlib.repr(values)}")
    entries = list(islice(values, MAX_ENTRIES + 1))
    if len(entries) > MAX_ENTRIES:
        raise ValueError(f"{name} may have at most {MAX_ENTRIES:,} entries")
    return entries


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module("powerzoo._validate"), name)
        return globals()[name]
