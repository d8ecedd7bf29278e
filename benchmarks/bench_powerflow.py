"""``powerflow.solve`` against power-grid-model, in µs a scenario."""

import numpy as np
import power_grid_model as pgm
import pytest
from networks import random_feeder
from peers import Peer

from powerzoo import load_case
from powerzoo.case.columns import Branch, Bus, BusType
from powerzoo.powerflow import solve

VOLTS = 10e3  # any one base voltage gives the same per-unit problem


def scenarios(case, count):
    """Each bus at 50 to 110% of its demand."""
    share = np.random.default_rng(0).uniform(0.5, 1.1, (count, case.n_bus))
    return share * case.bus[:, Bus.Pd], share * case.bus[:, Bus.Qd]


def records(component, kind="input", **columns):
    shape = np.shape(columns["id"])
    table = pgm.initialize_array(kind, component, shape)
    for name, values in columns.items():
        table[name] = values
    return table


def power_grid_model(case, p_mw, q_mvar):
    """Its fastest set-up: iterative current, columnar updates, voltage magnitudes only."""
    n_bus, lines = case.n_bus, case.branch[case.branch[:, Branch.status] > 0]
    ohms = VOLTS**2 / (case.base_mva * 1e6)
    buses = np.arange(n_bus)
    model = pgm.PowerGridModel(
        {
            "node": records("node", id=buses, u_rated=VOLTS),
            "sym_load": records("sym_load", id=n_bus + buses, node=buses, status=1, type=0),
            "line": records(
                "line",
                id=2 * n_bus + np.arange(len(lines)),
                from_node=case.bus_rows(lines[:, Branch.from_bus]),
                to_node=case.bus_rows(lines[:, Branch.to_bus]),
                from_status=1,
                to_status=1,
                r1=lines[:, Branch.r] * ohms,
                x1=lines[:, Branch.x] * ohms,
                c1=0,
                tan1=0,
            ),
            "source": records(
                "source",
                id=[3 * n_bus],
                node=np.flatnonzero(case.bus[:, Bus.type] == BusType.SLACK),
                status=1,
                u_ref=1,
                sk=1e30,
            ),
        }
    )
    update = {"sym_load": {"p_specified": p_mw * 1e6, "q_specified": q_mvar * 1e6}}

    def work():
        return model.calculate_power_flow(
            update_data=update,
            calculation_method="iterative_current",
            error_tolerance=1e-8,
            max_iterations=100,
            threading=-1,
            output_component_types={"node": ["u_pu"]},
        )["node"]["u_pu"]

    np.testing.assert_allclose(work(), solve(case, p_mw, q_mvar).vm_pu, rtol=0, atol=1e-6)
    return Peer("power-grid-model", work, len(p_mw))


def solving(case, p_mw, q_mvar, threads=1, repeats=1):
    def work():
        for _ in range(repeats):
            vm_pu = solve(case, p_mw, q_mvar, threads=threads).vm_pu
        return vm_pu

    return work


@pytest.mark.parametrize(
    ("name", "count", "target"),
    [
        ("Case33bw", 2048, 1 / 20),
        ("Case141", 2048, 1 / 20),
        ("Case533mt_hi", 2048, 1 / 20),
        ("Case118zh", 2048, None),
        ("Case33bw", 7, None),
        ("Case33bw", 65_536, None),
        ("10000_buses", 64, None),
    ],
)
def test_solve_batch(race, name, count, target):
    case = load_case(name) if name.startswith("Case") else random_feeder(10_000, 0, plain=True)
    demand = scenarios(case, count)
    repeats = max(1, 500 // count) if case.n_bus < 1000 else 1
    peer = power_grid_model(case, *demand)
    race(
        solving(case, *demand, repeats=repeats), count * repeats, peer=peer, target=target, rounds=7
    )


def test_solve_one(race):
    case = load_case("Case33bw")
    demands = list(zip(*scenarios(case, 1000), strict=True))

    def work():
        for p_mw, q_mvar in demands:
            vm_pu = solve(case, p_mw, q_mvar).vm_pu
        return vm_pu

    race(work, len(demands), target=0.7)


def test_solve_two_threads(race):
    case = load_case("Case141")
    demand = scenarios(case, 8192)
    race(
        solving(case, *demand, threads=2),
        8192,
        peer=Peer("one thread", solving(case, *demand), 8192),
    )
