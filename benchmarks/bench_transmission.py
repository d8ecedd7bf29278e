"""The transmission tasks: whole episodes, resets included, with the full info."""

import pytest
from bench_tasks import batch, single, team

from powerzoo import TransGridEnv
from powerzoo.tasks import make_task_env

TSO = "comparison_tso_centralized"


@pytest.mark.parametrize("framework", ["auto", "pettingzoo"])
@pytest.mark.parametrize(("name", "target"), [("marl_opf", 4), ("marl_uc", 4), ("opf_118", 16)])
def test_agents_step(race, name, target, framework):
    race(*team(make_task_env(name, framework=framework)), target=target, rounds=9)


@pytest.mark.parametrize("name", ["marl_opf", "opf_118"])
def test_agents_step_with_ac_physics(race, name):
    race(*team(make_task_env(name, framework="pettingzoo", physics="ac")), rounds=9)


@pytest.mark.parametrize("physics", ["dc", "ac"])
def test_operator_step(race, physics):
    race(*single(make_task_env(TSO, physics=physics)), rounds=9)


@pytest.mark.parametrize(
    ("name", "target"), [("marl_opf", 0.08), ("marl_uc", 0.08), ("opf_118", 2), (TSO, None)]
)
def test_batch_of_1024(race, name, target):
    race(*batch(name, 1024), target=target, rounds=9 if name.startswith("marl") else 3)


def test_batch_with_ac_physics(race):
    race(*batch(TSO, 256, physics="ac"), rounds=3)


def test_step_with_an_optimal_dispatch(race):
    grid = TransGridEnv()

    def work():
        grid.reset()
        for _ in range(48):
            grid.step()

    race(work, 48)
