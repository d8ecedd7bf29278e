"""Random scenarios, each audited by a ledger that shares nothing with the kernels.

POWERZOO_SCENARIOS sets how many are played. A failure names its seed.
"""

import os
from collections import Counter

import pytest
from ledger import audit
from scenarios import ON_ANY_GRID, OWN_REWARDS, random_scenario

from powerzoo.envs.config import GRID_TYPES
from powerzoo.envs.rewards import REWARDS

N_SCENARIOS, N_PARTS = int(os.environ.get("POWERZOO_SCENARIOS", "400")), 2
HARD_EVENTS = ("a device goes short", "a device spills", "a flow fails", "a line is overloaded")


def test_the_scenarios_know_every_grid_and_every_reward():
    assert OWN_REWARDS.keys() == GRID_TYPES.keys()
    assert {*ON_ANY_GRID}.union(*OWN_REWARDS.values()) == REWARDS.keys()


@pytest.mark.parametrize("part", range(N_PARTS))
def test_energy_money_and_safety_add_up(part):
    events = Counter()
    for seed in range(part, N_SCENARIOS, N_PARTS):
        try:
            events += audit(random_scenario(seed))
        except Exception as error:
            raise AssertionError(f"random_scenario({seed}) fails its audit") from error
    assert {*HARD_EVENTS, "a step is safe", *REWARDS} <= events.keys()
