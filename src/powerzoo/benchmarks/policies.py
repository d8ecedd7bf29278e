"""The baseline policies. Each acts in a single env, a multi-agent env or a native batch."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from powerzoo._validate import choice, integer
from powerzoo.benchmarks.rules import controller_for
from powerzoo.benchmarks.scene import Scene

KINDS = ("idle", "random", "greedy", "rule")


class Policy(ABC):
    """``act(obs, info)`` gives an action; ``reset()`` is called before each episode."""

    @abstractmethod
    def act(self, obs: Any, info: Mapping[str, Any] | None = None) -> Any: ...

    def reset(self) -> None:  # noqa: B027
        """Forget the last episode."""

    def __call__(self, obs: Any, info: Mapping[str, Any] | None = None) -> Any:
        return self.act(obs, info)


class RandomPolicy(Policy):
    """Draws from an action space, with a random stream of its own."""

    def __init__(self, action_space: spaces.Space[Any], seed: int | None = None) -> None:
        if not isinstance(action_space, spaces.Space):
            raise TypeError(f"action_space must be a space, got {type(action_space).__name__}")
        self.action_space = copy.deepcopy(action_space)
        self.action_space.seed(None if seed is None else integer(seed, "seed", 0))

    def act(self, obs: Any, info: Mapping[str, Any] | None = None) -> Any:
        return self.action_space.sample()


class RuleBasedPolicy(Policy):
    """A task's own controller of one kind: ``"rule"``, ``"greedy"`` or ``"idle"``.

    It is a central controller: it reads the state of ``env`` itself, so it acts alike in every
    observation mode and under any observation wrapper, and it serves that env alone.
    """

    def __init__(self, env: Any, kind: str = "rule") -> None:
        self.kind = choice(kind, "kind", ("rule", "greedy", "idle"))
        self._scene = Scene(env)
        self._control = (
            Scene.idle if self.kind == "idle" else controller_for(self._scene, self.kind)
        )

    def act(self, obs: Any, info: Mapping[str, Any] | None = None) -> Any:
        self._scene.check_is_of(info)
        return self._scene.package(self._control(self._scene))


class _UniformPolicy(Policy):
    def __init__(self, env: Any, seed: int | None) -> None:
        self._scene = Scene(env)
        self._rng = np.random.default_rng(None if seed is None else integer(seed, "seed", 0))

    def act(self, obs: Any, info: Mapping[str, Any] | None = None) -> Any:
        _, _, low, high = self._scene.interface.action_maps
        shares = self._rng.random((len(self._scene.simulator.table), len(low)))
        return self._scene.package(low + shares * (high - low))


def baseline(kind: str, env: Any, seed: int | None = 0) -> Policy:
    """A reference policy for this env.

    Args:
        kind: ``"idle"`` asks nothing of any device, and ``"random"`` draws uniformly.
            ``"greedy"`` seeks reward and ignores the constraints; ``"rule"`` keeps them too.
        seed: of the random policy.

    >>> from powerzoo import make_task_env
    >>> env = make_task_env("battery_arbitrage")
    >>> baseline("idle", env).act(*env.reset(seed=0)).tolist()
    [0.0]
    """
    kind = choice(kind, "baseline", KINDS)
    return _UniformPolicy(env, seed) if kind == "random" else RuleBasedPolicy(env, kind)
