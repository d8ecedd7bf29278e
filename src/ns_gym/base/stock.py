"""The tunable parameters of each known env class, at their stock values."""

from copy import deepcopy
from functools import cache
from typing import Any, TypeVar

import gymnasium as gym

from ns_gym.base.mujoco_params import MUJOCO_STOCK

T = TypeVar("T")

SUPPORTED_GRID_WORLD_ENV_IDS = ["CliffWalking-v1", "FrozenLake-v1"]
SUPPORTED_CLASSIC_CONTROL_ENV_IDS = [
    "CartPole-v1",
    "Acrobot-v1",
    "MountainCar-v0",
    "MountainCarContinuous-v0",
    "Pendulum-v1",
]


@cache
def tunable_params() -> dict[str, dict[str, Any]]:
    """``{env class name: {parameter: stock value}}``, built when first asked for."""
    from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv

    return {
        "CartPoleEnv": {
            "gravity": 9.8,
            "masscart": 1.0,
            "masspole": 0.1,
            "force_mag": 10.0,
            "tau": 0.02,
            "length": 0.5,
        },
        "AcrobotEnv": {
            "dt": 0.2,
            "LINK_LENGTH_1": 1.0,
            "LINK_LENGTH_2": 1.0,
            "LINK_MASS_1": 1.0,
            "LINK_MASS_2": 1.0,
            "LINK_COM_POS_1": 0.5,
            "LINK_COM_POS_2": 0.5,
            "LINK_MOI": 1.0,
        },
        "MountainCarEnv": {"gravity": 0.0025, "force": 0.001},
        "Continuous_MountainCarEnv": {"power": 0.0015},
        "PendulumEnv": {"m": 1.0, "l": 1.0, "dt": 0.05, "g": 10.0},
        "FrozenLakeEnv": {"P": FrozenLakeEnv().P},
        "CliffWalkingEnv": {"P": CliffWalkingEnv().P},
        "Bridge": {name: [1.0, 0.0, 0.0] for name in ("P", "P_left", "P_right")},
        "SimpleGridEnv": {"slip_probability": 0.0},
        **deepcopy(MUJOCO_STOCK),
    }


def entry_for(env: gym.Env[Any, Any], table: dict[str, T]) -> T | None:
    """What a table keyed by class name holds for the env or its nearest parent class, or None."""
    names = (cls.__name__ for cls in type(env.unwrapped).__mro__)
    return next((table[name] for name in names if name in table), None)


def required_entry(wrapper: gym.Env[Any, Any], table: dict[str, T]) -> T:
    """The same, for a wrapper that takes no other envs than the table's."""
    entry = entry_for(wrapper, table)
    if entry is None:
        raise TypeError(
            f"{type(wrapper).__name__} wraps {', '.join(table)}, not "
            f"{type(wrapper.unwrapped).__name__}; DriftWrapper takes any env"
        )
    return entry
