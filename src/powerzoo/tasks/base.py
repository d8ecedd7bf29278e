"""The parent classes of tasks. A task is mostly a declaration."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from powerzoo._validate import MINUTES_PER_DAY, choice, choices, integer, step_minutes
from powerzoo.case import CaseLike
from powerzoo.data import Profiles
from powerzoo.data.splits import DateLike, SplitDates
from powerzoo.envs import PowerEnv
from powerzoo.envs.config import SECTIONS, section
from powerzoo.envs.flatten import FlattenWrapper
from powerzoo.tasks.constraints import ConstraintSpec

TIGHTNESS = ("loose", "standard", "strict")


class Task(ABC):
    """A scenario, who acts in it, and the constraints that they are held to.

    A subclass writes ``get_scenario_config``. The keywords here work for every task: each one
    that is given replaces the scenario's own setting.
    """

    name: ClassVar[str] = ""
    description: ClassVar[str] = ""
    difficulty: ClassVar[str] = "simple"  # or "middle" or "complex"
    agent_mode: ClassVar[str]
    SPLIT_DATES: ClassVar[SplitDates | None] = None  # by default the data's own splits
    eval_protocol: ClassVar[Mapping[str, Any]] = {"split": "test", "episodes": "every day"}
    card: ClassVar[Mapping[str, str]] = {}  # the prose of a public task's catalog entry

    def __init__(
        self,
        constraint_tightness: str = "standard",
        *,
        split: str | None = "train",
        case: CaseLike | None = None,
        data: Profiles | None = None,
        start_date: DateLike | None = None,
        end_date: DateLike | None = None,
        split_dates: SplitDates | None = None,
        delta_t_minutes: float | None = None,
        max_steps: int | None = None,
        max_load_ratio: float | None = None,
        v_slack: float | None = None,
        v_min: float | None = None,
        v_max: float | None = None,
    ) -> None:
        self.constraint_tightness = choice(constraint_tightness, "constraint_tightness", TIGHTNESS)
        self.split = split
        self.max_steps = max_steps
        settings = {
            "split": split,
            "case": case,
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
        """Who acts. ``resource_filter`` lists the types or ids of the controlled resources."""
        return {}

    def constraint_spec(self) -> ConstraintSpec | None:
        """The task's constraints; None counts every cost, with no threshold."""
        return None

    @abstractmethod
    def create_env(self) -> Any: ...

    def by_tightness(self, loose: float, standard: float, strict: float) -> float:
        return (loose, standard, strict)[TIGHTNESS.index(self.constraint_tightness)]

    def feeder_constraints(self, voltage_pu: float) -> ConstraintSpec:
        """A voltage budget, given for 48 steps, and none for overloads or a failed power flow.

        Costs are summed step by step, so the budget grows with the number of steps.
        """
        minutes = step_minutes(self._grid_settings.get("delta_t_minutes", 30))
        steps = MINUTES_PER_DAY // minutes if self.max_steps is None else self.max_steps
        budget_pu = voltage_pu * (integer(steps, "max_steps", 1) / 48)
        return ConstraintSpec(
            ("voltage_violation", "thermal_overload", "pf_failure"), (budget_pu, 0, 0)
        )

    def configured(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """A scenario with this task's keywords and constraints applied."""
        config = section(config, "the scenario", SECTIONS)
        grid = {str(key).casefold(): value for key, value in (config.get("grid") or {}).items()}
        config["grid"] = grid | self._grid_settings
        if self.max_steps is not None:
            config["grid"].pop("max_episode_steps", None)
            config["episode"] = {"max_steps": self.max_steps}
        if (spec := self.constraint_spec()) is not None:
            config["constraints"] = spec.weights
        return config

    def create_scenario(self) -> PowerEnv:
        env = PowerEnv(self.configured(self.get_scenario_config()))
        env.task = self
        return env

    def controlled_resources(self, env: PowerEnv) -> list[str] | None:
        wanted = self.get_agents_config().get("resource_filter")
        if wanted is None:
            return None
        labels = {name: (name, resource._id_stem()) for name, resource in env.resources.items()}
        known = dict.fromkeys(label for pair in labels.values() for label in pair)
        chosen = set(choices(wanted, "entry of resource_filter", known))
        return [name for name, pair in labels.items() if chosen.intersection(pair)]

    def __deepcopy__(self, memo: dict[int, Any]) -> "Task":
        return self  # a declaration, which the copies of its env share


class SingleAgentTask(Task):
    """One agent sees the flattened scenario and controls its resources."""

    agent_mode = "single"

    def create_env(self) -> Any:
        env = self.create_scenario()
        return FlattenWrapper(env, self.controlled_resources(env))


class ScenarioTask(SingleAgentTask):
    """A scenario config that is run as it stands."""

    name = "scenario"

    def __init__(self, config: Mapping[str, Any], **settings: Any) -> None:
        super().__init__(**settings)
        self._config = config

    def get_scenario_config(self) -> dict[str, Any]:
        return dict(self._config)
