"""Drift for Gymnasium's classic-control envs."""

import math
from collections.abc import Mapping
from functools import partial
from operator import attrgetter
from typing import Any

from ns_gym.base import stock
from ns_gym.wrappers.drift import DriftWrapper
from ns_gym.wrappers.tunable import (
    NOT_NEGATIVE,
    POSITIVE,
    ConstraintViolationWarning,
    Range,
    Tunable,
)

__all__ = ["ConstraintViolationWarning", "NSClassicControlWrapper"]


def _attributes(constraint: Range | None, *names: str) -> dict[str, Tunable]:
    return {name: Tunable.attribute(name, constraint) for name in names}


def _set_cartpole_body(name: str, env: Any, value: float) -> None:
    setattr(env, name, value)
    env.total_mass = env.masspole + env.masscart
    env.polemass_length = env.masspole * env.length


def _tip_is_above_line(env: Any) -> bool:
    shoulder, elbow = env.state[:2]
    depth = env.LINK_LENGTH_1 * math.cos(shoulder) + env.LINK_LENGTH_2 * math.cos(elbow + shoulder)
    return bool(-depth > 1.0)


TUNABLES = {
    "CartPoleEnv": _attributes(NOT_NEGATIVE, "gravity")
    | _attributes(None, "force_mag")
    | _attributes(POSITIVE, "tau")
    | {
        name: Tunable(attrgetter(name), partial(_set_cartpole_body, name), POSITIVE)
        for name in ("masscart", "masspole", "length")
    },
    "AcrobotEnv": _attributes(POSITIVE, "dt", "LINK_LENGTH_1", "LINK_LENGTH_2")
    | _attributes(POSITIVE, "LINK_MASS_1", "LINK_MASS_2", "LINK_MOI")
    | {
        f"LINK_COM_POS_{k}": Tunable.attribute(f"LINK_COM_POS_{k}", POSITIVE, f"LINK_LENGTH_{k}")
        for k in (1, 2)
    },
    "MountainCarEnv": _attributes(POSITIVE, "gravity", "force"),
    "Continuous_MountainCarEnv": _attributes(POSITIVE, "power"),
    "PendulumEnv": _attributes(POSITIVE, "m", "l", "dt") | _attributes(NOT_NEGATIVE, "g"),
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
        if "LINK_LENGTH_2" in self.tunable_params:
            self.unwrapped._terminal = partial(_tip_is_above_line, self.unwrapped)

    def _add_info(self, info: dict[str, Any]) -> None:
        info["prob"] = 1.0
