"""Builds a task's envs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.wrappers import HumanRendering, RenderCollection

from powerzoo._validate import choice, integer, refuse
from powerzoo.envs.config import keywords
from powerzoo.envs.engine.simulator import MAX_ENVS
from powerzoo.envs.flatten import FlattenWrapper
from powerzoo.envs.rendering import checked_render_mode
from powerzoo.envs.sync_vector import OneByOne
from powerzoo.envs.vector import BatchEnv
from powerzoo.tasks.adapters import StackedAgents
from powerzoo.tasks.base import DEFAULT_SPLIT, ScenarioTask, Task
from powerzoo.tasks.multi_agent import MultiAgentTask, rllib_env_class
from powerzoo.tasks.registry import get_task_class

TaskLike: TypeAlias = str | Mapping[str, Any] | os.PathLike[str]

FRAMEWORKS = ("auto", "gymnasium", "pettingzoo", "rllib")
_RENDER_WRAPPERS: dict[str, Any] = {"rgb_array_list": RenderCollection, "human": HumanRendering}


def name_or_config(name: TaskLike) -> str | Mapping[str, Any]:
    """The same, with the config that a scenario file holds in place of its path."""
    is_file = isinstance(name, str) and name.casefold().endswith((".yaml", ".yml"))
    if is_file or isinstance(name, os.PathLike):
        from powerzoo.envs.yaml_file import read_scenario

        return read_scenario(Path(name).expanduser())  # type: ignore[arg-type]
    return name


def make_task(name: TaskLike, split: str | None = DEFAULT_SPLIT, **kwargs: Any) -> Task:
    """A registered task, or one that runs the scenario's config or file given in its place."""
    name = name_or_config(name)
    task_class = ScenarioTask if isinstance(name, Mapping) else get_task_class(name)
    known = keywords(task_class)
    for key in kwargs:
        if key not in known:
            try:
                hint = f"write it as {choice(key, 'keyword', known)!r}"
            except ValueError as error:
                hint = str(error)
            raise TypeError(f"{task_class.name or task_class.__name__} does not take {key}: {hint}")
    if isinstance(name, Mapping):
        return ScenarioTask(name, split=split, **kwargs)
    return task_class(split=split, **kwargs)


def make_task_env(
    name: TaskLike,
    split: str | None = DEFAULT_SPLIT,
    framework: str = "auto",
    *,
    render_mode: str | None = None,
    **kwargs: Any,
) -> Any:
    """The env of a task on one split of the data: ``"train"``, ``"val"`` or ``"test"``.

    The default is ``"train"``, unless the task's scenario has a split of its own.
    A multi-agent task comes with dicts keyed by agent: RLlib's for ``framework="auto"`` or
    ``"rllib"``, or PettingZoo's. ``"gymnasium"`` gives it arrays with a row for each agent.
    With ``render_mode="rgb_array"``, ``render()`` draws the episode so far. An env of arrays also
    takes ``"rgb_array_list"`` and ``"human"``, and then comes in Gymnasium's wrapper for that mode.

    >>> env = make_task_env("battery_arbitrage", split="test")
    >>> observation, info = env.reset(seed=0)
    >>> observation, reward, terminated, truncated, info = env.step([0.5])
    >>> info["is_safe"]
    True
    """
    framework = choice(framework, "framework", FRAMEWORKS)
    render_mode = checked_render_mode(render_mode, *_RENDER_WRAPPERS)
    if framework == "rllib":
        rllib_env_class(required=True)
    env = _view(make_task(name, split, **kwargs), framework)
    if render_mode is None:
        return env
    getattr(env, "stacked", env).unwrapped.grid.set_render_mode("rgb_array")
    if render_mode not in _RENDER_WRAPPERS:
        return env
    if hasattr(env, "stacked"):
        raise ValueError(
            f"render_mode={render_mode!r} needs framework='gymnasium'; "
            "with dicts keyed by agent, use 'rgb_array' and call render() after each step"
        )
    return _RENDER_WRAPPERS[render_mode](env)


def _view(task: Task, framework: str) -> Any:
    if framework == "gymnasium":
        return task.create_gymnasium_env()
    if framework != "pettingzoo":
        return task.create_env()
    if not isinstance(task, MultiAgentTask):
        raise ValueError("framework='pettingzoo' is for multi-agent tasks; this has one agent")
    return task.create_pettingzoo_env()


def make_gymnasium_env(name: TaskLike, **kwargs: Any) -> Any:
    """What ``gym.make`` calls."""
    refuse(kwargs.pop("framework", None), "framework", "this gives arrays; see make_task_env")
    return make_task_env(name, framework="gymnasium", **kwargs)


def make_task_vec(
    name: TaskLike,
    num_envs: int,
    split: str | None = DEFAULT_SPLIT,
    *,
    threads: int | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    **kwargs: Any,
) -> VectorEnv[Any, Any, Any]:
    """``num_envs`` envs of a task as one Gymnasium ``VectorEnv`` that the kernels step together.

    ``threads=None`` uses the available cores when the batch is large enough to gain. A task that
    adds wrappers of its own, or overrides ``step``, ``reset`` or ``obs``, gets a ``SyncVectorEnv``
    so that they are called.
    """
    num_envs = integer(num_envs, "num_envs", 1, MAX_ENVS)
    env = make_gymnasium_env(name, split=split, **kwargs)
    if type(env) in (FlattenWrapper, StackedAgents) and env.is_direct:
        return BatchEnv(env.grid, env.interface, num_envs, threads, autoreset_mode)
    refuse(threads != 1 and threads, "threads", "this task's envs are stepped one by one in Python")
    return OneByOne(env, num_envs, autoreset_mode)
