"""Whatever a caller passes, and however long it runs."""

import copy
import gc
import inspect
import os
import signal
import subprocess
import sys
import textwrap
import threading
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from powerzoo import load_case, make_task_env, make_task_vec, wrappers
from powerzoo.envs import PowerEnv
from powerzoo.envs.config import GRID_TYPES, RESOURCE_TYPES, keywords
from powerzoo.envs.rewards import REWARDS
from powerzoo.powerflow import dc_opf, solve
from powerzoo.tasks import get_task_class, list_tasks

# A refusal is one of these; any other exception, a warning or a crash is a fault.
REFUSALS = (ValueError, TypeError, FileNotFoundError)

EXTREMES = [0, 1, 2, -1, 0.5, 1e-300, 5e-324, 1e9, 1e300, 10**30, np.inf, -np.inf, np.nan]
numbers = st.sampled_from(EXTREMES) | st.integers(-3, 40) | st.floats(-2, 2)
words = st.sampled_from(["", "ac", "test", "2016-03-01", "Case5", "Case141", "strict", "global"])
junk = st.recursive(
    numbers | words | st.none() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)
values = numbers | junk
hostile_floats = st.sampled_from([v for v in EXTREMES if v != 10**30]) | st.floats()
thorough = settings(max_examples=60, suppress_health_check=list(HealthCheck))


def arguments_of(kind):
    return st.dictionaries(st.sampled_from(keywords(kind)), values, min_size=1, max_size=2)


def assert_runs_soundly(env):
    space = env.action_space
    assert env.reset(seed=0)[0] in env.observation_space
    for action in (space.high, space.low, space.high):
        observation, reward, terminated, truncated, info = env.step(action)
        assert observation in env.observation_space
        assert np.isfinite(reward)
        assert 0 <= info["cost_sum"] < np.inf
        if terminated or truncated:
            env.reset()


@pytest.mark.parametrize("name", list_tasks())
@thorough
@given(data=st.data())
def test_any_keywords_give_a_sound_task_or_a_refusal(name, data):
    arguments = data.draw(arguments_of(get_task_class(name)))
    try:
        env = make_task_env(name, framework="gymnasium", **arguments)
    except REFUSALS:
        return
    assert_runs_soundly(env)


@pytest.mark.parametrize("kind", RESOURCE_TYPES)
@thorough
@given(
    data=st.data(), reward=st.sampled_from(list(REWARDS)), grid=st.sampled_from(list(GRID_TYPES))
)
def test_any_resource_gives_a_sound_scenario_or_a_refusal(kind, data, reward, grid):
    resource = {"type": kind, "bus_id": 2} | data.draw(arguments_of(RESOURCE_TYPES[kind]))
    try:
        env = make_task_env({"grid": {"type": grid}, "resources": [resource], "reward": reward})
    except REFUSALS:
        return
    assert_runs_soundly(env)


@pytest.mark.parametrize("kind", GRID_TYPES)
@thorough
@given(data=st.data())
def test_any_grid_is_sound_or_refused(kind, data):
    arguments = data.draw(arguments_of(GRID_TYPES[kind]))
    try:
        env = wrappers.FlattenWrapper(PowerEnv({"grid": {"type": kind, **arguments}}))
    except REFUSALS:
        return
    assert_runs_soundly(env)


@pytest.mark.parametrize("name", ["ForecastWrapper", "FlattenWrapper", "GymnasiumSafeWrapper"])
@given(data=st.data())
def test_any_wrapper_is_sound_or_refused(name, data):
    wrapper = getattr(wrappers, name)
    names = st.sampled_from(list(inspect.signature(wrapper).parameters)[1:])
    arguments = data.draw(st.dictionaries(names, values, min_size=1, max_size=2))
    try:
        env = wrapper(make_task_env("battery_arbitrage").unwrapped, **arguments)
    except REFUSALS:
        return
    assert_runs_soundly(env)


@pytest.mark.parametrize("name", list_tasks())
@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_any_drift_and_any_action_leave_a_batch_finite(name, data):
    envs = make_task_vec(name, 3, max_steps=2)
    envs.reset(seed=0)
    tunable = data.draw(st.sampled_from(sorted(envs.interface.model.tunables)))
    value, noise = data.draw(numbers), data.draw(arrays.arrays(float, 5, elements=hostile_floats))
    try:
        envs.set_attr(tunable, value)
        steps = [envs.step(np.resize(noise, envs.action_space.shape)) for _ in range(4)]
    except REFUSALS as error:
        assert tunable in str(error) or "NaN" in str(error)  # noqa: PT017
        return
    assert all(s[0] in envs.observation_space and np.isfinite(s[1]).all() for s in steps)


@pytest.mark.parametrize("name", ["battery_arbitrage", "marl_opf"])
@given(action=junk | arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0)))
def test_any_object_is_an_action_or_changes_nothing(name, action):
    env = make_task_env(name)
    env.reset(seed=0)
    before = env.grid.state()
    try:
        env.step(dict.fromkeys(env.possible_agents, action) if name == "marl_opf" else action)
    except REFUSALS:
        np.testing.assert_equal(env.grid.state(), before)
    else:
        assert env.time_step == 1


@pytest.mark.parametrize(
    ("name", "method"), [("Case33bw", "sweep"), ("Case14", "newton"), ("Case14", "dc")]
)
@given(data=st.data(), count=st.integers(0, 20))
def test_any_demand_is_solved_flagged_or_refused(name, method, data, count):
    case = load_case(name)
    p_mw = data.draw(
        arrays.arrays(float, (count, case.n_bus), elements=hostile_floats, fill=st.just(0.1))
    )
    if not np.isfinite(p_mw).all():
        with pytest.raises(ValueError, match="p_mw is"):
            solve(case, p_mw, method=method)
        return
    flow = solve(case, p_mw, method=method)
    assert np.isfinite(flow.p_from_mw[flow.converged]).all()
    assert np.isnan(flow.p_from_mw[~flow.converged]).all()


@given(arrays.arrays(float, 5, elements=hostile_floats, fill=st.just(100.0)))
def test_any_demand_is_dispatched_flagged_or_refused(p_mw):
    try:
        dispatch = dc_opf("Case5", p_mw)
    except ValueError:
        assert not (np.abs(p_mw) < 1e9).all()
        return
    assert not dispatch.converged or dispatch.p_gen_mw.sum() == pytest.approx(p_mw.sum(), abs=1e-5)


def traced_growth_bytes(work, rounds):
    tracemalloc.start()
    try:
        work()
        gc.collect()
        before = tracemalloc.get_traced_memory()[0]
        for _ in range(rounds):
            work()
        gc.collect()
        return tracemalloc.get_traced_memory()[0] - before
    finally:
        tracemalloc.stop()


@pytest.mark.long
def test_ten_million_steps_hold_memory_flat():
    envs, actions = make_task_vec("battery_arbitrage", 1000), np.full((1000, 1), 0.1)
    envs.reset(seed=0)
    assert traced_growth_bytes(lambda: [envs.step(actions) and 0 for _ in range(49)], 205) < 50_000


@pytest.mark.parametrize("name", ["marl_ev_v2g", "marl_opf"])
def test_a_single_env_and_its_copies_leave_nothing_behind(name):
    env = make_task_env(name, framework="pettingzoo", max_steps=10)

    def episode():
        env.reset(seed=1)
        while env.agents:
            copy.deepcopy(env)
            env.step(dict.fromkeys(env.agents, np.zeros(1, np.float32)))

    assert traced_growth_bytes(episode, 200) < 10_000


@pytest.mark.skipif(sys.platform == "win32", reason="it sends itself a POSIX signal")
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_solve_and_a_long_step_early(threads, monkeypatch):
    from powerzoo import _threads
    from powerzoo.envs.engine import simulator
    from powerzoo.powerflow import solver

    done, lock = [], threading.Lock()

    def interrupted_at_the_first_slice(work, count, *rest):
        def spy(start, stop):
            with lock:
                done.append((stop - start) / count)
                if len(done) == 1:
                    os.kill(os.getpid(), signal.SIGINT)
            return work(start, stop)

        return _threads.run_chunks(spy, count, *rest)

    envs = make_task_vec("marl_ders_benchmark", 20_000, threads=threads)
    envs.reset(seed=0)
    actions = np.zeros((20_000, 12, 2))
    for module, call in (
        (solver, lambda: solve("Case118", np.full((20_000, 118), 30.0), threads=threads)),
        (simulator, lambda: envs.step(actions)),
    ):
        monkeypatch.setattr(module, "run_chunks", interrupted_at_the_first_slice)
        done.clear()
        with pytest.raises(KeyboardInterrupt):
            call()
        assert 0 < sum(done) < 0.5
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(actions)


@pytest.mark.skipif(sys.platform != "linux", reason="it caps the address space as Linux does")
def test_what_is_over_a_limit_is_refused_before_memory_is_spent(tmp_path):
    for name in ("big.m", "big.csv", "big.yaml"):
        with open(tmp_path / name, "wb") as file:
            file.truncate(2**33)
    program = """
        import resource
        import numpy as np, pandas, pyarrow, pytest
        import gymnasium as gym, gym_simplegrid
        from powerzoo import PowerEnv, load_case, make_task_env, make_task_vec
        from powerzoo.data import load_profiles
        from powerzoo.powerflow import solve

        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29,) * 2)
        for call, cause in [
            (lambda: load_case("big.m"), "limit"),
            (lambda: load_profiles("big.csv"), "limit"),
            (lambda: PowerEnv.from_yaml("big.yaml"), "limit"),
            (lambda: make_task_vec("dso", 10**8), "4,194,304"),
            (lambda: make_task_vec("opf_118", 4_000_000), "16 GiB"),
            (lambda: make_task_env("marl_ev_v2g", num_evs=10**8), "100,000"),
            (lambda: make_task_env("dso", max_steps=10**12), "does not fit"),
            (lambda: make_task_env("marl_ev_v2g", forecast_horizon_steps=10**9), "10,000"),
            (
                lambda: make_task_env("marl_ev_v2g", num_evs=9000, forecast_horizon_steps=9000),
                "observations",
            ),
            (lambda: solve("Case33bw", np.broadcast_to(0.1, (10**9, 33))), "16 GiB"),
            (lambda: gym.make_vec("SimpleGrid-8x8-v0", 10**12), "num_envs"),
        ]:
            with pytest.raises(ValueError, match=cause):
                call()
    """
    run = [sys.executable, "-c", textwrap.dedent(program)]
    finished = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert finished.returncode == 0, finished.stderr
