"""``gym_simplegrid`` through each of its interfaces, on a small map and a huge one."""

import copy
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from peers import Peer, play, play_batch

from gym_simplegrid import MAP_8x8, SimpleGridEnv, generate_random_map
from gym_simplegrid.grid import GridModel

STEP_TARGET_C = 0.16
BATCH_TARGET_C = 0.0013
SIDES = [8, 2000]


@cache
def model(side):
    return GridModel(MAP_8x8 if side == 8 else generate_random_map(side, seed=0))


def random_actions(*shape):
    return np.random.default_rng(0).integers(4, size=shape)


def repeat(call, times):
    def work():
        for _ in range(times):
            call()

    return work


def started(side, **kwargs):
    env = SimpleGridEnv(model(side), **kwargs)
    env.reset(seed=0)
    return env


@pytest.mark.parametrize("slip", [0.0, 0.2])
@pytest.mark.parametrize("side", SIDES)
def test_grid_step(race, side, slip):
    env = gym.make("SimpleGrid-v0", obstacle_map=model(side), slip_probability=slip)
    race(play(env, random_actions(10_000).tolist()), 10_000, target=STEP_TARGET_C)


def test_grid_step_numpy_actions(race):
    env = gym.make("SimpleGrid-8x8-v0")
    race(play(env, list(random_actions(10_000))), 10_000, target=STEP_TARGET_C)


def test_grid_step_own_reward(race):
    class Costly(SimpleGridEnv):
        def get_reward(self, x, y):
            return super().get_reward(x, y) - 0.1

    env = gym.wrappers.TimeLimit(Costly("8x8"), 200)
    race(play(env, random_actions(5000).tolist()), 5000)


@pytest.mark.parametrize("slip", [0.0, 0.2])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("side", SIDES)
def test_grid_batch_4096(race, side, mode, slip):
    envs = gym.make_vec(
        "SimpleGrid-v0", 4096, obstacle_map=model(side), autoreset_mode=mode, slip_probability=slip
    )
    actions = random_actions(402, 4096)
    race(play_batch(envs, list(actions)), actions.size, target=BATCH_TARGET_C)


@pytest.mark.parametrize("num_envs", [None, 4096], ids=["single", "batch"])
def test_grid_2000_against_8(race, num_envs):
    actions = random_actions(402, num_envs) if num_envs else random_actions(10_000)

    def work(side):
        if num_envs:
            envs = gym.make_vec("SimpleGrid-v0", num_envs, obstacle_map=model(side))
            return play_batch(envs, list(actions))
        return play(gym.make("SimpleGrid-v0", obstacle_map=model(side)), actions.tolist())

    race(work(2000), actions.size, peer=Peer("8 x 8", work(8), actions.size))


@pytest.mark.parametrize("num_envs", [1, 16, 256, 65_536])
def test_grid_batch_size(race, num_envs):
    actions = random_actions(402, num_envs).astype(np.int8 if num_envs > 4096 else np.int64)
    envs = gym.make_vec("SimpleGrid-8x8-v0", num_envs)
    race(play_batch(envs, list(actions)), actions.size, rounds=7)


@pytest.mark.parametrize("seed", [None, 0])
def test_grid_batch_reset(race, seed):
    envs = gym.make_vec("SimpleGrid-8x8-v0", 4096)
    race(repeat(lambda: envs.reset(seed=seed), 10), 10 * 4096)


@pytest.mark.parametrize(
    "options", [None, {"start_loc": 0, "goal_loc": 63}], ids=["drawn", "given"]
)
def test_grid_reset(race, options):
    env = gym.make("SimpleGrid-8x8-v0")
    race(repeat(lambda: env.reset(options=options), 1000), 1000)


@pytest.mark.parametrize("side", SIDES)
def test_grid_deepcopy(race, side):
    env = started(side)
    race(repeat(lambda: copy.deepcopy(env), 500), 500)


@pytest.mark.parametrize("side", SIDES)
def test_grid_table_row(race, side):
    env = started(side, slip_probability=0.2)
    race(repeat(lambda: env.P[env.s][0], 1000), 1000)


@pytest.mark.parametrize("mode", ["rgb_array", "ansi"])
def test_grid_render(race, mode):
    race(repeat(started(8, render_mode=mode).render, 200), 200)


def test_grid_generate_2000(race):
    race(lambda: generate_random_map(2000, seed=0), 1, rounds=3)


def test_grid_build_2000(race):
    rows = generate_random_map(2000, seed=0)
    race(lambda: gym.make("SimpleGrid-v0", obstacle_map=rows).reset(), 1, rounds=3)


def test_grid_shortest_path_2000(race):
    race(lambda: model(2000).shortest_path(0, 2000**2 - 1), 1, rounds=3)


@pytest.mark.parametrize(("side", "slip"), [(8, 0.2), (200, 0.2), (2000, 0.0)])
def test_grid_solve(race, side, slip):
    race(lambda: started(side, slip_probability=slip).P.solve(0.99), 1, rounds=3)
