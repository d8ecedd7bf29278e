"""Drifting steps, planning copies and MCTS decisions."""

import gymnasium as gym
import numpy as np
import pytest
from peers import play

from ns_gym import update_functions as updates
from ns_gym import wrappers
from ns_gym.benchmark_algorithms import MCTS
from ns_gym.schedulers import ContinuousScheduler

ALWAYS = ContinuousScheduler()
# Each moves its parameter at every step of an episode of any length.
GROWTH = updates.IncrementUpdate(ALWAYS, 0.001)
SLIPPAGE = updates.DistributionDecrementUpdate(ALWAYS, 0.0001)

SETUPS = {
    "CartPole": (wrappers.NSClassicControlWrapper, "CartPole-v1", {"masspole": GROWTH}),
    "FrozenLake": (wrappers.NSFrozenLakeWrapper, "FrozenLake-v1", {"P": SLIPPAGE}),
    "Cliff": (wrappers.NSCliffWalkingWrapper, "CliffWalking-v1", {"P": SLIPPAGE}),
    "Bridge": (wrappers.NSBridgeWrapper, "ns_gym/Bridge-v0", {"P": SLIPPAGE}),
}


def make(name, **options):
    wrapper, env_id, functions = SETUPS[name]
    return wrapper(gym.make(env_id), functions, **options)


def under_way(env):
    """The env one step into an episode, so that its parameters have moved."""
    env.reset(seed=0)
    env.action_space.seed(0)
    env.step(env.action_space.sample())
    return env


@pytest.mark.parametrize(
    ("name", "target"), [("CartPole", 1.9), ("FrozenLake", 1.9), ("Cliff", 1.9), ("Bridge", None)]
)
def test_drifting_step(race, name, target):
    env = make(name, change_notification=True, delta_change_notification=True)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=1000).tolist()
    race(play(env, actions), len(actions), target=target)


@pytest.mark.parametrize("name", SETUPS)
def test_planning_env(race, name):
    env = under_way(make(name))

    def work():
        for _ in range(200):
            env.get_planning_env()

    race(work, 200, target=5)


@pytest.mark.parametrize(
    ("name", "decisions", "target"),
    [("CartPole", 1, 5000), ("FrozenLake", 50, 20), ("Cliff", 50, None)],
)
def test_mcts_decision(race, name, decisions, target):
    options = {"initial_prob_dist": [0.8, 0.1, 0.1]} if name == "FrozenLake" else {}
    env = make(name, **options)
    observation, _ = env.reset(seed=0)
    agent = MCTS(env, observation, d=50, m=100, c=1.4, gamma=0.99)

    def work():
        for _ in range(decisions):
            agent.act(observation, env.get_planning_env())

    race(work, decisions, target=target)
