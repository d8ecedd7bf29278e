"""The baseline policies. Each acts in a single env, a multi-agent env or a native batch."""

import copy
import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import numpy as np
from gymnasium import spaces

from powerzoo._types import Floats
from powerzoo._validate import choice, integer
from powerzoo.benchmarks.oracles import ORACLES, Future, OracleError, Plan
from powerzoo.benchmarks.rules import controller_for, dispatch
from powerzoo.benchmarks.scene import Scene

KINDS = ("idle", "random", "greedy", "rule", "oracle")
_RULE_KINDS = {kind: kind for kind in ("rule", "greedy", "idle")}
_RULE_KINDS |= {"merit_order": "greedy", "no_curtail": "idle"}

T = TypeVar("T")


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
        self._entropy = _entropy(seed)
        self.action_space.seed(self._entropy)

    def reset(self, seed: int | None = None) -> None:
        """Given an episode's seed, draw alike in that episode whatever came before it."""
        if seed is not None:
            self.action_space.seed(int(_stream(self._entropy, seed).integers(2**31)))

    def act(self, obs: Any, info: Mapping[str, Any] | None = None) -> Any:
        return self.action_space.sample()


class Baseline(Policy):
    """A central controller, which reads the state of the env that it was made for.

    So it acts alike in every observation mode and under any observation wrapper, and it serves
    that env alone. ``evaluate`` makes it anew for the env that is played.
    """

    kind: str

    def __init__(self, env: Any, action_space: spaces.Space[Any] | None = None) -> None:
        self._scene = Scene(env)
        if action_space is not None and action_space != env.action_space:
            raise ValueError("a baseline acts in its env's own space: leave action_space out")

    @abstractmethod
    def for_env(self, env: Any) -> "Baseline":
        """The same baseline for another env."""

    @abstractmethod
    def _actions(self) -> Floats:
        """Flat actions, ``(n_envs, width)``."""

    def act(self, obs: Any, info: Mapping[str, Any] | None = None) -> Any:
        self._scene.check_is_of(info)
        return self._scene.package(self._actions())


class RuleBasedPolicy(Baseline):
    """A task's own controller of one kind: ``"rule"``, ``"greedy"`` or ``"idle"``.

    ``"merit_order"`` is the greedy one of a transmission task, and ``"no_curtail"`` idles.
    """

    def __init__(
        self,
        env_or_grid: Any,
        policy_type: str = "rule",
        action_space: spaces.Space[Any] | None = None,
    ) -> None:
        policy_type = choice(policy_type, "policy_type", _RULE_KINDS)
        self.kind = _RULE_KINDS[policy_type]
        super().__init__(env_or_grid, action_space)
        self._control = (
            Scene.idle if self.kind == "idle" else controller_for(self._scene, self.kind)
        )
        if policy_type == "merit_order" and self._control is not dispatch.merit_order:
            raise ValueError("policy_type='merit_order' needs a task that dispatches units")

    def for_env(self, env: Any) -> "RuleBasedPolicy":
        twin = copy.copy(self)
        RuleBasedPolicy.__init__(twin, env, self.kind)
        return twin

    def _actions(self) -> Floats:
        return self._control(self._scene)


class _ByEpisode(Baseline, Generic[T]):
    """Keeps something for the episode that each env of a batch is in."""

    def __init__(self, env: Any, action_space: spaces.Space[Any] | None = None) -> None:
        super().__init__(env, action_space)
        self._kept: dict[int, tuple[float, T]] = {}

    def for_env(self, env: Any) -> "_ByEpisode[T]":
        twin = copy.copy(self)
        _ByEpisode.__init__(twin, env)
        return twin

    @abstractmethod
    def _begin(self, env: int, episode_seed: int, step: int) -> T: ...

    @abstractmethod
    def _next(self, kept: T, step: int) -> Floats: ...

    def _actions(self) -> Floats:
        scene = self._scene
        actions = scene.idle()
        clocks = np.hstack([scene.read(key) for key in ("running", "episode_seed", "episode_step")])
        for env, (running, episode, step) in enumerate(clocks.astype(np.int64).tolist()):
            if running:
                if step == 0 or env not in self._kept or self._kept[env][0] != episode:
                    self._kept.pop(env, None)  # it must not outlive a failure to begin
                    self._kept[env] = episode, self._begin(env, episode, step)
                actions[env] = self._next(self._kept[env][1], step)
        return actions


class OraclePolicy(_ByEpisode[Plan]):
    """Plans each episode at its start, with perfect foresight and within the task's thresholds.

    Where it has no plan that keeps them and is near its own bound, ``act`` raises ``OracleError``.

    >>> from powerzoo import make_task_env
    >>> env = make_task_env("battery_arbitrage", split="test")
    >>> oracle = OraclePolicy(env)
    >>> action = oracle.act(*env.reset(seed=0))
    >>> oracle.plans[0].actions.shape
    (48, 1)
    """

    kind = "oracle"

    def __init__(
        self,
        env_or_grid: Any,
        solver_type: str = "auto",
        action_space: spaces.Space[Any] | None = None,
    ) -> None:
        choice(solver_type, "solver_type", ("auto", "highs"))
        super().__init__(env_or_grid, action_space)
        self._scene.entry_in(ORACLES, self.kind)

    @property
    def method(self) -> str:
        return self._scene.entry_in(ORACLES, self.kind).method

    @property
    def plans(self) -> list[Plan]:
        """The latest plan of each env."""
        return [plan for _, (_, plan) in sorted(self._kept.items())]

    def _begin(self, env: int, episode_seed: int, step: int) -> Plan:
        if step:
            raise ValueError(f"an oracle plays an episode from its start, not from step {step}")
        future = Future(self._scene, env)
        try:
            plan = self._scene.entry_in(ORACLES, self.kind).plan(future)
            future.check(plan)
        except OracleError as error:
            day = int(future.read("start_day_id").item())
            raise OracleError(f"{error} (in the episode from day {day})") from None
        return plan

    def _next(self, kept: Plan, step: int) -> Floats:
        action: Floats = kept.actions[step]
        return action


class _UniformPolicy(_ByEpisode[np.random.Generator]):
    """An episode's draws follow from its seed, so neither a batch nor an executor changes them."""

    kind = "random"

    def __init__(self, env: Any, seed: int | None) -> None:
        super().__init__(env)
        self._entropy = _entropy(seed)

    def _begin(self, env: int, episode_seed: int, step: int) -> np.random.Generator:
        return _stream(self._entropy, episode_seed)

    def _next(self, kept: np.random.Generator, step: int) -> Floats:
        return kept.random(len(self._scene.interface.commanded))

    def _actions(self) -> Floats:
        _, _, low, high = self._scene.interface.action_maps
        actions: Floats = low + np.clip(super()._actions(), 0, 1) * (high - low)
        return actions


def baseline(kind: str, env: Any, seed: int | None = 0) -> Baseline:
    """A reference policy for this env.

    Args:
        kind: ``"idle"`` asks nothing of any device, and ``"random"`` draws uniformly.
            ``"greedy"`` seeks reward and ignores the constraints; ``"rule"`` keeps them too.
            ``"oracle"`` keeps them and knows the future.
        seed: of the random policy.

    >>> from powerzoo import make_task_env
    >>> env = make_task_env("battery_arbitrage")
    >>> baseline("idle", env).act(*env.reset(seed=0)).tolist()
    [0.0]
    """
    kind = choice(kind, "baseline", KINDS)
    if kind == "oracle":
        return OraclePolicy(env)
    return _UniformPolicy(env, seed) if kind == "random" else RuleBasedPolicy(env, kind)


def _entropy(seed: int | None) -> int:
    return secrets.randbits(53) if seed is None else integer(seed, "seed", 0)


def _stream(entropy: int, episode_seed: int) -> np.random.Generator:
    return np.random.default_rng([entropy, episode_seed])
