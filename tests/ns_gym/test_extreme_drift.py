"""However far a parameter drifts, a step ends, and what it returns is finite and in its space."""

import signal
import warnings

import gymnasium as gym
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from ns_gym import base
from ns_gym import update_functions as updates
from ns_gym.benchmark_algorithms import MCTS
from ns_gym.schedulers import ContinuousScheduler
from ns_gym.wrappers import (
    FlatObservation,
    MujocoWrapper,
    NSClassicControlWrapper,
)

ALWAYS = ContinuousScheduler()
DRIFTS = [
    updates.RandomWalk(ALWAYS),
    updates.GeometricProgression(ALWAYS, 300),
    updates.ExponentialDecay(ALWAYS, 1),
    updates.CyclicUpdate(ALWAYS, [1e299, 1e-300, -1e299, 1e40]),
]

pytestmark = pytest.mark.filterwarnings("ignore:an update of .* was dropped")


@pytest.fixture(autouse=True)
def no_hang():
    if not hasattr(signal, "SIGVTALRM"):
        pytest.skip("needs a timer of processor time")
    before = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("a step hangs"))
    signal.setitimer(signal.ITIMER_VIRTUAL, 20)
    yield
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)


def acrobot(**functions):
    env = NSClassicControlWrapper(gym.make("Acrobot-v1"), functions, True, True)
    env.reset(seed=3)
    return env


def set_to(value):
    return updates.CyclicUpdate(ALWAYS, [value])


@pytest.mark.parametrize(
    "env_id",
    base.SUPPORTED_CLASSIC_CONTROL_ENV_IDS
    + [pytest.param(env_id, marks=pytest.mark.long) for env_id in base.SUPPORTED_MUJOCO_ENV_IDS],
)
def test_every_parameter_can_drift_without_bound(env_id, roll):
    wrapper = NSClassicControlWrapper
    if env_id in base.SUPPORTED_MUJOCO_ENV_IDS:
        pytest.importorskip("mujoco")
        warnings.filterwarnings("ignore", "the simulation diverged")
        wrapper = MujocoWrapper
    inner = gym.make(env_id, disable_env_checker=True)
    names = list(wrapper(inner, {}).tunables)
    for group in [*([name] for name in names), names]:
        for drift in DRIFTS:
            env = FlatObservation(wrapper(inner, dict.fromkeys(group, drift), True, True))
            env.reset(seed=3)
            for observation, reward, *_ in roll(env, 12):
                assert np.isfinite([*observation, reward]).all(), (group, drift)
                assert observation in env.observation_space, (group, drift)
            env.reset()


def test_acrobots_time_step_can_walk_and_be_planned_on(roll):
    env = acrobot(dt=updates.RandomWalk(ALWAYS))
    assert all(observation in env.observation_space for observation, *_ in roll(env, 50))
    env = acrobot(dt=set_to(5))
    observation = env.step(0)[0]
    assert MCTS(env.get_planning_env(), observation, 3, 4, 1, 0.9).search()[0] in env.action_space


def test_a_long_acrobot_step_follows_the_equations_of_motion():
    env, stock = acrobot(dt=set_to(3)), gym.make("Acrobot-v1").unwrapped
    start = [*env.unwrapped.state, 1.0]
    exact = solve_ivp(lambda _, state: stock._dsdt(state), (0, 3), start, rtol=1e-9, atol=1e-9)
    env.step(2)
    assert env.unwrapped.state == pytest.approx(exact.y[:4, -1], abs=1e-3)


def test_an_ordinary_acrobot_step_is_gymnasiums_even_at_full_speed():
    env, stock = acrobot(dt=set_to(0.2)), gym.make("Acrobot-v1").unwrapped
    for angles in np.random.default_rng(0).uniform(-np.pi, np.pi, (100, 2)):
        stock.state = env.unwrapped.state = np.array([*angles, 4 * np.pi, 9 * np.pi])
        assert env.step(2)[0]["state"].tolist() == stock.step(2)[0].tolist()


def test_a_mujoco_simulation_that_diverges_is_truncated():
    pytest.importorskip("mujoco")
    stiffening = updates.StepWiseUpdate(ALWAYS, [1, 1e6])
    env = MujocoWrapper(gym.make("Reacher-v5"), {"joint0_damping": stiffening}, True)
    env.reset(seed=0)
    before = env.step(np.ones(2))[0]["state"]
    with pytest.warns(RuntimeWarning, match="diverged under the drift of joint0_damping"):
        observation, reward, terminated, truncated, info = env.step(np.ones(2))
    assert observation["state"].tolist() == before.tolist()
    assert (reward, reward.relative_time, terminated, truncated) == (0, 2, False, True)
    assert info["diverged"]
    env.reset()
    assert not env.step(np.ones(2))[3]
