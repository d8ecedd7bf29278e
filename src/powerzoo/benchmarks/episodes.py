"""Plays episodes in any view of an env, here or on an executor."""

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor, Future, as_completed
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import VectorEnv

from powerzoo.benchmarks.scene import PLAYED, grid_of, layers_of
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
    _actor(policy)
    width = env.num_envs if isinstance(env, VectorEnv) else 1
    waves = [starts[k : k + width] for k in range(0, len(starts), width)]
    if executor is None:
        return _play_waves(policy, env, waves, advance)
    submit, size = _submitter(executor), -(-len(waves) // MAX_JOBS)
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


def _submitter(executor: Any) -> Callable[..., tuple[Future[list[Episode]], Callable[[], Any]]]:
    """What starts a job, and gives its future and the way to call it off."""
    if isinstance(executor, Executor):
        return lambda *call: (job := executor.submit(*call), job.cancel)
    if getattr(executor, "__name__", executor) != "ray":
        raise TypeError(
            f"executor must be a concurrent.futures executor or 'ray', got {executor!r}"
        )
    import ray

    if not ray.is_initialized():  # Ray would start itself, and listen on every interface
        raise RuntimeError("executor='ray' needs a running Ray: call ray.init() first")

    def submit(work: Callable[..., Any], *arguments: Any) -> Any:
        job = ray.remote(work).remote(*arguments)
        return job.future(), partial(ray.cancel, job)

    return submit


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
    _reset(policy, wave[0].seed)

    act, length, ended = _actor(policy), 0, False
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
        names = part(shared[f"{key}_names"], index)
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


def _actor(policy: Any) -> Callable[[Any, Mapping[str, Any]], Any]:
    if isinstance(policy, type):
        raise TypeError(f"the policy is the class {policy.__name__}: pass an instance of it")
    if hasattr(policy, "predict") and not hasattr(policy, "act"):
        return partial(_predict, policy)
    act = getattr(policy, "act", policy)
    if not callable(act):
        raise TypeError(
            f"a policy has act(obs, info) or predict(obs), or is a function of obs; got {policy!r}"
        )
    for second in list(_parameters(act).values())[1:2]:
        is_required = second.default is second.empty and second.kind < second.VAR_POSITIONAL
        if is_required or second.name == "info":
            return act  # type: ignore[no-any-return]
    return lambda observation, info: act(observation)


def _predict(model: Any, observation: Any, info: Mapping[str, Any]) -> Any:
    """Stable-Baselines3's way. A model with one agent's spaces acts for every agent."""
    if isinstance(observation, Mapping) and isinstance(next(iter(info.values())), Mapping):
        actions = _predict(model, np.stack(list(observation.values())), {})
        return dict(zip(observation, actions, strict=True))
    shape = getattr(getattr(model, "observation_space", None), "shape", None)
    if not shape or np.ndim(observation) <= len(shape) + 1:
        return model.predict(observation, deterministic=True)[0]
    actions = model.predict(observation.reshape(-1, *shape), deterministic=True)[0]
    return actions.reshape(*observation.shape[: -len(shape)], *actions.shape[1:])


def _reset(policy: Any, seed: int) -> None:
    if reset := getattr(policy, "reset", None):
        reset(**{"seed": seed} if "seed" in _parameters(reset) else {})


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # a compiled function, which does not tell
        return {}
