"""Drifting steps, planning copies and MCTS decisions."""

import gymnasium as gym
import numpy as np
import pytest
from peers import play

import powerzoo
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
    "SimpleGrid": (
        wrappers.NSSimpleGridWrapper,
        "gym_simplegrid:SimpleGrid-8x8-v0",
        {"slip_probability": GROWTH},
    ),
}
FADING = {
    "load_scale": GROWTH,
    "battery_capacity_scale": updates.GeometricProgression(ALWAYS, 0.999),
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


def drifting_task(name):
    base = gym.make(f"PowerZoo/{name}-v0")
    offered = wrappers.NSPowerWrapper(base, {}).tunables
    return wrappers.NSPowerWrapper(base, {key: FADING[key] for key in FADING if key in offered})


def test_drifting_power_step(race):
    env = drifting_task("battery_arbitrage")
    actions = np.random.default_rng(0).uniform(-1, 1, (960, 1)).astype(np.float32)
    race(play(env, list(actions)), len(actions))


def copying(env):
    def work():
        for _ in range(100):
            env.get_planning_env()

    return work


@pytest.mark.parametrize("name", SETUPS)
def test_planning_env(race, name):
    race(copying(under_way(make(name))), 100, target=5)


@pytest.mark.parametrize("name", powerzoo.list_public_tasks())
def test_power_planning_env(race, name):
    race(copying(under_way(drifting_task(name))), 100, target=10)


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
