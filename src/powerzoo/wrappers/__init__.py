"""Generic adaptations of an env's API."""

from powerzoo.envs.flatten import FlattenWrapper
from powerzoo.tasks.interfaces.pettingzoo import TaskPettingZooWrapper
from powerzoo.wrappers.forecast import ForecastWrapper
from powerzoo.wrappers.frameworks import local_ray, to_sb3
from powerzoo.wrappers.marl import MARLWrapper
from powerzoo.wrappers.observation import GymnasiumWrapper, NormalizationWrapper
from powerzoo.wrappers.safety import (
    CMDPWrapper,
    GymnasiumSafeWrapper,
    SafeRLWrapper,
    TaskCMDPWrapper,
)

__all__ = [
    "CMDPWrapper",
    "FlattenWrapper",
    "ForecastWrapper",
    "GymnasiumSafeWrapper",
    "GymnasiumWrapper",
    "MARLWrapper",
    "NormalizationWrapper",
    "SafeRLWrapper",
    "TaskCMDPWrapper",
    "TaskPettingZooWrapper",
    "local_ray",
    "to_sb3",
]
