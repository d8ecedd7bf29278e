"""Plays episodes in any view of an env, here or on an executor."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import as_completed
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import VectorEnv

from powerzoo.benchmarks.acting import actor_of, reset_policy
from powerzoo.benchmarks.executors import submitter
from powerzoo.benchmarks.layers import grid_of, layers_of
from powerzoo.benchmarks.scene import PLAYED
from powerzoo.tasks.adapters import TaskMultiAgentEnv

MAX_JOBS = 64  # each is sent its own copy of the policy and the env


class Start(NamedTuple):
    seed: int
    day_id: int | None  # None lets the seed pick


class Episode(NamedTuple):
    seed: int
    day_id: int
    length: int
    reward: float  # the mean over the agents
    cost: float
    selected_costs: dict[str, float]
    all_costs: dict[str, float]
    unsafe_steps: int


def play_all(
    policy: Any, env: Any, starts: Sequence[Start], executor: Any, advance: Callable[[int], Any]
) -> list[Episode]:
    """One episode for each start. ``advance`` is told of the steps as they are taken."""
    actor_of(policy)
    width = env.num_envs if isinstance(env, VectorEnv) else 1
    waves = [starts[k : k + width] for k in range(0, len(starts), width)]
    if executor is None:
        return _play_waves(policy, env, waves, advance)
    submit, size = submitter(executor), -(-len(waves) // MAX_JOBS)
    jobs = []
    try:
        for k in range(0, len(waves), size):
            jobs.append(submit(_play_copies, (policy, env), waves[k : k + size]))
        for job in as_completed([job for job, _ in jobs]):
            advance(sum(episode.length for episode in job.result()))
    except BaseException:
        for _, cancel in jobs:
            cancel()
        raise
    return [episode for job, _ in jobs for episode in job.result()]


def _play_copies(pair: tuple[Any, Any], waves: Iterable[Sequence[Start]]) -> list[Episode]:
    # Copied together, a policy that holds its env holds the copy that is played. Threads need the
    # copy to keep apart, and Ray because it delivers arrays read-only.
    policy, env = copy.deepcopy(pair)
    return _play_waves(policy, env, waves, lambda steps: None)


def _play_waves(
    policy: Any, env: Any, waves: Iterable[Sequence[Start]], advance: Callable[[int], Any]
) -> list[Episode]:
    token = PLAYED.set(grid_of(env))
    try:
        return [episode for wave in waves for episode in _play_wave(policy, env, wave, advance)]
    finally:
        PLAYED.reset(token)


def _play_wave(
    policy: Any, env: Any, wave: Sequence[Start], advance: Callable[[int], Any]
) -> list[Episode]:
    """One episode in a single env, or one in each env of a batch; these all end together."""
    is_batch = isinstance(env, VectorEnv)
    has_agents = any(isinstance(layer, TaskMultiAgentEnv) for layer in layers_of(env))
    padded = [*wave, *[wave[-1]] * (env.num_envs - len(wave))] if is_batch else wave
    seeds, days = (list(part) if is_batch else part[0] for part in zip(*padded, strict=True))
    options = None if wave[0].day_id is None else {"day_id": days}
    observation, info = env.reset(seed=seeds, options=options)
    if not isinstance(info, Mapping):
        raise TypeError(f"evaluate needs the env's info as a dict, got a {type(info).__name__}")
    reset_policy(policy, wave[0].seed)

    act, length, ended = actor_of(policy), 0, False
    sums: dict[str, Any] = dict.fromkeys(
        ("reward", "cost", "selected_constraint_costs", "constraint_costs", "is_safe"), 0
    )
    while not ended:
        observation, reward, *_, terminated, truncated, info = env.step(act(observation, info))
        shared = info.get("final_info", info) if is_batch else info
        if has_agents:
            reward, shared = np.mean(list(reward.values())), next(iter(info.values()))
            terminated, truncated = any(terminated.values()), any(truncated.values())
        for key in sums:
            sums[key] = sums[key] + (reward if key == "reward" else shared[key])
        length, ended = length + 1, bool(np.any(terminated) or np.any(truncated))
        advance(len(wave))

    def part(values: Any, index: int) -> Any:
        return values[index] if is_batch else values

    def named(key: str, index: int) -> dict[str, float]:
        method = f"{key}_names"
        names = next(getattr(layer, method)() for layer in layers_of(env) if hasattr(layer, method))
        return dict(zip(names, part(sums[f"{key}_costs"], index).tolist(), strict=True))

    return [
        Episode(
            start.seed,
            int(part(shared["start_day_id"], k)),
            length,
            float(part(sums["reward"], k)),
            float(part(sums["cost"], k)),
            named("selected_constraint", k),
            named("constraint", k),
            length - int(part(sums["is_safe"], k)),
        )
        for k, start in enumerate(wave)
    ]
