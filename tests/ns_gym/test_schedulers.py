import numpy as np
import pytest

from ns_gym import schedulers as s
from ns_gym.base import Scheduler


def firings(scheduler, steps=12):
    return [t for t in range(steps) if scheduler(t)]


@pytest.mark.parametrize(
    ("scheduler", "expected"),
    [
        (s.ContinuousScheduler(), list(range(12))),
        (s.ContinuousScheduler(3, 5), [3, 4, 5]),
        (s.PeriodicScheduler(4), [0, 4, 8]),
        (s.PeriodicScheduler(4, start=3), [4, 8]),
        (s.DiscreteScheduler({7, 2}), [2, 7]),
        (s.BurstScheduler(2, 3), [0, 1, 5, 6, 10, 11]),
        (s.WindowScheduler([(1, 2), (9, np.inf)], end=10), [1, 2, 9, 10]),
        (s.CustomScheduler(lambda t: t % 5 - 1 == 0), [1, 6, 11]),
        (s.RandomScheduler(0), []),
        (s.RandomScheduler(1, 9), [9, 10, 11]),
        (s.MemorylessScheduler(1), list(range(1, 12))),
    ],
    ids=repr,
)
def test_fires_at_the_stated_steps(scheduler, expected):
    assert firings(scheduler) == expected
    assert type(scheduler(np.int64(4))) is bool


def test_random_schedulers_compare_uniform_draws_with_their_probability():
    draws, t = np.random.default_rng(5).random(200), np.arange(200)
    assert firings(s.RandomScheduler(0.3, seed=5), 200) == np.flatnonzero(draws < 0.3).tolist()
    decaying = s.DecayingProbabilityScheduler(0.9, 0.02, seed=5)
    assert firings(decaying, 200) == np.flatnonzero(draws < 0.9 * np.exp(-0.02 * t)).tolist()


def test_memoryless_waits_are_geometric_and_announced():
    scheduler = s.MemorylessScheduler(0.2, seed=1)
    expected = np.cumsum(np.random.default_rng(1).geometric(0.2, 20)).tolist()
    assert scheduler.transition_time.tolist() == expected[:1]
    assert firings(scheduler, expected[-1] + 1) == expected


def test_memoryless_fires_at_its_rate_after_a_late_start():
    fired = firings(s.MemorylessScheduler(0.25, start=1000, seed=0), 5000)
    assert fired[0] >= 1000
    assert len(fired) == pytest.approx(1000, rel=0.1)


def test_a_subclass_may_override_either_hook():
    class ByCall(Scheduler):
        def __call__(self, t):
            return t == 2

    class ByCheck(Scheduler):
        def _check(self, t):
            return t % 2

    assert firings(ByCall()) == [2]
    assert firings(ByCheck(2, 6)) == [3, 5]
    with pytest.raises(NotImplementedError, match="override"):
        Scheduler()(0)


@pytest.mark.parametrize(
    ("kind", "arguments", "error", "cause"),
    [
        (s.PeriodicScheduler, [0], ValueError, "period"),
        (s.PeriodicScheduler, ["2"], TypeError, "period"),
        (s.ContinuousScheduler, [5, 4], ValueError, "end"),
        (s.ContinuousScheduler, [np.nan], ValueError, "start"),
        (s.DiscreteScheduler, [[1, 9], 0, 5], ValueError, "event"),
        (s.DiscreteScheduler, [5], TypeError, "event_list"),
        (s.DiscreteScheduler, [range(10**15)], ValueError, "at most 1,000,000"),
        (s.WindowScheduler, [[(1, 2, 3)]], ValueError, "pair"),
        (s.RandomScheduler, [1.5], ValueError, "probability"),
        (s.RandomScheduler, [0.5, 0, 9, -1], ValueError, "seed"),
        (s.MemorylessScheduler, [0], ValueError, "p must"),
        (s.BurstScheduler, [0, 0], ValueError, "on_duration"),
        (s.WindowScheduler, [[(4, 2)]], ValueError, "window"),
        (s.DecayingProbabilityScheduler, [0.5, -1], ValueError, "decay_rate"),
        (s.CustomScheduler, [3], TypeError, "callable"),
    ],
)
def test_bad_arguments_are_refused_at_construction(kind, arguments, error, cause):
    with pytest.raises(error, match=cause):
        kind(*arguments)


def test_the_announced_firing_is_not_before_the_start():
    for seed in range(20):
        scheduler = s.MemorylessScheduler(0.5, start=10, seed=seed)
        announced = scheduler.transition_time.item()
        assert firings(scheduler, 60)[0] == announced
