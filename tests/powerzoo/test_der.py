"""Solar and wind plants and flexible loads, against hand calculations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from powerzoo.data import Profiles, bundled_profiles
from powerzoo.envs import BatteryEnv, DistGridEnv, FlexLoad, SolarEnv, VehicleEnv, WindEnv


def powers_mw(device, actions):
    device.reset()
    return [device.step(action)[4]["current_p_mw"] for action in actions]


@pytest.mark.parametrize("kind", [BatteryEnv, VehicleEnv, SolarEnv, WindEnv, FlexLoad])
def test_a_device_observes_within_its_space(kind):
    device = kind()
    device.action_space.seed(0)
    assert device.reset(seed=0)[0] in device.observation_space
    for _ in range(120):
        assert device.step(device.action_space.sample())[0] in device.observation_space


@pytest.mark.parametrize("kind", [SolarEnv, WindEnv])
def test_plus_one_is_full_output_and_the_factors_cycle(kind):
    plant = kind(capacity_mw=10, cf_array=[0.2, 0.8])
    actions = [[1], [0], [-1], None, {"curtailment": 0.1}]
    assert powers_mw(plant, actions) == pytest.approx([2, 4, 0, 8, 1.8])


def test_a_plant_gives_reactive_power_within_its_inverter():
    plant = SolarEnv(4, cf_array=[1, 0], enable_q_control=True, s_rated_mva=5)
    plant.reset()
    assert [plant.step([1, 0.8])[4]["current_q_mvar"] for _ in range(2)] == pytest.approx([3, 4])


def test_curtailed_energy_is_paid_for():
    plant = WindEnv(10, cf_array=[0.5], curtailment_penalty_per_mwh=8)
    plant.reset()
    assert plant.step([0])[1] == pytest.approx(-8 * 2.5 * 0.5)


def test_plants_on_a_grid_follow_its_day_its_scale_and_its_forecast():
    grid = DistGridEnv(start_date="2016-06-01", end_date="2016-06-01")
    sun = SolarEnv(0.5, "PV3", parent=grid, bus_id=18)
    wind = WindEnv(0.2, parent=grid, bus_id=33)
    data, day = bundled_profiles(), slice(152 * 48, 153 * 48)

    def day_mw():
        grid.reset()
        return np.array([grid.step() and (sun.current_p_mw, wind.current_p_mw) for _ in range(48)])

    actual = day_mw()
    np.testing.assert_allclose(actual[:, 0], 0.5 * data.series("solar", 30)[day, 2])
    np.testing.assert_allclose(actual[:, 1], 0.2 * data.series("wind", 30)[day, 0])
    assert len(set(actual[:, 0])) > 20
    grid.solar_scale = 0.5
    np.testing.assert_allclose(day_mw(), actual * [0.5, 1])
    grid.use_forecast = True
    np.testing.assert_allclose(day_mw()[:, 0], 0.25 * data.series("solar", 30, True)[day, 2])


def test_a_plant_without_its_series_is_refused_and_leaves_the_grid_alone():
    grid = DistGridEnv(data=Profiles("2030-01-01", 30, load=np.ones(48)))
    with pytest.raises(ValueError, match="no 'solar' series"):
        SolarEnv(parent=grid, bus_id=2)
    assert grid.sub_resources == {}
    with pytest.raises(ValueError, match="unknown profile_column 'PV9'"):
        SolarEnv(profile_column="PV9", parent=DistGridEnv(), bus_id=2)
    with pytest.raises(ValueError, match=r"cf_array\[1\] is 30"):
        SolarEnv(cf_array=[0, 30])


def test_what_is_put_off_comes_back_within_the_horizon():
    load = FlexLoad(shift_cap_mw=6, shift_horizon=3)
    assert powers_mw(load, [[0, 1]] * 4 + [None] * 4) == pytest.approx([6, 4, 2, 0, -6, -4, -2, 0])


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1, max_size=12))
def test_no_debt_outlives_the_episode(actions):
    grid = DistGridEnv(max_episode_steps=len(actions))
    load = FlexLoad(0.05, 0.1, parent=grid, bus_id=18)
    grid.reset(seed=0)
    states = [grid.step({"flexload_0": action})[0] for action in actions]
    net_mw = sum(state["resources"]["flexload_0"]["current_p_mw"] for state in states)
    assert net_mw == pytest.approx(0.05 * sum(curtail for curtail, _ in actions), abs=1e-12)
    assert load.status()["deferred_mwh"] == 0


def test_payments_are_money_and_not_safety_costs():
    load = FlexLoad(2, 4, delta_t_minutes=30)
    load.reset()
    _, reward, _, _, status = load.step([1, 0.5])
    assert reward == pytest.approx(-(50 * 2 + 10 * 2) * 0.5)
    assert {key: status[key] for key in status if key.startswith("cost_")} == {
        "cost_clipped_power": 0
    }


def test_no_more_than_the_baseline_can_be_dropped():
    load = FlexLoad(4, 4, baseline_mw=5)
    assert powers_mw(load, [[1, 1]]) == [5]
    assert load.status()["cost_clipped_power"] == 3


@pytest.mark.parametrize(("scale", "action"), [("unit", 0.25), ("tanh", -0.5), ("physical", 2)])
def test_each_action_scale_means_what_its_space_says(scale, action):
    load = FlexLoad(8, 8, action_scale=scale)
    assert powers_mw(load, [[action, load.action_space.low[1]]]) == [2]
