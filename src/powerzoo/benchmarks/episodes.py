"""Plays episodes in any view of an env, here or on an executor."""

import copy
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import as_completed
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from powerzoo._types import Info
from powerzoo.benchmarks.acting import actor_of, reset_policy
from powerzoo.benchmarks.executors import submitter
from powerzoo.benchmarks.layers import grid_of, layers_of, views_of
from powerzoo.benchmarks.scene import PLAYED
from powerzoo.envs.any_batch import (
    autoreset_mode_of,
    checked_info,
    info_of_step,
    overlaid,
    reset_batch,
)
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
    view = views_of(env)[0]
    token = PLAYED.set(grid_of(view))
    try:
        return [e for wave in waves for e in _play_wave(policy, env, view, wave, advance)]
    finally:
        PLAYED.reset(token)


def _play_wave(
    policy: Any, env: Any, view: Any, wave: Sequence[Start], advance: Callable[[int], Any]
) -> list[Episode]:
    """One episode in a single env, or one in each env of a batch."""
    is_batch = isinstance(env, VectorEnv)
    has_agents = any(isinstance(layer, TaskMultiAgentEnv) for layer in layers_of(view))
    observation, info = _begin(env, wave)
    reset_policy(policy, wave[0].seed)
    act, length = actor_of(policy), 0
    sums: dict[str, Any] = dict.fromkeys(
        ("reward", "cost", "selected_constraint_costs", "constraint_costs", "is_safe"), 0
    )
    selected_names = _ask(view, "selected_constraint_names")
    all_names = _ask(view, "constraint_names")

    def so_far(day_ids: Any) -> list[Episode]:
        rows = [np.asarray(v if is_batch else [v]).tolist() for v in (day_ids, *sums.values())]
        return [
            Episode(
                start.seed,
                int(day_id),
                length,
                float(reward),
                float(cost),
                dict(zip(selected_names, selected, strict=True)),
                dict(zip(all_names, every, strict=True)),
                length - int(safe),
            )
            for start, day_id, reward, cost, selected, every, safe in zip(wave, *rows, strict=False)
        ]

    episodes: dict[int, Episode] = {}
    while len(episodes) < len(wave):
        observation, reward, *_, terminated, truncated, info = env.step(act(observation, info))
        shared = info_of_step(info) if is_batch else info
        if has_agents:
            reward, shared = np.mean(list(reward.values())), next(iter(info.values()))
            terminated, truncated = any(terminated.values()), any(truncated.values())
        for key in sums:
            sums[key] = sums[key] + (reward if key == "reward" else shared[key])
        length += 1
        advance(len(wave) - len(episodes))
        # Under a wrapper the envs of a batch may end apart; what one plays after that is left out.
        if (ended := np.logical_or(terminated, truncated)).any():
            for index, episode in enumerate(so_far(shared["start_day_id"])):
                if ended.item(index):
                    episodes.setdefault(index, episode)
            if len(episodes) < len(wave) and autoreset_mode_of(env) is AutoresetMode.DISABLED:
                observation, fresh = env.reset(options={"reset_mask": ended.copy()})
                info = overlaid(info, fresh, ended)
    return [episodes[index] for index in range(len(wave))]


def _begin(env: Any, wave: Sequence[Start]) -> tuple[Any, Info]:
    has_days = wave[0].day_id is not None
    if isinstance(env, VectorEnv):
        padded = [*wave, *[wave[-1]] * (env.num_envs - len(wave))]
        seeds, days = map(list, zip(*padded, strict=True))
        return reset_batch(env, seeds, {"day_id": days} if has_days else None)
    options = {"day_id": wave[0].day_id} if has_days else None
    observation, info = env.reset(seed=wave[0].seed, options=options)
    return observation, checked_info(info)


def _ask(view: Any, method: str) -> Any:
    """The answer of the outermost layer that has this method."""
    return next(getattr(layer, method)() for layer in layers_of(view) if hasattr(layer, method))
