"""Drift for Gymnasium's classic-control envs."""

from collections.abc import Mapping
from functools import partial
from operator import attrgetter
from typing import Any

from gymnasium.spaces import Box

from ns_gym.base import stock
from ns_gym.base.observation import FLOAT32_MAX
from ns_gym.base.wrapper import Transition
from ns_gym.wrappers.acrobot import StableStep, tip_is_above_line
from ns_gym.wrappers.drift import DriftWrapper
from ns_gym.wrappers.tunable import (
    DIVISOR,
    NOT_NEGATIVE,
    POSITIVE,
    SIGNED,
    ConstraintViolationWarning,
    Range,
    Tunable,
)

__all__ = ["ConstraintViolationWarning", "NSClassicControlWrapper"]


def _attributes(constraint: Range, *names: str) -> dict[str, Tunable]:
    return {name: Tunable.attribute(name, constraint) for name in names}


def _set_cartpole_body(name: str, env: Any, value: float) -> None:
    setattr(env, name, value)
    env.total_mass = env.masspole + env.masscart
    env.polemass_length = env.masspole * env.length


TUNABLES = {
    "CartPoleEnv": _attributes(NOT_NEGATIVE, "gravity")
    | _attributes(SIGNED, "force_mag")
    | _attributes(POSITIVE, "tau")
    | {
        name: Tunable(attrgetter(name), partial(_set_cartpole_body, name), allowed)
        for name, allowed in {"masscart": DIVISOR, "masspole": POSITIVE, "length": DIVISOR}.items()
    },
    # A step costs time in proportion to dt. With longer or heavier links, or less inertia, the
    # determinant of the mass matrix is lost in rounding.
    "AcrobotEnv": _attributes(Range(0, 10, open_low=True), "dt")
    | _attributes(Range(0, 100, open_low=True), "LINK_LENGTH_1", "LINK_LENGTH_2")
    | _attributes(Range(0, 1e4, open_low=True), "LINK_MASS_1", "LINK_MASS_2")
    | _attributes(Range(1e-6, POSITIVE.high), "LINK_MOI")
    | {
        f"LINK_COM_POS_{k}": Tunable.attribute(f"LINK_COM_POS_{k}", POSITIVE, f"LINK_LENGTH_{k}")
        for k in (1, 2)
    },
    "MountainCarEnv": _attributes(POSITIVE, "gravity", "force"),
    "Continuous_MountainCarEnv": _attributes(POSITIVE, "power"),
    "PendulumEnv": _attributes(DIVISOR, "m", "l")
    | _attributes(POSITIVE, "dt")
    | _attributes(NOT_NEGATIVE, "g"),
}


class NSClassicControlWrapper(DriftWrapper):
    """CartPole, Acrobot, MountainCar (both kinds) or Pendulum, with drifting physics.

    Gymnasium's Acrobot uses ``LINK_LENGTH_2`` only to draw. Where that parameter drifts, the
    episode ends when the tip of the links, at their present lengths, is above the line.

    Info: also ``prob``, which is 1.0.
    """

    def declare_tunables(self) -> Mapping[str, Tunable]:
        return stock.required_entry(self, TUNABLES)

    def _prepare_env(self) -> None:
        if stock.entry_for(self, {"AcrobotEnv": True}):
            self.unwrapped.step = StableStep(self.unwrapped)
        if "LINK_LENGTH_2" in self.tunable_params:
            self.unwrapped._terminal = partial(tip_is_above_line, self.unwrapped)

    def _amend(self, transition: Transition) -> None:
        observation, _, terminated, _, info = transition
        # CartPole's space leaves room for a last step of the stock size only.
        if terminated and getattr(self._base, "steps_beyond_terminated", None) == 0:
            space = self.env.observation_space
            if isinstance(space, Box):
                inside = observation["state"].clip(space.low, space.high)
                observation["state"] = inside.clip(-FLOAT32_MAX, FLOAT32_MAX, out=inside)
        info["prob"] = 1.0
