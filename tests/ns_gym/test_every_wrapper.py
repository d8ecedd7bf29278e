"""What holds for each wrapper: drift, reset, seeds and Gymnasium's own machinery."""

import pickle
import warnings
from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import TaxiEnv
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence

from ns_gym.wrappers import FlatObservation


def same(first, second):
    return data_equivalence(first, second, exact=True)


def test_a_step_moves_the_parameter_and_reports_it(setup, roll):
    env = setup.make(change_notification=True, delta_change_notification=True)
    observation, info = env.reset(seed=0)
    assert observation["env_change"] == info["Ground Truth Env Change"] == {setup.name: 0}
    expected, _, delta = setup.steady_drift()(env.initial_params[setup.name], 0)
    [(observation, reward, *_)] = roll(env, 1)
    assert env.current_params[setup.name] == pytest.approx(expected)
    assert observation in env.observation_space
    assert observation["delta_change"][setup.name] == pytest.approx(delta)
    assert reward.delta_change == pytest.approx(abs(delta))


def test_freezing_stops_the_drift_and_not_the_clock(setup, roll):
    env = setup.make(change_notification=True)
    env.reset(seed=0)
    assert env.freeze() is env
    [(observation, *_, info)] = roll(env, 1)
    assert env.current_params == env.initial_params
    assert observation["env_change"] == info["Ground Truth Env Change"] == {setup.name: 0}
    assert observation["relative_time"] == 1
    roll(env.unfreeze(), 1, seed=1)
    assert env.current_params != env.initial_params
    with pytest.raises(TypeError, match="mode"):
        env.freeze("no")


def test_an_episode_owes_nothing_to_the_ones_before(setup, roll):
    used, new = setup.make(setup.random_drift()), setup.make(setup.random_drift())
    used.reset(seed=1)
    roll(used, 20)
    assert same(used.reset(seed=2), new.reset(seed=2))
    assert used.current_params == used.initial_params
    assert same(roll(used, 30), roll(new, 30))


def test_persistent_params_outlast_a_reset(setup, roll):
    env = setup.make(persistent_params=True)
    env.reset(seed=0)
    roll(env, 2)
    reached = env.current_params
    env.reset()
    assert env.current_params == reached != env.initial_params


def test_one_seed_gives_one_run_whoever_plans_in_between(setup, roll):
    def plan(env):
        for twin in (env.get_planning_env(), deepcopy(env)):
            twin.step(twin.action_space.sample())

    runs = []
    for seed, between in ((3, None), (3, plan), (4, None)):
        env = setup.make(setup.random_drift(), change_notification=True, in_sim_change=True)
        env.reset(seed=seed)
        env.action_space.seed(seed)
        runs.append((roll(env, 25, between=between), env.action_space.sample()))
    assert same(runs[0], runs[1])
    assert not same(runs[0][0], runs[2][0])


def pickled(env):
    return pickle.loads(pickle.dumps(env))


def drift_of(transitions):
    return [info["Ground Truth Delta Change"] for *_, info in transitions]


@pytest.mark.parametrize(
    "copy", [pickled, deepcopy, lambda env: deepcopy(pickled(env))], ids=["pickle", "deep", "both"]
)
def test_copies_of_a_new_env_drift_differently(setup, roll, copy):
    env, runs = setup.make(setup.random_drift(), in_sim_change=True), []
    for twin in (copy(env), copy(env)):
        twin.reset()
        runs.append((twin.get_planning_env().np_random.random(), drift_of(roll(twin, 25))))
    assert runs[0][0] != runs[1][0]
    assert runs[0][1] != runs[1][1]


@pytest.mark.parametrize("on_base", [False, True])
def test_an_assigned_generator_fixes_the_drift(setup, roll, on_base):
    env = setup.make(setup.random_drift())

    def run(seed):
        (env.unwrapped if on_base else env).np_random = np.random.default_rng(seed)
        env.reset()
        first = drift_of(roll(env, 15))
        env.reset()
        return first, drift_of(roll(env, 15))

    first, second = run(0)
    assert first != second
    assert run(0) == (first, second) != run(1)


def test_large_seeds_give_their_own_drift(setup, roll):
    env, runs = setup.make(setup.random_drift()), set()
    for seed in (0, 2**32, 2**53, 2**53 + 1, 2**64):
        env.reset(seed=seed)
        runs.add(str(drift_of(roll(env, 15))))
    assert len(runs) == 5


def test_each_env_owns_its_metadata(setup):
    env, other = setup.make(), setup.make()
    twin = deepcopy(env)
    env.metadata["mark"] = True
    assert env.unwrapped.metadata["mark"]
    shared = [each for each in (other, twin, type(env.unwrapped)) if each.metadata.pop("mark", 0)]
    assert not shared


def test_a_refused_step_or_reset_changes_nothing(setup, roll):
    env, untouched = setup.make(setup.random_drift()), setup.make(setup.random_drift())
    with pytest.raises(ResetNeeded):
        env.step(env.action_space.sample())
    shape = env.action_space.shape
    bad_actions = [np.full(shape, np.nan), np.zeros(99)] if shape else [7, -1, 0.5]
    for each in (env, untouched):
        each.reset(seed=0)
        roll(each, 2)
    for action in [*bad_actions, None, "left"]:
        with pytest.raises((TypeError, ValueError), match="action"):
            env.step(action)
    with pytest.raises(ValueError, match="seed"):
        env.reset(seed=-1)
    assert same(roll(env, 15), roll(untouched, 15))


@pytest.mark.parametrize("flat", [False, True], ids=["dict", "flat"])
def test_check_env(setup, flat):
    env = setup.make(setup.random_drift(), change_notification=True, delta_change_notification=True)
    with warnings.catch_warnings():
        expected = "different from the unwrapped|infinity|symmetric and normalized"
        warnings.filterwarnings("ignore", f".*({expected})")
        check_env(FlatObservation(env) if flat else env, skip_render_check=True)


def test_the_spec_rebuilds_the_env(setup, roll):
    env = setup.make(setup.random_drift(), change_notification=True, scalar_reward=True)
    rebuilt = gym.make(env.spec)
    assert same(env.reset(seed=0), rebuilt.reset(seed=0))
    assert same(roll(env, 10), roll(rebuilt, 10))


def test_a_pickle_carries_on_as_the_real_env(setup, roll):
    env = setup.make(setup.random_drift())
    env.reset(seed=0)
    roll(env, 5)
    loaded = pickle.loads(pickle.dumps(env))
    assert not loaded.is_sim_env
    assert loaded.unwrapped.get_planning_env().t == env.t
    assert same(roll(env, 20), roll(loaded, 20))
    assert deepcopy(loaded).current_params == env.current_params


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_vector_env_matches_single_ones(setup, mode):
    def make():
        env = setup.make(setup.random_drift(), change_notification=True)
        return gym.wrappers.TimeLimit(env, 4)

    envs, single = gym.vector.SyncVectorEnv([make] * 3, autoreset_mode=mode), make()
    envs.reset(seed=10)
    envs.action_space.seed(0)
    single.reset(seed=12)
    running = True
    for _ in range(12):
        actions = envs.action_space.sample()
        observations, rewards, *_, infos = envs.step(actions)
        assert observations in envs.observation_space
        if running:
            observation, reward, *ends, _ = single.step(actions[2])
            running = not any(ends)
            assert rewards[2] == reward
            assert not running or np.array_equal(observations["state"][2], observation["state"])
        assert infos.get("prob", np.zeros(1)).dtype == float


def test_envs_run_in_other_processes(setup):
    # Built from library parts alone, so that the workers need not import the tests.
    spec = setup.make().spec
    envs = gym.vector.AsyncVectorEnv([lambda: gym.make(spec)] * 2)
    envs.reset(seed=0)
    observations, *_, infos = envs.step(envs.action_space.sample())
    envs.close()
    assert observations["relative_time"].tolist() == [1, 1]
    assert infos["Ground Truth Env Change"][setup.name].tolist() == [1, 1]


def test_a_registered_factory_gives_the_wrapper_outermost(setup, roll, monkeypatch):
    spec = gym.envs.registration.EnvSpec(
        "Drifting-v0", lambda: setup.make(), disable_env_checker=True, order_enforce=False
    )
    monkeypatch.setitem(gym.registry, spec.id, spec)
    env = gym.make(spec.id)
    assert type(env) is setup.wrapper
    assert gym.make(env.spec).has_wrapper_attr("tunable_params")
    env.reset(seed=0)
    roll(env, 1)
    assert deepcopy(env).current_params == env.current_params != env.initial_params


def test_a_wrapper_names_the_envs_and_parameters_that_it_takes(setup):
    with pytest.raises(TypeError, match="not TaxiEnv"):
        setup.wrapper(TaxiEnv(), {})
    with pytest.raises(ValueError, match=f"'colour'.*Known: .*{setup.name}"):
        setup.wrapper(gym.make(setup.env_id), {"colour": setup.steady_drift()})
