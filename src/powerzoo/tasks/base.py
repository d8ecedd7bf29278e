"""The parent classes of tasks. A task is mostly a declaration."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from powerzoo._sharing import Shared
from powerzoo._validate import choice, choices, integer, positive, section, step_minutes
from powerzoo.case import CaseLike, load_case
from powerzoo.case.columns import Bus
from powerzoo.data import Profiles
from powerzoo.data.splits import DateLike, SplitDates
from powerzoo.envs import PowerEnv
from powerzoo.envs.config import SECTIONS, with_own_resources
from powerzoo.envs.flatten import FlattenWrapper
from powerzoo.envs.grid import GridEnv, JointGridEnv
from powerzoo.tasks.constraints import ConstraintSpec

TIGHTNESS = ("loose", "standard", "strict")
AGENT_KEYS = ("agent_type", "resource_filter", "reward_type", "action_mode", "observation")
AGENT_TYPES = ("single", "unit", "resource", "custom")


class _Unchosen(str):
    """Reads as "train", but gives way to a split that the scenario chooses."""

    __slots__ = ()


DEFAULT_SPLIT: str = _Unchosen("train")


class Stress(NamedTuple):
    """What multiplies the load, and what the lines' ratings."""

    load: float = 1.0
    ratings: float = 1.0


class Task(Shared, ABC):
    """A scenario, who acts in it, and the constraints that they are held to.

    A subclass writes ``get_scenario_config``. The keywords here work for every task: each one
    that is given replaces the scenario's own setting.
    """

    name: ClassVar[str] = ""
    description: ClassVar[str] = ""
    revision: ClassVar[int] = 1  # goes up with each change to the task's numbers
    difficulty: ClassVar[str] = "simple"  # or "middle" or "complex"
    agent_mode: ClassVar[str]
    default_step_minutes: ClassVar[int] = 30
    default_hours: ClassVar[int] = 24
    default_baseline: ClassVar[str] = "rule"  # what the command line plays
    SPLIT_DATES: ClassVar[SplitDates | None] = None  # by default the data's own splits
    STRESS_SPLITS: ClassVar[Mapping[str, Stress]] = {}  # further splits: test days under strain
    eval_protocol: ClassVar[Mapping[str, Any]] = {"split": "test", "episodes": "every day"}
    card: ClassVar[Mapping[str, str]] = {}  # the prose of a public task's catalog entry

    def __init__(
        self,
        constraint_tightness: str = "standard",
        *,
        split: str | None = DEFAULT_SPLIT,
        case: CaseLike | None = None,
        data: Profiles | None = None,
        start_date: DateLike | None = None,
        end_date: DateLike | None = None,
        split_dates: SplitDates | None = None,
        delta_t_minutes: float | None = None,
        max_steps: int | None = None,
        max_load_ratio: float | None = None,
        load_scale: float = 1.0,
        v_slack: float | None = None,
        v_min: float | None = None,
        v_max: float | None = None,
    ) -> None:
        self.constraint_tightness = choice(constraint_tightness, "constraint_tightness", TIGHTNESS)
        self._asked_load_scale = positive(load_scale, "load_scale", 1000)
        self._stress, self._load_scale = Stress(), 1.0  # the latter is a subclass's own factor
        self.stress_split = None
        if isinstance(split, str) and split in self.STRESS_SPLITS:
            self._stress = self.STRESS_SPLITS[split]
            self.stress_split, split = None if self._stress == Stress() else split, "test"
        self._chose_split = not isinstance(split, _Unchosen)
        self.split = split if self._chose_split else str(split)
        self.case = None if case is None else load_case(case)
        self.max_steps = max_steps
        settings = {
            "case": self.case,
            "data": data,
            "start_date": start_date,
            "end_date": end_date,
            "split_dates": split_dates or (self.SPLIT_DATES if split else None),
            "delta_t_minutes": delta_t_minutes,
            "max_load_ratio": max_load_ratio,
            "v_slack": v_slack,
            "v_min": v_min,
            "v_max": v_max,
        }
        self._grid_settings = {key: value for key, value in settings.items() if value is not None}

    @abstractmethod
    def get_scenario_config(self) -> dict[str, Any]:
        """The config of the task's ``PowerEnv``."""

    def get_agents_config(self) -> dict[str, Any]:
        """Who acts, and in a multi-agent task what each sees and earns (see docs/extending.md)."""
        return {}

    def constraint_spec(self) -> ConstraintSpec | None:
        """The task's constraints; None counts every cost, with no threshold."""
        return None

    @abstractmethod
    def create_env(self) -> Any:
        """The env that ``make_task_env`` gives by default."""

    def create_gymnasium_env(self) -> Any:
        """The task with one array in and one out."""
        return self.create_env()

    def by_tightness(self, loose: float, standard: float, strict: float) -> float:
        return (loose, standard, strict)[TIGHTNESS.index(self.constraint_tightness)]

    @property
    def step_minutes(self) -> int:
        return step_minutes(self._grid_settings.get("delta_t_minutes", self.default_step_minutes))

    @property
    def n_steps(self) -> int:
        """The length of an episode: ``max_steps`` if given, and otherwise ``default_hours``."""
        if self.max_steps is not None:
            return integer(self.max_steps, "max_steps", 1)
        return self.default_hours * 60 // self.step_minutes

    def feeder_constraints(self, voltage_pu: float, **others: float) -> ConstraintSpec:
        """A voltage budget, given for 48 steps, and none for overloads or a failed power flow.

        Costs are summed step by step, so the budget grows with the number of steps.
        """
        limits = {"voltage_violation": voltage_pu * (self.n_steps / 48), "thermal_overload": 0.0}
        return ConstraintSpec.of(limits | others | {"pf_failure": 0.0})

    def scenario(self, grid: Mapping[str, Any], **sections: Any) -> dict[str, Any]:
        """A whole config, with this task's name, step length, episode and keywords."""
        grid = {"delta_t_minutes": self.default_step_minutes, **grid}
        episode = {"max_steps": self.n_steps}
        return self.configured({"name": self.name, "grid": grid, "episode": episode, **sections})

    def configured(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """A scenario with this task's keywords and constraints applied."""
        config = section(config, "the scenario", SECTIONS)
        grid = {str(key).casefold(): value for key, value in (config.get("grid") or {}).items()}
        if self._chose_split or "split" not in grid:
            grid.pop("split", None)
            grid |= {} if self.split is None else {"split": self.split}
        config["grid"] = grid | self._grid_settings
        if self.max_steps is not None:
            config["grid"].pop("max_episode_steps", None)
            config["episode"] = {"max_steps": self.max_steps}
        if (spec := self.constraint_spec()) is not None:
            config["constraints"] = spec.weights
        return config

    def create_scenario(self) -> PowerEnv:
        config = self.configured(self.get_scenario_config())
        if (mode := self.agents_config().get("action_mode")) is not None:
            config["grid"] = {"normalize_actions": False, **config["grid"], "action_mode": mode}
        env = PowerEnv(with_own_resources(config))
        env.task = self
        if self._asked_load_scale != 1 and not _has_load(env.grid):
            raise ValueError(
                f"load_scale={self._asked_load_scale:g} would change nothing: the grid of "
                f"{self.name or type(self).__name__} has no load besides its devices"
            )
        env.grid.load_scale *= self._load_scale * self._asked_load_scale
        return env

    def controlled(self, env: PowerEnv) -> list[str]:
        """The resources and units that ``get_agents_config`` hands to the agents."""
        config, actors = self.agents_config(), env.grid.model.actors
        names = list(actors)
        if config["agent_type"] in ("resource", "unit"):
            wants_resources = config["agent_type"] == "resource"
            names = [name for name in names if (name in env.resources) == wants_resources]
        if config.get("resource_filter") is None:
            return names
        labels = {name: (name, actors[name].kind) for name in names}
        known = dict.fromkeys(label for pair in labels.values() for label in pair)
        chosen = set(choices(config["resource_filter"], "entry of resource_filter", known))
        return [name for name, pair in labels.items() if chosen.intersection(pair)]

    def agents_config(self) -> dict[str, Any]:
        config = section(self.get_agents_config(), "the agents' config", AGENT_KEYS)
        return config | {
            "agent_type": choice(config.get("agent_type", "custom"), "agent_type", AGENT_TYPES)
        }


def _has_load(grid: GridEnv) -> bool:
    """A joint grid's case is only its feeder."""
    return isinstance(grid, JointGridEnv) or bool(grid.case.bus[:, [Bus.Pd, Bus.Qd]].any())


class SingleAgentTask(Task):
    """One agent sees the flattened scenario and controls its resources."""

    agent_mode = "single"

    def create_env(self) -> Any:
        env = self.create_scenario()
        return FlattenWrapper(env, self.controlled(env))


class ScenarioTask(SingleAgentTask):
    """A scenario config that is run as it stands."""

    name = "scenario"

    def __init__(self, config: Mapping[str, Any], **settings: Any) -> None:
        super().__init__(**settings)
        self._config = config

    def get_scenario_config(self) -> dict[str, Any]:
        return dict(self._config)
