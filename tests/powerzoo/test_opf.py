import copy
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import highspy
import numpy as np
import pytest
import reference
from networks import two_buses
from numpy.testing import assert_allclose, assert_array_equal
from reference import edited, published, two_islands

from powerzoo import load_case
from powerzoo.case.columns import Branch, Bus, BusType, Gen
from powerzoo.powerflow import CostCurves, Dispatcher, dc_opf, highs

CASES = ["5", "9", "24_ieee_rts", "30pwl", "39", "_RTS_GMLC", "89pegase", "300", "_ACTIVSg500"]
CASES += [
    f"pglib {name}"
    for name in (
        "3_lmbd",
        "30_ieee",
        "57_ieee__sad",
        "73_ieee_rts__api",
        "118_ieee__api",
        "300_ieee",
        "793_goc",
        "1354_pegase",
        "2869_pegase",
    )
]
NUMBERS = ("cost", "p_gen_mw", "p_from_mw", "lmp", "unserved_mw", "overload_mw")


def assert_matches_pypower(case):
    result, expected = dc_opf(case), reference.dc_opf(case)
    assert result.converged
    assert result.cost == pytest.approx(expected.cost, rel=1e-7)
    assert_allclose(result.lmp, expected.lmp, rtol=1e-4, atol=1e-2)
    dispatched = reference.dc(edited(case, "gen", slice(None), Pg=result.p_gen_mw))
    assert_allclose(result.p_from_mw, dispatched.p_from_mw, atol=1e-5)
    ratings = case.branch[:, Branch.rateA]
    assert (np.abs(result.p_from_mw) <= ratings + 1e-5)[ratings > 0].all()


def assert_identical(one, other):
    for name in NUMBERS:
        assert_array_equal(getattr(one, name), getattr(other, name), err_msg=name)


def corridor(**prices):
    """100 MW of demand behind a line of 60 MW: $10 then $20 at the far end, $50 at the near."""
    case = two_buses(p_mw=100, rating_mva=60)
    case = edited(replace(case, gen=case.gen[[0, 0]]), "gen", 1, bus_id=2)
    costs = CostCurves.from_offers([[0, 50, 99], [0, 50, 99]], [[10, 20], [50, 50]])
    return Dispatcher(case, costs, **prices)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.long
def test_published_cases_match_pypower(name):
    assert_matches_pypower(published(name))


def test_islands_outages_and_several_slacks():
    case = published("39")
    assert_matches_pypower(two_islands(case))
    assert_matches_pypower(edited(load_case(5), "gen", 0, status=0))
    assert_matches_pypower(edited(published("9"), "bus", 1, type=BusType.SLACK, Va=3))


def test_the_published_result():
    result = dc_opf(5)
    assert result.cost == pytest.approx(17479.90, abs=0.005)
    assert result.lmp == pytest.approx([16.98, 26.38, 30.00, 39.94, 10.00], abs=0.005)


def test_a_price_is_the_cost_of_one_more_megawatt():
    case = load_case(118)
    market, p_mw = Dispatcher(case), case.bus[:, Bus.Pd]
    lmp = market.solve(rating_scale=0.6).lmp
    assert np.ptp(lmp) > 5
    for bus in (lmp.argmin(), lmp.argmax(), 40):
        nudge = 0.01 * (np.arange(case.n_bus) == bus)
        more, less = (market.solve(p_mw + d, rating_scale=0.6).cost for d in (nudge, -nudge))
        assert (more - less) / 0.02 == pytest.approx(lmp[bus], abs=1e-3)


@pytest.mark.parametrize(
    ("prices", "arguments", "p_gen_mw", "lmp", "cost", "unserved_mw", "overload_mw"),
    [
        ({}, {}, [60, 40], [20, 50], 2700, 0, 0),
        ({}, {"rating_scale": 0.5}, [30, 70], [10, 50], 3800, 0, 0),
        ({}, {"prices": [[10, 70], [40, 60]], "p_mw": [0, 110]}, [50, 60], [60, 60], 3100, 0, 0),
        ({}, {"rating_scale": [0.5]}, [30, 70], [10, 50], 3800, 0, 0),
        ({}, {"p_min_mw": [0, 80]}, [20, 80], [10, 10], 4200, 0, 0),
        ({"overload_price": 5}, {"p_mw": [0, 90]}, [90, 0], [20, 25], 1450, 0, 30),
        ({"imbalance_price": 900}, {}, [60, 40], [20, 50], 2700, 0, 0),
        ({"imbalance_price": 30}, {}, [60, 0], [20, 30], 1900, 40, 0),
        ({"imbalance_price": 900}, {"p_max_mw": [99, 10]}, [60, 10], [20, 900], 28200, 30, 0),
        ({"imbalance_price": 900}, {"p_min_mw": [70, 0]}, [70, 40], [-900, 50], 11900, -10, 0),
    ],
)
def test_a_market_by_hand(prices, arguments, p_gen_mw, lmp, cost, unserved_mw, overload_mw):
    result = corridor(**prices).solve(**arguments)
    assert result.p_gen_mw == pytest.approx(p_gen_mw)
    assert result.lmp == pytest.approx(lmp)
    totals = result.cost, result.unserved_mw.sum(), result.overload_mw
    assert totals == pytest.approx((cost, unserved_mw, overload_mw))


@pytest.mark.parametrize("name", [5, 118])
@pytest.mark.parametrize("arguments", [{"rating_scale": 0.01}, {"factor": 5}, {"factor": -1}])
def test_infeasibility_is_reported_and_leaves_no_trace(name, arguments):
    case = load_case(name)
    market, before = Dispatcher(case), dc_opf(case)
    p_mw = arguments.get("factor", 1) * case.bus[:, Bus.Pd]
    result = market.solve(p_mw, rating_scale=arguments.get("rating_scale", 1))
    assert (result.converged, result.status) == (False, "infeasible")
    assert all(np.isnan(getattr(result, number)).all() for number in NUMBERS)
    assert_identical(market.solve(), before)


def tied_market():
    case = load_case(118)
    edges_mw = np.outer(case.gen[:, Gen.p_max], [0, 1])
    return Dispatcher(case, CostCurves.from_offers(edges_mw, np.full((54, 1), 20)))


def test_ties_do_not_depend_on_history_copies_or_threads():
    market, p_mw = tied_market(), load_case(118).bus[:, Bus.Pd]
    demands = p_mw * np.random.default_rng(0).uniform(0.5, 1.2, (8, 118))
    forwards = [market.solve(demand) for demand in demands]
    for twin in (market, copy.deepcopy(market), pickle.loads(pickle.dumps(market))):
        with ThreadPoolExecutor(3) as pool:
            backwards = list(pool.map(twin.solve, demands[::-1]))
        for one, other in zip(forwards, backwards[::-1], strict=True):
            assert one.converged
            assert_identical(one, other)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_dispatcher_works_after_a_fork():
    market = tied_market()
    expected = market.solve()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_identical(market.solve(), expected), daemon=True
    )
    child.start()
    child.join(timeout=30)
    assert child.exitcode == 0


def test_after_other_code_has_sized_the_thread_pool():
    def after_another_solver():
        other = highspy.Highs()
        other.setOptionValue("output_flag", False)
        other.setOptionValue("threads", 2)
        other.addVar(0, 1)
        other.run()
        return dc_opf(5)

    with ThreadPoolExecutor(1) as pool:
        assert_identical(pool.submit(after_another_solver).result(), dc_opf(5))


def test_chords_find_the_same_optimum_as_the_quadratic_solver(monkeypatch):
    market, run = Dispatcher(118), highs._run
    expected = market.solve(rating_scale=0.7)

    def cycling(program):
        solution = run(program)
        return solution if program.quadratic is None else solution._replace(status="stuck")

    monkeypatch.setattr(highs, "_run", cycling)
    result = market.solve(rating_scale=0.7)
    assert result.cost == pytest.approx(expected.cost, rel=1e-10)
    assert_allclose(result.lmp, expected.lmp, atol=1e-4)
    assert_allclose(result.p_gen_mw, expected.p_gen_mw, atol=1e-2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"p_mw": [0, np.nan]}, r"p_mw is NaN at index \[1\]"),
        ({"p_mw": [1e30, 0]}, "beyond"),
        ({"p_mw": np.zeros((3, 2))}, r"shape \(3, 2\), expected \(2,\)"),
        ({"prices": [[1, 2], [np.nan, 4]]}, "prices is NaN"),
        ({"prices": [[1, 2], [4, 3]]}, "prices of unit 1 fall"),
        ({"prices": [1, 2]}, "there are 4 segments"),
        ({"p_min_mw": [0, 200]}, "unit 1 of two_buses has p_min above p_max"),
        ({"p_max_mw": [1]}, "p_max_mw has shape"),
        ({"rating_scale": [-1]}, "rating_scale must be above 0"),
        ({"rating_scale": 0}, "rating_scale must be above 0"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        corridor().solve(**arguments)


@pytest.mark.parametrize(
    ("gencost", "message"),
    [
        (np.empty((0, 0)), "no gencost row"),
        ([[2, 0, 0, 4, 1, 0, 10, 0]], "row 1 must be a convex polynomial"),
        ([[2, 0, 0, 3, -1, 10, 0]], "row 1 must be a convex polynomial"),
        ([[2, 0, 0, 3, np.nan, 10, 0]], "row 1 has a term that is NaN"),
        ([[2, 0, 0, 9, 1, 10, 0]], "does not hold the 9 terms"),
        ([[3, 0, 0, 1, 1]], "neither 1 nor 2"),
        ([[1, 0, 0, 3, 0, 0, 10, 500, 20, 600]], "not convex"),
        ([[1, 0, 0, 2, 5, 0, 5, 10]], "rising output"),
    ],
)
def test_costs_that_cannot_be_minimised_are_refused(gencost, message):
    with pytest.raises(ValueError, match=message):
        dc_opf(replace(two_buses(), gencost=np.array(gencost, float)))
