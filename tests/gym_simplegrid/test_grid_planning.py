"""The table as users hold it, and the learner that is scored against it."""

import re
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from gym_simplegrid import SimpleGridEnv

EXAMPLE = Path(__file__).parents[2] / "examples" / "simplegrid_q_learning.py"


def test_steps_happen_as_often_as_the_table_says():
    env = SimpleGridEnv(["010", "000"], slip_probability=0.3, goal_loc=5)
    env.reset(seed=0)
    counts = Counter()
    for _ in range(10_000):
        env.s = 4
        counts[env.step(0)[:3]] += 1
    expected = {tuple(outcome): chance for chance, *outcome in env.P[4][0]}
    assert {key: n / 10_000 for key, n in counts.items()} == pytest.approx(expected, abs=0.015)


def test_the_table_follows_the_env_and_an_old_one_is_a_snapshot():
    env = SimpleGridEnv(["000"], goal_loc=2)
    before = env.P
    env.slip_probability = 0.5
    assert [entry[0] for entry in env.P[1][3]] == [0.5, 0.25, 0.25]
    env.reset(options={"goal_loc": 0})
    assert env.P[1][3][0] == (0.5, 2, 0.0, False)
    env.obstacles = ["010"]
    env.reset(options={"start_loc": 0, "goal_loc": 0})
    assert env.P[2][2][0] == (0.5, 2, -1.0, False)
    assert before[1][3] == [(1.0, 2, 1.0, True)]


def test_the_table_needs_a_goal():
    with pytest.raises(AttributeError, match="no goal yet"):
        _ = SimpleGridEnv("4x4").P


@pytest.mark.parametrize("state", [-1, 16, 2**70, "0", None])
def test_the_table_holds_only_states(state):
    assert state not in SimpleGridEnv("4x4", goal_loc=15).P


def test_the_policy_finds_a_goal_whose_value_underflows():
    policy = SimpleGridEnv(["0" * 3000], goal_loc=2999).P.solve(0.5).policy
    assert set(policy[:-1]) == {3}


@pytest.mark.parametrize(
    ("policy", "gamma", "message"),
    [
        ([0, 4], 0.9, "integers from 0 to 3"),
        ([0, -1], 0.9, "integers from 0 to 3"),
        ([0.0, 1.0], 0.9, "integers from 0 to 3"),
        ([0], 0.9, "shape"),
        (np.ones((2, 4)), 0.9, "sum to 1"),
        (np.full((2, 4), np.nan), 0.9, "sum to 1"),
        ([0, 0], 1.0, "gamma"),
    ],
)
def test_a_bad_evaluation_is_named(policy, gamma, message):
    with pytest.raises(ValueError, match=message):
        SimpleGridEnv(["00"], goal_loc=1).P.evaluate(policy, gamma)


def optimal_starts(capsys, *argv):
    runpy.run_path(str(EXAMPLE))["main"](argv)
    return int(re.search(r"Optimal from (\d+) of 53 starts", capsys.readouterr().out)[1])


def test_q_learning_reaches_the_optimal_policy(capsys):
    assert optimal_starts(capsys, "--steps", "1") < 10
    assert optimal_starts(capsys) == 53
