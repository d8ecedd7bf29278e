"""The native batch, against Gymnasium's own vector envs."""

import copy
import pickle
import tracemalloc
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from devices import BATTERY, Heater
from episodes import assert_same, play, random_actions
from grids import ONE_BY_ONE
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from powerzoo import make_task_env, make_task_vec
from powerzoo.envs import BatteryEnv, DistGridEnv

TASK = "battery_arbitrage"
HEATED = {"resources": [BATTERY, {"type": Heater, "bus_id": 18}]}


def pickled(envs):
    return pickle.loads(pickle.dumps(envs))


def comparable(step):
    *arrays, info = step
    info = {key: np.asarray(list(value)) for key, value in info.items() if "final" not in key}
    return *arrays, info


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("name", [TASK, "marl_ev_v2g"])
def test_it_equals_a_sync_vector_env(name, mode, threads):
    make = partial(make_task_env, name, framework="gymnasium", max_steps=3)
    ours = make_task_vec(name, 35, threads=threads, autoreset_mode=mode, max_steps=3)
    theirs = SyncVectorEnv([partial(copy.deepcopy, make())] * 35, autoreset_mode=mode)
    assert_same(comparable(ours.reset(seed=3)), comparable(theirs.reset(seed=3)))
    for count, actions in enumerate(random_actions(ours.action_space, 9)):
        step, expected = ours.step(actions), theirs.step(actions)
        assert_same(comparable(step), comparable(expected))
        if "final_obs" in expected[4]:
            for key in ("final_obs", "_final_obs"):
                assert_same(list(step[4][key]), list(expected[4][key]))
            assert_same(step[4]["final_info"]["cost"], expected[4]["final_info"]["cost"])
        mask = step[2] | step[3] if mode is AutoresetMode.DISABLED else np.zeros(35, bool)
        mask |= (np.arange(35) % 4 == 1) & (count == 0)  # so that they end at different steps
        if mask.any():
            first = [envs.reset(options={"reset_mask": mask.copy()})[0] for envs in (ours, theirs)]
            assert_same(*first)


@pytest.mark.parametrize("context", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_single_envs_run_in_other_processes(context):
    native = make_task_vec(TASK, 2, threads=2)
    actions = random_actions(native.action_space, 50)
    expected = play(native, actions, seed=0)  # starts threads, which a fork must survive
    envs = AsyncVectorEnv([partial(make_task_env, TASK)] * 2, context=context)
    try:
        assert_same([step[:4] for step in play(envs, actions, seed=0)], [s[:4] for s in expected])
    finally:
        envs.close()


def test_make_vec_gives_the_native_batch_and_wrappers_work_on_it():
    envs = gym.make_vec(f"PowerZoo/{TASK}-v0", 4, split="val")
    assert type(envs) is type(make_task_vec(TASK, 1))
    envs = gym.wrappers.vector.DictInfoToList(gym.wrappers.vector.RecordEpisodeStatistics(envs))
    steps = play(envs, random_actions(envs.action_space, 48), seed=0)
    assert steps[-1][4][2]["episode"]["r"] == pytest.approx(sum(step[1][2] for step in steps))


def test_each_env_takes_its_own_seed_day_and_scale():
    envs, env = make_task_vec(TASK, 3), make_task_env(TASK)
    assert_same(envs.reset(seed=[7, None, 2])[0][2], env.reset(seed=2)[0])
    assert envs.reset(options={"day_id": [5, 5, 9]})[1]["start_day_id"].tolist() == [5, 5, 9]
    envs.set_attr("load_scale", [1, 0.5, 1])
    ratios = envs.step(np.zeros((3, 1)))[4]["load_ratio"]
    assert ratios[1] == ratios[0] / 2
    assert envs.get_attr("load_scale").tolist() == [1, 0.5, 1]


def test_a_smaller_battery_limits_the_very_next_step():
    envs = make_task_vec(TASK, 2)
    envs.reset(seed=0)
    envs.set_attr("battery_0/capacity_scale", [1, 0.1])
    clipped_mw = envs.step(np.ones((2, 1)))[4]["battery_0/cost_clipped_power"]
    # Of 0.25 MWh, 40% may be given, at the root of 0.95, in half an hour.
    assert clipped_mw == pytest.approx([0, 1 - 0.2 * 0.95**0.5])


def test_unseeded_batches_differ():
    days = [make_task_vec(TASK, 30).reset()[1]["start_day_id"].tolist() for _ in range(2)]
    assert days[0] != days[1]


@pytest.mark.parametrize("clone", [copy.deepcopy, pickled])
def test_a_copy_of_a_batch_continues_identically(clone):
    envs = make_task_vec(TASK, 5, max_steps=4)
    actions = random_actions(envs.action_space, 9)
    play(envs, actions[:4], seed=0)
    assert_same(play(clone(envs), actions), play(envs, actions))


def test_any_array_of_numbers_is_an_action():
    envs = make_task_vec(TASK, 4)
    wide = np.array([[1.0, 9], [0, 9], [-1, 9], [1, 9]])
    frozen = wide[:, :1].copy()
    frozen.flags.writeable = False
    forms = [frozen, wide[:, :1], wide[:, 0], frozen.tolist(), frozen.astype(np.int8)]
    first, *others = (play(envs, [form], seed=0) for form in forms)
    assert_same(others, [first] * len(others))


def test_bad_input_is_named_and_changes_nothing():
    envs = make_task_vec(TASK, 3, autoreset_mode="Disabled", max_steps=2)
    actions = np.ones((3, 1))
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(actions)
    envs.reset(seed=0)
    untouched = copy.deepcopy(envs)
    for attempt, cause in [
        (lambda: envs.step([[0], [np.nan], [0]]), r"NaN at index \[1, 0\]"),
        (lambda: envs.step(np.zeros((2, 1))), "shape"),
        (lambda: envs.reset(seed=[1, 2]), "2 entries for 3"),
        (lambda: envs.reset(seed=[1, 2, -3]), "seed"),
        (lambda: envs.reset(seed=1, options={"day_id": [0, 1, 999]}), "day_id"),
        (lambda: envs.reset(options={"reset_mask": np.zeros(3, bool)}), "reset_mask"),
        (lambda: envs.set_attr("load_scale", [1, 2, -1]), "load_scale"),
        (lambda: make_task_vec(TASK, 10**9), "num_envs"),
        (lambda: make_task_vec(TASK, 2, threads=0), "threads"),
    ]:
        with pytest.raises(ValueError, match=cause):
            attempt()
    assert_same(play(envs, [actions] * 2), play(untouched, [actions] * 2))
    with pytest.raises(gym.error.ResetNeeded, match="env 0 has ended"):
        envs.step(actions)


@pytest.mark.parametrize("clone", [lambda envs: envs, copy.deepcopy, pickled])
def test_the_grid_of_a_batch_refuses_what_would_miss_the_envs(clone):
    envs = clone(make_task_vec(HEATED, 2))
    grid, actions = envs.grid, random_actions(envs.action_space, 2)
    battery, heater = grid.sub_resources.values()
    envs.reset(seed=0)
    for attempt in [
        lambda: setattr(grid, "load_scale", 3),
        lambda: setattr(grid, "use_forecast", True),
        lambda: setattr(grid, "v_slack", 1.02),
        lambda: setattr(grid, "np_random", np.random.default_rng(0)),
        lambda: setattr(battery, "eta_charge", 0.5),
        lambda: setattr(battery, "soc", 0.6),
        lambda: setattr(heater, "rating_mw", 1),
        lambda: grid.time_step,
        lambda: battery.soc,
        lambda: grid.reseed(1),
        lambda: grid.set_render_mode("rgb_array"),
        lambda: BatteryEnv(parent=grid, bus_id=2),
        *(grid.state, grid.obs, grid.safety_check, grid.cal_pf, grid.reset, grid.step),
        *(battery.status, battery.step, battery.reset, battery.detach, heater.status, heater.obs),
    ]:
        with pytest.raises(RuntimeError, match="set_attr, get_attr"):
            attempt()
    assert_same(play(envs, actions), play(make_task_vec(HEATED, 2), actions, seed=0))
    alone = make_task_env(HEATED).grid
    assert isinstance(grid, DistGridEnv)
    assert (grid.days, grid.case.n_bus, grid.max_episode_steps) == (alone.days, 33, 48)
    assert (grid.obs_names, battery.capacity_mwh, heater.rating_mw) == (alone.obs_names, 2, 0.2)


def test_the_grid_of_a_batch_reads_a_tunable_on_which_the_envs_agree():
    envs = pickled(make_task_vec(TASK, 2))
    envs.set_attr("load_scale", 1.5)
    envs.set_attr("battery_0/eta_charge", 0.5)
    assert (envs.grid.load_scale, envs.grid.sub_resources["battery_0"].eta_charge) == (1.5, 0.5)
    envs.set_attr("load_scale", [1, 2])
    with pytest.raises(RuntimeError, match=r"get_attr\('load_scale'\)"):
        _ = envs.grid.load_scale


@pytest.mark.parametrize("name", [TASK, ONE_BY_ONE], ids=["native", "one by one"])
@pytest.mark.parametrize("tunable", ["load_scale", "use_forecast"])
def test_a_tunable_that_is_assigned_on_a_batch_is_refused(name, tunable):
    with pytest.raises(AttributeError, match=rf"set_attr\('{tunable}'"):
        setattr(make_task_vec(name, 2), tunable, 1)


def test_what_is_written_into_one_envs_metadata_reaches_no_other():
    class Described(DistGridEnv):
        metadata = {"render_modes": ["rgb_array"], "render_fps": 2}  # noqa: RUF012

    makers = [
        *(DistGridEnv, Described, BatteryEnv, Heater, partial(make_task_env, TASK)),
        *(partial(make_task_env, "marl_opf", framework=kind) for kind in ("auto", "pettingzoo")),
        *(
            partial(make_task_vec, name, 2, autoreset_mode="SameStep")
            for name in (TASK, ONE_BY_ONE)
        ),
    ]
    expected = copy.deepcopy([make().metadata for make in makers])
    for make, own in zip(makers, expected, strict=True):
        twin = copy.deepcopy(env := make())
        env.metadata["autoreset_mode"] = AutoresetMode.DISABLED
        env.metadata["render_modes"].append("ansi")
        assert env.metadata != twin.metadata == own
    assert [make().metadata for make in makers] == expected
    assert Described.metadata == Described().metadata == expected[0] | {"render_fps": 2}


def test_an_env_takes_under_16_kb_in_a_large_batch():
    make_task_env(TASK)
    tracemalloc.start()
    try:
        envs = make_task_vec(TASK, 65_536)
        play(envs, [np.zeros((65_536, 1))] * 2, seed=0)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 2_000 < peak_bytes / 65_536 < 16_000
