from math import exp, sin

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

from ns_gym import update_functions as u
from ns_gym.base import UpdateDistributionFn, UpdateFn
from ns_gym.schedulers import ContinuousScheduler, PeriodicScheduler

ALWAYS = ContinuousScheduler()
NOISE = np.random.default_rng(7).standard_normal()
P = [0.5, 0.4, 0.1]

distributions = st.lists(st.floats(0.01, 1), min_size=2, max_size=5).map(
    lambda weights: [weight / sum(weights) for weight in weights]
)


def values(function, start, steps):
    found = [start]
    for t in range(steps):
        found.append(function(found[-1], t)[0])
    return found[1:]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (u.NoUpdate(ALWAYS), 2),
        (u.IncrementUpdate(ALWAYS, 0.5), 2.5),
        (u.DecrementUpdate(ALWAYS, 0.5), 1.5),
        (u.DeterministicTrend(ALWAYS, 0.1), 2.3),
        (u.PolynomialTrend(ALWAYS, [1, 0.5]), 2 + 3 + 4.5),
        (u.GeometricProgression(ALWAYS, 1.5), 3),
        (u.ExponentialDecay(ALWAYS, 0.1), 2 * exp(-0.3)),
        (u.ExponentialDecay(ALWAYS, -1000), np.inf),
        (u.OscillatingUpdate(ALWAYS, 0.5), 2 + 0.5 * sin(3)),
        (u.RandomWalk(ALWAYS, 1, 2, seed=7), 3 + 2 * NOISE),
        (u.RandomWalkWithDrift(ALWAYS, 10, 1, 2, seed=7), 13 + 2 * NOISE),
        (u.RandomWalkWithDriftAndTrend(ALWAYS, 10, 1, 2, 5, seed=7), 28 + 2 * NOISE),
        (u.BoundedRandomWalk(ALWAYS, 0, 1, 0, np.inf, seed=7), 2 + NOISE),
        (u.BoundedRandomWalk(ALWAYS, 50, 1, 0, 4, seed=7), 4),
        (u.BoundedRandomWalk(ALWAYS, -50, 1, 1, 4, seed=7), 1),
        (u.OrnsteinUhlenbeck(ALWAYS, 0.25, 6, 2, seed=7), 3 + 2 * NOISE),
        (u.SigmoidTransition(ALWAYS, 1, 5, 2, 4), 1 + 4 / (1 + exp(2))),
        (u.SigmoidTransition(ALWAYS, 1, 5, 2, 1e6), 1),
        (u.LinearInterpolation(ALWAYS, 10, 20, 4), 17.5),
        (u.LinearInterpolation(ALWAYS, 10, 20, 2), 20),
    ],
    ids=repr,
)
def test_scalar_update_of_2_at_step_3(function, expected):
    assert function(2.0, np.int64(3)) == pytest.approx((expected, 1, expected - 2))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (u.DistributionNoUpdate(ALWAYS), P),
        (u.DistributionIncrementUpdate(ALWAYS, 0.1), [0.6, 0.2, 0.2]),
        (u.DistributionIncrementUpdate(ALWAYS, 0.9), [1, 0, 0]),
        (u.DistributionIncrementUpdate(ALWAYS, -0.9), [0, 0.5, 0.5]),
        (u.DistributionDecrementUpdate(ALWAYS, 0.1), [0.4, 0.3, 0.3]),
        (u.DistributionDecrementUpdate(ALWAYS, -0.9), [1, 0, 0]),
        (u.DistributionLinearInterpolation(ALWAYS, [1, 0, 0], [0, 0, 1], 4), [0.25, 0, 0.75]),
        (u.DistributionLinearInterpolation(ALWAYS, [1, 0, 0], [0, 0, 1], 2), [0, 0, 1]),
        (u.UniformDrift(ALWAYS, 0.3), [0.45, 0.38, 0.17]),
        (u.TargetReversion(ALWAYS, [0, 0, 1], 0.5), [0.25, 0.2, 0.55]),
        (u.RandomCategorical(ALWAYS, seed=3), np.random.default_rng(3).dirichlet([1, 1, 1])),
    ],
    ids=repr,
)
def test_distribution_update_at_step_3(function, expected):
    before = list(P)
    updated, flag, delta = function(before, 3)
    assert updated == pytest.approx(expected)
    assert (flag, before) == (1, P)
    assert delta == pytest.approx(wasserstein_distance(range(3), range(3), P, expected))


def test_lists_are_used_up_or_cycled():
    a, b = [1.0, 0.0], [0.0, 1.0]
    assert values(u.StepWiseUpdate(ALWAYS, [5, 6]), 0, 4) == [5, 6, 6, 6]
    assert values(u.CyclicUpdate(ALWAYS, [5, 6]), 0, 5) == [5, 6, 5, 6, 5]
    assert values(u.DistributionStepWiseUpdate(ALWAYS, [b, a]), a, 3) == [b, a, a]
    assert values(u.DistributionCyclicUpdate(ALWAYS, [b, a]), a, 3) == [b, a, b]
    assert u.StepWiseUpdate(ALWAYS, [])(1.0, 0) == (1.0, 1, 0.0)


def test_an_unscheduled_step_changes_nothing_but_the_last_input():
    function = u.IncrementUpdate(PeriodicScheduler(2), 1)
    assert (function.prev_param, function.prev_time) == (None, -1)
    assert function(1.0, 2) == (2.0, 1, 1.0)
    assert function(5.0, 3) == (5.0, 0, 0.0)
    assert (function.prev_param, function.prev_time) == (5.0, 2)


def test_the_hook_gets_a_copy():
    class Reverse(UpdateDistributionFn):
        def _update(self, param, t):
            param.reverse()
            return param

    start = [1, 0, 0]
    assert Reverse(ALWAYS)(start, 0) == ([0, 0, 1], 1, 2.0)
    assert start == [1, 0, 0]


def test_a_budget_is_spent_to_the_last_step_and_no_further():
    function = u.BudgetBoundedIncrement(ALWAYS, k=-0.1, B=0.45)
    reached = values(function, [1, 0, 0], 5)
    assert [p[0] for p in reached] == pytest.approx([0.9, 0.8, 0.7, 0.7, 0.7])
    assert function.total_change == pytest.approx(0.45)
    assert function(reached[-1], 5) == (reached[-1], 0, 0.0)


@given(distributions, st.floats(1e-6, 1), st.integers(1, 4))
def test_a_lipschitz_update_moves_however_small_its_bound(start, bound, period):
    function = u.LCBoundedDistrubutionUpdate(PeriodicScheduler(period), bound, seed=0)
    first, _, first_delta = function(start, 0)
    _, _, delta = function(first, period)
    assert 0 < first_delta <= bound
    assert 0 < delta <= bound * period


def test_a_lipschitz_update_heads_for_the_proposal():
    function = u.LCBoundedDistrubutionUpdate(ALWAYS, 0.5, u.TargetReversion(ALWAYS, [0, 0, 1], 1))
    assert function([1, 0, 0], 0)[0] == pytest.approx([0.75, 0, 0.25])


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda: u.IncrementUpdate(None, 1), TypeError, "Scheduler"),
        (lambda: u.IncrementUpdate(ALWAYS, np.nan), ValueError, "finite"),
        (lambda: u.IncrementUpdate(ALWAYS, 1)(1.0, "now"), TypeError, "t must"),
        (lambda: u.RandomWalk(ALWAYS, sigma=-1), ValueError, "sigma"),
        (lambda: u.BoundedRandomWalk(ALWAYS, 0, 1, 2, 1), ValueError, "hi"),
        (lambda: u.LinearInterpolation(ALWAYS, 0, 1, 0), ValueError, "T must"),
        (lambda: u.CyclicUpdate(ALWAYS, []), ValueError, "empty"),
        (lambda: u.UniformDrift(ALWAYS, 2), ValueError, "rate"),
        (lambda: u.UniformDrift(ALWAYS, 0.1)(0.5, 0), TypeError, "list of numbers"),
        (lambda: u.UniformDrift(ALWAYS, 0.1)([0.5, 0.6], 0), ValueError, "sum to 1"),
        (lambda: u.TargetReversion(ALWAYS, [1.5, -0.5], 0.1), ValueError, "negative"),
        (lambda: u.TargetReversion(ALWAYS, [1, 0], 0.1)(P, 0), ValueError, "2 entries"),
        (lambda: u.DistributionStepWiseUpdate(ALWAYS, [[0.5, 0.2]]), ValueError, "sum to 1"),
        (lambda: u.DistributionCyclicUpdate(ALWAYS, [[1], [1, 0]]), ValueError, "length"),
        (lambda: u.LCBoundedDistrubutionUpdate(ALWAYS, 1, u.NoUpdate), TypeError, "update_fn"),
        (lambda: UpdateFn(ALWAYS)(1.0, 0), NotImplementedError, "_update"),
    ],
)
def test_bad_arguments_are_refused(build, error, cause):
    with pytest.raises(error, match=cause):
        build()


def test_a_budget_holds_inside_a_lipschitz_bound():
    proposer = u.BudgetBoundedIncrement(ALWAYS, k=-0.5, B=0.25)
    function = u.LCBoundedDistrubutionUpdate(ALWAYS, L=0.1, update_fn=proposer)
    firsts = [first for first, _ in values(function, [1.0, 0.0], 4)]
    assert firsts == pytest.approx([0.9, 0.8, 0.8, 0.8])
