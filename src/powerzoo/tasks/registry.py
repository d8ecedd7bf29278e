"""The tasks by name."""

import inspect
import pkgutil
import re
from typing import Any

from powerzoo._gym_ids import BUILTIN_TASKS, register_gym_id
from powerzoo._validate import choice
from powerzoo.tasks.base import Task

DIFFICULTIES = ("simple", "middle", "complex")
AGENT_MODES = ("single", "multi")

_TASKS: dict[str, type[Task]] = {
    name: pkgutil.resolve_name(path) for name, path in BUILTIN_TASKS.items()
}


def register_task(name: str, task_class: type[Task], force: bool = False) -> None:
    """Make a task known to ``make_task_env``, and to Gymnasium as ``PowerZoo/<name>-v0``."""
    if not (isinstance(name, str) and re.fullmatch(r"[\w.-]+", name)):
        raise ValueError(
            f"a task's name is made of letters, digits, '_', '-' and '.', got {name!r}"
        )
    if not (isinstance(task_class, type) and issubclass(task_class, Task)):
        raise TypeError(f"task_class must be a subclass of Task, got {task_class!r}")
    if inspect.isabstract(task_class):
        missing = ", ".join(sorted(task_class.__abstractmethods__))
        raise TypeError(f"{task_class.__name__} must define {missing}")
    if name in _TASKS and not force:
        raise ValueError(f"the task {name!r} is registered already; force=True replaces it")
    register_gym_id(name)
    _TASKS[name] = task_class


def get_task_class(name: str) -> type[Task]:
    return _TASKS[choice(name, "task", _TASKS)]


def get_task_info(name: str) -> dict[str, Any]:
    task_class = get_task_class(name)
    return {
        "name": choice(name, "task", _TASKS),
        "revision": task_class.revision,
        "description": task_class.description,
        "difficulty": task_class.difficulty,
        "agent_mode": task_class.agent_mode,
    }


def list_tasks(difficulty: str | None = None, agent_mode: str | None = None) -> list[str]:
    """The registered tasks, or those of one difficulty or agent mode."""
    difficulty = difficulty and choice(difficulty, "difficulty", DIFFICULTIES)
    agent_mode = agent_mode and choice(agent_mode, "agent_mode", AGENT_MODES)
    return [
        name
        for name, task in _TASKS.items()
        if difficulty in (None, task.difficulty) and agent_mode in (None, task.agent_mode)
    ]
