"""The stored returns of the baselines, and the envs that may be scored against them."""

import json
import pkgutil
from functools import cache
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from powerzoo._gym_ids import BUILTIN_TASKS
from powerzoo._validate import choice, number
from powerzoo.benchmarks.layers import grid_of, layers_of, simulator_of, task_of
from powerzoo.envs import GridEnv, PowerEnv
from powerzoo.tasks import get_task_class

FOLDER = Path(__file__).with_name("references")
SPLIT = "test"

# They change what an agent sees, and not what it can earn.
_OBSERVATION_SETTINGS = ("_asked_mode", "_asked_steps")
_HARMLESS_WRAPPERS = (
    gym.Wrapper,
    gym.ObservationWrapper,
    gym.ActionWrapper,
    gym.vector.SyncVectorEnv,
    gym.vector.VectorWrapper,
    gym.vector.VectorObservationWrapper,
    gym.vector.VectorActionWrapper,
    gym.wrappers.FrameStackObservation,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.RecordEpisodeStatistics,
    gym.wrappers.vector.NormalizeObservation,
    gym.wrappers.vector.RecordEpisodeStatistics,
    gym.wrappers.vector.VectorizeTransformObservation,
)


def scored_tasks() -> list[str]:
    files = {path.name for path in FOLDER.iterdir()}
    return [name for name in BUILTIN_TASKS if f"{name}.json" in files]


def reference_returns(task_id: str) -> dict[str, Any]:
    """What ``powerzoo references`` has stored for a task's test split."""
    name = choice(task_id, "task with reference returns", scored_tasks())
    stored: dict[str, Any] = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    return stored


def normalized_score(task_id: str, policy_return: float) -> float:
    """A mean return over the stock task's test split, where random is 0 and the oracle is 1.

    For ``gencos_bidding``, truthful bids are 0 and the highest bids are 1.

    >>> oracle = reference_returns("battery_arbitrage")["baselines"]["oracle"]
    >>> round(normalized_score("battery_arbitrage", oracle["mean_reward"]), 3)
    1.0
    """
    stored = reference_returns(task_id)
    if not is_builtin(task_class := get_task_class(task_id)):
        raise ValueError(f"the task {task_id!r} has been replaced, so its references do not apply")
    if outdated := _why_outdated(task_class):
        raise ValueError(outdated)
    return score_against(stored, number(policy_return, "policy_return"))


def score_against(references: dict[str, Any], mean_return: float) -> float:
    floor, ceiling = (np.mean(references[key]) for key in ("zero_returns", "one_returns"))
    return float((mean_return - floor) / (ceiling - floor))


def is_builtin(task_class: type) -> bool:
    path = BUILTIN_TASKS.get(getattr(task_class, "name", ""))
    return path is not None and pkgutil.resolve_name(path) is task_class


def why_unscored(env: Any) -> str | None:
    """None if the stored returns were earned on an env like this one; otherwise the difference."""
    task = task_of(env)
    if not is_builtin(type(task)) or task.name not in scored_tasks():
        return "there are no reference returns for this env"
    if outdated := _why_outdated(task):
        return outdated
    if task.split != SPLIT or task.stress_split:
        return f"the reference returns are for the {SPLIT} split"
    stock = _stock_scenario(task.name)
    if _settings(task) != _settings(stock.task):
        return "the task has been changed by arguments, or runs on other data"
    for layer in layers_of(env):
        if isinstance(layer, gym.vector.AsyncVectorEnv):
            return "the envs of an async batch are in other processes, where they cannot be checked"
        if not all(_is_harmless(type(layer), method) for method in ("reset", "step")):
            return f"{type(layer).__name__} may change what the task pays"
    grid = grid_of(env)
    if _devices(grid) != _devices(stock.grid):
        return "the task's devices have been changed"
    table, usual = simulator_of(env).table, simulator_of(stock).table[0]
    for name in stock.grid.model.tunables:
        if (table[:, grid.model[name]] != usual[stock.grid.model[name]]).any():
            return f"{name} has been changed"
    return None


def _why_outdated(task: Any) -> str | None:
    stored = reference_returns(task.name)["revision"]
    if stored == task.revision:
        return None
    return f"the reference returns are for revision {stored} of {task.name}, not {task.revision}"


def _is_harmless(kind: type, method: str) -> bool:
    """Whether the class that defines this method is known to leave rewards and episodes alone."""
    owner = next(ancestor for ancestor in kind.__mro__ if method in vars(ancestor))
    return owner in _HARMLESS_WRAPPERS or owner.__module__.startswith("powerzoo.")


@cache
def _stock_scenario(name: str) -> PowerEnv:
    scenario: PowerEnv = pkgutil.resolve_name(BUILTIN_TASKS[name])(split=SPLIT).create_scenario()
    return scenario


def _settings(task: Any) -> str:
    # As text, since a setting may be an array, and any that is not plain differs from the stock's.
    return repr({k: v for k, v in vars(task).items() if k not in _OBSERVATION_SETTINGS})


def _devices(grid: GridEnv) -> dict[str, Any]:
    """Each device's class, bus and ratings. Its tunables are in the state, and are left to that."""
    tunables = grid.model.tunables
    return {
        name: {"class": type(device)}
        | {
            key: value
            for key, value in vars(device).items()
            if isinstance(value, float | int) and key[0] != "_" and f"{name}/{key}" not in tunables
        }
        for name, device in grid.sub_resources.items()
    }
