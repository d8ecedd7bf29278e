"""Wrappers that reshape and rescale what an agent sees."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from powerzoo._sharing import CheapCopy
from powerzoo._types import Observation
from powerzoo._validate import flag
from powerzoo.envs.engine.attributes import TunablesOfWrapped
from powerzoo.envs.flatten import FlattenWrapper
from powerzoo.tasks.adapters import StackedAgents


class GymnasiumWrapper(FlattenWrapper):
    """A grid or a ``PowerEnv`` with its state as one vector, and all its actions as another.

    >>> from powerzoo import BatteryEnv, DistGridEnv
    >>> grid = DistGridEnv()
    >>> _ = BatteryEnv(capacity_mwh=2, power_mw=0.5, parent=grid, bus_id=18)
    >>> env = GymnasiumWrapper(grid)
    >>> env.observation_space.shape, env.action_space.shape
    ((169,), (1,))
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        if type(env) is FlattenWrapper:  # as a task's env is: there is nothing left to do
            super().__init__(env.env, **env._saved_kwargs)
        else:
            super().__init__(env)


class NormalizationWrapper(
    CheapCopy,
    TunablesOfWrapped,
    gym.ObservationWrapper[Any, Any, Any],
    gym.utils.RecordConstructorArgs,
):
    """Maps each observation's bounds to -1 and 1. An entry with no finite bounds is left alone.

    The map is fixed, so training and evaluation agree. With ``clip`` the others stay in [-1, 1].
    """

    def __init__(self, env: gym.Env[Any, Any], clip: bool = True) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, clip=clip)
        env = with_box_observation(env)
        gym.ObservationWrapper.__init__(self, env)
        self.clip = flag(clip, "clip")
        space: Any = env.observation_space
        low, high = space.low.astype(float), space.high.astype(float)
        is_finite = np.maximum(-low, high) < 1e30
        is_bounded = is_finite & (low < high)
        low, high = np.where(is_bounded, low, -1), np.where(is_bounded, high, 1)
        self._centre = ((low + high) / 2).astype(np.float32)
        self._half_range = ((high - low) / 2).astype(np.float32)
        self._high = np.where(is_finite & self.clip, 1, np.inf).astype(np.float32)
        self._low = -self._high
        self.observation_space = spaces.Box(self._low, self._high)

    def observation(self, observation: Any) -> Observation:
        scaled: Observation = np.subtract(observation, self._centre, dtype=np.float32)
        scaled /= self._half_range
        if self.clip:
            np.minimum(np.maximum(scaled, self._low, out=scaled), self._high, out=scaled)
        return scaled


def with_box_observation(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """The env itself if it is flat; a grid or a ``PowerEnv`` is made flat."""
    if isinstance(getattr(env, "stacked", None), StackedAgents):
        raise TypeError("this wrapper takes arrays: build the task with framework='gymnasium'")
    if not isinstance(env, gym.Env):
        raise TypeError(f"expected a Gymnasium env, got {type(env).__name__}")
    if env.has_wrapper_attr("returns_six_values"):
        raise TypeError("SafeRLWrapper and CMDPWrapper return six values, so they go outermost")
    if isinstance(env.action_space, spaces.Dict):
        return GymnasiumWrapper(env)
    if not isinstance(env.observation_space, spaces.Box):
        raise TypeError(
            f"expected a Box observation, got a {type(env.observation_space).__name__}: flatten it "
            "first, as ns_gym.wrappers.FlatObservation does for a drifting env"
        )
    return env
