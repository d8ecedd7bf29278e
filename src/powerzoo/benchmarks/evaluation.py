"""Plays a policy by the protocol, and reports its return, its costs and its score."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv

from powerzoo._validate import choice, flag, integer, number
from powerzoo.benchmarks.episodes import Start, play_all
from powerzoo.benchmarks.layers import grid_of, layers_of, task_of, views_of
from powerzoo.benchmarks.members import baseline_for
from powerzoo.benchmarks.policies import KINDS, Baseline
from powerzoo.benchmarks.scores import why_unscored
from powerzoo.benchmarks.summaries import (
    cost_summary,
    episode_metrics,
    return_summary,
    score_summary,
)
from powerzoo.envs.vector import BatchEnv
from powerzoo.tasks import make_task, make_task_env, make_task_vec
from powerzoo.tasks.make import TaskLike, name_or_config

MAX_EPISODES = 10**7
_MAX_BATCH, _EXECUTOR_BATCH = 512, 4


def evaluate(
    policy: Any,
    env: Any,
    n_episodes: int | None = None,
    seed_start: int = 0,
    verbose: bool = False,
    task_id: str | None = None,
    cost_threshold: float | None = None,
    cost_thresholds: Sequence[float] | Mapping[str, float] | None = None,
    *,
    executor: Any = None,
) -> dict[str, Any]:
    """Play a policy in a single env, a multi-agent env or a batch (see docs/baselines.md).

    Args:
        policy: a baseline or its kind; an object with ``act(obs, info)`` and perhaps ``reset()``;
            a Stable-Baselines3 model; or a function of ``obs``.
        n_episodes: by default each day of the env's split is played once. With a number, each
            episode's seed picks its day.
        seed_start: episode ``k`` is seeded ``seed_start + k``.
        verbose: show a progress bar.
        task_id: the task that the env must be of.
        cost_threshold: judge episodes by their sum of ``info["cost"]`` instead.
        cost_thresholds: replace the task's, as a list or by name.
        executor: a ``concurrent.futures`` executor or ``"ray"``, to play the episodes on.

    >>> result = evaluate("idle", make_task_env("battery_arbitrage", split="test"))
    >>> result["n_episodes"], result["mean_reward"], result["cost_violation_rate"]
    (56, 0.0, 0.0)
    """
    from tqdm import tqdm

    views = views_of(env)
    grid, task = grid_of(views[0]), task_of(views[0])
    _check_alike(views)
    if executor is not None and isinstance(getattr(env, "unwrapped", None), AsyncVectorEnv):
        raise TypeError("an async batch cannot be copied to an executor's jobs")
    if task_id is not None and task_id != getattr(task, "name", None):
        raise ValueError(f"task_id is {task_id!r}, but the env is not of that task")
    starts = _starts(n_episodes, seed_start, len(grid.days))
    thresholds = _thresholds(views[0], cost_thresholds)
    if cost_threshold is not None:
        cost_threshold = number(cost_threshold, "cost_threshold", 0)
    if isinstance(policy, str | Baseline):
        policy = baseline_for(policy, views)

    reasons = [why_unscored(view) for view in views]
    n_steps = len(starts) * grid.max_episode_steps
    quiet = not flag(verbose, "verbose")
    with tqdm(total=n_steps, unit="step", delay=0.5, leave=False, disable=quiet) as progress:
        began = time.perf_counter()
        episodes = play_all(policy, env, starts, executor, progress.update)
        seconds = time.perf_counter() - began
    reasons += map(why_unscored, views)  # a policy that holds the env can change it too
    unscored = next(filter(None, reasons), None)
    return {
        "task_id": getattr(task, "name", None),
        "revision": getattr(task, "revision", None),
        "split": getattr(task, "stress_split", None) or grid.split,
        "n_episodes": len(episodes),
        **return_summary(episodes),
        **score_summary(episodes, None if unscored else task.name),
        "unscored_because": unscored,
        **cost_summary(episodes, thresholds, cost_threshold),
        "episode_metrics": [episode_metrics(episode, grid.days) for episode in episodes],
        "steps_per_second": sum(episode.length for episode in episodes) / seconds,
    }


def evaluate_task(
    policy: Any,
    task_name: TaskLike,
    override_n_episodes: int | None = None,
    override_seed: int | None = None,
    override_split: str | None = None,
    *,
    n_episodes: int | None = None,
    seed_start: int | None = None,
    framework: str | None = None,
    batched: bool = False,
    verbose: bool = False,
    executor: Any = None,
    cost_threshold: float | None = None,
    cost_thresholds: Sequence[float] | Mapping[str, float] | None = None,
    **task_kwargs: Any,
) -> dict[str, Any]:
    """``evaluate`` on a new env of a task: by default, on every episode of its test split.

    Args:
        override_n_episodes, override_seed, override_split: other names for ``n_episodes``,
            ``seed_start`` and the task's ``split``.
        n_episodes, seed_start: as for ``evaluate``.
        framework: the view that the policy expects, as for ``make_task_env``.
        batched: the policy takes the arrays of a native batch. Baselines get one anyway.
        task_kwargs: the task's keywords.

    >>> evaluate_task("rule", "dso")["cost_violation_rate"] <= 0.05
    True
    """
    for names, are_both_given in {
        "n_episodes and override_n_episodes": None not in (n_episodes, override_n_episodes),
        "seed_start and override_seed": None not in (seed_start, override_seed),
        "split and override_split": override_split is not None and "split" in task_kwargs,
    }.items():
        if are_both_given:
            raise TypeError(f"give one of {names}, which are the same")
    if n_episodes is None:
        n_episodes = override_n_episodes
    if seed_start is None:
        seed_start = 0 if override_seed is None else override_seed
    if flag(batched, "batched") and framework is not None:
        raise ValueError("a native batch has no framework: give one of batched and framework")
    task_name = name_or_config(task_name)
    if "split" in task_kwargs:
        split = task_kwargs.pop("split")
    else:
        split = override_split or make_task(task_name, **task_kwargs).eval_protocol["split"]
    kind = choice(policy, "baseline", KINDS) if isinstance(policy, str) else None
    kind = policy.kind if isinstance(policy, Baseline) else kind
    # An oracle plans one episode at a time, so a batch would only hide its progress.
    wants_batch = batched or (framework is None and kind not in (None, "oracle"))
    view = framework or ("gymnasium" if kind or batched else "auto")
    env = make_task_env(task_name, split, view, **task_kwargs)
    if wants_batch:
        count = len(_starts(n_episodes, seed_start, len(grid_of(env).days)))
        most = _EXECUTOR_BATCH if kind and executor is not None else _MAX_BATCH
        envs = make_task_vec(task_name, min(count, most), split, **task_kwargs)
        if isinstance(envs, BatchEnv):
            env = envs
        elif batched:
            raise ValueError("this task has wrappers or overrides, so it cannot be played batched")
    return evaluate(
        policy,
        env,
        n_episodes,
        seed_start,
        verbose,
        cost_threshold=cost_threshold,
        cost_thresholds=cost_thresholds,
        executor=executor,
    )


def _check_alike(views: list[Any]) -> None:
    """One result has one task, one list of days and one set of thresholds."""

    def setting(view: Any) -> tuple[Any, ...]:
        return type(task_of(view)), grid_of(view).days, _thresholds(view, None)

    if any(setting(view) != setting(views[0]) for view in views[1:]):
        raise ValueError("the envs of this batch differ in their task, days or thresholds")


def _starts(n_episodes: int | None, seed_start: int, n_days: int) -> list[Start]:
    first = integer(seed_start, "seed_start", 0)
    if n_episodes is None:
        return [Start(first + day, day) for day in range(n_days)]
    count = integer(n_episodes, "n_episodes", 1, MAX_EPISODES)
    return [Start(first + k, None) for k in range(count)]


def _thresholds(env: Any, given: Any) -> dict[str, float]:
    """Of the selected costs that have one. A wrapper's own constraints come before the task's."""
    specs = [vars(layer).get("constraint_spec") for layer in layers_of(env)]
    task = task_of(env)
    spec = next(filter(None, [*specs, task and task.constraint_spec()]), None)
    usual = grid_of(env).selected_constraint_names()
    names = spec.selected_names if spec else usual
    thresholds = dict(zip(names, spec.thresholds, strict=True)) if spec else {}
    if not isinstance(given, Mapping | None):
        if np.shape(given) != (len(names),):
            raise ValueError(f"cost_thresholds needs a number for each of {', '.join(names)}")
        given = dict(zip(names, given, strict=True))
    for name, limit in (given or {}).items():
        thresholds[choice(name, "constraint", names)] = number(limit, f"the threshold of {name}", 0)
    return thresholds
