"""The native batch, against Gymnasium's own vector envs."""

import copy
import pickle
import tracemalloc
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from episodes import assert_same, play, random_actions
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from powerzoo import make_task_env, make_task_vec

TASK = "battery_arbitrage"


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


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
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
