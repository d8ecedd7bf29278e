import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from networks import random_feeder, two_buses
from numpy.testing import assert_allclose
from reference import assert_batch_equals_singles, dc, demand, edited, published, two_islands

from powerzoo import load_case
from powerzoo.case.columns import Bus
from powerzoo.powerflow import TopologyError, solve

CASES = ["5", "9", "30", "89pegase", "145", "300", "1888rte", "2869pegase"]
CASES += [f"pglib {name}" for name in ("5_pjm", "162_ieee_dtc", "240_pserc", "1354_pegase")]


def assert_matches_pypower(case):
    flow, expected = solve(case, method="dc"), dc(case)
    assert flow.converged
    for name in ("p_from_mw", "va_deg", "p_slack_mw", "vm_pu", "q_from_mvar", "p_loss_mw"):
        assert_allclose(getattr(flow, name), getattr(expected, name), 1e-8, 1e-7, err_msg=name)


def triangle(x):
    """Bus 1 feeds 90 MW at bus 2, directly and by way of bus 3."""
    case = two_buses(p_mw=90)
    case = replace(case, bus=case.bus[[0, 1, 1]] + [[0] * 13, [0] * 13, [1, 0, -90] + [0] * 10])
    case = replace(case, branch=case.branch[[0, 0, 0]], base_mva=100)
    return edited(case, "branch", slice(None), from_bus=[1, 1, 3], to_bus=[2, 3, 2], x=x)


@pytest.mark.parametrize("name", CASES)
def test_published_cases_match_pypower(name):
    assert_matches_pypower(published(name))


@pytest.mark.parametrize("n_bus", [6, 11, 40])
def test_taps_shifts_shunts_and_several_slacks(n_bus):
    tree = random_feeder(n_bus, n_bus, n_sources=2)
    assert_matches_pypower(edited(tree, "branch", slice(None), status=1))


def test_islands():
    assert_matches_pypower(two_islands(load_case(5)))


def test_a_triangle_by_hand():
    flow = solve(triangle([0.1, 0.1, 0.1]), method="dc")
    assert flow.p_from_mw == pytest.approx([60, 30, 30])
    assert flow.va_deg == pytest.approx(np.degrees([0, -0.06, -0.03]))


def test_a_series_capacitor_that_cancels_its_line():
    case = triangle([0.1, 0.2, -0.2])
    for order in ([0, 1, 2], [0, 2, 1]):
        flow = solve(replace(case, bus=case.bus[order]), method="dc")
        assert flow.p_from_mw == pytest.approx([0, 90, 90], abs=1e-9)


def test_ten_thousand_buses_need_no_dense_matrix():
    case = published("_ACTIVSg10k")
    tracemalloc.start()
    try:
        solve(case, method="dc")
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 8 * case.n_bus**2 / 10
    assert_matches_pypower(case)


@pytest.mark.parametrize("name", [5, 118])
@pytest.mark.parametrize(("count", "threads"), [(2, 1), (7, 1), (17, 1), (50, 3)])
def test_a_batch_equals_single_solves_bit_for_bit(name, count, threads):
    case = load_case(name)
    p_mw, _ = demand(case, np.random.default_rng(count).uniform(-1, 3, count))
    batch = assert_batch_equals_singles(case, p_mw, method="dc", threads=threads)
    assert_allclose(batch.p_from_mw[-1], dc(case, p_mw[-1]).p_from_mw, atol=1e-8)


def test_bad_input_is_named():
    case = load_case(14)
    for arguments in ({"q_mvar": case.bus[:, Bus.Qd]}, {"tol": 1e-3}, {"max_iter": 5}):
        with pytest.raises(ValueError, match="drop q_mvar, tol and max_iter"):
            solve(case, method="dc", **arguments)
    with pytest.raises(ValueError, match="p_mw is infinite at bus 1"):
        solve(case, [np.inf] + [0] * 13, method="dc")
    with pytest.raises(TopologyError, match=r"rows \[1\] have no reactance"):
        solve(edited(case, "branch", 0, x=0), method="dc")
    with pytest.raises(TopologyError, match="reactances cancel"):
        solve(triangle([-0.5, 0.25, 0.25]), method="dc")
