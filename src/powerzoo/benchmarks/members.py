"""Plays a baseline in a sync batch, whose envs each have a state of their own to read."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv

from powerzoo.benchmarks.layers import Member
from powerzoo.benchmarks.policies import Baseline, baseline
from powerzoo.envs.any_batch import info_by_env

_CLOCK_KEYS = ("episode_step", "start_day_id")  # by which a baseline knows its own env


class _BaselineByMember:
    def __init__(self, baselines: list[Baseline]) -> None:
        self._baselines = baselines

    def act(self, obs: Any, info: Mapping[str, Any]) -> Any:
        infos = info_by_env(dict(info), _CLOCK_KEYS, len(self._baselines))
        pairs = zip(self._baselines, infos, strict=True)
        return np.stack([policy.act(None, own) for policy, own in pairs])


def baseline_for(policy: str | Baseline, views: list[Any]) -> Any:
    """A baseline, or one of its kind, made anew for the env that ``views_of`` gave these of."""
    is_by_member = isinstance(views[0], Member)
    if is_by_member and isinstance(views[0].batch.unwrapped, AsyncVectorEnv):
        raise TypeError(
            "a baseline reads its envs' state, which an async batch keeps in other processes: "
            "use a native or a sync batch"
        )
    made = [baseline(policy, v) if isinstance(policy, str) else policy.for_env(v) for v in views]
    return _BaselineByMember(made) if is_by_member else made[0]
