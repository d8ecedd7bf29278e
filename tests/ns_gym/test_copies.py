"""Deep copies and planning envs: the same MDP, and nothing that the agent may not know."""

import gc
import pickle
import struct
import weakref
from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded

from ns_gym import schedulers
from ns_gym import update_functions as updates
from ns_gym.wrappers import (
    FlatObservation,
    NSClassicControlWrapper,
    NSCliffWalkingWrapper,
    NSFrozenLakeWrapper,
)

ALWAYS = schedulers.ContinuousScheduler()
STILL = updates.DistributionNoUpdate(ALWAYS)
INFORMED = {"change_notification": True, "delta_change_notification": True}


def drifted(setup, roll, **options):
    """An env three updates away from its initial parameters, whatever its episodes do."""
    env = setup.make(persistent_params=True, **options)
    env.reset(seed=0)
    roll(env, 3)
    return env


def holds(env, value):
    """Whether the number is anywhere in the env, as a Python float or in an array."""
    pickled = pickle.dumps(env)
    return any(struct.pack(order, np.ravel(value)[0]) in pickled for order in (">d", "<d"))


def test_a_deep_copy_has_the_present_parameters_and_keeps_them(setup, roll):
    env = drifted(setup, roll, **INFORMED)
    twin, t = deepcopy(env), env.t
    assert (twin.is_sim_env, env.is_sim_env, twin.t) == (True, False, t)
    observation, *_, info = twin.step(twin.action_space.sample())
    assert twin.current_params == env.current_params != env.initial_params
    assert observation["env_change"] == info["Ground Truth Env Change"] == {setup.name: 0}
    assert (twin.t, env.t) == (t + 1, t)


def test_in_sim_change_drifts_the_copy_alone(setup, roll):
    env = drifted(setup, roll, in_sim_change=True, **INFORMED)
    before, twin = env.current_params, env.get_planning_env()
    assert roll(twin, 1)[0][0]["env_change"] == {setup.name: 1}
    assert env.current_params == before != twin.current_params
    roll(env, 1)
    assert env.current_params == twin.current_params


@pytest.mark.parametrize("in_sim_change", [False, True])
def test_an_uninformed_planning_env_holds_no_trace_of_the_drift(setup, roll, in_sim_change):
    env = setup.make(persistent_params=True, change_notification=True, in_sim_change=in_sim_change)
    env.reset(seed=0)
    secrets = []
    for _ in range(3):
        roll(env, 1)
        secrets.append(env.current_params[setup.name])
        planning = env.get_planning_env()
        assert holds(env, secrets[-1])
        for twin in (
            planning,
            deepcopy(planning),
            planning.get_planning_env(),
            env.unwrapped.get_planning_env(),
            deepcopy(env).get_planning_env(),
        ):
            assert twin.current_params == env.initial_params
            assert not any(holds(twin, secret) for secret in secrets if secret != setup.step)
    assert env.current_params[setup.name] == secrets[-1]


def test_an_informed_planning_env_has_the_present_parameters(setup, roll):
    env = drifted(setup, roll, **INFORMED)
    planning = env.get_planning_env()
    for twin in (planning, deepcopy(planning), planning.unwrapped.get_planning_env()):
        assert twin.current_params == env.current_params


def test_a_planning_env_needs_a_reset_first(setup):
    with pytest.raises(ResetNeeded):
        setup.make().get_planning_env()


def test_copies_draw_their_own_numbers_and_the_seed_fixes_those(setup):
    def draws():
        env = setup.make()
        env.reset(seed=0)
        copies = [env.get_planning_env(), env.get_planning_env(), deepcopy(env)]
        copies.append(deepcopy(copies[0]))
        assert all(twin.np_random_seed != 0 for twin in copies)
        return [each.np_random.random() for each in (*copies, env)]

    assert len(set(draws())) == 5
    assert draws() == draws()


def test_a_copy_is_freed_without_the_garbage_collector():
    env = NSFrozenLakeWrapper(gym.make("FrozenLake-v1"), STILL)
    env.reset(seed=0)
    gc.disable()
    try:
        link = weakref.ref(env.get_planning_env().unwrapped)
        assert link() is None
    finally:
        gc.enable()


def test_a_planning_env_does_not_hold_the_values_to_come():
    function = updates.StepWiseUpdate(schedulers.DiscreteScheduler([5]), [3.21])
    env = NSClassicControlWrapper(gym.make("CartPole-v1"), {"gravity": function}, **INFORMED)
    env.reset(seed=0)
    assert "3.21" in str(env.spec)
    planning = env.get_planning_env()
    assert holds(env, 3.21)
    assert not holds(planning, 3.21)
    assert "3.21" not in f"{planning}{planning.spec}"


@pytest.mark.parametrize("kind", [schedulers.RandomScheduler, schedulers.MemorylessScheduler])
def test_a_copy_cannot_foresee_the_next_change(kind):
    def steps_until_change(env):
        return next(t for t in range(999) if env.step(0)[0]["env_change"]["P"])

    function = updates.DistributionNoUpdate(kind(0.1))
    env = NSCliffWalkingWrapper(gym.make("CliffWalking-v1"), function, True, in_sim_change=True)
    env.reset(seed=0)
    hits = 0
    for _ in range(40):
        twins = deepcopy(env), env.get_planning_env()
        hits += list(map(steps_until_change, twins)).count(steps_until_change(env))
    assert hits < 15  # of 80, where chance gives about 4


def test_an_uninformed_copy_of_cartpole_has_the_initial_dependents():
    growth = updates.IncrementUpdate(ALWAYS, 1)
    env = NSClassicControlWrapper(gym.make("CartPole-v1"), {"masspole": growth, "length": growth})
    env.reset(seed=0)
    env.step(0)
    planning = deepcopy(env.get_planning_env()).unwrapped
    assert (planning.total_mass, planning.polemass_length) == (1.1, 0.05)


def test_a_copy_keeps_the_map_the_inner_wrappers_and_the_time_used():
    base = gym.make("FrozenLake-v1", map_name="8x8", max_episode_steps=3, reward_schedule=(5, 0, 2))
    env = NSFrozenLakeWrapper(gym.wrappers.TransformReward(base, lambda r: 10 * r), STILL)
    env.reset(seed=0)
    env.step(1)
    for twin in (deepcopy(env), env.get_planning_env()):
        steps = [twin.step(1) for _ in range(2)]
        assert [(o["state"], r, cut) for o, r, _, cut, _ in steps] == [(16, 20, 0), (24, 20, 1)]


def test_a_copy_keeps_the_wrappers_own_arguments():
    env = NSCliffWalkingWrapper(
        gym.make("CliffWalking-v1"), STILL, terminal_cliff=True, modified_rewards={"H": -7}
    )
    env.reset(seed=0)
    assert env.get_planning_env().step(1)[1:3] == (-7, True)


def test_a_copy_opens_no_window(monkeypatch):
    shown = []
    env = NSFrozenLakeWrapper(gym.make("FrozenLake-v1", render_mode="human").unwrapped, STILL)
    monkeypatch.setattr(type(env.unwrapped), "render", lambda self: shown.append(self))
    env.reset(seed=0)
    env.get_planning_env().step(0)
    assert shown == [env.unwrapped]


def test_the_flat_view_has_planning_envs_too():
    growth = updates.IncrementUpdate(ALWAYS, 1)
    env = FlatObservation(NSClassicControlWrapper(gym.make("Pendulum-v1"), {"g": growth}))
    env.reset(seed=0)
    env.step([0.0])
    planning = env.get_planning_env()
    assert planning.step([0.0])[0] in env.observation_space
    assert (planning.unwrapped.g, env.unwrapped.g, env.env.t) == (10, 11, 1)


def test_the_flat_views_planning_env_keeps_the_wrappers_between():
    function = updates.StepWiseUpdate(schedulers.DiscreteScheduler([5]), [3.21])
    drifting = NSClassicControlWrapper(gym.make("CartPole-v1"), {"gravity": function})
    env = FlatObservation(gym.wrappers.TransformReward(drifting, lambda reward: 7 * reward))
    env.reset(seed=0)
    assert "3.21" in str(env.spec)
    planning = env.get_planning_env()
    assert planning.step(0)[1] == 7
    assert "3.21" not in str(planning.spec)
    assert drifting.t == 0


@pytest.mark.filterwarnings("ignore:.*pkg_resources", "ignore:.*declare_namespace")
@pytest.mark.parametrize(
    ("wrapper", "env_id"),
    [
        (NSClassicControlWrapper, "CartPole-v1"),
        (NSFrozenLakeWrapper, "FrozenLake-v1"),
        (NSCliffWalkingWrapper, "CliffWalking-v1"),
    ],
)
def test_an_env_that_has_drawn_can_be_copied_and_the_copy_can_draw(wrapper, env_id, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    pytest.importorskip("pygame")
    with wrapper(gym.make(env_id, render_mode="rgb_array"), {}) as env:
        env.reset(seed=0)
        frame = env.render()
        assert np.array_equal(env.get_planning_env().render(), frame)
