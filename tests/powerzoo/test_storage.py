"""Batteries and vehicles, against hand calculations."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from powerzoo.envs import BatteryEnv, DistGridEnv, VehicleEnv


def started(device, **reset):
    device.reset(**reset)
    return device


def test_a_battery_loses_energy_each_way():
    battery = started(BatteryEnv(10, 4, eta_charge=0.9, eta_discharge=0.8, delta_t_minutes=30))
    battery.step([-0.5])
    assert (battery.current_p_mw, battery.soc) == pytest.approx((-2, 0.5 + 0.9 / 10))
    battery.step({"p_mw": 1.6})
    assert (battery.current_p_mw, battery.soc) == pytest.approx((1.6, 0.59 - 1 / 10))


@pytest.mark.parametrize("keyword", ["efficiency", "eta_roundtrip"])
def test_a_round_trip_is_split_evenly(keyword):
    battery = BatteryEnv(**{keyword: 0.81})
    assert (battery.eta_charge, battery.eta_discharge) == pytest.approx((0.9, 0.9))


@given(st.lists(st.floats(-2, 2), max_size=60), st.sampled_from([1, 15, 60, 240]))
def test_a_battery_conserves_energy(actions, minutes):
    battery = started(BatteryEnv(3, 2, 0.9, 0.8, delta_t_minutes=minutes))
    stored_mwh = 1.5
    for action in actions:
        battery.step([action])
        given_mwh = battery.current_p_mw * minutes / 60
        stored_mwh -= given_mwh / 0.8 if given_mwh > 0 else given_mwh * 0.9
        assert 0.1 <= battery.soc <= 0.9
        assert abs(battery.current_p_mw) <= 2
    assert 3 * battery.soc == pytest.approx(stored_mwh)
    assert battery.status()["stored_gain_mwh"] == pytest.approx(stored_mwh - 1.5)


def test_an_empty_battery_gives_what_it_has_and_the_rest_is_a_cost():
    battery = started(BatteryEnv(10, 4, initial_soc=0.2, delta_t_minutes=60))
    status = battery.step({"p_mw": 99})[4]
    assert (status["current_p_mw"], status["soc"]) == pytest.approx((0.95, 0.1))
    assert status["cost_clipped_power"] == pytest.approx(4 - 0.95)


def test_reactive_power_gets_what_the_active_power_leaves():
    battery = started(BatteryEnv(100, 4, enable_q_control=True, s_rated_mva=5))
    battery.step([1, -1])
    assert (battery.current_p_mw, battery.current_q_mvar) == pytest.approx((4, -3))
    battery.step([0, 0.4])
    assert battery.current_q_mvar == pytest.approx(2)


def test_cycling_is_paid_for_in_the_reward():
    battery = started(BatteryEnv(10, 4, cycle_cost_per_mwh=3, delta_t_minutes=30))
    assert battery.step([-1])[1] == pytest.approx(-3 * 4 * 0.5)


def test_physical_actions_are_megawatts():
    battery = started(BatteryEnv(10, 4, normalize_actions=False))
    assert (battery.action_space.low[0], battery.action_space.high[0]) == (-4, 4)
    assert battery.step([3])[4]["current_p_mw"] == 3


def test_a_random_start_follows_the_seed():
    battery = BatteryEnv()
    socs = [started(battery, seed=s, options={"randomize_soc": True}).soc for s in (0, 1, 0)]
    assert socs[0] == socs[2] != socs[1]
    assert started(battery).soc == 0.5


def test_capacity_and_efficiency_can_drift_but_ratings_are_fixed():
    battery = started(BatteryEnv(10, 4, delta_t_minutes=60))
    battery.capacity_scale, battery.eta_charge = 0.5, 0.5
    battery.step({"p_mw": -2})
    assert battery.soc == pytest.approx(0.7)
    with pytest.raises(AttributeError, match="power_mw is fixed"):
        battery.power_mw = 9


@pytest.mark.parametrize(
    ("kind", "arguments", "cause"),
    [
        (BatteryEnv, {"capacity_mwh": 0}, "capacity_mwh"),
        (BatteryEnv, {"power_mw": np.nan}, "power_mw must be finite"),
        (BatteryEnv, {"initial_soc": 0.95}, "initial_soc"),
        (BatteryEnv, {"efficiency": 0.9, "eta_charge": 0.9}, "once"),
        (BatteryEnv, {"s_rated_mva": 1}, "s_rated_mva"),
        (BatteryEnv, {"delta_t_minutes": 7}, "divides 1440"),
        (VehicleEnv, {"soc_departure_min": 0.99}, "soc_departure_min"),
        (VehicleEnv, {"commute_schedule": []}, "1 to 96 trips"),
        (VehicleEnv, {"commute_schedule": [{"departure": 8, "arrival": 9}]}, "needs energy_kWh"),
    ],
)
def test_bad_arguments_are_named(kind, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        kind(**arguments)


@pytest.mark.parametrize("kind", [BatteryEnv, VehicleEnv])
def test_a_bad_action_changes_nothing(kind):
    device = kind()
    with pytest.raises(gym.error.ResetNeeded):
        device.step([0])
    before = started(device).status()
    for action in ([np.nan], [1, 1], {"p_mw": np.nan}, {"power": 1}):
        with pytest.raises(ValueError, match=r"NaN|shape|unknown key"):
            device.step(action)
    assert (device.status(), device.time_step) == (before, 0)


def commuter(*trips, minutes=60, **arguments):
    schedule = [dict(zip(("departure", "arrival", "energy_kWh"), t, strict=True)) for t in trips]
    return VehicleEnv(commute_schedule=schedule, delta_t_minutes=minutes, **arguments)


def statuses(device, action, count):
    return [device.step(action)[4] for _ in range(count)]


def test_a_vehicle_is_unplugged_on_its_trip_and_takes_the_energy_on_leaving():
    day = statuses(started(commuter((2, 5, 12), soc_init=0.5, soc_departure_min=0.5)), [-1], 27)
    assert [hour for hour in range(27) if not day[hour]["is_home"]] == [2, 3, 4, 26]
    charged = 0.95 * 7 / 60
    expected = [0.5 + charged, 0.5 + 2 * charged, *[0.3 + 2 * charged] * 3, 0.3 + 3 * charged]
    assert [status["soc"] for status in day[:6]] == pytest.approx(expected)
    assert (day[3]["current_p_mw"], day[3]["cost_clipped_power"]) == (0, 0.007)
    assert not any(status["cost_unmet_energy"] for status in day)


@pytest.mark.parametrize(("trip_kwh", "lacking_kwh", "soc_after"), [(6, 18, 0.4), (54, 30, 0.1)])
def test_leaving_short_costs_the_missing_energy(trip_kwh, lacking_kwh, soc_after):
    status = started(commuter((0, 1, trip_kwh), soc_init=0.5)).step()[4]
    assert status["cost_unmet_energy"] == pytest.approx(lacking_kwh / 1000)
    assert status["soc"] == pytest.approx(soc_after)
    assert status["stored_gain_mwh"] == pytest.approx(-trip_kwh / 1000)


def test_a_night_shift_is_under_way_at_the_start():
    car = started(commuter((22, 2, 6)))
    assert not car.is_home
    assert car.obs()["time_to_arrival_norm"] == pytest.approx(2 / 24)
    assert [status["is_home"] for status in statuses(car, None, 3)] == [False, False, True]
    assert car.soc == 0.8


def test_a_trip_within_one_step_still_uses_its_energy():
    status = started(commuter((1, 2, 6), (2.5, 3, 3), minutes=240)).step()[4]
    assert (status["is_home"], status["soc"]) == (True, pytest.approx(0.65))


def test_overlapping_trips_are_refused():
    with pytest.raises(ValueError, match="depart at 20 and 6 overlap"):
        commuter((6, 9, 1), (20, 7, 1))


def trips_taken(car, seed):
    week = statuses(started(car, seed=seed), None, 7 * 1440 // car.delta_t_minutes)
    taken = [(k * car.step_hours, s["trip_energy_mwh"]) for k, s in enumerate(week)]
    return np.array([(hour % 24, 1000 * mwh) for hour, mwh in taken if mwh])


def test_trips_vary_by_seed_within_their_spread_whatever_the_step():
    hourly, fine = VehicleEnv(delta_t_minutes=60), VehicleEnv(delta_t_minutes=5)
    hours, energy_kwh = trips_taken(fine, 0).T
    assert len(set(energy_kwh)) == len(hours) == 7
    assert 8 <= hours.min() < hours.max() < 10
    assert 11.25 <= energy_kwh.min() < energy_kwh.max() <= 18.75
    np.testing.assert_array_equal(trips_taken(hourly, 0).T, [np.floor(hours), energy_kwh])
    assert not np.array_equal(trips_taken(fine, 1)[:, 1], energy_kwh)


def test_a_vehicle_shows_the_plan_and_a_reseeded_copy_has_other_trips():
    grid = DistGridEnv(delta_t_minutes=60)
    car = VehicleEnv(parent=grid, bus_id=5)
    for seed in range(5):
        grid.reset(seed=seed)
        assert car.obs()["time_to_departure_norm"] == pytest.approx(8 / 24)
    planner = copy.deepcopy(grid)
    planner.reseed(99)
    ends = [[env.step() for _ in range(24)][-1][0] for env in (grid, planner)]
    assert len({state["resources"]["vehicle_0"]["soc"] for state in ends}) == 2
