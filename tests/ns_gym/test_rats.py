import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from ns_gym.benchmark_algorithms import RATS
from ns_gym.benchmark_algorithms.rats import worst_expectation
from ns_gym.schedulers import ContinuousScheduler
from ns_gym.update_functions import DistributionNoUpdate
from ns_gym.wrappers import NSBridgeWrapper, NSCliffWalkingWrapper, NSFrozenLakeWrapper

STILL = DistributionNoUpdate(ContinuousScheduler())


def started(wrapper, env_id, state=None, **options):
    env = wrapper(gym.make(env_id), STILL, **options)
    env.reset(seed=0)
    if state is not None:
        env.unwrapped.s = state
    return env


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(-9, 9)), min_size=1, max_size=6).filter(
        lambda pairs: any(weight for weight, _ in pairs)
    ),
    st.integers(0, 40).map(lambda tenths: tenths / 10),
)
def test_the_worst_case_is_the_transport_problems_optimum(pairs, radius):
    weights, values = np.transpose(pairs)
    probabilities, n = weights / weights.sum(), len(pairs)
    distances = np.abs(np.subtract.outer(range(n), range(n))).reshape(1, -1)
    sent_from = np.kron(np.eye(n), np.ones(n))
    optimum = linprog(np.tile(values, n), distances, [radius], sent_from, probabilities).fun
    assert worst_expectation(probabilities, values, radius) == pytest.approx(optimum, abs=1e-8)


def test_without_an_adversary_it_is_expectimax():
    env = started(NSFrozenLakeWrapper, "FrozenLake-v1", 10, initial_prob_dist=[0.7, 0.2, 0.1])

    def values(state, depth):
        return [
            sum(
                p * (r + (0 if done or depth == 1 else 0.9 * max(values(entered, depth - 1))))
                for p, entered, r, done in fan
            )
            for fan in env.unwrapped.P[state].values()
        ]

    found = RATS(env.action_space, max_depth=3, L_p=0).action_values(env)
    assert found == pytest.approx(values(10, 3))
    assert max(found) > 0


@pytest.mark.parametrize(("L_p", "tau"), [(0, 1), (0.1, 1), (0.05, 2), (0.2, 1)])
def test_the_adversarys_reach_grows_with_depth(L_p, tau):
    # Going right, the second step may slip into a hole by one radius, and the third by two.
    env, radius = started(NSBridgeWrapper, "ns_gym/Bridge-v0"), L_p * tau
    last = (1 - 2 * radius) - 2 * radius
    expected = 0.9 * ((1 - radius) * 0.9 * last - radius)
    agent = RATS(env.action_space, max_depth=3, L_p=L_p, tau=tau)
    assert agent.action_values(env)[2] == pytest.approx(expected)


def test_rewards_are_cut_by_depth():
    env = started(NSBridgeWrapper, "ns_gym/Bridge-v0")
    agent = RATS(env.action_space, gamma=1, max_depth=3, L_p=0, L_r=0.1)
    assert agent.action_values(env)[2] == pytest.approx(1 - 0.1 - 0.2)


def test_fear_of_drift_takes_the_wide_way_and_keeps_off_the_cliffs_edge():
    bridge = started(NSBridgeWrapper, "ns_gym/Bridge-v0")
    assert RATS(bridge.action_space, max_depth=8, L_p=0).act(env=bridge) == 2
    assert RATS(bridge.action_space, max_depth=8, L_p=0.5).act(env=bridge) == 0
    cliff = started(NSCliffWalkingWrapper, "CliffWalking-v1", 30)
    assert RATS(cliff.action_space, max_depth=10, L_p=0).act(env=cliff) == 1
    assert RATS(cliff.action_space, max_depth=10, L_p=0.02).act(env=cliff) == 0


def test_bad_arguments_are_refused():
    lake, pole = started(NSFrozenLakeWrapper, "FrozenLake-v1"), gym.make("CartPole-v1")
    with pytest.raises(ValueError, match="max_depth"):
        RATS(lake.action_space, max_depth=10**9)
    with pytest.raises(TypeError, match="transition table"):
        RATS(pole.action_space).act(env=pole)
    with pytest.raises(ValueError, match="actions"):
        RATS(pole.action_space).act(env=lake)
    with pytest.raises(TypeError, match="env to plan on"):
        RATS(lake.action_space).act(0)


def test_a_wrapper_that_the_table_does_not_show_is_refused():
    env = started(NSBridgeWrapper, "ns_gym/Bridge-v0")
    rats, mirrored = RATS(env.action_space, L_p=0), gym.wrappers.TransformReward(env, np.negative)
    with pytest.raises(TypeError, match="TransformReward may change"):
        rats.act(env=mirrored)
    harmless = gym.wrappers.TransformReward(
        gym.wrappers.TransformObservation(env, str, None), float
    )
    harmless.follows_table = True
    assert rats.act(env=harmless) == 2
