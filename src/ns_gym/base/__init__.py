"""The base classes: schedulers, update functions, wrappers, agents and evaluators."""

from typing import TYPE_CHECKING, Any

from ns_gym.base import stock
from ns_gym.base.agents import Agent, Evaluator, StableBaselineWrapper
from ns_gym.base.functions import Scheduler, UpdateDistributionFn, UpdateFn
from ns_gym.base.mujoco_params import MUJOCO_GETTERS, SUPPORTED_MUJOCO_ENV_IDS
from ns_gym.base.reward import Reward
from ns_gym.base.stock import SUPPORTED_CLASSIC_CONTROL_ENV_IDS, SUPPORTED_GRID_WORLD_ENV_IDS
from ns_gym.base.wrapper import NSWrapper

if TYPE_CHECKING:
    TUNABLE_PARAMS: dict[str, dict[str, Any]]

__all__ = [
    "MUJOCO_GETTERS",
    "SUPPORTED_CLASSIC_CONTROL_ENV_IDS",
    "SUPPORTED_GRID_WORLD_ENV_IDS",
    "SUPPORTED_MUJOCO_ENV_IDS",
    "TUNABLE_PARAMS",
    "Agent",
    "Evaluator",
    "NSWrapper",
    "Reward",
    "Scheduler",
    "StableBaselineWrapper",
    "UpdateDistributionFn",
    "UpdateFn",
]


def __getattr__(name: str) -> Any:
    if name != "TUNABLE_PARAMS":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return stock.tunable_params()
