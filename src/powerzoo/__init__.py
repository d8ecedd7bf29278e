"""Fast reinforcement-learning environments for power systems.

Importing the package registers its Gymnasium IDs. Everything else loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from powerzoo._gym_ids import BUILTIN_TASKS, PRESETS, register_gym_id

if TYPE_CHECKING:
    from powerzoo.benchmarks import (
        OraclePolicy,
        RandomPolicy,
        RuleBasedPolicy,
        evaluate,
        evaluate_task,
        normalized_score,
    )
    from powerzoo.case import load_case
    from powerzoo.envs import (
        BatteryEnv,
        BidBasedMarketEnv,
        CostBasedMarketEnv,
        DistGridEnv,
        PowerEnv,
        SolarEnv,
        TransGridEnv,
        VehicleEnv,
        WindEnv,
    )
    from powerzoo.tasks import (
        list_public_tasks,
        list_tasks,
        make_task,
        make_task_env,
        make_task_vec,
        register_task,
    )
    from powerzoo.wrappers import (
        GymnasiumWrapper,
        MARLWrapper,
        NormalizationWrapper,
        TaskPettingZooWrapper,
    )

__version__ = "0.3.0"
__all__ = [
    "BatteryEnv",
    "BidBasedMarketEnv",
    "CostBasedMarketEnv",
    "DistGridEnv",
    "GymnasiumWrapper",
    "MARLWrapper",
    "NormalizationWrapper",
    "OraclePolicy",
    "PowerEnv",
    "RandomPolicy",
    "RuleBasedPolicy",
    "SolarEnv",
    "TaskPettingZooWrapper",
    "TransGridEnv",
    "VehicleEnv",
    "WindEnv",
    "evaluate",
    "evaluate_task",
    "list_public_tasks",
    "list_tasks",
    "load_case",
    "make_task",
    "make_task_env",
    "make_task_vec",
    "normalized_score",
    "register_task",
]

# Lowest layer first, so that looking a name up imports no layer above its own.
_SUBPACKAGES = ("case", "data", "powerflow", "envs", "tasks", "wrappers", "benchmarks")


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = next(module for module in map(__getattr__, _SUBPACKAGES) if name in module.__all__)
    globals()[name] = getattr(home, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]


for _name in (*BUILTIN_TASKS, *PRESETS):
    register_gym_id(_name)
