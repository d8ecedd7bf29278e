"""Where an episode's random numbers come from: a seed, an assigned generator, or entropy."""

import copy
import multiprocessing
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from devices import BATTERY, Heater
from grids import ONE_BY_ONE

from powerzoo import make_task_env, make_task_vec
from powerzoo.envs import BatteryEnv, DistGridEnv, PowerEnv
from powerzoo.envs.market import BidBasedMarketEnv
from powerzoo.envs.microgrid import DCMicrogridEnv

TASK, TEAM = "battery_arbitrage", "marl_der_arbitrage"


def with_new_profiles():
    env = DCMicrogridEnv()
    env.set_profiles(cpu=[0.5])
    return env


VIEWS = {
    "grid": DistGridEnv,
    "scenario": partial(PowerEnv, {"resources": [BATTERY]}),
    "flat": partial(make_task_env, TASK),
    "gym.make": partial(gym.make, f"PowerZoo/{TEAM}-v0"),
    "by agent": partial(make_task_env, TEAM),
    "pettingzoo": partial(make_task_env, TEAM, framework="pettingzoo"),
    "market": BidBasedMarketEnv,
    "microgrid": DCMicrogridEnv,
    "new profiles": with_new_profiles,
    "batch": partial(make_task_vec, TASK, 3),
    "one by one": partial(make_task_vec, ONE_BY_ONE, 3),
    "device": BatteryEnv,
}
every_view = pytest.mark.parametrize("make", VIEWS.values(), ids=VIEWS)
LARGE_SEEDS = [2**53 + 1, 2**53 + 2**52, 2**54, 2**63, 2**64 + 1, 2**128, 10**400]


def starts(env, seed=None):
    """The days of six episodes, or a device's first charges, which no two streams will share."""
    seen = []
    for own in (seed, *[None] * 5):
        if isinstance(env, BatteryEnv):
            seen.append(env.reset(seed=own, options={"randomize_soc": True})[1]["soc"])
        else:
            info = env.reset(seed=own)[1]
            seen += np.ravel(info.get("bat_0", info)["start_day_id"]).tolist()
    return tuple(seen)


def copies(env):
    return [copy.deepcopy(env), copy.deepcopy(env)] + [
        pickle.loads(pickle.dumps(env)) for _ in range(2)
    ]


@every_view
def test_copies_made_before_the_first_reset_differ_and_later_ones_replay(make):
    env = make()
    if isinstance(env, BatteryEnv):
        env.status()  # which builds its state
    if isinstance(env, DistGridEnv):
        env.state()
    assert len({starts(twin) for twin in (*copies(env), env)}) == 5
    assert len({starts(twin) for twin in (*copies(env), env)}) == 1


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="it forks")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_forks_of_an_env_that_was_never_reset_differ():
    env = make_task_env(TASK)
    envs = gym.vector.AsyncVectorEnv([lambda: env] * 2, context="fork")
    try:
        days = starts(envs)
    finally:
        envs.close()
    assert days[::2] != days[1::2]


@pytest.mark.parametrize("make", [Heater, DistGridEnv])
def test_a_generator_that_was_used_before_the_first_reset_does_not_tie_copies(make):
    env = make()
    env.np_random.random()
    twins = copies(env)
    for twin in twins:
        twin.reset()
    assert len({twin.np_random.random() for twin in twins}) == 4


def test_python_devices_of_copies_get_their_own_noise():
    twins = copies(make_task_env({"resources": [{"type": Heater, "bus_id": 2}]}))
    for twin in twins:
        twin.reset(options={"day_id": 0})
        twin.step([0.5])
    assert len({twin.resources["heater_0"].celsius for twin in twins}) == 4


def test_a_seed_outlasts_a_change_of_devices_or_of_profiles():
    grid, plant, unchanged = DistGridEnv(), DCMicrogridEnv(), DCMicrogridEnv()
    for env in (grid, plant, unchanged):
        env.reset(seed=3)
    BatteryEnv(parent=grid, bus_id=2)
    assert len({starts(twin) for twin in copies(grid)}) == 1
    plant.set_profiles(cpu=[0.5])
    assert (starts(plant), plant.np_random_seed) == (starts(unchanged), 3)


@pytest.mark.parametrize("view", ["flat", "by agent", "batch"])
def test_the_seed_that_was_drawn_replays_the_run(view):
    env = VIEWS[view]()
    assert starts(env) == starts(env, env.np_random_seed)


@every_view
def test_an_assigned_generator_picks_the_days_until_a_seed_is_given(make):
    def drawn_from(env, seed):
        env.np_random = np.random.default_rng(seed)
        return starts(env)

    env = make()
    first, seeded = drawn_from(env, 0), starts(env, 5)
    assert first == drawn_from(make(), 0) == drawn_from(env, 0) != drawn_from(env, 1)
    assert len(set(first)) > 1
    assert seeded == starts(make(), 5)


def test_both_kinds_of_batch_take_generators_alike():
    native, one_by_one = make_task_vec({"resources": [BATTERY]}, 3), VIEWS["one by one"]()
    for envs in (native, one_by_one):
        envs.np_random = np.random.default_rng(0)
    assert starts(native) == starts(one_by_one)
    assert starts(native, [4, 9, 2])[1::3] == starts(make_task_env(ONE_BY_ONE), 9)
    one_by_one = VIEWS["one by one"]()
    one_by_one.set_attr("np_random", [np.random.default_rng(seed) for seed in (0, 1, 0)])
    days = starts(one_by_one)
    assert days[::3] == days[2::3] != days[1::3]


def test_what_is_no_generator_is_named():
    env = make_task_env(TASK)
    env.np_random = 0
    with pytest.raises(TypeError, match="np_random must be a Generator, got int"):
        env.reset()


@every_view
def test_seeds_of_any_size_give_different_episodes(make):
    env = make()
    assert len({starts(env, seed) for seed in (0, 2**53, 2**64)}) == 3
    seeds = [0, 1, 2**52, 2**53, 2**64, *LARGE_SEEDS]
    assert len({starts(env, seed) for seed in seeds}) == len(seeds)
    assert starts(env, 2**63 + 1) == starts(env, np.uint64(2**63 + 1))


def test_a_reseed_takes_seeds_of_any_size():
    env, seeds = VIEWS["market"](), [0, 2**53, 2**64, *LARGE_SEEDS]
    seen = [env.grid.reseed(seed) or starts(env) for seed in seeds]
    assert len(set(seen)) == len(seeds)
    assert seen == [starts(env, seed) for seed in seeds]


@pytest.mark.parametrize("name", [{"resources": [BATTERY]}, ONE_BY_ONE], ids=["native", "own step"])
@pytest.mark.parametrize("last", [2**52, 2**53, 2**53 + 2**52, 2**64, 10**400], ids=range(5))
def test_a_batch_replays_single_envs_across_any_power_of_two(name, last):
    envs, env, seeds = make_task_vec(name, 3), make_task_env(name), [last - 2, last - 1, last]
    expected = tuple(np.transpose([starts(env, seed) for seed in seeds]).ravel())
    assert starts(envs, seeds[0]) == starts(envs, seeds) == expected
