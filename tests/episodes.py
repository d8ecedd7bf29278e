"""Plays envs, and compares what they return."""

import numpy as np

from powerzoo import make_task_env
from powerzoo.benchmarks import baseline

CONTRACT_KEYS = {
    "is_safe": bool,
    "pf_converged": bool,
    "cost_exception": bool,
    "is_diverged": bool,
    "voltage_collapse": bool,
    "cost_thermal_overload": float,
    "cost_voltage_violation": float,
    "cost_sum": float,
    "p_slack_MW": float,
    "q_slack_MVAr": float,
}


def flat(name, split="train", **kwargs):
    return make_task_env(name, split, "gymnasium", **kwargs)


def random_actions(space, count, seed=0):
    shares = np.random.default_rng(seed).random((count, *space.shape))
    return (space.low + shares * (space.high - space.low)).astype(np.float32)


def play(env, actions, **reset):
    """What each step returns, after a reset if any of its arguments is given."""
    if reset:
        env.reset(**reset)
    return [env.step(action) for action in actions]


def play_baseline(kind, envs, days):
    """Each env's return on its day, and its sum of each selected cost."""
    policy, returns, costs = baseline(kind, envs), 0, 0
    observations, info = envs.reset(seed=0, options={"day_id": days})
    for _ in range(envs.grid.max_episode_steps):
        observations, rewards, _, _, info = envs.step(policy.act(observations, info))
        returns, costs = returns + rewards, costs + info["selected_constraint_costs"]
    return returns, costs


def assert_same(one, other):
    """Bit for bit, through tuples, lists, dicts and arrays."""
    np.testing.assert_equal(one, other)


def info_of_env(info, env):
    """One env's part of a batch's info."""
    return {key: info[key][env] for key in info if not key.startswith("_") and info[f"_{key}"][env]}
