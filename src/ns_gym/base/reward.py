"""What a drifting env's step pays."""

from dataclasses import dataclass
from typing import Any

import numpy as np


# NumPy's float is also Python's, and the only kind of subclass that Gymnasium's checker accepts.
@dataclass(frozen=True, eq=False)
class Reward(np.float64):
    """A float, equal to ``reward``, that also carries the step's notifications.

    Attributes:
        reward: the base env's reward.
        env_change: for each parameter, whether the agent is told that it was updated.
        delta_change: the sizes of the step's changes, summed without sign; None unless the
            wrapper has ``delta_change_notification``.
        relative_time: steps since the reset.

    >>> float(1 + Reward(2, {"gravity": True}, None, 1))
    3.0
    """

    reward: int | float
    env_change: dict[str, bool]
    delta_change: float | None
    relative_time: int | float

    def __new__(
        cls, reward: float, env_change: Any, delta_change: Any, relative_time: Any
    ) -> "Reward":
        return np.float64.__new__(cls, float(reward))

    def __reduce__(self) -> tuple[Any, ...]:
        fields = (self.reward, dict(self.env_change), self.delta_change, self.relative_time)
        return type(self), fields

    # NumPy's own methods would give back a bare number.
    def __copy__(self) -> "Reward":
        return type(self)(*self.__reduce__()[1])

    def __deepcopy__(self, memo: object) -> "Reward":
        return self.__copy__()
