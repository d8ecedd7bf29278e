"""Wrappers that hand the safety cost to a learner in the form that it expects."""

from typing import Any

import gymnasium as gym
import numpy as np

from powerzoo._sharing import CheapCopy
from powerzoo._types import Floats, Info
from powerzoo._validate import choice, number
from powerzoo.envs.any_batch import wrappers_of
from powerzoo.envs.engine.attributes import TunablesOfWrapped
from powerzoo.tasks.constraints import ConstraintSpec
from powerzoo.wrappers.observation import with_box_observation

DEFAULT_COST_THRESHOLD = 25.0


class _CostWrapper(
    CheapCopy, TunablesOfWrapped, gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs
):
    """``cost_threshold`` limits an episode's sum of ``info["cost"]``; by default the env's."""

    def __init__(self, env: gym.Env[Any, Any], cost_threshold: float | None = None) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, cost_threshold=cost_threshold)
        gym.Wrapper.__init__(self, with_box_observation(env))
        if cost_threshold is None and env.has_wrapper_attr("cost_threshold"):
            cost_threshold = env.get_wrapper_attr("cost_threshold")
        self.cost_threshold = number(
            DEFAULT_COST_THRESHOLD if cost_threshold is None else cost_threshold,
            "cost_threshold",
            low=0,
        )

    def constraint_names(self) -> tuple[str, ...]:
        return tuple(self.env.get_wrapper_attr("constraint_names")())

    def selected_constraint_names(self) -> tuple[str, ...]:
        return tuple(self.env.get_wrapper_attr("selected_constraint_names")())


class SafeRLWrapper(_CostWrapper):
    """Steps return ``(obs, reward, cost, terminated, truncated, info)``, as in Safety-Gymnasium."""

    returns_six_values = True

    def step(self, action: Any) -> tuple[Any, Any, float, bool, bool, Info]:  # type: ignore[override]
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, info["cost"], terminated, truncated, info


class CMDPWrapper(_CostWrapper):
    """Like ``SafeRLWrapper``, with the vector that ``selected_constraint_names()`` names."""

    returns_six_values = True

    def step(self, action: Any) -> tuple[Any, Any, Floats, bool, bool, Info]:  # type: ignore[override]
        observation, reward, terminated, truncated, info = self.env.step(action)
        costs = info["selected_constraint_costs"].copy()
        return observation, reward, costs, terminated, truncated, info


class _InfoWrapper(_CostWrapper):
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._amend(info)
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, Info]:
        result = self.env.step(action)
        self._amend(result[4])
        return result

    def _amend(self, info: Info) -> None:
        info["costs"] = info["selected_constraint_costs"].copy()


class GymnasiumSafeWrapper(_InfoWrapper):
    """Steps keep Gymnasium's five items; the info has ``"cost"``, and its parts as ``"costs"``."""


class TaskCMDPWrapper(_InfoWrapper):
    """Holds an env to other constraints: the info's ``selected_*`` and ``cost`` follow them.

    Without ``constraint_spec`` they are those of such a wrapper below, or else of the env's task.
    """

    constraint_spec: ConstraintSpec

    def __init__(
        self, env: gym.Env[Any, Any], constraint_spec: ConstraintSpec | None = None
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, constraint_spec=constraint_spec)
        scenario: Any = getattr(env, "unwrapped", None)
        if constraint_spec is None:
            below = (w.constraint_spec for w in wrappers_of(env) if isinstance(w, TaskCMDPWrapper))
            constraint_spec = next(below, None)
        if constraint_spec is None and getattr(scenario, "task", None):
            constraint_spec = scenario.task.constraint_spec()
        if not isinstance(constraint_spec, ConstraintSpec):
            raise TypeError(f"constraint_spec must be a ConstraintSpec, got {constraint_spec!r}")
        super().__init__(env, constraint_spec.cost_threshold)
        self.constraint_spec = constraint_spec
        known = dict.fromkeys([*scenario.constraint_names(), "resource"])
        self._names = tuple(choice(name, "constraint", known) for name in constraint_spec.weights)
        self._weights = tuple(constraint_spec.weights.values())

    def selected_constraint_names(self) -> tuple[str, ...]:
        return self._names

    def _amend(self, info: Info) -> None:
        costs = [info[f"cost_{name}"] for name in self._names]
        info["selected_constraint_costs"] = np.array(costs)
        info["selected_cost_sum"] = sum(costs)
        info["cost"] = sum(weight * cost for weight, cost in zip(self._weights, costs, strict=True))
        super()._amend(info)
