import copy
import pickle
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from powerzoo.data import SIGNALS, SPLITS, Profiles, bundled_profiles, profiles
from powerzoo.data.forecasts import FORECAST_ERROR
from powerzoo.envs import DistGridEnv

YEAR = bundled_profiles()
STEPS = st.sampled_from([minutes for minutes in range(1, 1441) if 1440 % minutes == 0])


def days_of(blocks):
    return [first + timedelta(k) for first, last in blocks for k in range((last - first).days + 1)]


def hourly(n_days, **settings):
    return Profiles("2030-01-01", 60, load=np.ones(24 * n_days), **settings)


def test_the_bundled_year_is_whole_and_in_range():
    assert (YEAR.start, YEAR.end, YEAR.step_minutes) == (date(2016, 1, 1), date(2016, 12, 31), 15)
    for signal in SIGNALS:
        values = YEAR.series(signal)
        assert values.shape == (366 * 96, len(YEAR.columns[signal]))
        assert not values.flags.writeable
        if signal != "price":
            assert values.min() >= 0
            assert_array_equal(values.max(axis=0), 1)
    assert 20 < YEAR.series("price").mean() < 50


def test_the_clock_does_not_change_in_summer():
    by_day = YEAR.series("solar").mean(axis=1).reshape(366, 96)
    hours = (np.arange(96) + 0.5) / 4
    winter, summer = (np.average(hours, weights=by_day[d : d + 50].sum(axis=0)) for d in (0, 150))
    assert abs(summer - winter) < 0.5
    assert not by_day[:, :8].any()


def test_splits_are_disjoint_weeks_from_every_season():
    days = {split: days_of(YEAR.blocks(split)) for split in SPLITS}
    assert [len(days[split]) for split in SPLITS] == [36 * 7, 8 * 7, 8 * 7]
    assert len(set().union(*days.values())) == 52 * 7
    for split in SPLITS:
        assert {day.month % 12 // 3 for day in days[split]} == {0, 1, 2, 3}


@pytest.mark.parametrize("split", SPLITS)
def test_an_episode_never_leaves_its_split(split):
    grid = DistGridEnv(split=split, max_episode_steps=3 * 48)
    touched = {day + timedelta(k) for day in grid.days for k in range(3)}
    assert touched == set(days_of(YEAR.blocks(split)))


def test_other_series_are_split_in_time_order():
    splits = [days_of(hourly(20).blocks(split)) for split in SPLITS]
    assert [len(days) for days in splits] == [14, 3, 3]
    assert [day.day for days in splits for day in days] == list(range(1, 21))


def test_skipped_days_cut_their_block():
    data = hourly(6, skipped_days=["2030-01-04", "2030-01-01"])
    assert [day.day for day in days_of(data.blocks())] == [2, 3, 5, 6]
    assert [day.day for day in DistGridEnv(data=data, max_episode_steps=96).days] == [2, 5]
    with pytest.raises(ValueError, match="no day without a gap"):
        data.blocks(end_date="2030-01-01")


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"split": "validation"}, "unknown split"),
        ({"start_date": "2029-12-31"}, "outside the data"),
        ({"start_date": "01/02/2030"}, "YYYY-MM-DD"),
        ({"start_date": "2030-02-30"}, "is not a day"),
        ({"split": "test", "end_date": "2030-01-05"}, "no day of the test split"),
        ({"split": "a", "split_dates": {"a": ("2030-01-05", "2030-01-01")}}, "ends before"),
        ({"split": "a", "split_dates": {"a": "2030-01-05"}}, "pair of days"),
        ({"split": "a", "split_dates": dict.fromkeys("ab", ("2030-01-05",) * 2)}, "overlap"),
    ],
)
def test_bad_choices_of_days(choice, message):
    with pytest.raises(ValueError, match=message):
        hourly(20).blocks(**choice)


@given(STEPS, STEPS)
def test_resampling_conserves_each_days_energy(own_minutes, minutes):
    power = np.random.default_rng(0).normal(1, 1, (3 * 1440 // own_minutes, 2))
    resampled = Profiles("2030-01-01", own_minutes, load=power).series("load", minutes)
    assert_allclose(
        resampled.reshape(3, -1, 2).sum(axis=1) * minutes,
        power.reshape(3, -1, 2).sum(axis=1) * own_minutes,
    )


def test_resampling_weighs_rows_by_their_overlap():
    data = Profiles("2030-01-01", 30, price=[0, 6, 12, 18])
    assert data.series("price", 20)[:, 0].tolist() == [0, 3, 6, 12, 15, 18]


def test_resampling_has_a_limit(monkeypatch):
    monkeypatch.setattr(profiles, "MAX_RESAMPLED_VALUES", 1000)
    with pytest.raises(ValueError, match="over 1,000 values"):
        hourly(1).series("load", 1)


@pytest.mark.parametrize("signal", FORECAST_ERROR)
def test_forecasts_have_lasting_errors_of_the_stated_size(signal):
    actual, forecast = YEAR.series(signal), YEAR.series(signal, forecast=True)
    unclipped = (actual[:, 0] > 0) & (actual[:, 0] < (1 if "load" in signal else 0.5))
    error = forecast[unclipped, 0] / actual[unclipped, 0] - 1
    assert error.std() == pytest.approx(FORECAST_ERROR[signal], rel=0.1)
    assert abs(error.mean()) < 0.1 * FORECAST_ERROR[signal]
    assert np.corrcoef(error[4:], error[:-4])[0, 1] > 0.7
    assert forecast.min() >= 0
    twin = Profiles(YEAR.start, 15, **{signal: actual})
    assert_array_equal(twin.series(signal, forecast=True), forecast)


def test_a_day_ahead_price_is_its_own_forecast():
    assert_array_equal(YEAR.series("price", forecast=True), YEAR.series("price"))


def test_a_given_forecast_is_used_and_system_load_is_the_sum():
    data = Profiles("2030-01-01", 720, load=[[1, 2], [3, 4]], load_forecast=[[2, 2], [4, 6]])
    assert data.series("load", 1440, forecast=True).tolist() == [[3, 4]]
    assert data.series("system_load").tolist() == [[3], [7]]
    assert data.series("system_load", forecast=True).tolist() == [[4], [10]]


@pytest.mark.parametrize(
    ("signals", "message"),
    [
        ({}, "one or more signals"),
        ({"load": [1, 2], "price": [1]}, "same length"),
        ({"load": [1, np.nan]}, "load is NaN in row 1"),
        ({"solar": [0, 1.5]}, "solar is 1.5, outside 0 to 1"),
        ({"price": [[1, 2]]}, "one column"),
        ({"prices": [1]}, "Did you mean 'price'"),
        ({"load_forecast": [1]}, "1 columns where load has 0"),
    ],
)
def test_bad_series_are_refused(signals, message):
    with pytest.raises(ValueError, match=message):
        Profiles("2030-01-01", 60, **signals)


def test_copies_share_the_series_and_pickles_leave_out_the_bundled_year():
    data = hourly(1)
    assert copy.deepcopy(data) is data
    assert pickle.loads(pickle.dumps(YEAR)) is YEAR
    assert_array_equal(pickle.loads(pickle.dumps(data)).series("load"), data.series("load"))
