"""``solve`` and ``dc_opf`` against power-grid-model and lightsim2grid, in µs a scenario."""

import numpy as np
import power_grid_model as pgm
import pytest
from lightsim2grid.algorithm import AlgorithmType
from lightsim2grid.injectionSweep import InjectionSweepCPP
from lightsim2grid.network import init_from_matpower
from networks import random_feeder
from peers import Peer

from powerzoo import load_case
from powerzoo.case.columns import Branch, Bus, BusType, Gen
from powerzoo.powerflow import CostCurves, Dispatcher, dc_opf, solve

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


def flat_start(name):
    case = load_case(name)
    return case.replace(nodes=case.nodes.assign(Vm=1.0, Va=0.0, baseKV=100.0))


def lightsim2grid(case, p_mw=None, q_mvar=None):
    """Its fastest set-up: KLU with one slack, a kept factorisation, and voltages only."""
    tables = {name: getattr(case, name).copy() for name in ("bus", "gen", "branch")}
    grid = init_from_matpower({"baseMVA": case.base_mva, **tables})
    grid.change_algorithm(AlgorithmType.NRSing_KLU)
    grid.deactivate_result_computation()
    start = np.ones(case.n_bus, complex)
    if p_mw is None:

        def work():
            for _ in range(200):
                voltages = grid.ac_pf(start, 30, 1e-8 * case.base_mva)
            return voltages

    else:
        sweep = InjectionSweepCPP(grid)
        sweep.change_algorithm(AlgorithmType.NRSing_KLU)
        loads = [load.bus_id for load in grid.get_loads()]
        units = np.tile(case.gen[:, Gen.Pg], (len(p_mw), 1)), np.empty((len(p_mw), 0))
        demand = [np.ascontiguousarray(power[:, loads]) for power in (p_mw, q_mvar)]

        def work():
            sweep.compute_Vs(*units, *demand, start, 30, 1e-8 * case.base_mva)
            return sweep.get_voltages()

    np.testing.assert_allclose(np.abs(work()), solve(case, p_mw, q_mvar).vm_pu, rtol=0, atol=1e-6)
    return Peer("lightsim2grid", work, 200 if p_mw is None else len(p_mw))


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


def test_newton_one(race):
    case = flat_start("Case118")
    race(solving(case, None, None, repeats=200), 200, peer=lightsim2grid(case), target=1)


@pytest.mark.parametrize(("name", "target"), [("Case118", 1 / 2), ("Case14", None)])
def test_newton_batch(race, name, target):
    case = flat_start(name)
    demand = scenarios(case, 512)
    race(solving(case, *demand), 512, peer=lightsim2grid(case, *demand), target=target, rounds=7)


@pytest.mark.parametrize("name", ["Case5", "Case118", "Case300"])
def test_dc_batch(race, name):
    case = load_case(name)
    p_mw, _ = scenarios(case, 2048)
    race(lambda: solve(case, p_mw, method="dc", threads=1).p_from_mw, len(p_mw))


@pytest.mark.parametrize("name", ["Case5", "Case118"])
def test_dc_opf(race, name):
    case = load_case(name)
    demands, _ = scenarios(case, 20)
    race(lambda: [dc_opf(case, p_mw) for p_mw in demands], len(demands))


def test_market_clearing(race):
    """New offers and unit limits every time, with priced overloads and imbalance."""
    case = load_case("Case5")
    p_max_mw = case.gen[:, Gen.p_max]
    offers = np.sort(np.random.default_rng(0).uniform(10, 60, (100, 5, 3)))
    costs = CostCurves.from_offers(np.linspace(0, p_max_mw, 4).T, offers[0])
    market = Dispatcher(case, costs, overload_price=1e4, imbalance_price=1e3)
    limits = {"p_min_mw": 0.1 * p_max_mw, "p_max_mw": 0.9 * p_max_mw}
    race(lambda: [market.solve(prices=prices, **limits) for prices in offers], len(offers))
