"""Classic control and MuJoCo: each parameter acts on the dynamics, and on nothing else."""

from copy import deepcopy
from functools import cache

import gymnasium as gym
import numpy as np
import pytest

from ns_gym import base
from ns_gym import update_functions as updates
from ns_gym.schedulers import ContinuousScheduler, DiscreteScheduler
from ns_gym.wrappers import ConstraintViolationWarning, MujocoWrapper, NSClassicControlWrapper
from ns_gym.wrappers.mujoco_env import param_look_up

ENV_IDS = base.SUPPORTED_CLASSIC_CONTROL_ENV_IDS + base.SUPPORTED_MUJOCO_ENV_IDS
CLASS_NAMES = {env_id: gym.spec(env_id).entry_point.partition(":")[2] for env_id in ENV_IDS}
PARAMETERS = [(i, name) for i in ENV_IDS for name in base.TUNABLE_PARAMS[CLASS_NAMES[i]]]
ONCE = DiscreteScheduler([0])


def make(env_id):
    if env_id in base.SUPPORTED_MUJOCO_ENV_IDS:
        pytest.importorskip("mujoco")
    return gym.make(env_id)


def wrap(env_id, functions, **options):
    wrapper = MujocoWrapper if env_id in base.SUPPORTED_MUJOCO_ENV_IDS else NSClassicControlWrapper
    env = wrapper(make(env_id), functions, **options)
    env.reset(seed=0)
    return env


def set_to(**values):
    return {name: updates.StepWiseUpdate(ONCE, [value]) for name, value in values.items()}


def outcomes(transitions):
    return [
        ((o["state"] if isinstance(o, dict) else o).tobytes(), float(reward), *ends)
        for o, reward, *ends, _ in transitions
    ]


@pytest.fixture(scope="module")
def stock_run(roll):
    @cache
    def run(env_id):
        env = make(env_id)
        env.reset(seed=0)
        return outcomes(roll(env, 25))

    return run


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_without_drift_the_trajectory_is_the_base_envs(env_id, roll, stock_run):
    still = updates.NoUpdate(ContinuousScheduler())
    env = wrap(env_id, dict.fromkeys(base.TUNABLE_PARAMS[CLASS_NAMES[env_id]], still))
    assert outcomes(roll(env, 25)) == stock_run(env_id)
    stock = env.get_default_params()
    assert stock.keys() == env.tunables.keys()
    for name, value in env.initial_params.items():
        assert value == pytest.approx(stock[name])


@pytest.mark.parametrize(
    ("env_id", "name"), [pair for pair in PARAMETERS if pair[1] != "LINK_LENGTH_2"]
)
def test_each_parameter_changes_the_trajectory_until_the_reset(env_id, name, roll, stock_run):
    is_weightless = (env_id, name) == ("Pusher-v5", "gravity")
    change = updates.DecrementUpdate if is_weightless else updates.GeometricProgression
    env = wrap(env_id, {name: change(ONCE, 0.6)})
    assert outcomes(roll(env, 25)) != stock_run(env_id)
    env.freeze().reset(seed=0)
    assert outcomes(roll(env, 25)) == stock_run(env_id)


def test_a_longer_second_link_reaches_the_line_from_lower_down():
    def reaches(length):
        env = wrap("Acrobot-v1", set_to(LINK_LENGTH_2=length, dt=1e-6))
        env.unwrapped.state = np.array([np.pi / 2, 1.0, 0, 0])  # the tip is 0.84 lengths up
        return env.step(1)[2]

    assert [reaches(1.0), reaches(1.15), reaches(1.25)] == [False, False, True]


def test_cartpole_derives_its_dependents():
    env = wrap("CartPole-v1", set_to(masspole=0.5, masscart=2, length=3))
    assert env.step(0)[4]["prob"] == 1.0
    assert (env.unwrapped.total_mass, env.unwrapped.polemass_length) == (2.5, 1.5)
    env.reset()
    assert (env.unwrapped.total_mass, env.unwrapped.polemass_length) == (1.1, 0.05)


@pytest.mark.parametrize(
    ("env_id", "values", "kept"),
    [
        ("CartPole-v1", {"masspole": 0, "gravity": 0}, ["gravity"]),
        ("CartPole-v1", {"tau": -0.01, "gravity": -1, "length": 0}, []),
        ("Pendulum-v1", {"dt": -1, "m": 0, "g": 0}, ["g"]),
        ("MountainCar-v0", {"force": 0, "gravity": 0}, []),
        ("MountainCarContinuous-v0", {"power": -1}, []),
        ("Acrobot-v1", {"LINK_MOI": -1, "dt": 0}, []),
        ("Acrobot-v1", {"LINK_LENGTH_2": 0.4}, []),
        ("Acrobot-v1", {"LINK_COM_POS_1": 1.1}, []),
        ("Acrobot-v1", {"LINK_COM_POS_1": 0.9, "LINK_LENGTH_1": 0.8}, []),
        ("Acrobot-v1", {"LINK_COM_POS_2": 1.5, "LINK_LENGTH_2": 2}, ["LINK_LENGTH_2"]),
        ("Hopper-v5", {"floor_friction": -1, "leg_mass": 1e-6, "leg_joint_damping": -1}, []),
    ],
)
def test_impossible_values_are_dropped_one_by_one(env_id, values, kept):
    env = wrap(env_id, set_to(**values))
    with pytest.warns(ConstraintViolationWarning) as caught:
        info = env.step(env.action_space.sample())[4]
    dropped = [warning for warning in caught if warning.category is ConstraintViolationWarning]
    assert len(dropped) == len(values) - len(kept)
    assert env.current_params == env.initial_params | {name: values[name] for name in kept}
    assert [name for name, flag in info["Ground Truth Env Change"].items() if flag] == kept


@pytest.mark.parametrize("env_id", base.SUPPORTED_MUJOCO_ENV_IDS)
def test_a_mujoco_copy_carries_on_exactly_as_the_real_env(env_id, roll):
    mass = next(name for name in base.TUNABLE_PARAMS[CLASS_NAMES[env_id]] if "mass" in name)
    env = wrap(env_id, {mass: updates.GeometricProgression(ONCE, 1.5)})
    roll(env, 2)
    twin = deepcopy(env)
    assert outcomes(roll(twin, 2)) == outcomes(roll(env, 2))


def test_damping_goes_to_the_joints_own_degree_of_freedom():
    env = wrap("Humanoid-v5", set_to(right_knee_damping=7))
    model = env.unwrapped.model
    before = model.dof_damping.copy()
    env.step(np.zeros(17))
    (changed,) = np.flatnonzero(model.dof_damping != before)
    assert model.joint(model.dof_jntid[changed]).name == "right_knee"


def test_lower_floor_friction_reaches_the_contacts():
    def contact_friction(friction):
        env = wrap("Hopper-v5", set_to(floor_friction=friction))
        while not env.unwrapped.data.ncon:
            env.step(np.zeros(3))
        return env.unwrapped.data.contact[0].friction[0]

    assert contact_friction(0.25) == pytest.approx(contact_friction(1.0) / 4)


def test_inertia_follows_mass_and_only_gravitys_z_moves():
    doubling = updates.GeometricProgression(ONCE, 2)
    env = wrap("InvertedDoublePendulum-v5", {"pole1_mass": doubling, "gravity": doubling})
    pole = env.unwrapped.model.body("pole")
    inertia = pole.inertia.copy()
    env.step([0.0])
    assert pole.inertia == pytest.approx(2 * inertia)
    assert env.unwrapped.model.body_subtreemass[0] == pytest.approx(
        env.unwrapped.model.body_mass.sum()
    )
    [(get_gravity, _)] = param_look_up("InvertedDoublePendulumEnv", "gravity")
    assert get_gravity(env.unwrapped).tolist() == [1e-5, 0, -19.62]
    assert env.current_params["gravity"].tolist() == [1e-5, 0, -19.62]
