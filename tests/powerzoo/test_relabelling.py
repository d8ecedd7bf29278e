"""How a network is written down changes no cost, reward or voltage."""

from dataclasses import replace

import numpy as np
import pytest
from episodes import flat, play, random_actions
from numpy.testing import assert_allclose
from reference import renumbered, reversed_lines
from scenarios import extreme_actions, random_scenario

from powerzoo import PowerEnv, load_case
from powerzoo.case import Case
from powerzoo.data import Profiles, bundled_profiles
from powerzoo.envs import DistGridEnv

UNIT_KEYS = ("unit_power_mw", "commitment")


class Rewriting:
    """New bus numbers, shuffled rows, and half of the lines listed from their other end."""

    def __init__(self, case, seed):
        rng = np.random.default_rng(seed)
        new_ids = rng.permutation(10 * case.n_bus)[: case.n_bus] + 1
        self.bus_id = dict(zip(case.bus_ids, new_ids.tolist(), strict=True))
        self.buses, self.units = rng.permutation(case.n_bus), rng.permutation(len(case.gen))
        case = reversed_lines(renumbered(case, new_ids), rng.random(case.n_line) < 0.5)
        self.case = replace(
            case,
            bus=case.bus[self.buses],
            gen=case.gen[self.units],
            gencost=case.gencost[self.units] if case.gencost.size else case.gencost,
            branch=rng.permutation(case.branch),
        )

    def action(self, action):
        keys = {f"genco_{old}": f"genco_{new}" for new, old in enumerate(self.units)}
        return {keys.get(k, k): v[self.units] if k in UNIT_KEYS else v for k, v in action.items()}


def outcome(step):
    _, reward, _, _, info = step
    return [reward, *info["constraint_costs"]]


@pytest.mark.parametrize("seed", [s for s in range(120) if "case" in random_scenario(s)[0]["grid"]])
def test_a_random_scenario_does_not_depend_on_it(seed):
    config, scales, action_seed = random_scenario(seed)
    grid = config["grid"] = config["grid"] | {"data": bundled_profiles()}  # with six load shapes
    own = of_units = Rewriting(grid["case"], seed)
    grid = grid | {"case": own.case}
    if "transmission" in grid:
        of_units = Rewriting(grid["transmission"]["case"], seed)
        grid["transmission"] = grid["transmission"] | {"case": of_units.case}
        grid["feeder_bus_id"] = of_units.bus_id[grid["feeder_bus_id"]]
    moved = [entry | {"bus_id": own.bus_id[entry["bus_id"]]} for entry in config["resources"]]
    env, twin = PowerEnv(config), PowerEnv(config | {"grid": grid, "resources": moved})
    env.reset(seed=seed), twin.reset(seed=seed)
    for scale, action in zip(scales, extreme_actions(env.action_space, action_seed), strict=False):
        env.load_scale = twin.load_scale = scale
        expected, found = env.step(action), twin.step(of_units.action(action))
        assert_allclose(outcome(found), outcome(expected), rtol=1e-5, atol=1e-4)
        assert_allclose(twin.grid.state()["vm_pu"], env.grid.state()["vm_pu"][own.buses], atol=1e-7)


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("marl_der_arbitrage", "Case118zh"),
        ("dso", "Case141"),
        ("battery_arbitrage", "Case533mt_hi"),
    ],
)
def test_a_task_places_its_devices_and_loads_whatever_the_numbering(name, case):
    env, twin = (flat(name, case=c) for c in (case, Rewriting(load_case(case), 0).case))
    actions = random_actions(env.action_space, 4)
    found, expected = ([outcome(step) for step in play(e, actions, seed=0)] for e in (twin, env))
    assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def test_the_shapes_go_round_a_feeder_s_trunk_and_then_its_laterals():
    shapes = np.eye(3)[[0] * 48 + [1, 2]]  # only the first is on in the first day
    grid = DistGridEnv("Case33bw", data=Profiles("2030-01-01", 30, load=shapes))
    loaded = np.flatnonzero(grid.reset(day_id=0)[0]["bus_p_mw"]) + 1
    assert loaded.tolist() == list(range(2, 34, 3))


def test_a_column_for_each_loaded_bus_goes_to_them_in_the_case_s_order():
    case = load_case("Case33bw")
    case = Case("backwards", case.base_mva, case.bus[::-1], case.gen, case.branch)
    grid = DistGridEnv(case, time_series=np.eye(32)[[0] * 48 + list(range(32))])
    assert np.flatnonzero(grid.reset(day_id=0)[0]["bus_p_mw"]).tolist() == [0]
