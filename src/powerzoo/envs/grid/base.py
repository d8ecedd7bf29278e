"""The parent class of grids: a network, its resources, and the days that it lives through."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import cached_property, partial, wraps
from itertools import count
from typing import Any, TypeVar, cast

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from powerzoo._types import Floats, Info
from powerzoo._validate import MINUTES_PER_DAY, choice, flag, integer, number, positive, refuse
from powerzoo.case import Case, CaseLike, load_case
from powerzoo.data import Profiles, bundled_profiles
from powerzoo.data.splits import DateLike, SplitDates
from powerzoo.envs.assembly import assemble
from powerzoo.envs.base import BaseEnv, overrides
from powerzoo.envs.engine.attributes import Fixed, Reading, Tunable, TunablesByName
from powerzoo.envs.engine.model import Field, Model, box_of
from powerzoo.envs.engine.simulator import RUNNING, Simulator, whole_seed, with_day
from powerzoo.envs.grid.loads import Loads
from powerzoo.envs.grid.timeline import Timeline
from powerzoo.envs.hosting import checked_hosted_action, reseed_hosted
from powerzoo.envs.objective import Objective
from powerzoo.envs.rendering import RENDER_METADATA, checked_render_mode, frame, recording
from powerzoo.envs.resource.base import ResourceEnv

MAX_RESOURCES = 100_000

check_slack_voltage = partial(number, low=0.5, high=1.5)
check_scale = partial(number, low=0, high=10**6)

Method = TypeVar("Method", bound=Callable[..., Any])


def all_or_reset(method: Method) -> Method:
    """If it raises after the env has moved, the env needs a reset. Bad input moves nothing."""

    @wraps(method)
    def guarded(env: Any, *args: Any, **kwargs: Any) -> Any:
        grid = getattr(env, "grid", env)
        before = grid._simulator.n_moves if grid._simulator else 0
        try:
            return method(env, *args, **kwargs)
        except BaseException:
            if grid._simulator and grid._simulator.n_moves != before:
                grid._simulator.is_whole = False
            raise

    guarded.is_all_or_reset = True  # type: ignore[attr-defined]
    return cast(Method, guarded)


def guard_step_and_reset(cls: type) -> None:
    """Make a subclass's own ``step`` and ``reset`` hold to ``all_or_reset``."""
    for name in ("step", "reset"):
        if not hasattr(method := getattr(cls, name), "is_all_or_reset"):
            setattr(cls, name, all_or_reset(method))


class GridEnv(TunablesByName, BaseEnv):
    """A network whose loads follow time series. Its subclasses add the physics.

    Action: a dict from resource ids to their actions; resources that are left out idle.
    Observation: ``reset`` and ``step`` return the dict of ``state()``, and ``obs(state)`` is the
        vector that ``observation_space`` and ``obs_names`` describe.
    Start: midnight of a day that the seed picks, or of the day ``day_id`` of ``days``.
    End: after ``max_episode_steps``, by default a day. A failed power flow does not end it.

    Args:
        data: ``Profiles`` to run on; by default the bundled year.
        split, start_date, end_date, split_dates: which of its days to use; by default all.
        load_columns: which of its load shapes to deal out to the buses; by default all.
        max_load_ratio, min_load_ratio: the highest and lowest load, as shares of the case's.
        time_series: load shapes, one row a step, to use in place of ``data``.
        randomize_start_time: start at any step of the day.
    """

    metadata = RENDER_METADATA
    default_case: CaseLike
    solvers: tuple[str, ...]
    state_columns: tuple[str, ...]  # the network's arrays in state()
    load_factor = 1.0  # the case's demand times this is the load at a ratio of 1
    network_costs: tuple[str, ...] = ("voltage_violation", "thermal_overload")
    load_signal = "load"  # the series of the data that the loads follow

    case = Fixed[Case]()
    data = Fixed[Profiles]()
    split = Fixed[str | None]()
    max_episode_steps = Fixed[int]()
    randomize_start_time = Fixed[bool]()
    max_load_ratio = Fixed[float]()
    delta_t_minutes: Any = Fixed()
    time_step: Any = Reading(int, "episode_step")
    load_scale = Tunable(check_scale, float)
    price_scale = Tunable(check_scale, float)
    solar_scale = Tunable(check_scale, float)
    wind_scale = Tunable(check_scale, float)
    line_rating_scale = Tunable(partial(positive, high=10**6), float)
    use_forecast = Tunable(flag, bool)

    _simulator: Simulator | None = None
    _is_probe = False
    _is_asking_statuses = False
    _env = 0  # the row of the simulator's table
    _owner: BaseEnv | None = None  # the PowerEnv around this grid

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        guard_step_and_reset(cls)

    def __init__(
        self,
        case: CaseLike | None = None,
        solver: str | None = None,
        delta_t_minutes: float = 30,
        data_loader: None = None,
        start_date: DateLike | None = None,
        end_date: DateLike | None = None,
        load_columns: Sequence[str] | str | None = None,
        max_load_ratio: float = 0.9,
        min_load_ratio: float | None = None,
        time_series: ArrayLike | None = None,
        max_episode_steps: int | None = None,
        randomize_start_time: bool = False,
        time_alignment: None = None,
        *,
        data: Profiles | None = None,
        split: str | None = None,
        split_dates: SplitDates | None = None,
    ) -> None:
        super().__init__(delta_t_minutes)
        refuse(data_loader, "data_loader", "pass powerzoo.data.Profiles as data=")
        refuse(time_alignment, "time_alignment", "choose days with start_date and end_date")
        if solver is not None:
            choice(solver, "solver", self.solvers)
        if time_series is not None:
            refuse(data, "data together with time_series", "give one of them")
            data = Profiles(start_date or "2016-01-01", self.delta_t_minutes, load=time_series)
        if not isinstance(data, Profiles | None):
            raise TypeError(f"data must be powerzoo.data.Profiles, got {type(data).__name__}")
        self.case = load_case(self.default_case if case is None else case)
        self.data = data or bundled_profiles()
        self.split = split
        self.max_episode_steps = (
            MINUTES_PER_DAY // self.delta_t_minutes
            if (max_episode_steps is None)
            else integer(max_episode_steps, "max_episode_steps", 1)
        )
        self.randomize_start_time = flag(randomize_start_time, "randomize_start_time")
        self._timeline = Timeline(
            self.data,
            self.data.blocks(split, start_date, end_date, split_dates),
            self.delta_t_minutes,
            self.max_episode_steps,
            self.randomize_start_time,
        )
        self._loads = Loads(
            self.case,
            self._load_data(),
            self.load_signal,
            self.delta_t_minutes,
            load_columns,
            max_load_ratio,
            min_load_ratio,
        )
        self.max_load_ratio = float(max_load_ratio)
        self.load_scale = self.price_scale = self.line_rating_scale = 1.0
        self.solar_scale = self.wind_scale = 1.0
        self.use_forecast = False
        self.sub_resources: dict[str, ResourceEnv] = {}
        self._objective = Objective()
        self._hosted_costs: dict[str, float] = {}

    @abstractmethod
    def _add_network(self, model: Model) -> None:
        """Add the stages that solve the network and check its limits, and its observation."""

    def _supply_by_bus(self) -> Floats | None:
        """Each bus's usual share of the generation; None where one source gives all."""
        return None

    def _add_outlook(self, model: Model) -> list[Field]:
        """Add the stages that run after the clock has moved on, and return what they foresee."""
        return []

    def _load_data(self) -> Profiles:
        return self.data

    @abstractmethod
    def cal_pf(self, p_mw: ArrayLike | None = None, q_mvar: ArrayLike | None = None) -> Any:
        """The power flow for a net demand, by default the present one. It changes no state."""

    def safety_check(self) -> dict[str, float]:
        """The network's violations in the last step, by constraint name."""
        simulator, env, _ = self._place()
        return {
            name: simulator.table.item(env, simulator.model[f"cost_{name}"])
            for name in self.network_costs
        }

    @property
    def days(self) -> tuple[date, ...]:
        """The days on which an episode can start; ``day_id`` is an index into them."""
        return self._timeline.days

    @property
    def model(self) -> Model:
        return self._place()[0].model

    @property
    def obs_names(self) -> list[str]:
        return [field.name for field in self.model.observations["grid"]]

    @property
    def action_names(self) -> list[str]:
        return list(self.action_space.keys())

    @cached_property
    def observation_space(self) -> Any:  # type: ignore[override]
        return box_of(self.model.observations["grid"])

    @cached_property
    def action_space(self) -> Any:  # type: ignore[override]
        own = [(name, resource.action_space) for name, resource in self.sub_resources.items()]
        return spaces.Dict([(name, space) for name, space in own if space.shape != (0,)])

    def constraint_names(self) -> tuple[str, ...]:
        return self.model.constraint_names

    def selected_constraint_names(self) -> tuple[str, ...]:
        return self.model.selected_constraint_names

    def register_resource(self, resource: ResourceEnv, bus_id: int, name: str | None = None) -> str:
        """Put a resource on a bus and return its id. The grid then needs a reset."""
        if not isinstance(resource, ResourceEnv):
            raise TypeError(f"a resource must be a ResourceEnv, got {type(resource).__name__}")
        if resource.parent is not None:
            raise ValueError(f"{resource.resource_id} is on a grid already: detach() it first")
        if len(self.sub_resources) >= MAX_RESOURCES:
            raise ValueError(f"a grid takes at most {MAX_RESOURCES:,} resources")
        bus_id = integer(bus_id, "bus_id")
        self.case.bus_rows(bus_id)
        if name is None:
            name = self._free_id(resource._id_stem())
        elif not isinstance(name, str) or not name or "/" in name:
            raise ValueError(f"a resource's name must be text without '/', got {name!r}")
        elif name in self.sub_resources:
            raise ValueError(f"there is already a resource named {name!r}")
        resource._move(self, bus_id, name)
        self.sub_resources[name] = resource
        self._discard_model()
        return name

    def unregister_resource(self, resource_id: str) -> None:
        """Take a resource off the grid, which then needs a reset."""
        resource = self.sub_resources.pop(choice(resource_id, "resource", self.sub_resources))
        resource._move(None, resource.bus_id, None)
        self._discard_model()

    def reseed(self, seed: int) -> None:
        """Switch to another random stream without disturbing the episode."""
        seed = whole_seed(seed)
        self._place()[0].seed(seed)
        self._restart_np_random(seed)
        reseed_hosted(self, seed)

    def take_settings(self, other: GridEnv) -> None:
        """Go on with the random streams and the tunables of a grid that this one replaces."""
        self._place()[0].take_settings(other._place()[0])
        self._take_np_random(other)

    @all_or_reset
    def reset(
        self,
        *,
        seed: int | None = None,
        options: Mapping[str, Any] | None = None,
        day_id: int | None = None,
    ) -> tuple[Any, Info]:
        options = with_day(options, day_id)
        simulator = self._prepare_reset(seed, options)
        simulator.advance(simulator.model.reset_program, None, None, [options or {}])
        return self.state(), self._info()

    @all_or_reset
    def step(self, action: Mapping[str, Any] | None = None) -> tuple[Any, float, bool, bool, Info]:
        simulator = self._running_simulator()
        model, row = simulator.model, simulator.table[self._env]
        requests, hosted_actions = self._checked_actions(model, {} if action is None else action)
        for column, value in requests:
            row[column] = value
        simulator.advance(model.step_program, None, None, [hosted_actions])
        terminated, truncated = bool(row[model["terminated"]]), bool(row[model["truncated"]])
        return self.state(), row.item(model["reward"]), terminated, truncated, self._info()

    def state(self) -> dict[str, Any]:
        """A snapshot in physical units, with each resource's status under ``"resources"``."""
        simulator, env, _ = self._place()
        model, table = simulator.model, simulator.table[env : env + 1].copy()
        gather, width, parts = model.gather
        vector = np.empty(width, np.float32)
        gather.run(table, None, None, vector, None, 0, 1)
        state: dict[str, Any] = {name: table[0, model.spans[name]] for name in self.state_columns}
        state["time_step"] = int(table.item(model["episode_step"]))
        state["time_of_day"] = table.item(model["time_of_day"])
        state["resources"] = self._statuses()
        state["observation"] = {group: vector[part] for group, part in parts.items()}
        return state

    def obs(self, state: Any = None) -> Any:
        return (self.state() if state is None else state)["observation"]["grid"]

    def set_render_mode(self, render_mode: str | None) -> None:
        """With ``"rgb_array"``, keep each episode from the next reset on, for ``render()``."""
        self.render_mode = checked_render_mode(render_mode)
        if self._simulator is not None:
            self._simulator = recording(self._simulator, self)

    def render(self) -> Any:
        """The episode so far as pixels, or None without a ``render_mode``."""
        simulator, env, _ = self._place()
        return frame(simulator, self, env) if self.render_mode else None

    def _statuses(self) -> dict[str, Any]:
        """None of them for a ``status()`` that reads the grid's state in turn."""
        if self._is_asking_statuses:
            return {}
        try:
            self._is_asking_statuses = True
            return {name: device.status() for name, device in self.sub_resources.items()}
        finally:
            self._is_asking_statuses = False

    def _has_own_safety_check(self) -> bool:
        return overrides(self, GridEnv, ["safety_check"])

    def _info(self) -> Info:
        simulator, env, _ = self._place()
        info = simulator.model.info.reader.read(simulator.table, env)
        info.update(self._hosted_costs)
        return info

    def _checked_actions(
        self, model: Model, action: Mapping[str, Any]
    ) -> tuple[list[tuple[int, float]], dict[str, Any]]:
        if not isinstance(action, Mapping):
            raise TypeError(
                f"the action must be a dict keyed by resource id, got {type(action).__name__}; "
                "FlattenWrapper takes one array"
            )
        resources: dict[str, Any] = self.sub_resources
        action = {
            key if key in resources else choice(key, "resource", resources): action[key]
            for key in action
        }
        requests = [
            (model[f"{name}/{source}"], value)
            for name in model.actions
            if name in resources
            for source, value in resources[name]._requests(action.get(name), f"action of {name}")
        ]
        hosted = {
            name: checked_hosted_action(resources[name], action.get(name)) for name in model.hosted
        }
        return requests, hosted

    def _prepare_reset(self, seed: int | None, options: Mapping[str, Any] | None) -> Simulator:
        """Check the arguments of a reset, and then put them into the state."""
        simulator = self._place()[0]
        requests = {} if options is None else simulator.checked_options(options)
        seed = self._seed_of_reset(None if seed is None else whole_seed(seed), simulator.is_seeded)
        simulator.is_whole = self._is_asking_statuses = False
        if requests or simulator.requested:
            simulator.request(requests)
        if seed is not None:
            simulator.seed(seed)
        return simulator

    def _running_simulator(self) -> Simulator:
        simulator = self._simulator
        if simulator is not None and not simulator.is_whole:
            why = "the last step or reset was cut short"
        elif simulator is None or not simulator.table.item(self._env, RUNNING):
            why = "the episode has ended" if simulator and self.time_step else "none is running"
        else:
            return simulator
        raise gym.error.ResetNeeded(f"call reset() before step(): {why}")

    def _set_objective(self, objective: Objective) -> None:
        self._objective = objective
        self._discard_model()

    def _free_id(self, stem: str) -> str:
        # Counting on from the last one keeps attaching many resources linear.
        newest = re.fullmatch(rf"{re.escape(stem)}_(\d+)", next(reversed(self.sub_resources), ""))
        ids = (f"{stem}_{k}" for k in count(int(newest[1]) + 1 if newest else 0))
        return next(name for name in ids if name not in self.sub_resources)

    def _discard_model(self) -> None:
        self._simulator = None
        self._hosted_costs = {}
        for env in (self, self._owner or self):
            vars(env).pop("observation_space", None)
            vars(env).pop("action_space", None)

    def _place(self) -> tuple[Simulator, int, str]:
        if self._simulator is None:
            simulator = recording(Simulator(assemble(self)), self)
            simulator.views = [self] if simulator.model.runs_python else []
            self._simulator = simulator
        return self._simulator, self._env, ""

    def _is_built(self) -> bool:
        return self._simulator is not None

    def _refresh(self) -> None:
        """Nothing is derived from a grid's tunables before the next step."""
