"""The shape of a drifting env's observations."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

FLOAT32_MAX = float(np.finfo(np.float32).max)


class ScalarBox(spaces.Box):
    """A float32 Box of shape () that holds plain numbers; Gymnasium's own warns about each one."""

    def __init__(self, low: float) -> None:
        super().__init__(low, np.inf, (), np.float32)

    def contains(self, x: Any) -> bool:
        number = np.asarray(x)
        is_number = number.shape == () and number.dtype.kind in "biuf"
        return is_number and max(float(self.low), -FLOAT32_MAX) <= float(number) <= FLOAT32_MAX


def observation_space(state_space: spaces.Space[Any], names: Collection[str]) -> spaces.Dict:
    return spaces.Dict(
        state=state_space,
        env_change=spaces.Dict({name: spaces.Discrete(2) for name in names}),
        delta_change=spaces.Dict({name: ScalarBox(-np.inf) for name in names}),
        relative_time=ScalarBox(0),
    )


def has_notifications(observation: Any) -> bool:
    return isinstance(observation, dict) and "state" in observation and "env_change" in observation


def bare_state(observation: Any) -> Any:
    """The base env's observation, whether or not a drifting env has wrapped it."""
    return observation["state"] if has_notifications(observation) else observation


def flatten(observation: Mapping[str, Any], state: Any, size: int) -> NDArray[np.float32]:
    """``size`` numbers: the state, the flags, the deltas and log(1 + time).

    ``state`` is a vector, or the index of the one entry to set.
    """
    tail = [
        *observation["env_change"].values(),
        *observation["delta_change"].values(),
        math.log1p(observation["relative_time"]),
    ]
    flat = np.zeros(size, np.float32)
    if type(state) is int:
        flat[state] = 1.0
    else:
        flat[: size - len(tail)] = state
    flat[size - len(tail) :] = tail
    return flat
