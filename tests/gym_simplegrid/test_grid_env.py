"""The single env: the manual's usage and interface, and the original package's faults."""

import copy
import os
import pickle
import subprocess
import sys
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Discrete
from gymnasium.utils.env_checker import check_env

from gym_simplegrid import MAP_4x4, MAP_8x8, SimpleGridEnv
from gym_simplegrid.envs.simple_grid import MAPS

UP, DOWN, LEFT, RIGHT = range(4)
WIDE = ["10001000", "10010000", "00000001", "01000001"]
SPLIT = ["00100", "00100", "11111", "01000"]  # three rooms, and one cell walled in

USAGE = """
import sys
import gymnasium as gym
import gym_simplegrid

assert not {"matplotlib", "powerzoo"} & set(sys.modules)
gym.make("SimpleGrid-4x4-v0", render_mode="human").reset()
gym.make("SimpleGrid-v0", obstacle_map=["100", "000"], render_mode="human").reset()
env = gym.make("SimpleGrid-8x8-v0", render_mode="human")
env.reset()
env.reset(options={"start_loc": 0, "goal_loc": 63})
done, steps = env.unwrapped.done, 0
while not done and steps < 10:
    _, _, done, _, info = env.step(env.action_space.sample())
    steps += 1
env.close()
print(info["step_count"])
"""


def started(rows="4x4", start=0, goal=15, **kwargs):
    env = SimpleGridEnv(rows, **kwargs)
    env.reset(seed=0, options={"start_loc": start, "goal_loc": goal})
    return env


def wander(env, steps=150):
    """A trajectory that uses every source of randomness, over several episodes."""
    seen = []
    for _ in range(steps):
        seen.append(env.step(env.action_space.sample()))
        if seen[-1][2] or seen[-1][3]:
            seen.append(env.reset())
    return seen


def test_manual_usage_runs_with_no_display():
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "MPLBACKEND")
    environ = {name: value for name, value in os.environ.items() if name not in hidden}
    run = subprocess.run(
        [sys.executable, "-c", USAGE], env=environ, capture_output=True, text=True, timeout=120
    )
    assert (run.returncode, run.stdout.strip()) == (0, "10"), run.stderr
    assert "Warning" not in run.stderr


@pytest.mark.parametrize(
    ("env_id", "rows"),
    [
        ("SimpleGrid-4x4-v0", "0000 0101 0001 1000"),
        (
            "SimpleGrid-8x8-v0",
            "00000000 00000000 00010000 00000100 00010000 01100010 01001010 00010000",
        ),
    ],
)
def test_registered_maps(env_id, rows):
    env, side = gym.make(env_id), len(rows.split())
    assert env.unwrapped.obstacles.tolist() == [list(map(int, row)) for row in rows.split()]
    assert (env.observation_space, env.action_space) == (Discrete(side**2), Discrete(4))
    assert env.spec.max_episode_steps == 200
    assert MAPS[f"{side}x{side}"] == {4: MAP_4x4, 8: MAP_8x8}[side] == rows.split()


def test_the_general_id_needs_a_map():
    with pytest.raises(TypeError, match="obstacle_map"):
        gym.make("SimpleGrid-v0")


@pytest.mark.parametrize("slip", [0.0, 0.3])
@pytest.mark.parametrize(
    ("env_id", "kwargs"),
    [
        ("SimpleGrid-4x4-v0", {}),
        ("SimpleGrid-8x8-v0", {"render_mode": "rgb_array"}),
        ("SimpleGrid-v0", {"obstacle_map": WIDE, "render_mode": "ansi", "max_steps": 9}),
    ],
)
def test_check_env(env_id, kwargs, slip):
    check_env(gym.make(env_id, slip_probability=slip, **kwargs).unwrapped)


def test_a_spec_survives_json():
    env = gym.make("SimpleGrid-v0", obstacle_map=WIDE, start_loc=(2, 0))
    again = gym.make(gym.envs.registration.EnvSpec.from_json(env.spec.to_json()))
    assert again.reset()[0] == 16


def test_moves_and_rewards():
    env = started(WIDE, start=(0, 1), goal=(2, 2))
    walk = [env.step(action) for action in (UP, LEFT, RIGHT, DOWN, RIGHT, DOWN)]
    assert [step[:4] for step in walk] == [
        (1, -1.0, False, False),
        (1, -1.0, False, False),
        (2, 0.0, False, False),
        (10, 0.0, False, False),
        (10, -1.0, False, False),
        (18, 1.0, True, False),
    ]
    assert walk[-1][4] == {"agent_xy": (2, 2), "step_count": 6}
    assert (env.start_xy, env.goal_xy, env.agent_xy, env.s) == ((0, 1), (2, 2), (2, 2), 18)
    assert (env.reward, env.last_reward, env.last_action, env.done) == (1.0, 1.0, DOWN, True)


def test_helper_methods():
    env = started(["00000", "01000", "00000", "00000"], start=11, goal=0)
    assert (env.nrow, env.ncol, env.FREE, env.OBSTACLE, env.fps) == (4, 5, 0, 1, 5)
    assert dict(env.MOVES) == {0: (-1, 0), 1: (1, 0), 2: (0, -1), 3: (0, 1)}
    assert (env.to_xy(11), env.to_s(2, 1), env.get_obs()) == ((2, 1), 11, 11)
    assert env.get_info() == {"agent_xy": (2, 1), "step_count": 0}
    cells = [(0, 0), (1, 1), (3, 4), (-1, 0), (0, 5), (4, 0)]
    assert [env.is_in_bounds(*xy) for xy in cells] == [True, True, True, False, False, False]
    assert [env.is_free(*xy) for xy in cells] == [True, False, True, False, False, False]
    assert [env.get_reward(*xy) for xy in cells] == [1, -1, 0, -1, -1, -1]
    assert not env.on_goal()
    assert env.parse_obstacle_map(["01"]).tolist() == [[0, 1]]
    sampled = {env.sample_valid_state_xy() for _ in range(400)}
    assert sampled == set(map(tuple, np.argwhere(env.obstacles == 0).tolist()))


def test_only_the_time_limit_truncates():
    env = gym.make("SimpleGrid-4x4-v0", start_loc=0, goal_loc=15)
    env.reset()
    assert [env.step(UP)[2:4] for _ in range(200)] == [(False, False)] * 199 + [(False, True)]


@pytest.mark.parametrize(("last", "flags"), [(RIGHT, (True, False)), (LEFT, (False, True))])
def test_max_steps_truncates_unless_that_step_reaches_the_goal(last, flags):
    env = started(["000"], goal=2, max_steps=2)
    assert env.step(RIGHT)[2:4] == (False, False)
    assert env.step(last)[2:4] == flags
    env.reset()
    assert (env.step_count, env.last_action, env.reward, env.done) == (0, None, 0.0, False)


def test_plain_reset_and_step_need_no_options_and_no_render_mode():
    env = gym.make("SimpleGrid-8x8-v0")
    assert env.reset()[0] in env.observation_space
    assert env.step(UP)[0] in env.observation_space
    assert env.render() is None


def test_the_seed_fixes_start_goal_and_slips():
    def run(seed):
        env = gym.make("SimpleGrid-4x4-v0", slip_probability=0.4)
        env.action_space.seed(0)
        return env.reset(seed=seed), wander(env)

    assert run(1) == run(1) == run(np.int64(1))
    assert run(1) != run(2)


def test_drawn_routes_are_distinct_and_uniform():
    env, counts = started(), Counter()
    for _ in range(132 * 100):
        env.reset()
        counts[env.start_xy, env.goal_xy] += 1
    assert len(counts) == 12 * 11
    assert all(start != goal for start, goal in counts)
    chi_square = sum((count - 100) ** 2 / 100 for count in counts.values())
    assert chi_square < 190  # the 99.9th percentile for 131 degrees of freedom is 187


@pytest.mark.parametrize("options", [{}, {"start_loc": 3}, {"goal_loc": (3, 4)}])
def test_drawn_routes_are_reachable(options):
    env = started(SPLIT, goal=1)
    for _ in range(200):
        env.reset(options=options)
        assert env.shortest_path()


def test_an_unreachable_goal_warns():
    with pytest.warns(UserWarning, match=r"goal \(0, 4\) is unreachable from \(0, 0\)"):
        env = started(SPLIT, goal=4)
    assert env.goal_xy == (0, 4)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [(SPLIT, {"start_loc": (3, 0)}, "walled in"), (["010"], None, "no two free cells")],
)
def test_a_route_that_cannot_be_drawn_is_refused(rows, options, message):
    with pytest.raises(ValueError, match=message):
        SimpleGridEnv(rows).reset(options=options)


def test_a_start_on_the_goal_is_an_episode_already_over():
    env = started(start=2, goal=2)
    assert env.done
    assert env.step(LEFT)[:4] == (2, 0.0, True, False)


def test_termination_lasts_until_reset():
    env = started(["000"], goal=1)
    assert env.step(RIGHT)[:3] == (1, 1.0, True)
    assert {env.step(action)[:3] for action in range(4)} == {(1, 0.0, True)}


@pytest.mark.parametrize(
    "goal", [1, np.int64(1), np.array(1), (0, 1), [0, 1], np.array([0, 1]), (np.int8(0), 1)]
)
def test_every_spelling_of_a_location_gives_plain_ints(goal):
    env = SimpleGridEnv("4x4")
    first, _ = env.reset(options={"start_loc": np.uint8(0), "goal_loc": goal})
    obs, reward, terminated, truncated, info = env.step(np.int64(RIGHT))
    assert (obs, terminated) == (1, True)
    assert {type(n) for n in (first, obs, *info["agent_xy"], *env.goal_xy)} == {int}
    assert (type(reward), type(terminated), type(truncated)) == (float, bool, bool)


def test_options_override_the_constructor_for_one_reset():
    env = SimpleGridEnv("4x4", start_loc=1, goal_loc=(3, 3))
    assert (env.reset(options={"start_loc": 2})[0], env.goal_xy) == (2, (3, 3))
    assert env.reset()[0] == 1


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"options": {"start_loc": 5}}, ValueError, r"start_loc is on a wall, at \(1, 1\)"),
        ({"options": {"goal_loc": (3, 0)}}, ValueError, "goal_loc is on a wall"),
        ({"options": {"start_loc": 16}}, ValueError, "outside the 4 x 4 map"),
        ({"options": {"start_loc": -1}}, ValueError, "outside"),
        ({"options": {"start_loc": (0, 4)}}, ValueError, "outside"),
        ({"options": {"start_loc": 10**30}}, ValueError, "outside"),
        ({"options": {"start_loc": 1.5}}, ValueError, "integer index or an"),
        ({"options": {"start_loc": "0"}}, ValueError, "integer index or an"),
        ({"options": {"start_loc": (0, 0, 0)}}, ValueError, "integer index or an"),
        ({"options": {"start": 0}}, ValueError, "unknown reset option 'start'"),
        ({"options": [0, 15]}, TypeError, "options must be a dict"),
        ({"seed": -1}, ValueError, "seed"),
        ({"seed": 0.5}, TypeError, "seed"),
    ],
)
def test_a_bad_reset_is_named_and_changes_nothing(arguments, error, message):
    env = started(slip_probability=0.5)
    env.action_space.seed(0)
    twin = copy.deepcopy(env)
    with pytest.raises(error, match=message):
        env.reset(**{"seed": 7, **arguments})
    assert wander(env) == wander(twin)


@pytest.mark.parametrize(
    ("action", "error"),
    [(bad, ValueError) for bad in (4, -1, 2**70, np.int64(4))]
    + [(bad, TypeError) for bad in (1.0, None, "1", [1], np.array([1, 2]))],
)
def test_a_bad_action_is_named_and_changes_nothing(action, error):
    env = started(slip_probability=0.5)
    env.action_space.seed(0)
    twin = copy.deepcopy(env)
    with pytest.raises(error, match=r"action must be .*from 0 to 3, got"):
        env.step(action)
    assert wander(env) == wander(twin)


def test_a_zero_dimensional_action_is_accepted():
    assert started().step(np.array(RIGHT))[0] == 1


@pytest.mark.parametrize(
    "kwargs",
    [
        {"slip_probability": 1.1},
        {"slip_probability": float("nan")},
        {"slip_probability": "0.1"},
        {"max_steps": 0},
        {"max_steps": 2.5},
        {"render_fps": 0},
        {"render_mode": "window"},
        {"start_loc": 5},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(kwargs):
    with pytest.raises((TypeError, ValueError), match=next(iter(kwargs))):
        SimpleGridEnv("4x4", **kwargs)


def test_an_episode_is_needed_first():
    env = gym.make("SimpleGrid-4x4-v0", render_mode="rgb_array")
    for call in (lambda: env.step(UP), env.render, env.unwrapped.shortest_path):
        with pytest.raises(ResetNeeded, match="reset"):
            call()
    assert not hasattr(env.unwrapped, "agent_xy")


def test_slip_changes_between_steps():
    env = started(["000"] * 3, start=4, goal=0)

    def landings():
        found = set()
        for _ in range(50):
            env.s = 4
            found.add(env.step(DOWN)[0])
        return found

    for slip, cells in [(0, {7}), (1, {3, 5}), (0.5, {3, 5, 7}), (0, {7})]:
        env.slip_probability = slip
        assert landings() == cells


def test_assigned_state_is_used_and_checked():
    env = started()
    env.agent_xy, env.goal_xy = (2, 1), (2, 2)
    with pytest.raises(ValueError, match="agent_xy is on a wall"):
        env.agent_xy = (1, 1)
    assert env.step(RIGHT)[:3] == (10, 1.0, True)
    env.s = 0
    assert not env.done


def test_the_map_is_replaced_whole():
    env = started(["000", "000"], goal=5)
    twin = copy.deepcopy(env)
    with pytest.raises(ValueError, match="read-only"):
        env.obstacles[0, 1] = 1
    env.obstacles = ["010", "000"]
    assert (env.step(RIGHT)[:2], twin.step(RIGHT)[:2]) == ((0, -1.0), (1, 0.0))
    env.obstacles = ["00"]
    assert env.observation_space == Discrete(2)
    with pytest.raises(ResetNeeded):
        env.step(RIGHT)


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["copy", "pickle"]
)
def test_copies_continue_identically_and_independently(clone):
    env = gym.make("SimpleGrid-4x4-v0", slip_probability=0.3, max_steps=30)
    env.reset(seed=3)
    env.action_space.seed(3)
    wander(env, 17)
    twin = clone(env)
    twin_of_twin = clone(twin)
    assert wander(twin) == wander(env) == wander(twin_of_twin)


def test_a_copy_shares_the_map_and_nothing_that_changes():
    env = started()
    env.visits = []
    twin = copy.deepcopy(env)
    twin.visits.append(0)
    twin.slip_probability, twin.fps = 0.5, 30
    assert twin.model is env.model
    assert (env.visits, env.slip_probability, env.fps) == ([], 0, 5)


def test_any_generator_can_be_assigned():
    def run():
        env = started(slip_probability=0.5)
        env.np_random = np.random.Generator(np.random.MT19937(5))
        env.action_space.seed(0)
        return wander(copy.deepcopy(env)), wander(env)

    first, second = run(), run()
    assert first[0] == first[1] == second[0]
