"""What an env pays for, which costs it counts, and what it shows of the time ahead."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from powerzoo._sharing import Shared
from powerzoo._types import Info
from powerzoo.envs.engine.model import Model

RewardFunction: TypeAlias = Callable[[dict[str, Any], Info], float]


@dataclass(frozen=True)
class Objective(Shared):
    reward: str = "zero"  # a key of rewards.REWARDS
    reward_scale: float = 1.0
    constraint_weights: Mapping[str, float] | None = None  # by default all, with weight 1
    price_hours: int = 0
    load_forecast_steps: int = 0
    team: Callable[[Model, Any], None] | None = None  # given the grid, fills in model.agents
