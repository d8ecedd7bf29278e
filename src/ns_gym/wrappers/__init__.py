"""Wrappers that make envs drift."""

from ns_gym.wrappers.classic_control import NSClassicControlWrapper
from ns_gym.wrappers.drift import DriftWrapper
from ns_gym.wrappers.flat import FlatObservation
from ns_gym.wrappers.mujoco_env import MujocoWrapper
from ns_gym.wrappers.power import NSPowerWrapper
from ns_gym.wrappers.simple_grid import NSSimpleGridWrapper
from ns_gym.wrappers.toy_text import NSBridgeWrapper, NSCliffWalkingWrapper, NSFrozenLakeWrapper
from ns_gym.wrappers.tunable import ConstraintViolationWarning, Range, Tunable

__all__ = [
    "ConstraintViolationWarning",
    "DriftWrapper",
    "FlatObservation",
    "MujocoWrapper",
    "NSBridgeWrapper",
    "NSClassicControlWrapper",
    "NSCliffWalkingWrapper",
    "NSFrozenLakeWrapper",
    "NSPowerWrapper",
    "NSSimpleGridWrapper",
    "Range",
    "Tunable",
]
