from copy import deepcopy
from dataclasses import dataclass

import gymnasium as gym
import pytest

from ns_gym import update_functions as updates
from ns_gym import wrappers
from ns_gym.schedulers import ContinuousScheduler, RandomScheduler


@dataclass(frozen=True)
class Setup:
    """A wrapper, an env for it, and one parameter with a small step for it."""

    wrapper: type
    env_id: str
    name: str
    step: float | None = None  # None for a distribution
    needs: str = "gymnasium"

    def steady_drift(self):
        if self.step is None:
            return updates.DistributionDecrementUpdate(ContinuousScheduler(), 0.0123)
        return updates.IncrementUpdate(ContinuousScheduler(), self.step)

    def random_drift(self):
        if self.step is None:
            return updates.RandomCategorical(RandomScheduler(0.6))
        return updates.RandomWalk(RandomScheduler(0.6), self.step, abs(self.step) / 10)

    def make(self, function=None, **options):
        functions = {self.name: function or self.steady_drift()}
        return self.wrapper(gym.make(self.env_id), functions, **options)


CLASSIC, POWER = wrappers.NSClassicControlWrapper, wrappers.NSPowerWrapper
SETUPS = {
    "CartPole": Setup(CLASSIC, "CartPole-v1", "masspole", 0.0123),
    "Acrobot": Setup(CLASSIC, "Acrobot-v1", "LINK_LENGTH_2", 0.0123),
    "MountainCar": Setup(CLASSIC, "MountainCar-v0", "force", 0.000123),
    "MountainCarContinuous": Setup(CLASSIC, "MountainCarContinuous-v0", "power", 0.000123),
    "Pendulum": Setup(CLASSIC, "Pendulum-v1", "g", 0.123),
    "FrozenLake": Setup(wrappers.NSFrozenLakeWrapper, "FrozenLake8x8-v1", "P"),
    "Cliff": Setup(wrappers.NSCliffWalkingWrapper, "CliffWalking-v1", "P"),
    "Bridge": Setup(wrappers.NSBridgeWrapper, "ns_gym/Bridge-v0", "P"),
    "SimpleGrid": Setup(
        wrappers.NSSimpleGridWrapper,
        "SimpleGrid-8x8-v0",
        "slip_probability",
        0.0123,
        "gym_simplegrid",
    ),
    "Power": Setup(POWER, "PowerZoo/battery_arbitrage-v0", "load_scale", 0.0123, "powerzoo"),
    "Team": Setup(POWER, "PowerZoo/marl_ev_v2g-v0", "battery_capacity_scale", -0.0123, "powerzoo"),
    "MuJoCo": Setup(wrappers.MujocoWrapper, "HalfCheetah-v5", "torso_mass", 0.123, "mujoco"),
}


@pytest.fixture(autouse=True, scope="module")
def away_from_the_sources(tmp_path_factory):
    """MuJoCo writes its log into the working directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.getbasetemp())
        yield


@pytest.fixture(params=SETUPS)
def setup(request):
    """Each wrapper in turn."""
    pytest.importorskip(SETUPS[request.param].needs)
    return SETUPS[request.param]


@pytest.fixture(scope="session")
def roll():
    """roll(env, steps, seed=0): what the steps return under the seed's actions.

    An episode that ends is followed by a new one. ``between(env)`` runs before each step.
    """

    def run(env, steps, seed=0, between=None):
        space = deepcopy(env.action_space)
        space.seed(seed)
        transitions = []
        for _ in range(steps):
            if between:
                between(env)
            transitions.append(env.step(space.sample()))
            if transitions[-1][2] or transitions[-1][3]:
                env.reset()
        return transitions

    return run
