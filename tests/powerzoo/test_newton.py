import pickle
from dataclasses import replace

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from networks import random_feeder, random_mesh, two_buses
from numpy.testing import assert_allclose, assert_array_equal
from reference import (
    QUANTITIES,
    assert_batch_equals_singles,
    assert_matches,
    at_load,
    dc,
    demand,
    edited,
    loadability,
    newton,
    published,
    two_islands,
)

from powerzoo import load_case
from powerzoo.case.columns import Branch, Bus, BusType
from powerzoo.powerflow import TopologyError, dc_opf, solve
from powerzoo.powerflow.solver import METHODS, solve_network

MATPOWER = """4_dist 5 6ww 9 14 24_ieee_rts 30 39 57 59 89pegase 118 145 _ACTIVSg200 300 _RTS_GMLC
_ACTIVSg500 1354pegase 1888rte 2383wp 2869pegase""".split()  # noqa: SIM905
PGLIB = "5_pjm 14_ieee 30_as 73_ieee_rts 118_ieee 197_snem 588_sdet 793_goc 2869_pegase".split()  # noqa: SIM905


@pytest.mark.parametrize("name", MATPOWER + [f"pglib {name}" for name in PGLIB])
def test_published_cases_match_pypower(name):
    case = published(name)
    assert_matches(solve(case), newton(case, tol=1e-9))


@pytest.mark.parametrize(
    ("name", "loss_mw", "lowest_pu"), [("14", 13.393272, 1.01), ("118", 132.862872, 0.943)]
)
def test_published_results_from_a_flat_start(name, loss_mw, lowest_pu):
    flow = solve(edited(load_case(name), "bus", slice(None), Vm=1, Va=0))
    assert (flow.p_loss_mw, flow.vm_pu.min()) == pytest.approx((loss_mw, lowest_pu), abs=1e-6)
    assert flow.iterations <= 4  # a wrong Jacobian would get there too, but slowly


@given(n_bus=st.integers(5, 40), seed=st.integers(0, 2**32), n_sources=st.integers(1, 3))
def test_random_meshes_match_pypower(n_bus, seed, n_sources):
    case = random_mesh(n_bus, seed, n_sources)
    assert_matches(solve(case), newton(case))


@pytest.mark.parametrize(("v_slack_pu", "resistance_scale"), [(None, 1.0), (1.04, 1.5)])
def test_newton_agrees_with_the_sweep(v_slack_pu, resistance_scale):
    case = random_feeder(60, 3, n_sources=2)
    one, other = (
        solve_network(
            case, METHODS[m](case), None, None, v_slack_pu, resistance_scale, 1e-11, 99, 1
        )
        for m in ("newton", "sweep")
    )
    assert_matches(one, other)
    assert one.q_loss_mvar == pytest.approx(other.q_loss_mvar)


def test_a_line_of_almost_no_impedance():
    case = published("16am")
    assert_allclose(solve(case, method="newton").vm_pu, solve(case).vm_pu, rtol=0, atol=1e-7)


def test_auto_sweeps_only_where_it_can():
    radial = load_case("33bw")
    assert solve(radial).iterations == solve(radial, method="sweep").iterations
    meshed = edited(radial, "branch", slice(None), status=1)
    assert_matches(solve(meshed), newton(meshed))


@pytest.mark.parametrize("va_deg", [179.0, -170.0, 100.0, 725.0])
def test_the_reference_angle_turns_every_bus(va_deg):
    case = load_case(14)
    turned = solve(edited(case, "bus", slice(None), Va=case.bus[:, Bus.Va] + va_deg))
    assert_allclose(turned.vm_pu, solve(case).vm_pu, rtol=0, atol=1e-12)
    assert_allclose(turned.va_deg, (solve(case).va_deg + va_deg + 180) % 360 - 180, atol=1e-10)


def test_outages_and_islands_match_pypower():
    case = load_case(14)
    for changed in (
        edited(case, "gen", 2, status=0),  # its bus no longer holds a voltage
        edited(case, "branch", [3, 9], status=0),
        two_islands(case),
    ):
        assert_matches(solve(changed), newton(changed))


def test_the_first_pv_bus_stands_in_for_a_missing_slack():
    case = edited(load_case(14), "gen", 0, status=0)
    named = edited(case, "bus", [0, 1], type=[BusType.PQ, BusType.SLACK])
    assert_matches(solve(case), newton(named))


def test_each_island_without_a_slack_takes_its_first_pv_bus():
    case = edited(two_islands(load_case(14)), "gen", 5, status=0)
    named = edited(case, "bus", [14, 15], type=[BusType.PQ, BusType.SLACK])
    assert_matches(solve(case), newton(named))
    assert_allclose(solve(case, method="dc").p_from_mw, dc(named).p_from_mw, atol=1e-8)
    assert dc_opf(case).cost == pytest.approx(reference.dc_opf(named).cost, rel=1e-7)


@pytest.mark.parametrize("method", ["auto", "sweep"])
def test_a_feeder_s_pv_bus_stands_in_for_its_slack(method):
    case = two_islands(two_buses())
    case = replace(case, gen=case.gen[[0, 1, 1]])
    case = edited(case, "gen", [1, 2], status=[0, 1], bus_id=[3, 4], Vg=1.03)
    case = edited(case, "bus", [2, 3], type=[BusType.SLACK, BusType.PV], Pd=0.4)
    named = edited(case, "bus", [2, 3], type=[BusType.PQ, BusType.SLACK])
    assert_matches(solve(case, method=method), newton(named))


@pytest.mark.parametrize("method", ["auto", "dc"])
def test_an_isolated_bus_is_dead(method):
    case = load_case(14)
    flow = solve(edited(case, "bus", 13, type=BusType.ISOLATED), method=method)
    kept = case.branch[:, Branch.to_bus] != 14
    without = solve(replace(case, bus=case.bus[:13], branch=case.branch[kept]), method=method)
    assert_allclose(flow.vm_pu, [*without.vm_pu, 0])
    assert_allclose(flow.p_from_mw[kept], without.p_from_mw, atol=1e-9)
    assert not flow.p_from_mw[~kept].any()
    assert flow.p_slack_mw == pytest.approx(without.p_slack_mw)


def test_right_up_to_the_limit_and_flagged_beyond():
    case = load_case(14)
    limit = loadability(case)
    assert_matches(solve(case, *demand(case, 0.99 * limit)), at_load(case, 0.99 * limit))
    beyond = solve(case, *demand(case, limit * np.array([1.001, 1.1, 2, 1e3, 1e200])))
    assert not beyond.converged.any()
    assert (beyond.is_diverged ^ beyond.voltage_collapse).all()
    assert all(np.isnan(getattr(beyond, name)).all() for name in QUANTITIES)


def test_running_out_of_iterations_is_divergence():
    flow = solve(two_buses(), method="newton", max_iter=1)
    assert (flow.converged, flow.is_diverged, flow.iterations) == (False, True, 1)
    assert flow.residual > 1e-8


@pytest.mark.parametrize(("count", "threads"), [(2, 1), (3, 1), (9, 1), (17, 1), (50, 3)])
def test_a_batch_equals_single_solves_bit_for_bit(count, threads):
    case = load_case(118)
    factors = np.random.default_rng(count).uniform(0.5, 3, count)
    batch = assert_batch_equals_singles(case, *demand(case, factors), threads=threads)
    assert count < 50 or 0 < batch.converged.sum() < count


@pytest.mark.parametrize("method", ["newton", "dc"])
def test_a_result_pickles(method):
    flow = solve(118, method=method)
    assert_array_equal(pickle.loads(pickle.dumps(flow)).vm_pu, flow.vm_pu)


@pytest.mark.parametrize("name", ["p_mw", "q_mvar"])
@pytest.mark.parametrize("bus", [0, 1, 3], ids=["slack", "PV", "PQ"])
def test_nan_at_any_kind_of_bus_is_named(name, bus):
    with pytest.raises(ValueError, match=f"{name} is NaN at bus {bus + 1}"):
        solve(14, **{name: np.where(np.arange(14) == bus, np.nan, 1)})


def test_networks_that_have_no_power_flow():
    case = load_case(14)
    for network, message in [
        (edited(case, "branch", [16, 19], status=0), r"island without a source: buses \[14\]"),
        (edited(case, "gen", slice(None), status=0), "island without a source"),
        (edited(case, "bus", slice(None), type=4), "island without a source"),
        (edited(case, "branch", 2, r=0, x=0), r"rows \[3\] have no impedance"),
        (edited(case, "branch", 2, to_bus=2), "row 3 has one bus at both ends"),
        (edited(case, "gen", 1, Vg=0), "Vg is not above 0"),
    ]:
        with pytest.raises(TopologyError, match=message):
            solve(network)


def test_a_network_with_too_much_fill_is_refused():
    tree = random_feeder(2000, 0, plain=True)
    ties = np.tile(tree.branch[0], (20_000, 1))
    ties[:, :2] = np.random.default_rng(0).choice(tree.bus_ids, (len(ties), 2))
    ties = ties[ties[:, 0] != ties[:, 1]]
    with pytest.raises(TopologyError, match="too densely meshed"):
        solve(replace(tree, branch=np.vstack([tree.branch, ties])))
