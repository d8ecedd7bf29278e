"""Finds an env's transition table."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any

import gymnasium as gym

from ns_gym.base import stock

Outcome = tuple[float, Any, float, bool]  # probability, next state, reward, terminated
Row = Mapping[int, Sequence[Outcome]]
Table = Mapping[Any, Row]


def transition_table(env: gym.Env[Any, Any]) -> Table:
    """``table[s][a]``, a list of outcomes, as in Gymnasium's toy-text envs."""
    base = getattr(env, "unwrapped", None)
    tables = (getattr(base, name, None) for name in ("slip_table", "transition_matrix", "P"))
    table = next(filter(None, tables), None)
    if not isinstance(table, Mapping):
        raise TypeError(f"{env} has no transition table: it needs P[state][action]")
    return table


def complete_rows(env: gym.Env[Any, Any]) -> Callable[[Any], Row]:
    """Reads the table's rows, with the outcomes that have no chance now but could get one."""
    table = transition_table(env)
    if not stock.entry_for(env, {"SimpleGridEnv": True}):
        return table.__getitem__
    # Its table leaves those out, so they are read off one in which every move can slip.
    stand_in: Any = copy(env.unwrapped)
    slip, stand_in.slip_probability = stand_in.slip_probability, 0.5
    slippery, shares = transition_table(stand_in), {1: [1.0], 3: [1 - slip, slip / 2, slip / 2]}
    return lambda state: {
        action: [(share, *old[1:]) for share, old in zip(shares[len(fan)], fan, strict=True)]
        for action, fan in slippery[state].items()
    }
