"""Every task through every interface: whole episodes, resets included, with the full info."""

import copy
import subprocess
import sys
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from episodes import random_actions
from networks import random_feeder
from peers import Peer, play, play_agents, play_batch
from reference import published

from powerzoo import wrappers
from powerzoo.tasks import get_task_class, list_tasks, make_task, make_task_env, make_task_vec

# In CartPole steps; a task that is not listed has no target.
STEP_TARGETS = {
    "battery_arbitrage": 2,
    "dso": 2,
    "marl_der_arbitrage": 4,
    "marl_ev_v2g": 4,
    "marl_ders_benchmark": 6,
    "dc_scheduling": 2,
    "dc_microgrid": 1,
    "marl_opf": 4,
    "marl_uc": 4,
    "opf_118": 16,
    "gencos_bidding": 15,
}
BATCH_TARGETS = {
    "battery_arbitrage": 0.15,
    "dso": 0.15,
    "marl_der_arbitrage": 0.15,
    "marl_ev_v2g": 0.15,
    "marl_ders_benchmark": 0.45,
    "dc_scheduling": 0.15,
    "dc_microgrid": 0.08,
    "marl_opf": 0.08,
    "marl_uc": 0.08,
    "opf_118": 2,
}
# The others only run for longer, or under another name.
TASKS = [name for name in list_tasks() if not name.endswith(("_7d", "_safe"))]
TEAMS = [name for name in list_tasks(agent_mode="multi") if name in TASKS]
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


@pytest.mark.parametrize("name", TASKS)
def test_step(race, name):
    race(*single(gym.make(f"PowerZoo/{name}-v0")), target=STEP_TARGETS.get(name), rounds=9)


@pytest.mark.parametrize("framework", ["auto", "pettingzoo"])
@pytest.mark.parametrize(("name", "mode"), MODES)
def test_agents_step(race, name, mode, framework):
    env = make_task_env(name, framework=framework, obs_mode=mode)
    race(*team(env), target=STEP_TARGETS.get(name), rounds=9)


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


@pytest.mark.parametrize("name", TASKS)
def test_batch_of_1024(race, name):
    n_steps = make_task(name).n_steps + 1  # an episode and its reset
    rounds = 1 if name == "gencos_bidding" else 7
    race(*batch(name, 1024, n_steps), target=BATCH_TARGETS.get(name), rounds=rounds)


@pytest.mark.parametrize("n_envs", [1, 7, 100, 10_240, 65_536])
def test_batch_size(race, n_envs):
    race(*batch("battery_arbitrage", n_envs), rounds=9 if n_envs < 1000 else 3)


def test_batch_with_same_step_reset(race):
    race(*batch("battery_arbitrage", 1024, autoreset_mode="SameStep"), target=0.15, rounds=9)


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
@pytest.mark.parametrize("n_bus", [33, 330])
def test_wrapped_step(race, wrapper, n_bus):
    env = make_task_env("battery_arbitrage", case=random_feeder(n_bus, 0))
    race(*single(getattr(wrappers, wrapper)(env)), rounds=9)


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


@pytest.mark.parametrize("name", TASKS)
def test_copy(race, name):
    env = gym.make(f"PowerZoo/{name}-v0")
    env.reset(seed=0)
    race(lambda: [copy.deepcopy(env) for _ in range(50)], 50, rounds=9)


@pytest.mark.parametrize("name", TASKS)
def test_build(race, name):
    race(lambda: make_task_env(name), 1, rounds=5)


def ten_times(name):
    """The keywords of a task with about ten times its buses, devices or jobs."""
    if name == "dc_microgrid":
        often = [{"arrival_interval_hours": hours} for hours in (2 / 30, 1 / 30)]
        return {"n_gpus": 10_000, "max_jobs": 480, "train_cfg": often[0], "finetune_cfg": often[1]}
    if name in ("marl_opf", "marl_uc", "gencos_bidding", "atomic_transmission_grid"):
        return {"case": published("57")}
    if name in ("opf_118", "comparison_tso_centralized"):
        return {"case": published("pglib 1354_pegase")}
    devices = {
        "dso": {"num_flexloads": 60},
        "marl_der_arbitrage": {"num_batteries": 30, "battery_power_mw": 0.06},
        "joint_trans_dist": {"num_batteries": 30, "battery_power_mw": 0.06},
        "marl_ev_v2g": {"num_evs": 50},
        "marl_ders_benchmark": {"num_batteries": 40, "num_pv": 40, "num_flexloads": 40},
    }
    n_bus = 1410 if name == "marl_ders_benchmark" else 330
    return {"case": random_feeder(n_bus, 0), **devices.get(name, {})}


@pytest.mark.parametrize("work", ["build", "reset", "step", "copy"])
@pytest.mark.parametrize("name", TASKS)
def test_ten_times(race, name, work):
    build = partial(make_task_env, name, framework="gymnasium", **ten_times(name))
    env = build()
    env.reset(seed=0)
    works = {
        "build": (build, 1),
        "reset": (lambda: [env.reset() for _ in range(20)], 20),
        "step": single(env, 96),
        "copy": (lambda: [copy.deepcopy(env) for _ in range(20)], 20),
    }
    race(*works[work], rounds=3)


@pytest.mark.parametrize(
    "statement",
    ["import powerzoo", "import powerzoo.tasks", "import ns_gym", "import gym_simplegrid"],
)
def test_import(race, statement):
    def python(code):
        return lambda: subprocess.run([sys.executable, "-c", code], check=True)

    race(
        python(statement), 1, peer=Peer("import gymnasium", python("import gymnasium"), 1), rounds=5
    )
