"""Drifting envs under Stable-Baselines3, torch modules as agents, and tensors as observations."""

import gymnasium as gym
import numpy as np
import pytest

from ns_gym import update_functions as updates
from ns_gym.base import Agent, StableBaselineWrapper
from ns_gym.benchmark_algorithms import PAMCTS
from ns_gym.evaluate import EnsembleMetric, read_experiment_results, run_experiment
from ns_gym.schedulers import ContinuousScheduler
from ns_gym.wrappers import FlatObservation, NSClassicControlWrapper, NSFrozenLakeWrapper

sb3 = pytest.importorskip("stable_baselines3")
torch = pytest.importorskip("torch")

ALWAYS = ContinuousScheduler()


def classic(env_id, name):
    growth = updates.IncrementUpdate(ALWAYS, 0.01)
    return NSClassicControlWrapper(gym.make(env_id), {name: growth}, True, True)


ENVS = {
    "CartPole": lambda: classic("CartPole-v1", "masspole"),
    "Pendulum": lambda: classic("Pendulum-v1", "m"),
    "FrozenLake": lambda: NSFrozenLakeWrapper(
        gym.make("FrozenLake-v1"), updates.UniformDrift(ALWAYS, 0.01), True, True
    ),
}


@pytest.mark.parametrize("name", ENVS)
@pytest.mark.parametrize("view", [FlatObservation, lambda env: env.env], ids=["flat", "base"])
def test_a_trained_model_acts_on_a_drifting_envs_observations(name, view):
    model = sb3.PPO("MlpPolicy", view(ENVS[name]()), n_steps=32, batch_size=32, n_epochs=1, seed=0)
    agent, env = StableBaselineWrapper(model.learn(64)), ENVS[name]()
    env.reset(seed=0)
    observation = env.step(env.action_space.sample())[0]
    is_flat = view is FlatObservation
    seen = FlatObservation(env).observation(observation) if is_flat else observation["state"]
    assert agent.act(observation) in env.action_space
    assert np.array_equal(agent.act(observation), model.predict(seen, deterministic=True)[0])
    assert np.isfinite(EnsembleMetric({"PPO": agent}).evaluate(env, M=1, max_steps=10)[0])


@pytest.mark.parametrize("name", ["CartPole", "FrozenLake"])
def test_a_dqn_guides_pamcts(name):
    env = ENVS[name]()
    learned = StableBaselineWrapper(
        sb3.DQN("MlpPolicy", FlatObservation(env), buffer_size=10, seed=0)
    )
    observation, _ = env.reset(seed=0)
    values = learned.q_values(observation)
    assert (values.shape, values.dtype) == ((env.action_space.n,), np.float32)
    agent = PAMCTS(1, 10, 5, 0.9, 1, 4, env.action_space.n, q_value_fn=learned.q_values)
    assert agent.act(observation, env.get_planning_env()) == learned.act(observation)


def test_a_torch_module_guides_pamcts_on_one_hot_states():
    env, network = ENVS["FrozenLake"](), torch.nn.Linear(16, 4, bias=False)
    env.reset(seed=0)
    agent = PAMCTS(1, 10, 5, 0.9, 1, 16, 4, DDQN_model=network)
    assert agent.search(6, env, normalize=False)[1] == pytest.approx(network.weight[:, 6].tolist())


def test_an_agent_with_a_network_sees_tensors_and_may_answer_with_one(tmp_path):
    class Greedy(Agent):
        def __init__(self):
            self.network = torch.nn.Linear(4, 2)

        def act(self, obs):
            return self.network(obs).argmax()

    config = {"results_dir": tmp_path, "logs_dir": tmp_path, "experiment_name": "greedy"}
    run_experiment(
        config | {"device": "cpu", "max_steps": 3}, lambda _: ENVS["CartPole"](), Greedy()
    )
    [steps] = read_experiment_results(tmp_path / "greedy.csv")["State-Action-Reward-NextState"]
    assert [action in (0, 1) for _, action, _, _ in steps] == [True] * 3


@pytest.mark.parametrize("name", ENVS)
def test_a_drifting_env_converts_to_tensors(name):
    pytest.importorskip("array_api_compat")
    env = gym.wrappers.NumpyToTorch(ENVS[name]())
    envs = gym.wrappers.vector.NumpyToTorch(gym.vector.SyncVectorEnv([ENVS[name]] * 2))
    # Gymnasium cannot stack a list in the info, such as the lake's transition_prob.
    for each in (env,) if name == "FrozenLake" else (env, envs):
        each.reset(seed=0)
        observation = each.step(torch.as_tensor(each.action_space.sample()))[0]
        assert (observation["relative_time"] == 1).all()


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_simplegrid_converts_to_tensors(mode):
    pytest.importorskip("array_api_compat")
    maze = {"id": "gym_simplegrid:SimpleGrid-v0", "obstacle_map": ["000"], "start_loc": 1}
    env = gym.wrappers.NumpyToTorch(gym.make(**maze, goal_loc=2))
    env.reset()
    assert env.step(torch.tensor(3))[4]["agent_xy"] == (0, 2)
    envs = gym.make_vec(**maze, num_envs=2, goal_loc=2, autoreset_mode=mode)
    envs = gym.wrappers.vector.NumpyToTorch(envs)
    envs.reset()
    observations, *_, info = envs.step(torch.tensor([2, 3]))
    assert torch.equal(info.get("final_obs", observations), torch.tensor([0, 2]))
