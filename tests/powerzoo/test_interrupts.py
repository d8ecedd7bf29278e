"""After Ctrl-C or an error in a user's code, an env is whole or asks for a reset."""

import copy
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import gymnasium as gym
import numpy as np
import pytest
from devices import BATTERY, Heater
from episodes import assert_same, play
from grids import ONE_BY_ONE
from gymnasium.vector import AutoresetMode
from pages import ROOT

from powerzoo import make_task_env, make_task_vec
from powerzoo._threads import run_chunks
from powerzoo.envs import DistGridEnv, PowerEnv
from powerzoo.wrappers import FlattenWrapper

TASK = "battery_arbitrage"
HEATED = {"resources": [BATTERY, {"type": Heater, "bus_id": 18}]}


def output_of(*arguments):
    """In a process of its own, which has the signals to itself and cannot hang this one."""
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


@pytest.mark.long
@pytest.mark.skipif(sys.platform == "win32", reason="it uses POSIX timers")
def test_a_thousand_timer_signals_leave_no_worker_running():
    assert output_of(ROOT / "tests" / "interrupted_batches.py", "1000", "200") == ["1000", "200"]


@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_in_one_slice_waits_for_the_other_threads_and_drops_the_rest(in_caller):
    caller, both_began, finished = threading.get_ident(), threading.Barrier(2, timeout=60), []

    def work(start, stop):
        if start < 2:
            both_began.wait()
        if (threading.get_ident() == caller) == in_caller:
            raise KeyboardInterrupt
        time.sleep(0.05)
        finished.append(start)

    with pytest.raises(KeyboardInterrupt):
        run_chunks(work, 100, 2, 1)
    assert 0 < len(finished) < 99


def test_several_threads_step_threaded_batches_at_once():
    def returns(threads):
        envs = make_task_vec(TASK, 64, threads=threads)
        return [step[1] for step in play(envs, [np.full((64, 1), 0.1)] * 200, seed=0)]

    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(returns, [2, 3, 4, 2])), [returns(1)] * 4)


@pytest.mark.long
@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_threads_work_in_a_fork_and_while_python_exits():
    program = """
        import os
        from powerzoo._threads import run_chunks

        class Summer:
            def show(self, run=run_chunks, write=os.write, sum=sum):
                write(1, b"%d " % sum(run(lambda start, stop: stop - start, 100, 3, 1)))
            __del__ = show

        summer = Summer()
        summer.show()
        if not os.fork():
            summer.show()
            os._exit(0)
        os.wait()
    """
    assert output_of("-c", textwrap.dedent(program)) == ["100"] * 3


def is_cut_short(call, env, n_lines):
    """Raise KeyboardInterrupt when the call has run so many lines, unless it has fewer."""
    lines, before = count(), sys.gettrace()

    def trace(frame, event, argument):
        # NumPy and the standard library are not written to survive this at every line.
        if not frame.f_globals["__name__"].startswith(("powerzoo", "gymnasium", "devices")):
            return None
        if event == "line" and next(lines) == n_lines:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        call(env)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


@pytest.mark.long
@pytest.mark.parametrize("phase", ["step", "last step", "reset"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: make_task_env(TASK, max_steps=2),
        lambda: make_task_env(HEATED, max_steps=2),
        lambda: make_task_vec(TASK, 2, max_steps=2),
        lambda: make_task_vec(HEATED, 2, max_steps=2, autoreset_mode="SameStep"),
        lambda: make_task_vec(ONE_BY_ONE, 2, max_steps=2),
    ],
    ids=["single", "python device", "batch", "same step", "one by one"],
)
def test_an_interrupt_at_any_line_leaves_a_whole_call_or_none_or_asks_for_a_reset(make, phase):
    source = make()
    action = np.full(source.action_space.shape, 0.5)

    def call(env):
        if phase == "reset":
            env.reset(seed=1, options={"day_id": 3, "randomize_soc": True})
        else:
            env.step(action)

    def next_step(env):
        try:
            return [np.asarray(part).tolist() for part in env.step(action)[:4]]
        except gym.error.ResetNeeded:
            return None

    reference = play(source, [action] * (1 + (phase == "last step")), seed=0)[0]
    play(source, [action] * (phase == "last step"), seed=0)
    call(finished := copy.deepcopy(source))
    allowed = [None, next_step(copy.deepcopy(source)), next_step(finished)]
    for n_lines in count():
        if not is_cut_short(call, env := copy.deepcopy(source), n_lines):
            break
        assert next_step(env) in allowed, f"after line {n_lines}"
        assert play(env, [action], seed=0)[0][0].tolist() == reference[0].tolist()
    assert n_lines > 10


class FragileGrid(DistGridEnv):
    """Fails once, in the method that ``fails_in`` names, when the kernels have run."""

    fails_in = None

    def step(self, action=None):
        return self.checked("step", super().step(action))

    def reset(self, **arguments):
        return self.checked("reset", super().reset(**arguments))

    def checked(self, method, result):
        if self.fails_in == method:
            self.fails_in = None
            raise ArithmeticError
        return result


FRAGILE = {"grid": {"type": FragileGrid}, "resources": [BATTERY], "episode": {"max_steps": 3}}


@pytest.mark.parametrize(
    ("method", "mode", "then"),
    [
        ("step", AutoresetMode.NEXT_STEP, "step"),
        ("reset", AutoresetMode.NEXT_STEP, "step"),
        ("reset", AutoresetMode.SAME_STEP, "step"),
        ("reset", AutoresetMode.DISABLED, "reset"),
    ],
)
def test_an_error_in_one_env_of_a_batch_asks_for_a_reset_of_all(method, mode, then):
    envs, actions = make_task_vec(FRAGILE, 4, autoreset_mode=mode), np.ones((4, 1))
    expected = play(envs, [actions], seed=0)
    envs.envs[2].unwrapped.grid.fails_in = method
    with pytest.raises(ArithmeticError):
        play(envs, [actions] * 3) if then == "step" else envs.reset()
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(actions)
    with pytest.raises(gym.error.ResetNeeded):
        envs.reset(options={"reset_mask": np.arange(4) == 2})
    assert_same(play(envs, [actions], seed=0), expected)


def test_a_batch_that_steps_one_by_one_refuses_before_any_env_moves():
    envs, actions = make_task_vec(FRAGILE, 2, autoreset_mode="Disabled"), np.ones((2, 1))
    play(envs, [actions] * 3, seed=0)
    options = {"reset_mask": np.array([True, False])}
    envs.reset(options=options)
    with pytest.raises(gym.error.ResetNeeded, match="env 1 has ended"):
        envs.step(actions)
    with pytest.raises(ValueError, match="day_id"):
        envs.reset(options={"day_id": [0, 999]})
    envs.reset(options={"reset_mask": ~options["reset_mask"]})
    assert envs.step(actions)[4]["episode_step"].tolist() == [1, 1]


@pytest.mark.parametrize("method", ["step", "reset"])
@pytest.mark.parametrize("make", [FragileGrid, lambda: PowerEnv(FRAGILE)], ids=["grid", "scenario"])
def test_an_error_after_the_kernels_ran_asks_for_a_reset_and_bad_input_does_not(make, method):
    env = make()
    env.reset(seed=0)
    with pytest.raises(ValueError, match="unknown resource"):
        env.step({"nobody": 1})
    with pytest.raises(ValueError, match="day_id"):
        env.reset(day_id=-1)
    assert env.step({})[4]["episode_step"] == 1
    getattr(env, "grid", env).fails_in = method
    with pytest.raises(ArithmeticError):
        getattr(env, method)()
    with pytest.raises(gym.error.ResetNeeded, match="cut short"):
        env.step({})
    assert play(env, [{}], seed=0)[0][4]["episode_step"] == 1


def test_an_error_in_a_scenarios_step_or_under_the_flat_view_asks_for_a_reset():
    class Dividing(PowerEnv):
        def step(self, action=None):
            return super().step(action)[1] // 0

    scenario = {"resources": [BATTERY]}
    wrapped = gym.wrappers.TransformReward(PowerEnv(scenario), lambda reward: reward // 0)
    for env, action in ((Dividing(scenario), {}), (FlattenWrapper(wrapped), [0])):
        with pytest.raises(ZeroDivisionError):
            play(env, [action], seed=0)
        with pytest.raises(gym.error.ResetNeeded):
            env.step(action)
