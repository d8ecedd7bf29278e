"""A program that interrupts threaded steps and solves with timer signals, and checks what is left.

It prints how many calls it cut short.
"""

import signal
import sys
import time

import gymnasium as gym
import numpy as np

from powerzoo import make_task_vec
from powerzoo.powerflow import solve


class Timer:
    """Ctrl-C at a random moment of a call, and then again and again while the call cleans up."""

    def __init__(self):
        self.is_armed, self.rng = False, np.random.default_rng(0)
        signal.signal(signal.SIGALRM, self.ring)

    def ring(self, number, frame):
        if self.is_armed and frame.f_code.co_filename != __file__:
            raise KeyboardInterrupt

    def interrupt(self, call, within_s):
        self.is_armed = True
        signal.setitimer(signal.ITIMER_REAL, self.rng.uniform(1e-6, within_s), 5e-5)
        try:
            while True:
                call()
        except KeyboardInterrupt:
            self.is_armed = False
            signal.setitimer(signal.ITIMER_REAL, 0)


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def interrupt_steps(timer, count):
    envs = make_task_vec("battery_arbitrage", 2048, threads=2, max_steps=3)
    actions = np.full((2048, 1), 0.3)

    def first_step():
        return envs.reset(seed=0)[0], envs.step(actions)[0]

    expected = first_step()
    step_s = min(seconds(lambda: envs.step(actions)) for _ in range(9))
    for index in range(count):
        timer.interrupt(lambda: envs.step(actions), step_s)
        if index % 4 == 0:
            try:
                clocks = envs.step(actions)[4]["episode_step"]
            except gym.error.ResetNeeded:
                pass
            else:
                assert (clocks == clocks[0]).all()
        assert all(map(np.array_equal, first_step(), expected)), f"after interrupt {index}"
    return count


def interrupt_solves(timer, count):
    p_mw = np.full((2048, 33), 0.1)
    expected = solve("Case33bw", p_mw, threads=1).vm_pu
    solve_s = min(seconds(lambda: solve("Case33bw", p_mw, threads=3)) for _ in range(9))
    for _ in range(count):
        timer.interrupt(lambda: solve("Case33bw", p_mw, threads=3), solve_s)
        assert np.array_equal(solve("Case33bw", p_mw, threads=3).vm_pu, expected)
    return count


if __name__ == "__main__":
    n_steps, n_solves = map(int, sys.argv[1:])
    print(interrupt_steps(Timer(), n_steps), interrupt_solves(Timer(), n_solves))
