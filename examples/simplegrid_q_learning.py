"""Tabular Q-learning on a batch of mazes, scored against the exact optimum.

python examples/simplegrid_q_learning.py [--slip 0.2] [--seed 1]
"""

import argparse

import gymnasium as gym
import numpy as np

from gym_simplegrid import SimpleGridEnv

MAP, GOAL = "8x8", (7, 7)
GAMMA = 0.95
EXPLORATION = 0.5
ARROWS = "^v<>"


def learn(envs, steps, seed):
    """Q-values after ``steps`` epsilon-greedy steps of every env."""
    rng = np.random.default_rng(seed)
    q = np.zeros((envs.single_observation_space.n, envs.single_action_space.n))
    updates = np.zeros_like(q)
    states, _ = envs.reset(seed=seed)
    running = np.ones(envs.num_envs, bool)
    for _ in range(steps):
        explores = rng.random(envs.num_envs) < EXPLORATION
        at_random = rng.integers(q.shape[1], size=envs.num_envs)
        actions = np.where(explores, at_random, q.argmax(axis=1)[states])
        next_states, rewards, terminated, truncated, _ = envs.step(actions)
        targets = rewards + GAMMA * q.max(axis=1)[next_states] * ~terminated

        # Many envs try the same pair in one step, so it moves towards their mean target.
        pairs = (states * q.shape[1] + actions)[running]
        tries = np.bincount(pairs, minlength=q.size).reshape(q.shape)
        totals = np.bincount(pairs, targets[running], q.size).reshape(q.shape)
        updates += tries > 0
        step_size = (tries > 0) * 10 / (10 + updates)
        q += step_size * (totals / np.maximum(tries, 1) - q)

        # The step after an ending is a reset, which says nothing about the action.
        states, running = next_states, ~(terminated | truncated)
    return q


def draw(policy, env):
    cells = np.where(env.obstacles, "#", np.array(list(ARROWS))[policy].reshape(env.nrow, -1))
    cells[GOAL] = "G"
    return "\n".join(map(" ".join, cells))


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--slip", type=float, default=0.0, help="chance of moving sideways")
    parser.add_argument("--envs", type=int, default=1024)
    parser.add_argument("--steps", type=int, default=2000, help="steps of the whole batch")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)

    maze = {"obstacle_map": MAP, "goal_loc": GOAL, "slip_probability": args.slip}
    envs = gym.make_vec("SimpleGrid-v0", args.envs, **maze)
    policy = learn(envs, args.steps, args.seed).argmax(axis=1)

    env = SimpleGridEnv(**maze)
    starts = env.model.distances(GOAL) > 0
    regret = (env.P.solve(GAMMA).values - env.P.evaluate(policy, GAMMA))[starts]
    print(draw(policy, env))
    print(f"Optimal from {np.sum(regret < 1e-9)} of {regret.size} starts.")
    print(f"Largest shortfall in discounted return: {max(regret.max(), 0):.6f}")


if __name__ == "__main__":
    main()
