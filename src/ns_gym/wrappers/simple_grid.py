"""Drift for ``gym_simplegrid``."""

from collections.abc import Mapping

from ns_gym.base import stock
from ns_gym.wrappers.drift import DriftWrapper
from ns_gym.wrappers.tunable import Range, Tunable

__all__ = ["NSSimpleGridWrapper"]

TUNABLES = {"slip_probability": Tunable.attribute("slip_probability", Range(0, 1))}


class NSSimpleGridWrapper(DriftWrapper):
    """A SimpleGrid whose ``slip_probability``, the chance of a move going to one side, drifts.

    It is one number, so it takes a scalar update function. The env's table ``P`` follows it.
    """

    def declare_tunables(self) -> Mapping[str, Tunable]:
        return stock.required_entry(self, {"SimpleGridEnv": TUNABLES})
