"""What the built-in devices share: each is a view of one record that a kernel advances."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from powerzoo._arrays import as_action, as_float_array
from powerzoo._clock import Calendar
from powerzoo._stage import Pipeline, Stage
from powerzoo._types import Floats, Info
from powerzoo._validate import MINUTES_PER_DAY, number, section
from powerzoo.envs.base import overrides
from powerzoo.envs.engine.attributes import Fixed, Reading, declare_tunables
from powerzoo.envs.engine.info import InfoLayout
from powerzoo.envs.engine.model import Field, Model, box_of
from powerzoo.envs.engine.simulator import Simulator, checked_seed
from powerzoo.envs.resource.base import ResourceEnv

if TYPE_CHECKING:
    from powerzoo.envs.grid import GridEnv

TIME_FIELDS = [Field(name, name, low=-1, high=1) for name in ("time_sin", "time_cos")]

MAX_RATING = 10**9

_HOOKS = ("step", "reset", "obs", "status", "cost", "reward")


def checked_profile(values: ArrayLike | None, name: str, low: float, high: float) -> Floats | None:
    """A read-only copy of a user's series, if there is one."""
    if values is None:
        return None
    series = as_float_array(values, name).copy()
    if series.ndim != 1 or not series.size:
        raise ValueError(f"{name} has shape {series.shape}, expected (T,)")
    if (bad := np.flatnonzero(~((series >= low) & (series <= high)))).size:
        raise ValueError(f"{name}[{bad[0]}] is {series[bad[0]]}, but must be from {low} to {high}")
    series.flags.writeable = False
    return series


def placed_in_time(series: Floats, grid: GridEnv | None) -> tuple[Floats, bool]:
    """A user's series as it repeats, and whether it is dated.

    One that no episode could play through describes many days, so it starts where the data does,
    or on the grid's first day if it spans just the grid's days. It repeats by whole days. Any other
    starts at each episode's first midnight.
    """
    if grid is None:
        return series, False
    per_day = MINUTES_PER_DAY // grid.delta_t_minutes
    if len(series) < 2 * per_day or len(series) <= grid.max_episode_steps:
        return series, False
    first, last = ((day - grid.data.start).days * per_day for day in (grid.days[0], grid.days[-1]))
    if first and 0 <= len(series) - (last - first + grid.max_episode_steps) < per_day:
        return np.roll(series[: len(series) // per_day * per_day], first), True
    covers_data = len(series) * grid.delta_t_minutes >= grid.data.n_minutes
    return series if covers_data else series[: len(series) // per_day * per_day], True


def injection_of(model: Model, prefix: str) -> InfoLayout:
    """The part of a status that every resource has."""
    status = InfoLayout()
    status.floats |= {f"current_{key}": model[prefix + key] for key in ("p_mw", "q_mvar")}
    return status


class CompiledResource(ResourceEnv):
    """On a grid its record lies in the grid's state; on its own it has a batch of one.

    An action is an array within ``action_space``, a dict of physical values, or None to idle.
    """

    RECORD: ClassVar[tuple[str, ...]]  # the kernel's struct
    STATUS: ClassVar[tuple[str, ...]]  # the part of it that status() reports
    FLAGS: ClassVar[tuple[str, ...]] = ()  # those of them that are True or False

    delta_t_minutes: Any = Fixed()
    normalize_actions: Any = Fixed()
    bus_id: Any = Fixed()
    time_step: Any = Reading(int, "episode_step")
    _own_simulator: Simulator | None = None

    @classmethod
    @abstractmethod
    def _kernel(cls, devices: Sequence[Any], columns: list[int], step_hours: float) -> Stage:
        """The stage that advances these devices, whose records start at ``columns``."""

    @abstractmethod
    def _action_fields(self) -> list[Field]:
        """The normalised action. Names are the keys of a dict action; a zero column is idle."""

    @abstractmethod
    def _observation_fields(self) -> list[Field]: ...

    @abstractmethod
    def _largest_mva(self) -> float: ...

    def _initial_record(self) -> dict[str, float]:
        return {}

    @property
    def current_p_mw(self) -> float:
        return self._read("p_mw")

    @current_p_mw.setter
    def current_p_mw(self, value: float) -> None:
        self._write("p_mw", number(value, "current_p_mw"))

    @property
    def current_q_mvar(self) -> float:
        return self._read("q_mvar")

    @current_q_mvar.setter
    def current_q_mvar(self, value: float) -> None:
        self._write("q_mvar", number(value, "current_q_mvar"))

    @cached_property
    def action_space(self) -> spaces.Space[Any]:  # type: ignore[override]
        return box_of(self._commands())

    @cached_property
    def observation_space(self) -> spaces.Space[Any]:  # type: ignore[override]
        fields = self._observation_fields()
        return spaces.Dict([(field.name, box_of([field], ())) for field in fields])

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Any, Info]:
        simulator, _, _ = self._place()
        seed = checked_seed(seed)
        if self.parent is None:
            simulator.request(simulator.checked_options(options))
            if (seed := self._seed_of_reset(seed, simulator.is_seeded)) is not None:
                simulator.seed(seed)
        else:
            self._start_np_random(seed)
        self._run("reset")
        return self._observation(), self.status()

    def step(self, action: Any = None) -> tuple[Any, float, bool, bool, Info]:
        """Advance this device alone. The reward is its operating cost, negated."""
        simulator, env, _ = self._place()
        if not simulator.table.item(env, simulator.model["running"]):
            raise gym.error.ResetNeeded("call reset() before step()")
        for source, value in self._requests(action, "action"):
            self._write(source, value)
        self._run("step")
        observation, status = self._observation(), self.status()
        reward = self.reward(0.0 - status.get("operating_cost", 0.0), observation, status)
        return observation, reward, False, False, status

    def obs(self, state: Any = None) -> Any:
        fields = self._observation_fields()
        return {f.name: self._read(f.source) * f.scale + f.offset for f in fields}

    def status(self) -> dict[str, Any]:
        simulator, env, prefix = self._place()
        return simulator.model.statuses[prefix].reader.read(simulator.table, env)

    @staticmethod
    def _checked_inverter(s_rated_mva: float | None, p_mw: float) -> float:
        return p_mw if s_rated_mva is None else number(s_rated_mva, "s_rated_mva", p_mw, MAX_RATING)

    def _observation(self) -> Any:
        observation = self.obs()
        if not isinstance(observation, Mapping):
            return observation
        return {name: np.asarray(value, np.float32) for name, value in observation.items()}

    def _commands(self) -> list[Field]:
        """The action as ``action_space`` declares it."""
        if self.normalize_actions:
            return self._action_fields()
        physical = []
        for field in self._action_fields():
            low, high = sorted(end * field.scale + field.offset for end in (field.low, field.high))
            physical.append(Field(field.name, field.source, low=low, high=high))
        return physical

    def _requests(self, action: Any, name: str) -> list[tuple[str, float]]:
        """Check an action, and give the physical value that it asks of each column."""
        fields = self._commands()
        if action is None or isinstance(action, Mapping):
            asked = section(action, name, [field.name for field in fields])
            return [
                (f.source, as_action(asked.get(f.name, 0), (1,), f"{name}[{f.name!r}]").item())
                for f in fields
            ]
        values = as_action(action, (len(fields),), name).tolist()
        return [
            (f.source, min(max(value, f.low), f.high) * f.scale + f.offset)
            for f, value in zip(fields, values, strict=True)
        ]

    @classmethod
    def _stock_class(cls) -> type[CompiledResource]:
        return next(owner for owner in cls.__mro__ if "RECORD" in vars(owner))

    def _is_stock(self) -> bool:
        return not overrides(self, self._stock_class(), _HOOKS)

    def _named_costs(self) -> list[str]:
        return [key for key in self.STATUS if key.startswith("cost_")]

    def _in_model(self, fields: list[Field], prefix: str) -> list[Field]:
        """The fields under the names that they have in a whole model."""
        return [
            f._replace(name=prefix + f.name, source=self._column_name(f.source, prefix))
            for f in fields
        ]

    def _declare(self, model: Model, prefix: str) -> int:
        column = model.add_record(self.RECORD, prefix, **self._initial_record())
        declare_tunables(model, self, prefix)
        status = model.statuses[prefix] = injection_of(model, prefix)
        for key in self.STATUS:
            (status.flags if key in self.FLAGS else status.floats)[key] = model[prefix + key]
        return column

    def _column_name(self, name: str, prefix: str) -> str:
        return prefix + name if name in self.RECORD else name

    def _read(self, name: str) -> float:
        simulator, env, prefix = self._place()
        return simulator.table.item(env, simulator.model[self._column_name(name, prefix)])

    def _write(self, name: str, value: float) -> None:
        simulator, env, prefix = self._place()
        simulator.table[env, simulator.model[prefix + name]] = value

    def _own_kernel(self, model: Model, prefix: str) -> Stage:
        return self._kernel([self], [model[prefix + self.RECORD[0]]], model.step_hours)

    def _run(self, phase: str) -> None:
        simulator, env, prefix = self._place()
        model = simulator.model
        if (prefix, phase) not in model.solo_pipelines:
            kernel = self._own_kernel(model, prefix)
            own_clock: list[Any] = model.step_stages if self.parent is None else []
            stages = [kernel, *own_clock] if phase == "step" else [*own_clock, kernel]
            model.solo_pipelines[prefix, phase] = Pipeline(stages, phase)
        model.solo_pipelines[prefix, phase].run(
            simulator.table, None, None, None, None, env, env + 1
        )

    def _place(self) -> tuple[Simulator, int, str]:
        if self.parent is not None:
            simulator, env, _ = self.parent._place()
            return simulator, env, f"{self.resource_id}/"
        if self._own_simulator is None:
            model = Model(self.delta_t_minutes)
            per_day = MINUTES_PER_DAY // self.delta_t_minutes
            model.add_stage(
                Calendar([0], [0], steps_per_day=per_day, horizon=math.inf, terminates=False)
            )
            self._declare(model, "/")
            self._own_simulator = Simulator(model)
            self._refresh()
        return self._own_simulator, 0, "/"

    def _is_built(self) -> bool:
        return self._own_simulator is not None if self.parent is None else self.parent._is_built()

    def _refresh(self) -> None:
        self._run("refresh")

    def _move(self, parent: GridEnv | None, bus_id: int, resource_id: str | None) -> None:
        super()._move(parent, bus_id, resource_id)
        self._own_simulator = None
        vars(self).pop("observation_space", None)
