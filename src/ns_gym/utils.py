"""Small helpers for agents and experiments."""

import math
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ns_gym import _check
from ns_gym._config import parse_config
from ns_gym._distributions import as_distribution, pick, wasserstein_distance
from ns_gym.base.observation import bare_state
from ns_gym.base.reward import Reward

__all__ = [
    "categorical_sample",
    "n_choose_k",
    "neural_network_checker",
    "parse_config",
    "state_action_update",
    "type_mismatch_checker",
    "wasserstein_distance",
]


def type_mismatch_checker(observation: Any = None, reward: Any = None) -> tuple[Any, Any]:
    """The base env's observation and reward, whether or not a drifting env has wrapped them."""
    return bare_state(observation), reward.reward if isinstance(reward, Reward) else reward


def categorical_sample(probs: ArrayLike, rng: np.random.Generator | None = None) -> int:
    """An index drawn by its weight. Without ``rng`` it follows ``np.random.seed``."""
    if not isinstance(rng, np.random.Generator | None):
        raise TypeError(f"rng must be a NumPy Generator, got {type(rng).__name__}")
    return pick(probs, (np.random if rng is None else rng).random())


def n_choose_k(n: int, k: int) -> int:
    """The binomial coefficient, for ``n`` up to 100,000."""
    return math.comb(_check.integer(n, "n", 0, 100_000), _check.integer(k, "k", 0))


def state_action_update(transitions: list[Any], new_probs: Sequence[float]) -> list[Any]:
    """Give a list of ``(probability, next state, ...)`` new probabilities, in place."""
    probabilities = as_distribution(new_probs, "new_probs", len(transitions))
    transitions[:] = [(p, *old[1:]) for p, old in zip(probabilities, transitions, strict=True)]
    return transitions


def neural_network_checker(agent_device: Any, obs: Any) -> Any:
    """The bare state as a torch tensor on the device: float32, unless it is a tensor already."""
    torch, state = import_module("torch"), bare_state(obs)
    if isinstance(state, torch.Tensor):
        return state.to(agent_device)
    return torch.tensor(np.asarray(state), dtype=torch.float32, device=agent_device)
