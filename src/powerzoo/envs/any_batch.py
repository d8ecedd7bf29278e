"""Drives any Gymnasium ``VectorEnv``: native, sync or async, with wrappers around it or inside."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

from powerzoo._types import Info
from powerzoo.envs.sync_vector import OneByOne

AnyBatch = VectorEnv[Any, Any, Any]

FINAL_KEYS = ("final_obs", "_final_obs", "final_info", "_final_info")
_RUNNING_SUMS = ("episode_start_times", "episode_returns", "episode_lengths", "accumulated_reward")


def wrappers_of(env: Any) -> Iterator[Any]:
    """Those of a single env or of a batch, from the outside in."""
    while isinstance(env, gym.Wrapper | VectorWrapper):
        yield env
        env = env.env


def members_of(batch: AnyBatch) -> list[Any]:
    """The single envs of a sync batch, or new ones like those of an async batch's workers.

    A native batch has none.
    """
    core = batch.unwrapped
    if not isinstance(core, AsyncVectorEnv):
        return list(core.envs) if isinstance(core, SyncVectorEnv) else []
    twins = []
    for make in core.env_fns:
        with closing(make()) as twin:
            twins.append(twin)
    return twins


def autoreset_mode_of(batch: AnyBatch) -> AutoresetMode:
    """Its own attribute comes first: on Gymnasium 1.2.2, sync batches share their metadata."""
    declared = batch.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    return AutoresetMode(getattr(batch.unwrapped, "autoreset_mode", declared))


def reset_batch(batch: AnyBatch, seed: Any, options: Info | None) -> tuple[Any, Info]:
    """``batch.reset``, where the option ``day_id`` may be a list with a day for each env."""
    core, days = batch.unwrapped, (options or {}).get("day_id", 0)
    shares_options = isinstance(core, SyncVectorEnv | AsyncVectorEnv)
    if not shares_options or isinstance(core, OneByOne) or np.ndim(days) == 0:
        observations, info = batch.reset(seed=seed, options=options)
        return observations, checked_info(info)
    first, *others = dict.fromkeys(days)
    observations, info = reset_batch(batch, seed, {**(options or {}), "day_id": first})
    for day in others:
        mask = np.equal(days, day)
        own_options = {**(options or {}), "day_id": day, "reset_mask": mask}
        observations, own = batch.reset(seed=seed, options=own_options)
        info = overlaid(info, own, mask)
    return observations, info


def reset_some(batch: AnyBatch, mask: Any) -> tuple[Any, Info]:
    """Reset the envs of ``mask``, and keep the others' running sums, which wrappers would clear."""
    kept = []
    for wrapper in () if mask.all() else wrappers_of(batch):
        if isinstance(wrapper, gym.wrappers.vector.NormalizeObservation):
            raise ValueError(
                "Gymnasium's vector NormalizeObservation cannot reset only the envs that have "
                "ended: normalise each single env, or use Stable-Baselines3's VecNormalize"
            )
        kept += [(wrapper, k, v.copy()) for k, v in vars(wrapper).items() if k in _RUNNING_SUMS]
    first = batch.reset(options={"reset_mask": mask.copy()})
    for wrapper, name, before in kept:
        getattr(wrapper, name)[~mask] = before[~mask]
    return first


def checked_info(info: Any) -> Any:
    if not isinstance(info, Mapping):
        raise TypeError(f"the env's info must be a dict, got a {type(info).__name__}")
    return info


def info_of_step(info: Info) -> Info:
    """The step's own info, where a same-step autoreset has put an ended env's into final_info."""
    if "final_info" not in info:
        return info
    running = {key: values for key, values in info.items() if key not in FINAL_KEYS}
    return overlaid(running, info["final_info"], info["_final_info"])


def info_by_env(info: Info, keys: Any, num_envs: int, copies: int = 1) -> list[Info]:
    """Dicts for each env in turn, with those of the ``keys`` that the env has reported."""
    infos: list[Info] = [{} for _ in range(num_envs * copies)]
    for key in keys:
        if key not in info:
            continue
        if isinstance(values := info[key], dict):
            values = info_by_env(values, info_keys_of(values), num_envs, copies)
        else:
            values = np.asarray(values).repeat(copies, axis=0)
            values = values.tolist() if values.ndim == 1 else values
        for own, value in zip(infos, values, strict=True):
            own[key] = value
        present = info.get(f"_{key}")
        if present is not None and np.count_nonzero(present) < num_envs:
            for slot in np.flatnonzero(~np.repeat(present, copies)).tolist():
                del infos[slot][key]
    return infos


def info_keys_of(info: Info) -> list[str]:
    """All but the masks, and what an autoreset adds."""
    return [key for key in info if not key.startswith("_") and key not in FINAL_KEYS]


def overlaid(info: Info, other: Info, mask: Any) -> Info:
    """``info``, with the entries of ``other`` for the envs of ``mask``."""
    merged = dict(info)
    for key, values in other.items():
        if isinstance(values, dict):
            merged[key] = overlaid(info.get(key, {}), values, mask)
        else:
            own: Any = info.get(key, values)
            merged[key] = np.where(mask, values.T, own.T).T
    return merged
