import copy
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import highspy
import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import two_buses
from numpy.testing import assert_allclose, assert_array_equal
from reference import edited, published, two_islands

from powerzoo import load_case
from powerzoo.benchmarks.oracles.program import LinearProgram, Total
from powerzoo.case.columns import Branch, Bus, BusType, Gen
from powerzoo.envs import TransGridEnv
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


KNAPSACK = np.random.default_rng(0).integers(1, 99, (6, 20))  # gains, then five kinds of weight


def own_model(threads):
    """A user's own program, ready to run."""
    model = highspy.Highs()
    model.setOptionValue("output_flag", False)
    model.setOptionValue("threads", threads)
    picks = model.addBinaries(KNAPSACK.shape[1], obj=(-1.0 * KNAPSACK[0]).tolist())
    for weights in KNAPSACK[1:]:
        model.addConstr((picks * weights).sum() <= 450)
    return model


def our_results():
    program = LinearProgram()
    picks = program.variables(KNAPSACK.shape[1], high=1, gain=KNAPSACK[0])
    program.constrain(Total(KNAPSACK[1:], picks), high=450)
    program.make_whole(picks)
    return [*program.solve(), *dc_opf(5).lmp, *dc_opf(14).lmp]


def in_a_new_thread(function):
    """Each thread has its own pool of HiGHS's workers, and starts with none."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function).result()


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_a_user_s_model_may_have_any_threads_before_and_after_ours(threads):
    def in_turns():
        first = our_results()
        for _ in range(2):
            assert own_model(threads).run() == highspy.HighsStatus.kOk
            assert our_results() == first

    in_a_new_thread(in_turns)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.parametrize("own_model_first", [False, True])
def test_a_fork_between_our_solves_and_a_user_s(own_model_first):
    expected = in_a_new_thread(our_results)

    def theirs():
        assert own_model(2).run() == highspy.HighsStatus.kOk

    def ours():
        assert our_results() == expected

    def fork_between():
        before, after = (theirs, ours) if own_model_first else (ours, theirs)
        before()
        child = multiprocessing.get_context("fork").Process(target=after)
        child.start()
        child.join(timeout=30)
        exit_codes.append(child.exitcode)
        child.kill()

    exit_codes = []
    thread = threading.Thread(target=fork_between)
    thread.start()
    thread.join()
    assert exit_codes == [0]


@pytest.mark.parametrize("threads", [1, 2])
def test_dispatching_from_a_callback_of_a_user_s_model(threads):
    def nested():
        model, costs = own_model(threads), []
        model.cbMipImprovingSolution.subscribe(lambda _: costs.append(dc_opf(5).cost))
        model.run()
        return model.getModelStatus(), set(costs)

    assert in_a_new_thread(nested) == (highspy.HighsModelStatus.kOptimal, {dc_opf(5).cost})


def test_an_option_that_highs_lacks_is_an_error():
    with pytest.raises(RuntimeError, match="refuses the option no_such_option"):
        highs.new_solver(no_such_option=1)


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
        ([[1, 0, 0, 3, 0, 0, 1, 10, 2, 15]], "not convex.* past 1 MW"),
        ([[1, 0, 0, 3, 0, 0, 0.5, 5, 1, 9.5]], "not convex"),
        ([[1, 0, 0, 3, 0, 0, 100, 1000, 200, 1990]], "not convex"),
        ([[1, 0, 0, 3, 0, 0, 0.0011, 0.0222, 0.0022, 0.0333]], "not convex"),
        ([[1, 0, 0, 3, 296, 2397.6, 297.33, 2408.55, 300, 2430]], "not convex"),
        ([[1, 0, 0, 4, 0, 0, 100, 1000, 100.01, 2000, 200, 3000]], "not convex"),
        ([[1, 0, 0, 2, 5, 0, 5, 10]], "rising output"),
    ],
)
def test_costs_that_cannot_be_minimised_are_refused(gencost, message):
    with pytest.raises(ValueError, match=message):
        dc_opf(replace(two_buses(), gencost=np.array(gencost, float)))


def through(p_mw, cost):
    """One unit, whose cost runs through these points."""
    points = np.column_stack([p_mw, cost]).ravel()
    case = replace(two_buses(), gencost=[[1, 0, 0, len(p_mw), *points]])
    return edited(case, "gen", 0, p_min=p_mw[0], p_max=p_mw[-1])


def test_a_straight_cost_in_rounded_points():
    p_mw = np.linspace(296, 300, 4)
    result = dc_opf(through(p_mw.round(2), (8.1 * p_mw).round(2)), [0, 298])
    assert result.cost == pytest.approx(8.1 * 298, abs=0.05)
    assert result.lmp == pytest.approx([8.1, 8.1], abs=0.04)


@pytest.mark.parametrize(
    ("low_mw", "high_mw", "decimals", "kind"),
    [(96, 100, 1, float), (20, 60, 1, float), (100, 300, 0, float), (296, 300, 2, np.float32)],
)
def test_a_straight_cost_in_short_numbers_or_single_precision(low_mw, high_mw, decimals, kind):
    p_mw = np.linspace(low_mw, high_mw, 4)
    points = (values.round(decimals).astype(kind).astype(float) for values in (p_mw, 8.1 * p_mw))
    result = dc_opf(through(*points), [0, high_mw - 1])
    assert result.cost == pytest.approx(8.1 * (high_mw - 1), rel=1e-3)


@settings(max_examples=100)
@given(
    start_mw=st.floats(-500, 5000),
    spacing_mw=st.floats(0.03, 300),
    count=st.integers(3, 60),
    price=st.floats(-50, 3000),
    square=st.sampled_from([0, 0, 1e-5, 0.01]),
    printed=st.sampled_from([".2f", ".3f", ".5f", ".7g"]),
)
def test_rounded_points_of_a_convex_cost_give_a_convex_cost_within_the_rounding(
    start_mw, spacing_mw, count, price, square, printed
):
    exact_mw = start_mw + spacing_mw * np.arange(count)
    exact = price * exact_mw + square * exact_mw**2
    p_mw, cost = (np.array([float(f"{v:{printed}}") for v in side]) for side in (exact_mw, exact))
    curves = CostCurves.of_case(through(p_mw, cost))
    assert (np.diff(curves.price) >= 0).all()
    used = [curves.fixed[0] + curves.price @ curves.fill(np.array([p])) for p in p_mw]
    steepest = abs(price) + 2 * square * np.abs(p_mw).max()
    rounding = np.abs(cost - exact).max() + steepest * np.abs(p_mw - exact_mw).max()
    assert_allclose(used, cost, rtol=1e-9, atol=2 * rounding + 1e-6)


def test_a_bend_spread_over_many_points_is_not_taken_for_rounding():
    p_mw = np.arange(1001) / 10
    with pytest.raises(ValueError, match="not convex"):
        dc_opf(through(p_mw, (20 * p_mw - 0.001 * p_mw**2).round(2)))


def test_a_polynomial_may_start_with_zeros():
    case = replace(two_buses(p_mw=3), gencost=[[2, 0, 0, 5, 0, 0, 1, 10, 5]])
    assert dc_opf(case).cost == pytest.approx(9 + 30 + 5)


UNUSABLE_COSTS = {
    "cubic": [2, 0, 0, 4, 1, 0, 10, 0, 0, 0],
    "concave": [1, 0, 0, 3, 0, 0, 10, 500, 20, 600],
    "NaN": [2, 0, 0, 2, np.nan, 0, 0, 0, 0, 0],
    "blank": [0] * 10,
}


def with_a_spare_unit(cost, where, limits=(0, 50)):
    """Case5 and a sixth unit, which is switched off or on an isolated bus."""
    case = load_case(5)
    bus = np.vstack([case.bus, [6, BusType.ISOLATED, 0, 0, *case.bus[0, 4:]]])
    gencost = np.vstack([np.pad(case.gencost, ((0, 0), (0, 4))), cost])
    case = replace(case, bus=bus, gen=case.gen[[0, 1, 2, 3, 4, 0]], gencost=gencost)
    return edited(case, "gen", 5, p_min=limits[0], p_max=limits[1], **where)


@pytest.mark.parametrize("cost", UNUSABLE_COSTS)
@pytest.mark.parametrize("where", [{"status": 0}, {"bus_id": 6}])
@pytest.mark.parametrize("limits", [(0, 50), (50, 0), (-np.inf, np.inf), (np.nan, np.nan)])
def test_the_cost_and_limits_of_a_unit_out_of_service_do_not_count(cost, where, limits):
    case = with_a_spare_unit(UNUSABLE_COSTS[cost], where, limits)
    p_min_mw, p_max_mw = case.gen[:, [Gen.p_min, Gen.p_max]].T
    for result in (dc_opf(case), Dispatcher(case).solve(p_min_mw=p_min_mw, p_max_mw=p_max_mw)):
        assert result.cost == pytest.approx(17479.90, abs=0.005)
        assert result.p_gen_mw[5] == 0


def test_an_env_ignores_the_cost_of_a_unit_out_of_service():
    def first_reward(cost):
        case = with_a_spare_unit(cost, {"status": 0})
        env = TransGridEnv(replace(case, bus=case.bus[:5]))
        env.reset(seed=0)
        return env.step({})[1]

    assert first_reward(UNUSABLE_COSTS["cubic"]) == first_reward([2, 0, 0, 2, 99, *[0] * 5])


def test_a_unit_whose_cost_was_ignored_cannot_be_run_for_nothing():
    case = with_a_spare_unit(UNUSABLE_COSTS["cubic"], {"status": 0})
    costs = CostCurves.of_case(case)
    with pytest.raises(ValueError, match=r"no curve for units \[5\]"):
        Dispatcher(edited(case, "gen", 5, status=1), costs)


@pytest.mark.long
def test_a_large_case_whose_units_have_no_limits():
    case = published("8387pegase")
    result, ratings = dc_opf(case), case.branch[:, Branch.rateA]
    assert result.cost == pytest.approx(358_005.53, abs=0.005)
    assert (np.abs(result.p_from_mw) <= ratings + 1e-4)[ratings > 0].all()


@pytest.mark.parametrize("no_limit", [np.inf, 1e10, 1e15, 1e30])
@pytest.mark.parametrize("name", ["pglib 5_pjm", "pglib 30_ieee", "pglib 300_ieee", "9", "39"])
def test_lines_alone_may_be_what_limits_the_units(name, no_limit):
    def within(limit_mw):
        case = published(name)
        one_a_bus = np.unique(case.gen[:, Gen.bus_id], return_index=True)[1]
        return edited(case, "gen", one_a_bus, p_min=-limit_mw, p_max=limit_mw)

    result, expected = dc_opf(within(no_limit)), reference.dc_opf(within(3e4))
    assert result.cost == pytest.approx(expected.cost, rel=1e-7)
    assert_allclose(result.lmp, expected.lmp, rtol=1e-4, atol=1e-2)


def unlimited_pair(square):
    """Thirty buses, with a unit at $10 and one at $20 that can trade without end."""
    case = edited(published("30"), "gen", [0, 1], p_min=-np.inf, p_max=np.inf)
    gencost = np.tile([2, 0, 0, 3, square, 30, 0], (6, 1))
    gencost[:2, 4:6] = [[0, 10], [0, 20]]
    return replace(case, gencost=gencost)


@pytest.mark.parametrize("square", [0, 0.01])
def test_a_cost_that_falls_without_end_is_unbounded(square):
    case = unlimited_pair(square)
    for result in (
        dc_opf(edited(case, "branch", slice(None), rateA=0)),
        dc_opf(edited(case, "gen", 1, bus_id=1)),
        Dispatcher(case, overload_price=0.01).solve(),
    ):
        assert result.status == "unbounded"
        assert np.isnan(result.cost)


@pytest.mark.parametrize("square", [0, 0.01])
@pytest.mark.parametrize("prices", [{}, {"overload_price": 500}, {"imbalance_price": 25}])
def test_no_limits_give_the_result_of_limits_that_do_not_bind(square, prices):
    case = edited(two_islands(unlimited_pair(square)), "bus", 25, type=BusType.ISOLATED)
    case = edited(edited(case, "branch", 3, angle=1.0), "bus", 0, Gs=2.0)
    market, arguments = Dispatcher(case, **prices), {"rating_scale": 0.5 if prices else 1.0}
    p_min_mw, p_max_mw = case.gen[:, [Gen.p_min, Gen.p_max]].T
    result = market.solve(p_min_mw=p_min_mw, p_max_mw=p_max_mw, **arguments)
    expected = market.solve(
        p_min_mw=p_min_mw.clip(-2e3), p_max_mw=p_max_mw.clip(0, 2e3), **arguments
    )
    assert result.converged
    for name in ("cost", "lmp", "overload_mw"):
        assert_allclose(getattr(result, name), getattr(expected, name), atol=1e-3, err_msg=name)


def test_a_unit_cannot_be_made_to_produce_without_end():
    with pytest.raises(ValueError, match="least output of a unit of Case5 is beyond"):
        dc_opf(edited(load_case(5), "gen", 0, p_min=np.inf, p_max=np.inf))
    with pytest.raises(ValueError, match="p_min_mw is beyond"):
        corridor().solve(p_min_mw=[np.inf, 0], p_max_mw=[np.inf, 9])


@pytest.mark.parametrize(("turns", "first"), [([0, 1, 2, 3, 4], 1), ([4, 3, 2, 1, 0], 3)])
def test_turns_decide_where_equally_dear_load_is_shed(turns, first):
    market = Dispatcher("Case5", imbalance_price=1000, imbalance_turns=turns)
    short = market.solve(p_max_mw=[40, 170, 520, 200, 0])
    assert short.unserved_mw == pytest.approx(70 * np.eye(5)[first])
    assert short.cost == pytest.approx(40 * 14 + 170 * 15 + 520 * 30 + 200 * 40 + 70_000, rel=1e-12)
    assert short.lmp.tolist() == [1000] * 5
