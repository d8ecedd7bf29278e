"""Keeps Gymnasium's Acrobot computable under parameters that it was not written for.

Its step is one Runge-Kutta step of length ``dt``. With a long ``dt`` or light links that diverges,
and the loop that then unwinds the angles, one turn at a time, does not end. Such a step is
integrated in parts here. Every other step is Gymnasium's own, to the bit.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

State: TypeAlias = NDArray[np.float64]  # the two angles, their speeds, and the torque

LONGEST_WHOLE_STEP_S = 0.5
PART_S = 0.05
RUNAWAY_RAD_PER_S = 2000  # within a step, the stock links stay below 900


class Runaway(ArithmeticError):
    """A Runge-Kutta stage has diverged."""


class StableStep:
    """Stands in for the env's ``step``. It lives on the base env, as planners step that alone."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.__qualname__ = type(env).step.__qualname__  # by which planners know the dynamics

    def __call__(self, action: Any) -> Any:
        if self.env.dt <= LONGEST_WHOLE_STEP_S:
            try:
                return self._step_along(self._watched_slope, action)
            except Runaway:
                pass
        # Given the mean slope at every stage, a Runge-Kutta step lands where the parts did.
        found: list[State] = []

        def mean_slope(state: State) -> State:
            if not found:
                found.append((self._integrate_in_parts(state) - state) / self.env.dt)
            return found[0]

        return self._step_along(mean_slope, action)

    def _step_along(self, slope: Callable[[State], Any], action: Any) -> Any:
        self.env._dsdt = slope
        try:
            return type(self.env).step(self.env, action)
        finally:
            del self.env._dsdt

    def _watched_slope(self, state: State) -> Any:
        if not (abs(state[2]) < RUNAWAY_RAD_PER_S and abs(state[3]) < RUNAWAY_RAD_PER_S):
            raise Runaway
        return type(self.env)._dsdt(self.env, state)

    def _integrate_in_parts(self, state: State) -> State:
        """The state after ``dt``. The joints keep their speed limits throughout."""
        from gymnasium.envs.classic_control.acrobot import rk4

        env = self.env
        limits = np.array([np.inf, np.inf, env.MAX_VEL_1, env.MAX_VEL_2, np.inf])

        def slope(stage: State) -> Any:
            return type(env)._dsdt(env, stage.clip(-limits, limits).tolist())

        n_parts = math.ceil(env.dt / PART_S)
        for _ in range(n_parts):
            reached = rk4(slope, state, [0, env.dt / n_parts])  # type: ignore[no-untyped-call]
            state = np.append(reached, state[4]).clip(-limits, limits)
        return state


def tip_is_above_line(env: Any) -> bool:
    """The end of an episode, for links of any length."""
    shoulder, elbow = env.state[:2]
    depth = env.LINK_LENGTH_1 * math.cos(shoulder) + env.LINK_LENGTH_2 * math.cos(elbow + shoulder)
    return bool(-depth > 1.0)
