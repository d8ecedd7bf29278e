"""The attributes of a single env: checked views of its compiled state, and cheap copies."""

import copy
from typing import Any, SupportsIndex, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Discrete

from gym_simplegrid import _validate as validate
from gym_simplegrid._walker import NO_LIMIT, Walker, freeze, thaw
from gym_simplegrid.grid import NOWHERE, XY, GridModel, Location

State = TypeVar("State", bound="GridState")

_IMMUTABLE = frozenset({type(None), bool, int, float, str})
_SHARED = frozenset({"_model", "_painter", "spec"})
_NOT_COPIED = {"_window": None, "_table": None}
_IN_THE_KERNEL = ("agent_xy", "done", "goal_xy", "max_steps", "slip_probability", "step_count")


class NotPlacedError(ResetNeeded, AttributeError):
    """Also an AttributeError, so that ``hasattr`` works before the first reset."""


class GridState(gym.Env[int, SupportsIndex]):
    """What ``SimpleGridEnv`` holds. Moving the agent or the goal also updates ``done``."""

    _model: GridModel
    _walker: Walker

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name in _IN_THE_KERNEL:
            if not isinstance(getattr(cls, name), property):
                raise TypeError(
                    f"steps would not see {cls.__name__}.{name}: set self.{name} after "
                    "super().__init__(), not in the class"
                )

    def is_free(self, row: int, col: int) -> bool:
        """Whether a cell is on the map and is not a wall."""
        return self._model.is_free(row, col)

    def _locate(self, location: Location, name: str) -> int:
        return self._model.locate(location, name, self.is_free)

    @staticmethod
    def _placed(cell: int, name: str) -> int:
        if cell == NOWHERE:
            raise NotPlacedError(f"call reset() first: there is no {name} yet")
        return cell

    @property
    def model(self) -> GridModel:
        return self._model

    @property
    def s(self) -> int:
        """The agent's state index."""
        return self._placed(self._walker.cell, "agent")

    @s.setter
    def s(self, location: Location) -> None:
        self._walker.place(self._locate(location, "s"), self._walker.goal)

    @property
    def agent_xy(self) -> XY:
        return divmod(self._placed(self._walker.cell, "agent"), self._model.ncol)

    @agent_xy.setter
    def agent_xy(self, location: Location) -> None:
        self._walker.place(self._locate(location, "agent_xy"), self._walker.goal)

    @property
    def goal_xy(self) -> XY:
        return divmod(self._placed(self._walker.goal, "goal"), self._model.ncol)

    @goal_xy.setter
    def goal_xy(self, location: Location) -> None:
        self._walker.place(self._walker.cell, self._locate(location, "goal_xy"))

    @property
    def start_xy(self) -> XY:
        return divmod(self._placed(self._walker.start, "start"), self._model.ncol)

    @start_xy.setter
    def start_xy(self, location: Location) -> None:
        self._walker.start = self._locate(location, "start_xy")

    @property
    def done(self) -> bool:
        """Whether the episode has terminated."""
        return self._walker.done

    @done.setter
    def done(self, value: bool) -> None:
        self._walker.done = value

    @property
    def reward(self) -> float:
        """The latest step's reward; 0 after a reset."""
        return self._walker.reward

    @reward.setter
    def reward(self, value: float) -> None:
        self._walker.reward = value

    last_reward = reward

    @property
    def last_action(self) -> int | None:
        """The latest action as it was chosen, before any slip; None after a reset."""
        return None if self._walker.last_action == NOWHERE else self._walker.last_action

    @last_action.setter
    def last_action(self, value: int | None) -> None:
        checked = NOWHERE if value is None else validate.integer(value, "last_action", 0, 2**31 - 1)
        self._walker.last_action = checked

    @property
    def step_count(self) -> int:
        return self._walker.step_count

    @step_count.setter
    def step_count(self, value: int) -> None:
        self._walker.step_count = validate.integer(value, "step_count", 0, validate.MAX_STEPS)

    @property
    def max_steps(self) -> int | None:
        return None if self._walker.max_steps == NO_LIMIT else self._walker.max_steps

    @max_steps.setter
    def max_steps(self, value: int | None) -> None:
        self._walker.max_steps = validate.step_limit(value, "max_steps")

    @property
    def slip_probability(self) -> float:
        """The chance that a move goes to one side instead, half for each."""
        return self._walker.slip_probability

    @slip_probability.setter
    def slip_probability(self, value: float) -> None:
        self._walker.slip_probability = validate.real(value, "slip_probability", 0.0, 1.0)

    @property
    def fps(self) -> float:
        """``metadata["render_fps"]``."""
        return validate.frame_rate(self.metadata["render_fps"])

    @fps.setter
    def fps(self, value: float) -> None:
        self.metadata["render_fps"] = validate.frame_rate(value)

    render_fps = fps

    # Gymnasium keeps its Generator under this name, however it is seeded or replaced.
    @property
    def _np_random(self) -> np.random.Generator | None:
        return self._walker.generator

    @_np_random.setter
    def _np_random(self, generator: np.random.Generator | None) -> None:
        self._walker.generator = generator

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), **_NOT_COPIED}

    def __copy__(self: State) -> State:
        twin = object.__new__(type(self))
        vars(twin).update(self.__getstate__(), _walker=self._walker.copy())
        return twin

    def __deepcopy__(self: State, memo: dict[int, Any]) -> State:
        twin = memo[id(self)] = self.__copy__()
        attributes = vars(twin)
        for name, value in attributes.items():
            if type(value) in _IMMUTABLE or name in _SHARED or name == "_walker":
                continue
            if type(value) is Discrete and id(value) not in memo:
                memo[id(value)] = _copy_space(value)
            attributes[name] = copy.deepcopy(value, memo)
        # Something else in this copy holds the env's Generator, so they go on sharing one.
        if (shared := memo.get(id(self._walker.live_generator))) is not None:
            twin._walker.generator = shared
        return twin


def _copy_space(space: "Discrete[Any]") -> "Discrete[Any]":
    """Several times faster than ``deepcopy``, which goes through the pickle protocol."""
    twin = object.__new__(Discrete)
    vars(twin).update(vars(space))
    if space._np_random is not None:
        twin._np_random = thaw(freeze(space._np_random))
    return twin
