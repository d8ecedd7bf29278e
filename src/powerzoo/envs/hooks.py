"""Python stages that call what a user has overridden on a grid or on its ``PowerEnv``."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from powerzoo._validate import choice, number
from powerzoo.envs.base import BaseEnv, overrides

if TYPE_CHECKING:
    from powerzoo.envs.grid import GridEnv


def has_hook(grid: GridEnv, name: str) -> bool:
    return any(overrides(env, BaseEnv, [name]) for env in _inner_to_outer(grid))


def has_own_reward(grid: GridEnv) -> bool:
    return has_hook(grid, "reward") or getattr(grid._owner, "reward_fn", None) is not None


def solve_with_override(quantities: list[str], grid: GridEnv, given: Mapping[str, Any]) -> None:
    flow = grid.cal_pf()
    for name in quantities:
        if flow.converged and not np.isfinite(getattr(flow, name)).all():
            raise ValueError(f"cal_pf() says that it converged, but {name} is not finite")
        _write(grid, name, getattr(flow, name))


def check_with_override(grid: GridEnv, given: Mapping[str, Any]) -> None:
    for key, value in grid.safety_check().items():
        name = choice(key, "key of safety_check()", grid.network_costs)
        _write(grid, f"cost_{name}", number(value, f"{name} from safety_check()", 0))


def clear_own_cost(grid: GridEnv, given: Mapping[str, Any]) -> None:
    _write(grid, "cost_custom", 0.0)


def add_own_cost(grid: GridEnv, given: Mapping[str, Any]) -> None:
    state, info = grid.state(), grid._info()
    costs = [
        number(env.cost(state, info), "what cost() returns", 0) for env in _inner_to_outer(grid)
    ]
    _write(grid, "cost_custom", sum(costs))


def apply_own_reward(grid: GridEnv, given: Mapping[str, Any]) -> None:
    simulator, env, _ = grid._place()
    state, info = grid.state(), grid._info()
    reward_fn = getattr(grid._owner, "reward_fn", None)
    reward = (
        reward_fn(state, info) if reward_fn else simulator.table.item(env, grid.model["reward"])
    )
    for layer in _inner_to_outer(grid):
        reward = layer.reward(reward, state, info)
    _write(grid, "reward", number(reward, "the reward"))


def _inner_to_outer(grid: GridEnv) -> list[BaseEnv]:
    return [grid] if grid._owner is None else [grid, grid._owner]


def _write(grid: GridEnv, name: str, value: Any) -> None:
    simulator, env, _ = grid._place()
    simulator.table[env, simulator.model.spans[name]] = value
