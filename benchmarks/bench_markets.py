"""The markets and the joint grid: whole episodes, resets included, with the full info."""

import pytest
from bench_tasks import batch, single, team

from powerzoo import BidBasedMarketEnv, CostBasedMarketEnv, make_task_env


@pytest.mark.parametrize("framework", ["auto", "pettingzoo"])
@pytest.mark.parametrize(("name", "target"), [("gencos_bidding", 15), ("joint_trans_dist", None)])
def test_agents_step(race, name, target, framework):
    race(*team(make_task_env(name, framework=framework)), target=target, rounds=9)


@pytest.mark.parametrize("kind", [CostBasedMarketEnv, BidBasedMarketEnv])
def test_battery_market_step(race, kind):
    race(*single(kind()), rounds=9)


@pytest.mark.parametrize(("name", "n_envs"), [("gencos_bidding", 64), ("joint_trans_dist", 1024)])
def test_batch(race, name, n_envs):
    race(*batch(name, n_envs), rounds=5)
