"""Which costs a task holds an agent to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from powerzoo._validate import number

ROUNDING = 1e-6  # an excess this small comes from float32 actions, not from the policy


@dataclass(frozen=True)
class ConstraintSpec:
    """A task's choice among an env's ``constraint_names()``.

    Attributes:
        thresholds: the most that each cost may add up to over an episode.
        fallback_weights: how ``info["cost"]`` weighs them, for learners that take one cost.
    """

    selected_names: Sequence[str]
    thresholds: Sequence[float]
    fallback_weights: Sequence[float] | None = None

    def __post_init__(self) -> None:
        names = tuple(self.selected_names)
        weights = [1.0] * len(names) if self.fallback_weights is None else self.fallback_weights
        if not 0 < len(names) == len(set(names)) == len(self.thresholds) == len(weights):
            raise ValueError("name one or more different costs, each with a threshold and a weight")
        vars(self).update(
            selected_names=names,
            thresholds=tuple(number(value, "a threshold", 0) for value in self.thresholds),
            fallback_weights=tuple(number(value, "a weight", 0) for value in weights),
        )

    @classmethod
    def of(cls, thresholds: Mapping[str, float]) -> "ConstraintSpec":
        """From each cost's threshold by its name."""
        return cls(tuple(thresholds), tuple(thresholds.values()))

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self.selected_names, self.fallback_weights or (), strict=True))

    def is_broken_by(self, episode_costs: ArrayLike) -> NDArray[np.bool_]:
        """Whether any of the selected costs, summed over an episode, is over its threshold."""
        excess = np.subtract(episode_costs, self.thresholds)
        return np.asarray((excess > ROUNDING).any(axis=-1))

    @property
    def cost_threshold(self) -> float:
        """The limit on an episode's sum of ``info["cost"]``."""
        return sum(
            w * limit for w, limit in zip(self.weights.values(), self.thresholds, strict=True)
        )
