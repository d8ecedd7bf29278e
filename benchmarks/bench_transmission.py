"""AC physics and optimal dispatch: whole episodes, resets included, with the full info."""

import pytest
from bench_tasks import batch, single, team

from powerzoo import BidBasedMarketEnv, CostBasedMarketEnv, TransGridEnv
from powerzoo.tasks import make_task_env

TSO = "comparison_tso_centralized"


@pytest.mark.parametrize("name", ["marl_opf", "opf_118"])
def test_agents_step_with_ac_physics(race, name):
    race(*team(make_task_env(name, framework="pettingzoo", physics="ac")), rounds=9)


def test_operator_step_with_ac_physics(race):
    race(*single(make_task_env(TSO, physics="ac")), rounds=9)


def test_batch_with_ac_physics(race):
    race(*batch(TSO, 256, physics="ac"), rounds=3)


def test_step_with_an_optimal_dispatch(race):
    grid = TransGridEnv()

    def work():
        grid.reset()
        for _ in range(48):
            grid.step()

    race(work, 48)


@pytest.mark.parametrize("kind", [CostBasedMarketEnv, BidBasedMarketEnv])
def test_battery_market_step(race, kind):
    race(*single(kind()), rounds=9)
