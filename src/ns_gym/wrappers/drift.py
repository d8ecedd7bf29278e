"""Drift, reset and copies, for any env whose tunable parameters are declared."""

import reprlib
import warnings
import weakref
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, TypeVar

from gymnasium.error import ResetNeeded

from ns_gym import _check
from ns_gym._actions import checked_action
from ns_gym._copying import ENV_CONSTANTS, STREAMS, Shared, clone_env
from ns_gym._distributions import as_distribution
from ns_gym._random import Streams
from ns_gym.base import stock
from ns_gym.base._functions import rewind
from ns_gym.base.functions import UpdateDistributionFn, UpdateFn
from ns_gym.base.wrapper import Env, NSWrapper, Recorded, Transition
from ns_gym.wrappers._updates import assign, propose
from ns_gym.wrappers.tunable import ConstraintViolationWarning, Range, Tunable

Self = TypeVar("Self", bound="DriftWrapper")
Updates = tuple[dict[str, Any], dict[str, Any], dict[str, Any]]  # new values, flags and deltas

_NO_UPDATES: Updates = ({}, {}, {})
_CONSTANT = ENV_CONSTANTS | {"tunables", "_starting", "_initial", "_ordered", "_actions"}
_NOT_COPIED = _CONSTANT | {"_base", "_streams", "_answers", "_followed"}  # a copy gets its own


class Undisclosed(Shared, UpdateFn):
    """Stands in a planning env for an update function that the agent may not know."""

    def __init__(self) -> None:
        self.prev_param, self.prev_time = None, -1

    def __call__(self, param: Any, t: float) -> tuple[Any, int, float]:
        return param, 0, 0.0


_UNDISCLOSED = Undisclosed()


class PlanningDoor(Shared):
    """``get_planning_env`` on an unwrapped env. The link is weak, so copies are freed at once."""

    __slots__ = ("link",)

    def __init__(self, wrapper: "DriftWrapper | None" = None) -> None:
        self.link = None if wrapper is None else weakref.ref(wrapper)

    def __call__(self) -> "DriftWrapper":
        wrapper = None if self.link is None else self.link()
        if wrapper is None:
            raise RuntimeError("this env is no longer inside its drifting wrapper")
        return wrapper.get_planning_env()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


class DriftWrapper(NSWrapper):
    """Makes any env drift, given a ``Tunable`` for each parameter.

    A step asks the update functions with the present ``t``, drops the values that break a
    constraint, writes the others, and steps the base env under them. A step or reset that raises
    leaves the parameters as they were, and after Ctrl-C in one, the env needs a reset. The other
    arguments are those of ``NSWrapper``.

    Args:
        tunables: a ``Tunable`` for each parameter that may drift. A subclass can override
            ``declare_tunables`` instead.

    >>> import gymnasium as gym
    >>> from ns_gym.schedulers import ContinuousScheduler
    >>> from ns_gym.update_functions import IncrementUpdate
    >>> env = DriftWrapper(
    ...     gym.make("Pendulum-v1"),
    ...     {"torque": IncrementUpdate(ContinuousScheduler(), k=-0.5)},
    ...     tunables={"torque": Tunable.attribute("max_torque", Range(0, 2))},
    ... )
    >>> _ = env.reset(seed=0)
    >>> _ = env.step([1.0])
    >>> env.current_params, env.get_planning_env().current_params
    ({'torque': 1.5}, {'torque': 2.0})
    """

    def __init__(
        self,
        env: Env,
        tunable_params: Mapping[str, UpdateFn],
        change_notification: bool = False,
        delta_change_notification: bool = False,
        in_sim_change: bool = False,
        *,
        tunables: Mapping[str, Tunable] | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(tunables, Mapping | None):
            raise TypeError(f"tunables must be a dict by name, got {reprlib.repr(tunables)}")
        self.env = _check.environment(env)
        self._base: Any = env.unwrapped
        self.tunables = _checked({**self.declare_tunables(), **(tunables or {})})
        flags = change_notification, delta_change_notification, in_sim_change
        super().__init__(env, tunable_params, *flags, **kwargs)
        if tunables is not None:
            self._record(tunables=Recorded(tunables))
        self._prepare_env()
        self._starting = {name: deepcopy(t.get(self._base)) for name, t in self.tunables.items()}
        for name, value in self._starting.items():
            self._check_fit(name, value)
        self._initial = {name: self._starting[name] for name in self.tunable_params}
        self._ordered = [(name, t.at_most) for name, t in self.tunables.items() if t.at_most]
        # Those of the update functions, kept until a step succeeds so that a retry asks no more.
        self._answers: dict[str, Any] = {}
        self._actions = env.action_space  # spares each step the walk through the wrappers
        self._open_door()

    def declare_tunables(self) -> Mapping[str, Tunable]:
        """Hook: the parameters of ``self.unwrapped`` that may drift."""
        return {}

    def _prepare_env(self) -> None:
        """Hook: change the base env, once the arguments have been checked."""

    def _amend(self, transition: Transition) -> None:
        """Hook: change a step's observation or info in place."""

    def _record(self, **arguments: Any) -> None:
        """Note a subclass's own arguments, so that the env can be rebuilt from its spec."""
        self._saved_kwargs.update(deepcopy(arguments))

    def _known_names(self) -> Mapping[str, Any]:
        return self.tunables

    def _check_fit(self, name: str, value: Any) -> None:
        """Refuse an update function that could not move a parameter with such a value."""
        function = self.tunable_params.get(name, _UNDISCLOSED)
        kind = type(function).__name__
        if isinstance(function, UpdateDistributionFn):
            as_distribution(value, f"{name}, to be updated by {kind},", function.size)
        elif isinstance(value, list) and not isinstance(function, Undisclosed):
            raise TypeError(
                f"{name} is a distribution: it needs an UpdateDistributionFn, not {kind}"
            )

    def _open_door(self) -> None:
        self._base.__dict__["get_planning_env"] = PlanningDoor(self)

    @property
    def unwrapped(self) -> Any:
        return self._base

    @property
    def initial_params(self) -> dict[str, Any]:
        """The drifting parameters as they were when the env was wrapped."""
        return {name: self._as_shown(name, value) for name, value in self._initial.items()}

    @property
    def current_params(self) -> dict[str, Any]:
        """The drifting parameters as they are now."""
        values = {name: self.tunables[name].get(self._base) for name in self.tunable_params}
        return {name: self._as_shown(name, value) for name, value in values.items()}

    def _as_shown(self, name: str, value: Any) -> Any:
        return deepcopy(value)

    def get_default_params(self) -> dict[str, Any]:
        """Every tunable's stock value, or for other envs than the known ones its first value."""
        return deepcopy(self._starting | (stock.entry_for(self, stock.tunable_params()) or {}))

    def step(self, action: Any) -> Transition:  # type: ignore[override]
        if not self.has_reset:
            raise ResetNeeded("call reset() before step()")
        action = checked_action(self._actions, action)
        updates, replaced = _NO_UPDATES, {}
        try:
            if self.drifting:
                updates, refused = propose(
                    self.tunable_params, self.tunables, self._answers, self._base, self.t
                )
                if refused or self._ordered:
                    self._enforce_constraints(updates, refused)
            values, flags, deltas = updates
            replaced = assign(values, self.tunables, self._base)
            transition = NSWrapper.step(self, action, flags, deltas)
            self._answers = {}
        except BaseException as error:
            self._back_out(replaced, error)
            raise
        self._amend(transition)
        return transition

    def _back_out(self, replaced: dict[str, Any], error: BaseException) -> None:
        if not isinstance(error, Exception):  # an interrupt, which may have landed on any line
            self.has_reset = False
        assign(replaced, self.tunables, self._base)

    def _enforce_constraints(self, updates: Updates, refused: list[str]) -> None:
        for name in refused:
            constraint = self.tunables[name].constraint
            rule = constraint if isinstance(constraint, Range) else "within its constraint"
            _warn(name, f"finite and {rule}" if constraint else "finite")
        for lower, upper in self._ordered:
            for name in self._out_of_order(lower, upper, updates[0]):
                for part in updates:
                    del part[name]
                _warn(name, f"such that {lower} <= {upper}")

    def _out_of_order(self, lower: str, upper: str, values: dict[str, Any]) -> list[str]:
        """Each new value must suit both the present and the proposed value of the other."""
        low, high = (self.tunables[name].get(self._base) for name in (lower, upper))
        new_low, new_high = values.get(lower, low), values.get(upper, high)
        broken = {lower: new_low > min(high, new_high), upper: new_high < max(low, new_low)}
        return [name for name in broken if broken[name] and name in values]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        initial = {} if self.persistent_params else self._initial
        replaced = {}
        try:
            replaced = assign(initial, self.tunables, self._base)
            start = NSWrapper.reset(self, seed=seed, options=options)
            self._answers, self._actions = {}, self.env.action_space
        except BaseException as error:
            self._back_out(replaced, error)
            raise
        return start

    def __deepcopy__(self: Self, memo: dict[Any, Any]) -> Self:
        # Until the first reset, all pickles of an env have the same streams.
        source = self._streams if self._awaiting_entropy is None else Streams.from_seed(None)
        streams = memo.get(STREAMS) or source.fork(self.t)
        twin = clone_env(self, streams, memo, _NOT_COPIED)
        twin._streams, twin._answers, twin._followed = Streams(streams.next_key()), {}, None
        twin._base, twin.is_sim_env = twin.env.unwrapped, True
        twin._open_door()
        for function in twin.tunable_params.values():
            if function is not _UNDISCLOSED:
                function._forget_draws()
        return twin

    def get_planning_env(self: Self) -> Self:
        """A copy in the present state that holds only what the agent can know.

        It has the initial parameters, or under ``delta_change_notification`` the current ones.
        Only under ``in_sim_change`` does it have the update functions.
        """
        if not self.has_reset:
            raise ResetNeeded("call reset() before get_planning_env()")
        hidden = dict.fromkeys(self.tunable_params, _UNDISCLOSED)
        twin = self.__deepcopy__({} if self.in_sim_change else {id(self.tunable_params): hidden})
        # The spec would give away the functions as they were passed, with their seeds.
        twin._saved_kwargs = {**self._saved_kwargs, "tunable_params": Recorded(hidden)}
        twin._cached_spec = None
        if not self.delta_change_notification:
            twin._forget_drift()
        return twin

    def _forget_drift(self) -> bool:
        """Return to the initial parameters and update functions. True if a parameter moved."""
        if self.in_sim_change:
            for function in self.tunable_params.values():
                rewind(function, self._streams)
        return bool(assign(self._initial, self.tunables, self._base))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if getattr(vars(self._base).get("get_planning_env"), "link", None) is None:
            self._open_door()


def _checked(tunables: dict[str, Tunable]) -> dict[str, Tunable]:
    for name, tunable in tunables.items():
        if not isinstance(tunable, Tunable):
            raise TypeError(f"tunables[{name!r}] must be a Tunable, got {reprlib.repr(tunable)}")
        if tunable.at_most is not None and tunable.at_most not in tunables:
            raise ValueError(f"{name} is to be at most {tunable.at_most!r}, which is no tunable")
    return tunables


def _warn(name: str, rule: str) -> None:
    # The value is left out so that Python shows the warning once, not at every step.
    message = f"an update of {name} was dropped: the value must be {rule}"
    warnings.warn(message, ConstraintViolationWarning, stacklevel=4)
