"""Finds an env's transition table."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym

Outcome = tuple[float, Any, float, bool]  # probability, next state, reward, terminated
Table = Mapping[Any, Mapping[int, Sequence[Outcome]]]


def transition_table(env: gym.Env[Any, Any]) -> Table:
    """``table[s][a]``, a list of outcomes, as in Gymnasium's toy-text envs."""
    base = getattr(env, "unwrapped", None)
    table = getattr(base, "transition_matrix", None) or getattr(base, "P", None)
    if not isinstance(table, Mapping):
        raise TypeError(f"{env} has no transition table: it needs P[state][action]")
    return table
