"""Plays envs, and compares what they return."""

import numpy as np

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


def random_actions(space, count, seed=0):
    shares = np.random.default_rng(seed).random((count, *space.shape))
    return (space.low + shares * (space.high - space.low)).astype(np.float32)


def play(env, actions, **reset):
    """What each step returns, after a reset if any of its arguments is given."""
    if reset:
        env.reset(**reset)
    return [env.step(action) for action in actions]


def assert_same(one, other):
    """Bit for bit, through tuples, lists, dicts and arrays."""
    np.testing.assert_equal(one, other)


def info_of_env(info, env):
    """One env's part of a batch's info."""
    return {key: info[key][env] for key in info if not key.startswith("_") and info[f"_{key}"][env]}
