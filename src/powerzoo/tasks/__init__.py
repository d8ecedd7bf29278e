"""Benchmark tasks: scenarios with a fixed objective, constraints and data splits."""

from powerzoo.tasks.base import SingleAgentTask, Task
from powerzoo.tasks.constraints import ConstraintSpec
from powerzoo.tasks.dso_task import make_dso_env
from powerzoo.tasks.gencos import make_gencos_env
from powerzoo.tasks.make import make_task, make_task_env, make_task_vec
from powerzoo.tasks.multi_agent import MultiAgentTask
from powerzoo.tasks.observation import OBSERVATION_MODES, make_observation_config
from powerzoo.tasks.public import (
    PUBLIC_TASKS,
    get_public_task_catalog,
    get_public_task_info,
    list_public_tasks,
)
from powerzoo.tasks.registry import get_task_class, get_task_info, list_tasks, register_task

__all__ = [
    "OBSERVATION_MODES",
    "PUBLIC_TASKS",
    "ConstraintSpec",
    "MultiAgentTask",
    "SingleAgentTask",
    "Task",
    "get_public_task_catalog",
    "get_public_task_info",
    "get_task_class",
    "get_task_info",
    "list_public_tasks",
    "list_tasks",
    "make_dso_env",
    "make_gencos_env",
    "make_observation_config",
    "make_task",
    "make_task_env",
    "make_task_vec",
    "register_task",
]
