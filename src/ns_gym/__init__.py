"""Gymnasium environments whose parameters drift, and planners for them.

A scheduler says when a parameter changes, an update function how, and a wrapper applies both.
Importing the package registers ``ns_gym/Bridge-v0``. Everything else loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gymnasium import register

if TYPE_CHECKING:
    from ns_gym import (
        base,
        benchmark_algorithms,
        envs,
        evaluate,
        schedulers,
        update_functions,
        utils,
        wrappers,
    )

    __version__: str

__all__ = [
    "base",
    "benchmark_algorithms",
    "envs",
    "evaluate",
    "schedulers",
    "update_functions",
    "utils",
    "wrappers",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("powerzoo").__version__
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


register("ns_gym/Bridge-v0", entry_point="ns_gym.envs:Bridge", max_episode_steps=100)
