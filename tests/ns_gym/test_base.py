import copy
import dataclasses
import doctest
import importlib
import pickle
import pkgutil
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import ns_gym
from ns_gym import base
from ns_gym.schedulers import ContinuousScheduler, PeriodicScheduler
from ns_gym.update_functions import IncrementUpdate


class HandMade(base.NSWrapper):
    """A subclass that moves its parameters itself."""

    def step(self, action):
        flags, deltas = {}, {}
        for name, function in self.tunable_params.items():
            value, flags[name], deltas[name] = function(getattr(self.unwrapped, name), self.t)
            setattr(self.unwrapped, name, value)
        return super().step(action, env_change=flags, delta_change=deltas)


def hand_made(*flags, **options):
    functions = {
        "gravity": IncrementUpdate(ContinuousScheduler(), -0.5),
        "force_mag": IncrementUpdate(PeriodicScheduler(2), 2),
    }
    env = HandMade(gym.make("CartPole-v1"), functions, *flags, **options)
    env.reset(seed=0)
    return env


def test_a_reward_is_a_frozen_dataclass_and_a_float():
    reward = base.Reward(reward=2, env_change={"g": True}, delta_change=0.5, relative_time=3)
    assert isinstance(reward, float)
    assert (sum([reward, reward]), float(reward), f"{reward:.1f}") == (4, 2.0, "2.0")
    fields = {"reward": 2, "env_change": {"g": True}, "delta_change": 0.5, "relative_time": 3}
    for twin in (
        reward,
        copy.copy(reward),
        copy.deepcopy(reward),
        pickle.loads(pickle.dumps(reward)),
    ):
        assert dataclasses.asdict(twin) == fields
    with pytest.raises(dataclasses.FrozenInstanceError):
        reward.reward = 5


@pytest.mark.parametrize(
    ("flags", "seen_flags", "seen_deltas", "total"),
    [
        ((), [0, 0], [0, 0], None),
        ((True,), [1, 1], [0, 0], None),
        ((True, True), [1, 1], [-0.5, 2], 2.5),
    ],
)
def test_the_agent_sees_what_its_level_allows(flags, seen_flags, seen_deltas, total):
    env = hand_made(*flags)
    observation, reward, _, _, info = env.step(0)
    assert observation in env.observation_space
    assert list(observation["env_change"].values()) == seen_flags
    assert list(observation["delta_change"].values()) == seen_deltas
    assert list(reward.env_change.values()) == seen_flags
    assert (reward.reward, reward.delta_change, reward.relative_time) == (1, total, 1)
    assert observation["relative_time"] == 1
    assert info["Ground Truth Env Change"] == {"gravity": 1, "force_mag": 1}
    assert info["Ground Truth Delta Change"] == {"gravity": -0.5, "force_mag": 2}
    assert env.step(0)[4]["Ground Truth Env Change"] == {"gravity": 1, "force_mag": 0}


def test_scalar_reward_is_a_plain_float():
    assert type(hand_made(scalar_reward=True).step(0)[1]) is float


def test_the_base_wrapper_leaves_copies_to_subclasses():
    env = hand_made()
    for call in (env.get_planning_env, lambda: copy.deepcopy(env)):
        with pytest.raises(NotImplementedError):
            call()
    with pytest.raises(NotImplementedError, match="Taxi"):
        base.NSWrapper(gym.envs.toy_text.TaxiEnv(), {}).get_default_params()


def test_default_params_are_the_stock_values_in_a_dict_of_ones_own():
    env = hand_made()
    env.step(0)
    env.get_default_params()["gravity"] = 0
    assert env.get_default_params()["gravity"] == base.TUNABLE_PARAMS["CartPoleEnv"]["gravity"]
    assert env.get_default_params()["gravity"] == 9.8


def test_str_shows_what_drifts_and_how():
    assert "force_mag: IncrementUpdate(PeriodicScheduler(period=2), k=2.0)" in str(hand_made())


def test_a_mistyped_keyword_is_warned_of():
    with pytest.warns(UserWarning, match="change_notifcation") as caught:
        hand_made(change_notifcation=True)
    with pytest.warns(UserWarning, match="initial_probs") as caught_too:
        ns_gym.wrappers.NSBridgeWrapper(gym.make("ns_gym/Bridge-v0"), {}, initial_probs=[1, 0, 0])
    assert caught[0].filename == caught_too[0].filename == __file__


def test_agents_and_evaluators_need_their_method():
    class Constant(base.Evaluator):
        def evaluate(self, env_1, env_2, scale=1):
            return scale * (env_2 - env_1)

    assert Constant()(1, 3, scale=2) == 4
    with pytest.raises(NotImplementedError):
        base.Evaluator().evaluate(None, None)
    with pytest.raises(NotImplementedError):
        base.Agent().act(0)


class EchoModel:
    def __init__(self, observation_space):
        self.observation_space = observation_space

    def predict(self, observation, deterministic=False):
        return (np.asarray(observation) if deterministic else None), None


def test_a_model_gets_the_input_that_it_was_trained_on():
    env = hand_made(True, True)
    observation = env.step(0)[0]
    flat = ns_gym.wrappers.FlatObservation(env)
    on_states = base.StableBaselineWrapper(EchoModel(env.unwrapped.observation_space))
    on_flat = base.StableBaselineWrapper(EchoModel(flat.observation_space))
    by_hand = base.StableBaselineWrapper(EchoModel(None), lambda obs, env: obs["relative_time"])
    assert np.array_equal(on_states.act(observation), observation["state"])
    assert np.array_equal(on_flat.act(observation), flat.observation(observation))
    assert (type(by_hand.act(observation)), by_hand.act(observation)) == (int, 1)
    with pytest.raises(ValueError, match="q_net"):
        on_states.q_values(observation)


def test_importing_builds_no_env_and_loads_nothing_heavy():
    script = """
import sys, gymnasium
gymnasium.make = None
import ns_gym
for name in ns_gym.__all__:
    getattr(ns_gym, name)
heavy = {"torch", "mujoco", "pandas", "scipy", "yaml", "powerzoo", "gym_simplegrid"}
print(sorted(heavy & set(sys.modules)), [id for id in gymnasium.registry if "ns_gym" in id])
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "[] ['ns_gym/Bridge-v0']"


def test_docstring_examples():
    names = [module.name for module in pkgutil.walk_packages(ns_gym.__path__, "ns_gym.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 10
