"""Which costs a task holds an agent to."""

from collections.abc import Sequence
from dataclasses import dataclass

from powerzoo._validate import number


@dataclass(frozen=True)
class ConstraintSpec:
    """A task's choice among ``info["constraint_names"]``.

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

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self.selected_names, self.fallback_weights or (), strict=True))

    @property
    def cost_threshold(self) -> float:
        """The limit on an episode's sum of ``info["cost"]``."""
        return sum(
            w * limit for w, limit in zip(self.weights.values(), self.thresholds, strict=True)
        )
