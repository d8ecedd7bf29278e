"""Every task through every interface: whole episodes, resets included, with the full info."""

import copy
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from episodes import random_actions
from networks import random_feeder
from peers import Peer, play, play_agents, play_batch

from powerzoo import wrappers
from powerzoo.tasks import get_task_class, list_tasks, make_task_env, make_task_vec

# In CartPole steps; a task that is not listed has no target.
STEP_TARGETS = {
    "battery_arbitrage": 2,
    "dso": 2,
    "marl_der_arbitrage": 4,
    "marl_ev_v2g": 4,
    "marl_ders_benchmark": 6,
    "dc_scheduling": 2,
    "dc_microgrid": 1,
}
BATCH_TARGETS = {
    "battery_arbitrage": 0.15,
    "dso": 0.15,
    "marl_der_arbitrage": 0.15,
    "marl_ev_v2g": 0.15,
    "marl_ders_benchmark": 0.45,
    "dc_scheduling": 0.15,
    "dc_microgrid": 0.08,
}
FEEDER_TASKS = list(STEP_TARGETS)
TEAMS = [name for name in list_tasks(agent_mode="multi") if name in FEEDER_TASKS]
MODES = [(name, mode) for name in TEAMS for mode in get_task_class(name).supported_modes]


def single(env, count=336):
    return play(env, random_actions(env.action_space, count)), count


def team(env, count=336):
    stacked = random_actions(env.stacked.action_space, count)
    actions = [dict(zip(env.possible_agents, rows, strict=True)) for rows in stacked]
    return play_agents(env, actions), count


def batch(name, n_envs, n_steps=49, threads=1, **kwargs):
    envs = make_task_vec(name, n_envs, threads=threads, **kwargs)
    drawn = random_actions(envs.single_action_space, n_envs * 7)
    drawn = drawn.reshape(7, n_envs, *drawn.shape[1:])
    return play_batch(envs, [drawn[k % 7] for k in range(n_steps)]), n_envs * n_steps


@pytest.mark.parametrize("name", FEEDER_TASKS)
def test_step(race, name):
    race(*single(gym.make(f"PowerZoo/{name}-v0")), target=STEP_TARGETS[name])


@pytest.mark.parametrize("framework", ["auto", "pettingzoo"])
@pytest.mark.parametrize(("name", "mode"), MODES)
def test_agents_step(race, name, mode, framework):
    env = make_task_env(name, framework=framework, obs_mode=mode)
    race(*team(env), target=STEP_TARGETS[name], rounds=9)


@pytest.mark.parametrize("n_agents", [2, 20, 200])
def test_step_for_each_agent(race, n_agents):
    env = make_task_env(
        "marl_der_arbitrage",
        framework="pettingzoo",
        num_batteries=n_agents,
        battery_power_mw=1 / n_agents,
    )
    work, count = team(env, 96)
    race(work, count * n_agents)


@pytest.mark.parametrize("name", FEEDER_TASKS)
def test_batch_of_1024(race, name):
    n_steps = 289 if name == "dc_microgrid" else 49  # an episode and its reset
    race(*batch(name, 1024, n_steps), target=BATCH_TARGETS[name], rounds=9)


@pytest.mark.parametrize("n_envs", [1, 7, 100, 10_240, 65_536])
def test_batch_size(race, n_envs):
    race(*batch("battery_arbitrage", n_envs), rounds=9 if n_envs < 1000 else 3)


@pytest.mark.parametrize("mode", ["SameStep"])
def test_batch_autoreset(race, mode):
    race(*batch("battery_arbitrage", 1024, autoreset_mode=mode), target=0.15, rounds=9)


def test_two_threads(race):
    one_thread = Peer("one thread", *batch("battery_arbitrage", 8192))
    race(*batch("battery_arbitrage", 8192, threads=2), peer=one_thread, target=1 / 1.5, rounds=7)


@pytest.mark.parametrize("n_bus", [100, 1000, 10_000])
def test_step_for_each_bus(race, n_bus):
    work, count = single(make_task_env("battery_arbitrage", case=random_feeder(n_bus, 0)), 48)
    race(work, count * n_bus, rounds=9)


@pytest.mark.parametrize(
    "wrapper",
    [
        "NormalizationWrapper",
        "ForecastWrapper",
        "SafeRLWrapper",
        "CMDPWrapper",
        "GymnasiumSafeWrapper",
        "TaskCMDPWrapper",
    ],
)
def test_wrapped_step(race, wrapper):
    race(*single(getattr(wrappers, wrapper)(make_task_env("battery_arbitrage"))))


def test_dict_step(race):
    env = make_task_env("battery_arbitrage").unwrapped
    actions = [{"battery_0": np.array([a], np.float32)} for a in np.linspace(-1, 1, 336)]
    race(play(env, actions), len(actions))


def test_reset(race):
    env = make_task_env("battery_arbitrage")
    race(lambda: [env.reset() for _ in range(200)], 200)


def test_seeded_reset(race):
    env = make_task_env("battery_arbitrage")
    race(lambda: [env.reset(seed=seed) for seed in range(200)], 200)


@pytest.mark.parametrize("name", list_tasks())
def test_copy(race, name):
    env = gym.make(f"PowerZoo/{name}-v0")
    env.reset(seed=0)
    race(lambda: [copy.deepcopy(env) for _ in range(50)], 50, rounds=9)


@pytest.mark.parametrize("name", list_tasks())
def test_build(race, name):
    race(lambda: make_task_env(name), 1, rounds=5)


@pytest.mark.parametrize(
    "statement", ["import powerzoo", "import powerzoo.tasks", "import gym_simplegrid"]
)
def test_import(race, statement):
    def python(code):
        return lambda: subprocess.run([sys.executable, "-c", code], check=True)

    race(
        python(statement), 1, peer=Peer("import gymnasium", python("import gymnasium"), 1), rounds=5
    )
