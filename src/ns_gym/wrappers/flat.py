"""A drifting env's observation as one vector, for learners that take no nested dict."""

from typing import Any, cast

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ns_gym.base.observation import flatten, has_notifications
from ns_gym.base.wrapper import Env, planning_copy


class FlatObservation(gym.ObservationWrapper[Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Observes a float32 vector: the state, the flags, the deltas and ``log(1 + time)``.

    A discrete state is one-hot. Flags and deltas are in the order of ``tunable_params``.
    """

    def __init__(self, env: Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.ObservationWrapper.__init__(self, env)
        parts: Any = getattr(env.observation_space, "spaces", None)
        if not has_notifications(parts):
            raise TypeError(f"FlatObservation wraps a drifting env, got {env}")
        self._state_space = parts["state"]
        state: Any = spaces.flatten_space(self._state_space)
        count = len(parts["env_change"])
        low = np.concatenate([state.low, [0] * count, [-np.inf] * count, [0]], dtype=np.float32)
        high = np.concatenate([state.high, [1] * count, [np.inf] * (count + 1)], dtype=np.float32)
        self.observation_space = spaces.Box(low, high)
        self._size = len(low)

    def observation(self, observation: dict[str, Any]) -> NDArray[np.float32]:
        space, state = self._state_space, observation["state"]
        if isinstance(space, spaces.Discrete):
            return flatten(observation, int(state - space.start), self._size)
        vector = np.ravel(state) if isinstance(space, spaces.Box) else spaces.flatten(space, state)
        return flatten(observation, vector, self._size)

    def get_planning_env(self) -> "FlatObservation":
        """The planning env of the env inside, under copies of the same wrappers."""
        streams = self.get_wrapper_attr("_streams").fork(self.get_wrapper_attr("t"))
        return cast("FlatObservation", planning_copy(self, streams))
