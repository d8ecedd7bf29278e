"""Scoring a policy, planning, drawing, and the command line."""

import subprocess
import sys
import time

import pytest
from peers import Peer

from powerzoo import evaluate, evaluate_task, make_task, make_task_env
from powerzoo.benchmarks.oracles import ORACLES
from powerzoo.tasks import PUBLIC_TASKS

ONE_DAY = [name for name in PUBLIC_TASKS if make_task(name).default_hours == 24]
SOLVE_AN_OPF = {"marl_opf", "marl_uc", "opf_118", "comparison_tso_centralized", "gencos_bidding"}


def allowance(seconds):
    """A target in seconds, as a peer that takes that long for its one unit of work."""
    return Peer(f"{seconds} s", lambda: time.sleep(0.25), 0.25 / seconds)


@pytest.mark.parametrize("name", ONE_DAY)
def test_rule_on_the_test_split(race, name):
    limit = allowance(15 if name in SOLVE_AN_OPF else 1)
    race(lambda: evaluate_task("rule", name), 1, peer=limit, target=1, rounds=3)


@pytest.mark.parametrize("name", ORACLES)
def test_oracle_episode(race, name):
    env = make_task_env(name, "test", "gymnasium")
    race(lambda: evaluate("oracle", env, 1), 1, rounds=1)


@pytest.mark.parametrize("name", ["battery_arbitrage", "opf_118"])
def test_render(race, name):
    env = make_task_env(name, "test", "gymnasium", render_mode="rgb_array")
    evaluate("rule", env, 1)
    race(env.render, 1, rounds=5)


@pytest.mark.parametrize("line", ["list", "eval battery_arbitrage", "run dso --plot {}/day.png"])
def test_command(race, line, tmp_path):
    start = "import sys; from powerzoo.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", start, *(word.format(tmp_path) for word in line.split())]
    race(lambda: subprocess.run(command, check=True, capture_output=True), 1, rounds=3)
