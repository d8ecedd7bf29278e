"""Carries what wrappers do to a team's reward over to the reward of each of its agents."""

from itertools import takewhile
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorRewardWrapper

from powerzoo._types import Floats
from powerzoo.envs.any_batch import AnyBatch, wrappers_of
from powerzoo.envs.vector import BatchEnv
from powerzoo.tasks.adapters import StackedAgents

_ROUNDING = 1e-6  # of an env's largest reward; a wrapper may have cast to float32


class TeamRewards:
    """Wrappers change a step's reward, which is the agents' mean, and leave the info's as it was.

    Agents that share one reward get the changed one. Otherwise each agent's own reward is put
    through the wrappers' functions. So is the mean, which must come out as the step returned it.

    Args:
        members: the batch's single envs, as ``members_of`` gives them.
    """

    def __init__(self, batch: AnyBatch, members: list[Any]) -> None:
        self._core = batch.unwrapped
        self._is_bare = type(batch) is BatchEnv
        # Both from the inside out, as a reward passes them.
        self._of_batch = list(wrappers_of(batch))[::-1]
        self._of_members = [
            list(takewhile(lambda w: not isinstance(w, StackedAgents), wrappers_of(member)))[::-1]
            for member in members
        ]

    def of_agents(self, team: Any, own: Floats) -> Floats:
        """``(n_envs, n_agents)``, from the step's rewards and the info's ``agent_rewards``."""
        if self._is_bare:
            return own
        if (own == own[:, :1]).all():
            return np.repeat(np.reshape(team, (-1, 1)), own.shape[1], axis=1)
        rewards = self._through_batch(self._through_members(np.column_stack([own.mean(1), own])))
        if (np.abs(rewards[:, 0] - team) > _ROUNDING * np.abs(rewards).max(axis=1)).any():
            raise ValueError(
                f"{' or '.join(self._suspects())} changes the team's reward in a way that cannot "
                "be repeated for each agent's own: change info['agent_rewards'] along with it, "
                "or wrap the VecEnv that to_sb3 returns"
            )
        return rewards[:, 1:]

    def _through_members(self, rewards: Floats) -> Floats:
        in_workers = None
        for env, wrappers in enumerate(self._of_members):
            for wrapper in wrappers:
                if isinstance(wrapper, gym.RewardWrapper):
                    rewards[env] = [_aside(wrapper.reward, r) for r in rewards[env].tolist()]
                elif isinstance(wrapper, gym.wrappers.NormalizeReward):
                    if isinstance(self._core, AsyncVectorEnv):  # whose twins take no steps
                        in_workers = in_workers or self._core.get_attr("return_rms")
                        wrapper.return_rms = in_workers[env]
                    rewards[env] /= _spread(wrapper)
        return rewards

    def _through_batch(self, rewards: Floats) -> Floats:
        for wrapper in self._of_batch:
            if isinstance(wrapper, VectorRewardWrapper):
                # An agent at a time, as the function expects a reward for each env.
                rewards = np.column_stack([_aside(wrapper.rewards, r.copy()) for r in rewards.T])
            elif isinstance(wrapper, gym.wrappers.vector.NormalizeReward):
                rewards = rewards / _spread(wrapper)
        return rewards

    def _suspects(self) -> list[str]:
        layers = [*(w for own in self._of_members for w in own), self._core, *self._of_batch]
        return [
            kind.__name__
            for kind in dict.fromkeys(map(type, layers))
            if kind not in (SyncVectorEnv, AsyncVectorEnv)
            and not kind.__module__.startswith("powerzoo.")
        ]


def _aside(method: Any, reward: Any) -> Any:
    """A call that the wrapper does not count, in case it follows a schedule."""
    state = vars(method.__self__)
    before = state.copy()
    changed = method(reward)
    state.clear()
    state.update(before)
    return changed


def _spread(normaliser: Any) -> float:
    """What a ``NormalizeReward`` has divided the last step's reward by."""
    return float(np.sqrt(normaliser.return_rms.var + normaliser.epsilon))
