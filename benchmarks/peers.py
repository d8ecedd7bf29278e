"""What our code is timed against."""

from collections.abc import Callable
from typing import NamedTuple

import gymnasium as gym
import numpy as np


class Peer(NamedTuple):
    name: str
    work: Callable[[], object]
    units: int  # how many steps or scenarios one call of work does


def play(env, actions):
    """Work that steps a single env through the actions, resetting at each episode's end."""
    env.reset(seed=0)

    def work():
        for action in actions:
            result = env.step(action)
            if result[-3] or result[-2]:
                env.reset()

    return work


def play_agents(env, actions):
    """Work that steps a multi-agent env of either framework through the actions."""
    env.reset(seed=0)
    first = env.possible_agents[0]

    def work():
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated[first] or truncated[first]:
                env.reset()

    return work


def play_batch(envs, actions):
    """Work that steps an autoresetting vector env through the actions."""
    envs.reset(seed=0)

    def work():
        for action in actions:
            envs.step(action)

    return work


def cartpole():
    actions = np.random.default_rng(0).integers(2, size=1000).tolist()
    return Peer("C", play(gym.make("CartPole-v1").unwrapped, actions), len(actions))
