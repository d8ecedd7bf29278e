"""The part of a drifting env that keeps time, seeds the drift and notifies the agent."""

import reprlib
import warnings
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, TypeVar

import gymnasium as gym
from gymnasium.error import ResetNeeded
from gymnasium.utils import RecordConstructorArgs
from numpy.random import Generator, SeedSequence

from ns_gym import _check
from ns_gym._copying import clone, layers
from ns_gym._random import Streams, assigned_generator, reseed
from ns_gym.base import stock
from ns_gym.base._functions import rewind
from ns_gym.base._notify import notify
from ns_gym.base.functions import UpdateFn
from ns_gym.base.observation import observation_space

Env = gym.Env[Any, Any]
Transition = tuple[dict[str, Any], float, bool, bool, dict[str, Any]]
Self = TypeVar("Self", bound="NSWrapper")


class Recorded(dict[str, Any]):
    """Objects by name, as kept in a spec, which ``gym.make`` compares with a rebuilt one."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, dict) or self.keys() != other.keys():
            return False
        return all(type(value) is type(other[name]) for name, value in self.items())

    def __ne__(self, other: object) -> bool:
        return not self == other


class NSWrapper(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Base class of the drifting envs.

    ``ns_gym.wrappers.DriftWrapper`` completes it from a declaration of the env's parameters. A
    subclass that does the work itself defines ``step(action)``, moves the parameters there if
    ``self.drifting``, and ends with ``super().step(action, env_change, delta_change)``.

    Observation: a dict of ``state``, ``env_change``, ``delta_change`` and ``relative_time``.
    Reward: a ``Reward``.
    Info: also the unmasked ``"Ground Truth Env Change"`` and ``"Ground Truth Delta Change"``.

    Args:
        tunable_params: an update function for each parameter that drifts. Each is copied.
        change_notification: tell the agent which parameters were updated.
        delta_change_notification: tell it also by how much.
        in_sim_change: let copies drift too.
        scalar_reward: pay a plain float.
        persistent_params: let parameters and update functions carry on across resets.
    """

    def __init__(
        self,
        env: Env,
        tunable_params: Mapping[str, UpdateFn],
        change_notification: bool = False,
        delta_change_notification: bool = False,
        in_sim_change: bool = False,
        scalar_reward: bool = False,
        persistent_params: bool = False,
        **kwargs: Any,
    ) -> None:
        _check.environment(env)
        if drifting_layer(env) is not None:
            raise ValueError("env already drifts; give all its parameters to one wrapper")
        gym.Wrapper.__init__(self, env)
        self.change_notification = _check.flag(change_notification, "change_notification")
        self.delta_change_notification = _check.flag(
            delta_change_notification, "delta_change_notification"
        )
        if self.delta_change_notification and not self.change_notification:
            raise ValueError("delta_change_notification needs change_notification=True")
        self.in_sim_change = _check.flag(in_sim_change, "in_sim_change")
        self.scalar_reward = _check.flag(scalar_reward, "scalar_reward")
        self.persistent_params = _check.flag(persistent_params, "persistent_params")
        self.tunable_params, unseeded = self._own_copies(tunable_params)
        if kwargs:
            message = f"{type(self).__name__} does not use the arguments {', '.join(kwargs)}"
            constructors = sum("__init__" in vars(cls) for cls in type(self).__mro__[:-1])
            warnings.warn(message, stacklevel=constructors - 1)  # the line that called the first

        RecordConstructorArgs.__init__(
            self,
            tunable_params=Recorded(tunable_params),
            change_notification=change_notification,
            delta_change_notification=delta_change_notification,
            in_sim_change=in_sim_change,
            scalar_reward=scalar_reward,
            persistent_params=persistent_params,
        )
        self.observation_space = observation_space(env.observation_space, self.tunable_params)
        self.frozen = False
        self.is_sim_env = False
        self.has_reset = False
        self.t = 0
        self._streams = Streams.from_seed(None)
        # The first reset gives these entropy, and leaves None. If they got it here, all pickles
        # of a new env would share it.
        self._awaiting_entropy: list[Generator] | None = unseeded
        self._followed: Generator | None = None  # the last one that was assigned to np_random
        # Vector envs write into it, and Gymnasium's envs leave it on their class.
        vars(env.unwrapped).setdefault("metadata", dict(env.unwrapped.metadata))

    def _own_copies(
        self, functions: Mapping[str, UpdateFn]
    ) -> tuple[dict[str, UpdateFn], list[Generator]]:
        """A copy of each function, and the generators in those that have no seed."""
        if not isinstance(functions, Mapping):
            raise TypeError(
                f"tunable_params must map names to update functions, got {reprlib.repr(functions)}"
            )
        known = self._known_names()
        copies, unseeded = {}, []
        for name, function in functions.items():
            if known is not None and name not in known:
                spelling = _check.choice(name, "parameter", known)
                raise ValueError(f"unknown parameter {name!r}. Did you mean {spelling!r}?")
            if not isinstance(function, UpdateFn):
                raise TypeError(f"{name} needs an UpdateFn instance, got {reprlib.repr(function)}")
            # One at a time, so that a function given twice does not share its cursor.
            copies[name], generators = deepcopy((function, list(function._unseeded_generators())))
            copies[name]._mark_start()
            unseeded += generators
        return copies, unseeded

    def _known_names(self) -> Mapping[str, Any] | None:
        """The parameters that may drift; None if any name will do."""
        known: Mapping[str, Any] | None = stock.tunable_params().get(type(self.unwrapped).__name__)
        return known

    @property
    def drifting(self) -> bool:
        """False while frozen, and in a copy without ``in_sim_change``."""
        return not self.frozen and (self.in_sim_change or not self.is_sim_env)

    def step(  # type: ignore[override]
        self, action: Any, env_change: Mapping[str, Any], delta_change: Mapping[str, Any]
    ) -> Transition:
        """Step the base env and report the changes given, as far as the agent may know them."""
        if not self.has_reset:
            raise ResetNeeded("call reset() before step()")
        state, reward, terminated, truncated, info = self.env.step(action)
        self.t += 1
        observation, paid, info = notify(self, state, reward, info, env_change, delta_change)
        return observation, paid, terminated, truncated, info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Start an episode. A seed fixes the base env, the drift and the streams of copies.

        So does a generator that has been assigned to ``np_random`` since the last reset.
        """
        drift_seed, assigned = None, assigned_generator(self.unwrapped)
        if seed is not None:
            drift_seed = seed = _check.integer(seed, "seed", 0)
        elif assigned is not None and assigned is not self._followed:
            # From a copy, so that the base env draws what it would without this wrapper.
            drift_seed = int.from_bytes(deepcopy(assigned).bytes(16), "little")
        state, info = self.env.reset(seed=seed, options=options)
        self._restart_drift(drift_seed)
        self._followed = assigned_generator(self.unwrapped)
        self.t = 0
        self.has_reset = True
        observation, _, info = notify(self, state, 0.0, info, None, None)
        return observation, info

    def _restart_drift(self, seed: int | None) -> None:
        if seed is not None:
            self._streams = Streams.from_seed(seed)
        elif self._awaiting_entropy is None:
            self._streams.next_key()
        else:
            self._streams = Streams.from_seed(None)
            for generator in self._awaiting_entropy:
                reseed(generator, SeedSequence())
        self._awaiting_entropy = None
        for index, function in enumerate(self.tunable_params.values()):
            if not self.persistent_params:
                rewind(function, self._streams)
            if seed is not None:
                # Through the class, since a subclass may well keep a number under that name.
                type(function).seed(function, SeedSequence(seed, spawn_key=(index,)))

    def freeze(self: Self, mode: bool = True) -> Self:
        """Stop the drift, or with False resume it. Time runs on, and a reset does not unfreeze."""
        if not isinstance(mode, bool):
            raise TypeError(f"mode must be True or False, got {reprlib.repr(mode)}")
        self.frozen = mode
        return self

    def unfreeze(self: Self) -> Self:
        """Resume the drift."""
        return self.freeze(False)

    def __deepcopy__(self: Self, memo: dict[Any, Any]) -> Self:
        """An independent copy, with the current parameters and ``is_sim_env`` set."""
        raise NotImplementedError(f"{type(self).__name__} must override __deepcopy__")

    def get_planning_env(self: Self) -> Self:
        """A copy in the current state, with only the parameters that the agent can know."""
        raise NotImplementedError(f"{type(self).__name__} must override get_planning_env")

    def get_default_params(self) -> dict[str, Any]:
        """The stock value of every tunable parameter of the env's class, as a new dict."""
        defaults: dict[str, Any] | None = stock.entry_for(self, stock.tunable_params())
        if defaults is None:
            raise NotImplementedError(f"no stock parameters for {type(self.unwrapped).__name__}")
        return deepcopy(defaults)

    def __str__(self) -> str:
        drift = ", ".join(f"{name}: {function}" for name, function in self.tunable_params.items())
        return f"<{type(self).__name__}({drift}){self.env}>"


def drifting_layer(env: Env) -> NSWrapper | None:
    """The wrapper that makes the env drift. There is at most one."""
    return next((layer for layer in layers(env) if isinstance(layer, NSWrapper)), None)


def planning_copy(env: Env, streams: Streams) -> Env:
    """A copy of all the layers, with the planning env in place of the one that drifts."""
    drifting = drifting_layer(env)
    substitutes = {} if drifting is None else {id(drifting): drifting.get_planning_env()}
    twin = clone(env, streams, substitutes)
    for layer in layers(twin)[:-1]:
        vars(layer)["_cached_spec"] = None  # it would give away the update functions
    return twin
