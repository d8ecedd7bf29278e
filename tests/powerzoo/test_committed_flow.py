import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import (
    FLAGS,
    QUANTITIES,
    assert_matches,
    edited,
    newton,
    published,
    renumbered,
    two_islands,
)

from powerzoo import load_case
from powerzoo._flow import NetworkFlow
from powerzoo._stage import Pipeline
from powerzoo.case.columns import Bus, BusType, Gen
from powerzoo.powerflow import mesh
from powerzoo.powerflow.solver import solve_network


def flow_of(case, units_on, p_mw=None, v_slack_pu=None):
    case = mesh.undispatched(case)
    network, units_on = mesh.committed_network(case), np.array(units_on, float)
    return solve_network(case, network, p_mw, None, v_slack_pu, 1.0, 1e-10, None, 1, units_on)


def net_demand(case, units_on):
    """The load, less the running units at equal shares of their capacity."""
    capacity_mw = case.gen[:, Gen.p_max] * units_on
    p_gen_mw = capacity_mw * case.bus[:, Bus.Pd].sum() / capacity_mw.sum()
    buses = case.bus_rows(case.gen[:, Gen.bus_id])
    return case.bus[:, Bus.Pd] - np.bincount(buses, p_gen_mw, case.n_bus)


def assert_matches_pypower(case, units_on, slack_ids):
    p_mw = net_demand(case, units_on)
    outaged = edited(case, "gen", slice(None), Pg=0, status=case.gen[:, Gen.status] * units_on)
    outaged = edited(outaged, "bus", case.bus[:, Bus.type] == BusType.SLACK, type=BusType.PV)
    outaged = edited(outaged, "bus", case.bus_rows(slack_ids), type=BusType.SLACK)
    assert_matches(flow_of(case, units_on, p_mw), newton(outaged, p_mw))


@pytest.mark.parametrize(
    ("units_on", "slack_id"),
    [
        ([1, 1, 0, 1, 1], 4),
        ([0, 1, 1, 1, 1], 4),
        ([0, 0, 1, 1, 1], 4),
        ([1, 1, 1, 0, 1], 5),
        ([1, 1, 1, 0, 0], 3),
        ([1, 0, 0, 0, 0], 1),
    ],
)
def test_a_bus_whose_units_are_off_is_a_load_bus(units_on, slack_id):
    case = edited(load_case(5), "gen", slice(None), Vg=[1.01, 1.03, 1.02, 0.99, 1.04])
    assert_matches_pypower(case, units_on, [slack_id])


@pytest.mark.parametrize("seed", range(4))
def test_random_commitments_of_118_buses(seed):
    case = load_case(118)
    units_on = np.random.default_rng(seed).random(len(case.gen)) < 0.8
    units_on[case.gen[:, Gen.bus_id] == 69], units_on[case.gen[:, Gen.bus_id] == 89] = seed % 2, 1
    assert_matches_pypower(case, units_on, [69 if seed % 2 else 89])


def test_the_capacity_of_a_bus_is_that_of_its_running_units_in_service():
    case = edited(load_case(5), "gen", slice(None), p_max=[300, 300, 520, 200, 500])
    assert_matches_pypower(case, [1, 1, 1, 0, 1], [1])
    assert_matches_pypower(case, [1, 0, 1, 0, 1], [3])
    assert_matches_pypower(edited(case, "gen", 0, status=0), [1, 1, 1, 0, 1], [3])


def test_equal_capacities_are_not_decided_by_rows_or_numbers():
    case = edited(load_case(5), "gen", slice(None), p_max=[250, 250, 500, 200, 500])
    other = renumbered(case, 9 - case.bus[:, Bus.id])
    other = replace(other, bus=other.bus[::-1], gen=other.gen[::-1])
    one, two = flow_of(case, [1, 1, 1, 0, 1]), flow_of(other, [1, 0, 1, 1, 1])
    assert_allclose(one.p_from_mw, two.p_from_mw, atol=1e-7, equal_nan=False)


@pytest.mark.parametrize("is_on", [0, 1])
def test_a_unit_on_a_load_bus_injects_only_while_it_is_on(is_on):
    case = edited(edited(load_case(5), "bus", 2, type=BusType.PQ), "gen", 2, Qg=80)
    assert_matches_pypower(case, [1, 1, is_on, 1, 1], [4])


def test_each_island_has_its_own_reference():
    case = two_islands(load_case(5))
    assert_matches_pypower(case, [1, 1, 1, 1, 1, 1, 1, 1, 0, 0], [4, 8])
    assert_matches_pypower(case, [1, 1, 1, 0, 1, 1, 1, 1, 0, 0], [5, 8])
    for units_on in ([1] * 5 + [0] * 5, [0] * 5 + [1] * 5):
        dark = flow_of(case, units_on)
        assert not dark.converged
        assert np.isnan(dark.vm_pu).all()


def test_a_second_slack_bus_needs_no_stand_in():
    case = edited(load_case(5), "bus", 0, type=BusType.SLACK)
    assert_matches_pypower(case, [1, 1, 1, 0, 1], [1])


def test_the_slack_voltage_is_that_of_the_case_s_own_slack_bus():
    case = load_case(5)
    assert flow_of(case, [1] * 5, v_slack_pu=1.05).vm_pu[3] == 1.05
    without = [flow_of(case, [1, 1, 1, 0, 1], v_slack_pu=v).vm_pu for v in (None, 1.05)]
    assert_allclose(*without, rtol=0, atol=0, equal_nan=False)


@pytest.mark.parametrize("name", ["5", "24_ieee_rts", "118"])
def test_with_every_unit_on_it_is_the_usual_flow(name):
    case = mesh.undispatched(published(name))
    p_mw = net_demand(case, 1)
    usual = solve_network(case, mesh.newton_network(case), p_mw, None, None, 1.0, 1e-10, None, 1)
    flow = flow_of(case, np.ones(len(case.gen)), p_mw)
    assert flow.converged
    for quantity in QUANTITIES + FLAGS:
        assert_array_equal(getattr(flow, quantity), getattr(usual, quantity))


@pytest.mark.parametrize("name", [5, 118])
def test_a_batch_and_a_stage_equal_single_solves_bit_for_bit(name):
    case = load_case(name)
    units_on = 1.0 * (np.random.default_rng(0).random((37, len(case.gen))) < 0.7)
    units_on[5] = 0
    p_mw = net_demand(case, 1)
    batch, singles = flow_of(case, units_on, p_mw), [flow_of(case, on, p_mw) for on in units_on]
    assert 20 < batch.converged.sum() < 37
    for quantity in QUANTITIES + FLAGS:
        assert_array_equal(getattr(batch, quantity), [getattr(one, quantity) for one in singles])

    network, n = mesh.committed_network(mesh.undispatched(case)), case.n_bus
    given = np.tile([network.v_slack_pu, 1, *p_mw, *network.q_mvar], (37, 1))
    table = np.hstack([given, units_on, np.zeros((37, network.solver.result_width))])
    result = 2 + 2 * n + len(case.gen)
    columns = {"v_slack_pu": 0, "resistance_scale": 1, "p_mw": 2, "q_mvar": 2 + n}
    stage = NetworkFlow(
        network.solver, **columns, units_on=2 + 2 * n, result=result, tol=1e-10, max_iter=30
    )
    Pipeline([pickle.loads(pickle.dumps(stage))]).run(table, None, None, None, None, 0, 37)
    assert_array_equal(table[:, result:][:, network.spans["vm_pu"]], batch.vm_pu)


def test_a_commitment_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match=r"units_on must be .* with 5 columns"):
        flow_of(load_case(5), [1, 1])
