"""The native batch, against Gymnasium's loop over single envs."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics
from numpy.testing import assert_array_equal

from gym_simplegrid import SimpleGridVectorEnv

ROOMS = ["00100", "00100", "11111", "01000"]


def pair(n, mode=AutoresetMode.NEXT_STEP, **kwargs):
    kwargs = {"obstacle_map": ROOMS, "max_episode_steps": 7, **kwargs}
    return (
        gym.make_vec("SimpleGrid-v0", n, autoreset_mode=mode, **kwargs),
        gym.make_vec("SimpleGrid-v0", n, "sync", {"autoreset_mode": mode}, **kwargs),
    )


def plain(value):
    """Nested lists, without the entries that an info's masks rule out."""
    if isinstance(value, dict):
        return {
            key: plain(item[value[f"_{key}"]] if key[0] != "_" and key != "final_info" else item)
            for key, item in value.items()
        }
    if isinstance(value, np.ndarray):
        value = value.tolist()
    return [plain(item) for item in value] if isinstance(value, tuple | list) else value


def run(envs, steps=40):
    """All that the batch returns for fixed actions. Ended envs are reset if it does not."""
    seen = []
    for actions in np.random.default_rng(0).integers(4, size=(steps, envs.num_envs)):
        seen.append(envs.step(actions))
        ended = seen[-1][2] | seen[-1][3]
        if envs.metadata["autoreset_mode"] is AutoresetMode.DISABLED and ended.any():
            seen.append(envs.reset(options={"reset_mask": ended}))
    return plain(seen)


def started(n=3, **kwargs):
    envs = gym.make_vec("SimpleGrid-4x4-v0", n, slip_probability=0.3, **kwargs)
    envs.reset(seed=0)
    return envs


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("n", "kwargs"),
    [
        (1, {}),
        (259, {"slip_probability": 0.3}),  # more than one block
        (5, {"max_steps": 4, "goal_loc": 0}),
        (5, {"obstacle_map": "8x8", "start_loc": (7, 0), "slip_probability": 1}),
        (2, {"start_loc": 1, "goal_loc": 1}),
    ],
    ids=str,
)
def test_a_batch_equals_single_envs(mode, n, kwargs):
    native, looped = pair(n, mode, **kwargs)
    assert type(native) is SimpleGridVectorEnv
    assert native.metadata["autoreset_mode"] is mode
    assert native.observation_space == looped.observation_space
    assert native.action_space == looped.action_space
    assert plain(native.reset(seed=11)) == plain(looped.reset(seed=11))
    assert run(native, 25) == run(looped, 25)


@pytest.mark.parametrize("seed", [2**32 - 2, 2**64 - 3, [5, None, 2**40]], ids=str)
def test_seeds_mean_what_they_do_for_single_envs(seed):
    runs = []
    for envs in pair(3, slip_probability=0.5):
        envs.reset(seed=0)
        runs.append((plain(envs.reset(seed=seed)), run(envs)))
    assert runs[0] == runs[1]


def test_unseeded_envs_differ():
    first, second = (gym.make_vec("SimpleGrid-8x8-v0", 64).reset()[0] for _ in range(2))
    assert len(set(first)) > 10
    assert (first != second).any()


def test_each_env_can_have_its_own_slip():
    native, looped = pair(3)
    native.reset(seed=0)
    looped.reset(seed=0)
    for slips in ([0.0, 0.4, 1.0], 0.2, 0.0):
        native.slip_probability = slips
        looped.set_attr("slip_probability", slips)
        assert_array_equal(native.slip_probability, slips)
        assert run(native) == run(looped)


def test_running_envs_have_no_final_observation():
    envs = SimpleGridVectorEnv(2, ["000"], start_loc=1, goal_loc=2, autoreset_mode="SameStep")
    envs.reset()
    obs, *_, info = envs.step([2, 3])
    assert (obs.tolist(), info["final_obs"].tolist()) == ([0, 1], [None, 2])


def test_the_registered_time_limit_applies():
    envs = gym.make_vec("SimpleGrid-4x4-v0", 1, start_loc=0, goal_loc=15)
    envs.reset()
    assert [envs.step([0])[3].item() for _ in range(201)] == [False] * 199 + [True, False]


@pytest.mark.parametrize(
    ("location", "cells"),
    [
        (2, [2, 2]),
        ((2, 1), [9, 9]),
        (np.array([2, 1]), [2, 1]),
        ([(0, 3), (2, 1)], [3, 9]),
    ],
)
def test_a_location_for_all_or_one_for_each(location, cells):
    envs = started(2)
    assert envs.reset(options={"start_loc": location, "goal_loc": 15})[0].tolist() == cells
    assert envs.s.tolist() == cells
    assert envs.start_xy.tolist() == envs.agent_xy.tolist() == [[s // 4, s % 4] for s in cells]
    assert envs.goal_xy.tolist() == [[3, 3]] * 2


@pytest.mark.parametrize("ncol", [1, 49, 1999, 3_000_017])
def test_coordinates_are_exact_on_large_maps(ncol):
    nrow = 6_000_034 // ncol
    firsts = np.linspace(0, nrow - 1, 500, dtype=int) * ncol
    cells = np.concatenate([firsts, firsts + ncol - 1])
    envs = SimpleGridVectorEnv(cells.size, np.zeros((nrow, ncol), np.int8))
    _, info = envs.reset(options={"start_loc": cells})
    assert_array_equal(info["agent_xy"].T, np.divmod(cells, ncol))


def test_an_unreachable_goal_warns():
    with pytest.warns(UserWarning, match=r"\(0, 4\) is unreachable from \(0, 0\) in env 1"):
        pair(3)[0].reset(options={"start_loc": 0, "goal_loc": np.array([1, 4, 5])})


@pytest.mark.parametrize(
    "actions",
    [
        [1, 3, 2],
        np.array([1, 3, 2], np.uint8),
        np.array([1, 3, 2], ">i8"),
        np.array([1, 9, 3, 9, 2])[::2],
        np.frombuffer(np.array([1, 3, 2], np.int64).tobytes(), np.int64),
    ],
)
def test_actions_come_in_any_integer_layout(actions):
    assert plain(started().step(actions)) == plain(started().step(np.array([1, 3, 2])))


@pytest.mark.parametrize(
    ("actions", "error", "message"),
    [
        ([0, 4, 0], ValueError, "from 0 to 3, got 4 for env 1"),
        ([0, 0, -1], ValueError, "got -1 for env 2"),
        ([2**32, 0, 0], ValueError, "for env 0"),
        (np.array([0, 2**63, 0], np.uint64), ValueError, "for env 1"),
        ([0, 1], ValueError, r"shape \(2,\), expected \(3,\)"),
        (0, ValueError, "shape"),
        ([0.0, 1.0, 2.0], TypeError, "integers"),
        (None, TypeError, "integers"),
    ],
)
def test_bad_actions_are_named_and_change_nothing(actions, error, message):
    envs = started()
    with pytest.raises(error, match=message):
        envs.step(actions)
    assert run(envs) == run(started())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"options": {"start_loc": 5}}, "start_loc is on a wall"),
        ({"options": {"start_loc": np.array([0, 5, 0])}}, "start_loc of env 1 is on a wall"),
        ({"options": {"goal_loc": np.array([0, 0, -1])}}, "goal_loc of env 2 -1 is outside"),
        ({"options": {"goal_loc": [(0, 0), (0, 4), (0, 0)]}}, "env 1 .* is outside"),
        ({"options": {"goal_loc": np.zeros(4, int)}}, "shape"),
        ({"options": {"goal": 0}}, "unknown reset option"),
        ({"options": {"reset_mask": np.zeros(3, bool)}}, "selects no env"),
        ({"options": {"reset_mask": np.ones(3)}}, "bool array"),
        ({"seed": [1, 2]}, "one for each of 3 envs"),
        ({"seed": 2**128 - 1}, "seed must be from"),
    ],
)
def test_a_bad_reset_is_named_and_changes_nothing(arguments, message):
    envs = started()
    with pytest.raises(ValueError, match=message):
        envs.reset(**{"seed": 9, **arguments})
    assert run(envs) == run(started())


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"num_envs": 0}, "num_envs"),
        ({"num_envs": 10**12}, "num_envs"),
        ({"start_loc": 5}, "start_loc is on a wall"),
        ({"slip_probability": [0, np.nan]}, "slip_probability must be from 0 to 1"),
        ({"slip_probability": [0.1]}, "slip_probability has shape"),
        ({"max_episode_steps": 0}, "max_episode_steps"),
        ({"autoreset_mode": "never"}, "AutoresetMode"),
        ({"render_mode": "human"}, "no window"),
        ({"obstacle_map": ["010"]}, "no two free cells"),
    ],
)
def test_a_bad_argument_is_named(kwargs, message):
    with pytest.raises(ValueError, match=message):
        SimpleGridVectorEnv(**{"num_envs": 2, "obstacle_map": "4x4", **kwargs})


def test_every_env_needs_a_reset_first():
    envs = SimpleGridVectorEnv(2, "4x4")
    with pytest.raises(ResetNeeded):
        envs.step([0, 0])
    with pytest.raises(ResetNeeded, match="every env"):
        envs.reset(options={"reset_mask": np.array([True, False])})


def test_results_belong_to_the_caller():
    envs, twin = started(), started()
    *arrays, info = envs.step([0, 1, 2])
    twin.step([0, 1, 2])
    for array in (*arrays, *info.values()):
        array.fill(0)
    assert run(envs) == run(twin)
    assert not any(array.any() for array in (*arrays, *info.values()))


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))], ids=["copy", "pickle"]
)
def test_copies_continue_identically_and_independently(clone, mode):
    envs = started(9, autoreset_mode=mode, max_episode_steps=6)
    run(envs, 6)
    assert run(clone(envs)) == run(envs)


@pytest.mark.parametrize("seed", [None, [0] + [None] * 39])
@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))], ids=["copy", "pickle"]
)
def test_copies_of_a_new_batch_or_env_differ(clone, seed):
    envs, env = SimpleGridVectorEnv(40, "8x8"), gym.make("SimpleGrid-8x8-v0")
    assert clone(envs).reset(seed=seed)[0].tolist() != clone(envs).reset(seed=seed)[0].tolist()
    assert len({clone(env).reset()[0] for _ in range(20)}) > 1


@pytest.mark.parametrize("seed", [2**53, 2**64 - 2, 2**64, 2**96 + 7, 2**128 - 4])
def test_large_seeds_replay_the_single_envs(seed):
    envs, env = (
        SimpleGridVectorEnv(4, ["0" * 9999]),
        gym.make("SimpleGrid-v0", obstacle_map=["0" * 9999]),
    )
    seeds = [seed + index for index in range(4)]
    expected = [env.reset(seed=one)[0] for one in seeds]
    assert envs.reset(seed=seed)[0].tolist() == expected
    assert envs.np_random_seed == seed
    assert envs.reset(seed=seeds)[0].tolist() == expected != envs.reset(seed=0)[0].tolist()


@pytest.mark.parametrize(
    "name", ["max_steps", "max_episode_steps", "goal_loc", "obstacles", "get_reward", "num_envs"]
)
def test_a_setting_that_would_be_ignored_is_refused(name):
    with pytest.raises(AttributeError, match=f"cannot change its {name}"):
        setattr(started(), name, 3)


def test_the_render_mode_can_be_set_to_one_that_a_batch_has():
    envs = started()
    envs.render_mode = "rgb_array"
    with pytest.raises(ValueError, match="no window"):
        envs.render_mode = "human"
    assert envs.render()[0].ndim == 3


def test_gymnasium_wrappers_count_episodes():
    envs = gym.make_vec("SimpleGrid-v0", 2, obstacle_map=["000"], start_loc=0, goal_loc=2)
    envs = DictInfoToList(RecordEpisodeStatistics(envs))
    envs.reset()
    infos = [envs.step(np.array([action, 2]))[4] for action in (2, 3, 3)][-1]
    assert (infos[0]["episode"]["r"], infos[0]["episode"]["l"]) == (0, 3)
    assert "episode" not in infos[1]


@pytest.mark.parametrize("render_mode", ["rgb_array", "ansi"])
def test_a_batch_renders_as_single_envs_do(render_mode):
    native, looped = pair(3, render_mode=render_mode)
    native.reset(seed=0)
    looped.reset(seed=0)
    for actions in np.random.default_rng(0).integers(4, size=(12, 3)):
        assert_array_equal(native.render(), looped.render())
        native.step(actions)
        looped.step(actions)
