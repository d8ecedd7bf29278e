"""Finds the parts of an env, whichever view of it the user holds."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from gymnasium.vector import VectorEnv

from powerzoo.envs import GridEnv
from powerzoo.envs.any_batch import members_of, wrappers_of
from powerzoo.envs.engine.simulator import Simulator
from powerzoo.envs.flat_env import FlatEnv
from powerzoo.envs.vector import BatchEnv
from powerzoo.tasks.adapters import TaskMultiAgentEnv


class Member(NamedTuple):
    """One env of a sync or an async batch, with the batch's wrappers around it."""

    batch: Any
    env: Any


def views_of(env: Any) -> list[Any]:
    """The envs that have a grid each: a batch's members if it has any, or else the env itself."""
    members = members_of(env) if isinstance(env, VectorEnv) else []
    return [Member(env, member) for member in members] or [env]


def layers_of(env: Any) -> Iterator[Any]:
    """An env, and then all that it wraps."""
    if isinstance(env, Member):
        yield from (*wrappers_of(env.batch), *layers_of(env.env), env.batch.unwrapped)
        return
    while env is not None:
        yield env
        env = env.stacked if isinstance(env, TaskMultiAgentEnv) else getattr(env, "env", None)


def core_of(env: Any) -> FlatEnv | BatchEnv | None:
    return next((layer for layer in layers_of(env) if isinstance(layer, FlatEnv | BatchEnv)), None)


def grid_of(env: Any) -> GridEnv:
    for layer in layers_of(env):
        if isinstance(grid := getattr(layer, "grid", layer), GridEnv):
            return grid
    raise TypeError(f"expected a PowerZoo env or a batch of them, got {env}")


def simulator_of(env: Any) -> Simulator:
    core = core_of(env)
    return core._simulator if isinstance(core, BatchEnv) else grid_of(env)._place()[0]


def task_of(env: Any) -> Any:
    """The task that built the env, if one did."""
    return getattr(grid_of(env)._owner, "task", None)
