"""Drift for Gymnasium's MuJoCo envs. Importing this module does not import MuJoCo."""

import math
import warnings
from collections.abc import Mapping
from copy import copy, deepcopy
from dataclasses import replace
from importlib import import_module
from typing import Any, TypeVar

import numpy as np

from ns_gym import _check
from ns_gym.base import stock
from ns_gym.base.mujoco_params import MUJOCO_GETTERS, Accessors
from ns_gym.base.reward import Reward
from ns_gym.base.wrapper import Transition
from ns_gym.wrappers.drift import DriftWrapper
from ns_gym.wrappers.tunable import (
    LARGEST,
    NOT_NEGATIVE,
    SIGNED,
    ConstraintViolationWarning,
    Range,
    Tunable,
)

__all__ = ["ConstraintViolationWarning", "MujocoWrapper", "param_look_up"]

Self = TypeVar("Self", bound="MujocoWrapper")

_REBUILT = ("model", "mujoco_renderer")
_MASS_KG = Range(1e-6, LARGEST, open_low=True)
_RUNAWAY = 1e6  # a position or speed, in SI units
_FAILURES = ("mjWARN_INERTIA", "mjWARN_BADQPOS", "mjWARN_BADQVEL", "mjWARN_BADQACC")


def param_look_up(class_name: str, name: str) -> list[Accessors]:
    """A list of one ``(getter, setter)`` pair, each of which takes the unwrapped env."""
    accessors = MUJOCO_GETTERS[_check.choice(class_name, "MuJoCo env class", MUJOCO_GETTERS)]
    return [accessors[_check.choice(name, "parameter", accessors)]]


def _get_gravity_z(env: Any) -> float:
    return float(env.model.opt.gravity[2])


def _set_gravity_z(env: Any, value: float) -> None:
    env.model.opt.gravity[2] = value


def _tunable(name: str, accessors: Accessors) -> Tunable:
    if name == "gravity":
        return Tunable(_get_gravity_z, _set_gravity_z, SIGNED)
    return Tunable(*accessors, _MASS_KG if name.endswith("_mass") else NOT_NEGATIVE)


def _rebuilt_around(data: Any, base: Any) -> dict[str, Any]:
    """The base env's native members for other data, which brings its own model. No window."""
    renderer = copy(base.mujoco_renderer)
    vars(renderer).update(model=data.model, data=data, viewer=None, _viewers={})
    return {"model": renderer.model, "data": data, "mujoco_renderer": renderer}


def _has_diverged(data: Any) -> bool:
    """MuJoCo counts the failures that it notices, and goes on from the model's pose at rest."""
    kinds = import_module("mujoco").mjtWarning
    if any(data.warning[getattr(kinds, name)].number for name in _FAILURES):
        return True
    return not np.abs(np.concatenate([data.qpos, data.qvel])).max() < _RUNAWAY


class MujocoWrapper(DriftWrapper):
    """One of the ten MuJoCo envs, with drifting gravity, masses, damping or friction.

    ``gravity`` is a vector, whose z component the update function moves. A body's inertia scales
    with its mass. MuJoCo gives a contact the larger friction of its two sides, so the robot's
    friction scales with ``floor_friction``.

    End: also truncates, with a warning, if the simulation diverges. That step pays 0 and repeats
    the state before it, and its info has ``diverged`` in place of the base env's entries.
    """

    def declare_tunables(self) -> Mapping[str, Tunable]:
        accessors = stock.required_entry(self, MUJOCO_GETTERS)
        return {name: _tunable(name, pair) for name, pair in accessors.items()}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        observation, info = super().reset(seed=seed, options=options)
        self._last_state = copy(observation["state"])
        return observation, info

    def step(self, action: Any) -> Transition:  # type: ignore[override]
        observation, reward, terminated, truncated, info = super().step(action)
        if math.isfinite(reward) and not _has_diverged(self.unwrapped.data):
            self._last_state = copy(observation["state"])
            return observation, reward, terminated, truncated, info
        names = ", ".join(self.tunable_params)
        message = f"the simulation diverged under the drift of {names}: the episode is truncated"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        observation["state"] = copy(self._last_state)
        reward = replace(reward, reward=0.0) if isinstance(reward, Reward) else 0.0
        truths = {key: value for key, value in info.items() if key.startswith("Ground Truth")}
        return observation, reward, False, True, truths | {"diverged": True}

    def _as_shown(self, name: str, value: Any) -> Any:
        if name != "gravity":
            return value
        vector = self.unwrapped.model.opt.gravity.copy()
        vector[2] = value
        return vector

    def __deepcopy__(self: Self, memo: dict[Any, Any]) -> Self:
        base = self.unwrapped
        for name, member in _rebuilt_around(deepcopy(base.data), base).items():
            memo[id(getattr(base, name))] = member
        return super().__deepcopy__(memo)

    def _forget_drift(self) -> bool:
        moved = super()._forget_drift()
        if moved:  # the data still holds the inertias and forces of the true parameters
            import_module("mujoco").mj_forward(self.unwrapped.model, self.unwrapped.data)
        return moved

    def __getstate__(self) -> dict[str, Any]:
        # The base env pickles only its constructor's arguments.
        members = {name: v for name, v in vars(self.unwrapped).items() if name not in _REBUILT}
        return vars(self) | {"_base_members": members}

    def __setstate__(self, state: dict[str, Any]) -> None:
        base, members = state["_base"], state.pop("_base_members")
        vars(base).update(members, **_rebuilt_around(members["data"], base))
        super().__setstate__(state)
