"""Train Stable-Baselines3's PPO on a native batch, and score it on the test split.

python examples/sb3_ppo.py battery --seeds 0 1 2 --curves curves.json
python examples/plot_curves.py curves.json curves.png
"""

import argparse
import json
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnvWrapper

from powerzoo import evaluate_task, make_task, make_task_vec
from powerzoo.wrappers import to_sb3


class Recipe(NamedTuple):
    task: str
    steps: int  # of one agent
    is_constrained: bool = False


RECIPES = {
    "battery": Recipe("battery_arbitrage", 1_000_000),
    "lagrangian": Recipe("battery_arbitrage", 2_000_000, is_constrained=True),
    # to_sb3 makes an env of each agent, so the three batteries share one policy.
    "shared": Recipe("marl_der_arbitrage", 1_000_000),
}
N_SLOTS = 192  # agents that act at once
DAY_STEPS = 48
REWARD_SCALE = 0.05  # brings a day's return in EUR to about 1
CHECKPOINTS = 12


class Timed(VecEnvWrapper):
    """Scales the rewards, and adds up the time that the env takes."""

    seconds = 0.0

    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        started = time.perf_counter()
        observations, rewards, dones, infos = self.venv.step_wait()
        self.seconds += time.perf_counter() - started
        return observations, REWARD_SCALE * rewards, dones, infos


class Lagrangian(VecEnvWrapper):
    """Charges for the cost, at a price that rises while episodes are over their budget."""

    def __init__(self, venv, budget):
        super().__init__(venv)
        self.budget, self.price = budget, 1.0
        self.spent = np.zeros(self.num_envs)

    def reset(self):
        self.spent[:] = 0
        return self.venv.reset()

    def step_wait(self):
        observations, rewards, dones, infos = self.venv.step_wait()
        costs = np.array([info["cost"] for info in infos], np.float32)
        rewards = rewards - self.price * costs
        self.spent += costs
        if dones.any():
            # The step is on the price's logarithm, since costs span orders of magnitude.
            excess = self.spent[dones].mean() / self.budget - 1
            self.price *= np.exp(0.03 * np.clip(excess, -1, 1))
            self.spent[dones] = 0
        return observations, rewards, dones, infos


class Curve(BaseCallback):
    """Scores the policy now and then. Nothing is chosen by these scores: the last one counts."""

    def __init__(self, task, total_steps):
        super().__init__()
        self.task, self.total_steps, self.points = task, total_steps, []

    def _on_step(self):
        return True

    def _on_rollout_start(self):
        if self.num_timesteps >= len(self.points) * self.total_steps / CHECKPOINTS:
            self.add_point()

    def _on_training_end(self):
        self.add_point()

    def add_point(self):
        result = evaluate_task(self.model, self.task, batched=True)
        self.points.append(
            {
                "steps": self.num_timesteps,
                "score": result["normalized_score"],
                "violation_rate": result["cost_violation_rate"],
            }
        )


def train(recipe, seed, steps=None):
    task = make_task(recipe.task)
    n_agents = len(task.create_scenario().resources)
    timed = env = Timed(to_sb3(make_task_vec(recipe.task, N_SLOTS // n_agents, threads=1)))
    if recipe.is_constrained:
        # The threshold is for each episode, so the mean must stay well below it.
        env = Lagrangian(timed, budget=task.constraint_spec().cost_threshold / 3)
    model = PPO(
        "MlpPolicy",
        env,
        n_steps=DAY_STEPS,
        batch_size=512,
        n_epochs=4,
        gamma=1.0,  # an episode is short, and settles what is stored
        gae_lambda=0.8,
        learning_rate=lambda remaining: 1e-3 * max(remaining, 0.05),
        policy_kwargs={"log_std_init": -0.7},
        seed=seed,
        device="cpu",
    )
    curve = Curve(recipe.task, steps or recipe.steps)
    started, cpu_started = time.perf_counter(), time.process_time()
    model.learn(curve.total_steps, callback=curve)
    seconds = time.perf_counter() - started
    return {
        "task": recipe.task,
        "seed": seed,
        "seconds": seconds,
        "cpu_seconds": time.process_time() - cpu_started,
        "env_share": timed.seconds / seconds,
        "curve": curve.points,
    }


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recipe", choices=RECIPES)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--steps", type=int, help="default: the recipe's")
    parser.add_argument("--curves", type=Path, help="a JSON file to add the learning curves to")
    arguments = parser.parse_args(argv)
    torch.set_num_threads(1)  # the networks are too small to gain from more
    runs = []
    for seed in arguments.seeds:
        runs.append(run := train(RECIPES[arguments.recipe], seed, arguments.steps))
        last = run["curve"][-1]
        print(
            f"seed {seed}: test score {last['score']:.3f}, "
            f"{last['violation_rate']:.0%} of days over a threshold, {run['seconds']:.0f} s "
            f"({run['cpu_seconds']:.0f} s of CPU), {run['env_share']:.1%} of it in the env",
            flush=True,
        )
    if (path := arguments.curves) is not None:
        stored = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps(stored | {arguments.recipe: runs}))
    return runs


if __name__ == "__main__":
    main()
