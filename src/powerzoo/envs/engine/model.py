"""The read-only description of an env: the columns of its state, and the stages that move them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium import spaces

from powerzoo._clock import CLOCK_FIELDS
from powerzoo._ports import Observe
from powerzoo._sharing import Shared
from powerzoo._stage import Pipeline, Stage
from powerzoo._types import Floats
from powerzoo.envs.engine.info import InfoLayout

# Called for one env at a time with its grid, and its resources' actions or its reset options.
PythonStage: TypeAlias = Callable[[Any, Mapping[str, Any]], None]
Program: TypeAlias = tuple[Pipeline | PythonStage, ...]
Check: TypeAlias = Callable[[Any, str], float]

MAX_COLUMNS = 20_000_000


class Field(NamedTuple):
    """One number of an observation or an action, and the column that it stands for.

    ``low`` and ``high`` bound what the agent deals with: an observation is scaled and then
    clipped, an action is clipped and then scaled.
    """

    name: str
    source: str
    scale: float = 1.0
    offset: float = 0.0
    low: float = -10.0
    high: float = 10.0
    position: int = 0  # within a source of several columns


class Actor(NamedTuple):
    """Something that takes actions, and so can be an agent: a resource, or a part of the grid."""

    kind: str
    bus_id: int
    observed: dict[str, Field]  # its own state, by the names that it gives the fields
    info: InfoLayout  # its own entries in its agent's info


class Agent(NamedTuple):
    observed: list[Field]
    reward: int  # a column


def maps_of(fields: Sequence[Field]) -> Floats:
    """The rows scale, offset, low and high, as the port stages take them."""
    numbers = chain.from_iterable(map(attrgetter("scale", "offset", "low", "high"), fields))
    return np.fromiter(numbers, float, 4 * len(fields)).reshape(-1, 4).T.copy()


def box_of(fields: Sequence[Field], shape: tuple[int, ...] | None = None) -> spaces.Box:
    bounds = maps_of(fields)[2:].astype(np.float32)
    low, high = (row.reshape(-1 if shape is None else shape) for row in bounds)
    return spaces.Box(low, high)


def program_of(stages: Iterable[Stage | PythonStage], phase: str = "step") -> Program:
    """Fuse each run of compiled stages into one call."""
    program: list[Any] = []
    for compiled, run in groupby(stages, lambda stage: isinstance(stage, Stage)):
        members: list[Any] = list(run)
        program += [Pipeline(members, phase)] if compiled else members
    return tuple(program)


class Model(Shared):
    """Filled in once by the parts of an env, and from then on shared by all its copies.

    ``model["name"]`` is the first column of a named quantity. A device's are ``"<id>/name"``.
    """

    def __init__(self, step_minutes: int) -> None:
        self.step_hours = step_minutes / 60
        self.settles_at_marginal_cost = False
        self.initial_row: list[float] = []
        self.spans: dict[str, slice] = {}
        self.tunables: dict[str, Check] = {}
        self.reset_stages: list[Stage | PythonStage] = []
        self.step_stages: list[Stage | PythonStage] = []
        self.on_demand: dict[str, Stage] = {}  # by the source that each writes, for observers only
        self.observations: dict[str, list[Field]] = {}  # by group
        self.actions: dict[str, list[Field]] = {}  # by device, for those that kernels step
        self.hosted: dict[str, spaces.Space[Any]] = {}  # the others' action spaces
        self.hosted_commands: dict[str, list[Field]] = {}  # what those spaces' entries stand for
        self.hosted_keys: dict[str, dict[Any, None]] = {}  # of their obs(), in the columns' order
        self.hosted_last: list[str] = []  # the devices that the grid steps after the kernels
        self.solo_pipelines: dict[tuple[str, str], Pipeline] = {}  # by device and phase
        self.statuses: dict[str, InfoLayout] = {}  # of the built-in devices, by their prefix
        self.actors: dict[str, Actor] = {}
        self.agents: dict[str, Agent] = {}  # the actors of a multi-agent env
        self.n_days = self.n_steps = 1
        self.info = InfoLayout()
        self.constraint_names: tuple[str, ...] = ()
        self.selected_constraint_names: tuple[str, ...] = ()
        self.add_record(CLOCK_FIELDS, requested_day=-1, one=1)

    def __getitem__(self, name: str) -> int:
        column: int = self.spans[name].start
        return column

    def add(self, name: str, width: int = 1, initial: float = 0.0) -> int:
        """Make room for a quantity, and return its first column."""
        column = len(self.initial_row)
        if column + width > MAX_COLUMNS:
            raise ValueError(f"an env's state may have at most {MAX_COLUMNS:,} numbers")
        self.spans[name] = slice(column, column + width)
        self.initial_row += [initial] * width
        return column

    def alias(self, name: str, column: int) -> None:
        """Let a name stand for one column that exists."""
        self.spans[name] = slice(column, column + 1)

    def add_record(self, names: Iterable[str], prefix: str = "", /, **initial: float) -> int:
        """Make room for a kernel's struct."""
        column = len(self.initial_row)
        for name in names:
            self.add(prefix + name, initial=initial.get(name, 0.0))
        return column

    def add_stage(self, stage: Stage | PythonStage) -> None:
        """Run a stage next, at both reset and step."""
        self.reset_stages.append(stage)
        self.step_stages.append(stage)

    def columns(self, name: str) -> range:
        return range(self.spans[name].start, self.spans[name].stop)

    def column_of(self, field: Field) -> int:
        return self[field.source] + field.position

    def those_that_act(self, actors: Iterable[str]) -> tuple[str, ...]:
        return tuple(
            a
            for a in actors
            if self.actions.get(a) or (a in self.hosted and self.hosted[a].shape != (0,))
        )

    def fields_of(self, groups: Iterable[str]) -> list[Field]:
        """The fields of some observation groups, each named ``"<group>/<field>"``."""
        return [
            field._replace(name=f"{group}/{field.name}")
            for group in groups
            for field in self.observations.get(group, ())
        ]

    def observe(self, fields: Sequence[Field], n_views: int = 1) -> list[Stage]:
        """The stages that work out these fields' sources, where no step does, and gather them."""
        sources = dict.fromkeys(field.source for field in fields)
        needed = [self.on_demand[source] for source in sources if source in self.on_demand]
        columns = [self.column_of(field) for field in fields]
        return [*needed, Observe(columns, maps_of(fields), n_views)]

    @cached_property
    def runs_python(self) -> bool:
        return not all(isinstance(stage, Stage) for stage in self.step_stages)

    @cached_property
    def reset_program(self) -> Program:
        return program_of(self.reset_stages, "reset")

    @cached_property
    def step_program(self) -> Program:
        return program_of(self.step_stages)

    @cached_property
    def refresh_program(self) -> Program:
        """Brings what is derived from the tunables up to date."""
        return program_of([s for s in self.step_stages if isinstance(s, Stage)], "refresh")

    @cached_property
    def gather(self) -> tuple[Pipeline, int, dict[str, slice]]:
        """What writes every observation group into one array, its width, and the groups' parts."""
        fields: list[Field] = []
        parts = {}
        for group, members in self.observations.items():
            parts[group] = slice(len(fields), len(fields) + len(members))
            fields += members
        return Pipeline(self.observe(fields)), len(fields), parts
