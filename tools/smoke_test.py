"""Checks an installed PowerZoo against known answers, and prints a digest of each part's numbers.

Two builds on one machine must print the same, whatever instructions they use.
"""

import hashlib

import gymnasium as gym
import numpy as np

import gym_simplegrid  # noqa: F401
import powerzoo
from powerzoo.powerflow import dc_opf, solve


def show(label, *arrays):
    digest = hashlib.sha256(b"".join(np.ascontiguousarray(a).tobytes() for a in arrays))
    print(f"{label:30}{digest.hexdigest()[:16]}")


def play(envs, n_steps):
    envs.action_space.seed(0)
    arrays = [envs.reset(seed=0)[0]]
    for _ in range(n_steps):
        arrays += envs.step(envs.action_space.sample())[:4]
    assert all(np.isfinite(array).all() for array in arrays)
    return arrays


for name, loss_mw in {"Case33bw": 0.202677, "Case141": 0.632696, "Case118": 132.862872}.items():
    case = powerzoo.load_case(name)
    shares = np.linspace(0.6, 1, 37)[:, None]
    flow = solve(case, shares * case.nodes.Pd.to_numpy(), shares * case.nodes.Qd.to_numpy())
    assert abs(flow.p_loss_mw[-1] - loss_mw) < 2e-6, name
    show(name, flow.vm_pu, flow.p_from_mw)

assert abs(dc_opf("Case5").cost - 17_479.90) < 0.01

for name in powerzoo.list_tasks():
    show(name, *play(powerzoo.make_task_vec(name, 19, threads=2, max_steps=5), 8))

show("SimpleGrid", *play(gym.make_vec("SimpleGrid-8x8-v0", 37, slip_probability=0.2), 250))
