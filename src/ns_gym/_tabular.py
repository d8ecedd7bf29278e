"""Finds an env's transition table, and says whether the table is the whole truth about it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
from gymnasium import wrappers

from ns_gym._copying import layers
from ns_gym.wrappers import DriftWrapper, FlatObservation

Outcome = tuple[float, Any, float, bool]  # probability, next state, reward, terminated
Table = Mapping[Any, Mapping[int, Sequence[Outcome]]]

# Wrappers that change neither actions, nor rewards, nor when an episode ends.
_TRANSPARENT = {
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.HumanRendering,
    wrappers.RecordVideo,
    FlatObservation,
}
# By name, so that none of them has to be imported.
_TABLE_STEPS = {"FrozenLakeEnv.step", "CliffWalkingEnv.step", "SimpleGridEnv.step"}


def transition_table(env: gym.Env[Any, Any]) -> Table:
    """``table[s][a]``, a list of outcomes, as in Gymnasium's toy-text envs."""
    base = getattr(env, "unwrapped", None)
    table = getattr(base, "transition_matrix", None) or getattr(base, "P", None)
    if not isinstance(table, Mapping):
        raise TypeError(f"{env} has no transition table: it needs P[state][action]")
    return table


def is_still(layer: gym.Env[Any, Any]) -> bool:
    """Whether this is a drifting wrapper whose copies only count the steps that pass through."""
    return (
        getattr(type(layer), "step", None) is DriftWrapper.step
        and isinstance(layer, DriftWrapper)
        and (layer.frozen or not layer.in_sim_change)
    )


def table_horizon(env: gym.Env[Any, Any]) -> float | None:
    """The steps left, if copies of the env do just what its table says; otherwise None."""
    *around, base = layers(env)
    if not _follows_table(base):
        return None
    horizon = math.inf
    if getattr(base, "max_steps", None) is not None:
        horizon = base.max_steps - base.step_count  # type: ignore[attr-defined]
    for layer in around:
        if type(layer) is wrappers.TimeLimit:
            horizon = min(horizon, layer._max_episode_steps - (layer._elapsed_steps or 0))
        elif type(layer) not in _TRANSPARENT and not is_still(layer):
            return None
    return max(horizon, 1)


def _follows_table(base: Any) -> bool:
    """A subclass with a ``step`` of its own has to make the promise again."""
    if "step" in vars(base):
        return False
    for cls in type(base).__mro__:
        members = vars(cls)
        if "follows_table" in members:
            return bool(members["follows_table"])
        if "step" in members:
            return getattr(members["step"], "__qualname__", "") in _TABLE_STEPS
    return False
