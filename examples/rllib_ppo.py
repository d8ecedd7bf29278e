"""Train RLlib's PPO on a multi-agent task with remote env runners, and score it on the test split.

python examples/rllib_ppo.py --iterations 40
python examples/rllib_ppo.py --address auto --env-runners 32  # on a cluster that is running
"""

import argparse
from contextlib import ExitStack

import numpy as np
import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

from powerzoo import evaluate_task, make_task_env
from powerzoo.tasks.interfaces.rllib import TaskRLlibEnv
from powerzoo.wrappers import local_ray

TASK = "marl_der_arbitrage"
REWARD_SCALE = 0.05  # brings a day's return in EUR to about 1, which the critic can follow


class ScaledEnv(TaskRLlibEnv):
    """What ``framework="rllib"`` gives, with smaller rewards."""

    def __init__(self, config):
        super().__init__(make_task_env(TASK, framework="gymnasium", **config))

    def step(self, actions):
        observations, rewards, *rest = super().step(actions)
        return observations, {agent: REWARD_SCALE * r for agent, r in rewards.items()}, *rest


def train(iterations, env_runners=2, batch_steps=3840):
    """The policy that all agents share, and each iteration's result."""
    model = DefaultModelConfig(fcnet_hiddens=[64, 64], free_log_std=True, vf_share_layers=False)
    algorithm = (
        PPOConfig()
        .environment(ScaledEnv, env_config={"split": "train"})
        .env_runners(num_env_runners=env_runners, num_envs_per_env_runner=8, sample_timeout_s=600)
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda agent, episode, **_: "shared")
        .rl_module(model_config=model)
        .training(
            train_batch_size_per_learner=batch_steps,
            minibatch_size=256,
            num_epochs=4,
            lr=1e-3,
            gamma=1.0,
            lambda_=0.8,
            use_kl_loss=False,
        )
        .debugging(seed=0)
        .build_algo()
    )
    try:
        results = []
        for iteration in range(1, iterations + 1):
            results.append(algorithm.train())
            team_return = results[-1]["env_runners"]["episode_return_mean"] / REWARD_SCALE
            print(f"iteration {iteration}: the agents earn {team_return:.1f} EUR a day", flush=True)
        return algorithm.get_module("shared"), results
    finally:
        algorithm.stop()


def as_policy(module):
    """The module's mean action, for observations of any leading shape."""

    def act(observations):
        rows = torch.from_numpy(observations.reshape(-1, observations.shape[-1]))
        with torch.no_grad():
            means_and_spreads = module.forward_inference({"obs": rows})["action_dist_inputs"]
        means, _ = np.split(means_and_spreads.numpy(), 2, axis=-1)
        return means.reshape(*observations.shape[:-1], -1)

    return act


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--iterations", type=int, default=40)
    parser.add_argument("--env-runners", type=int, default=2)
    parser.add_argument("--address", help="of a Ray cluster; by default a Ray of its own, here")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        if arguments.address:
            stack.enter_context(ray.init(arguments.address))
        else:
            stack.enter_context(local_ray(num_cpus=arguments.env_runners + 1))
        module, _ = train(arguments.iterations, arguments.env_runners)
    result = evaluate_task(as_policy(module), TASK, batched=True)
    print(
        f"test score {result['normalized_score']:.3f}, "
        f"{result['cost_violation_rate']:.0%} of days over a threshold"
    )


if __name__ == "__main__":
    main()
