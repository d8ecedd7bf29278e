"""The feeder env, against PYPOWER and hand calculations."""

import gymnasium as gym
import numpy as np
import pytest
from devices import watched
from networks import random_feeder, two_buses
from reference import newton

from powerzoo import load_case
from powerzoo.data import Profiles
from powerzoo.envs import BatteryEnv, DistGridEnv, PowerEnv


def steady(case, **settings):
    """A grid whose demand is always the case's own."""
    data = Profiles("2030-01-01", 60, load=np.ones(24), price=np.full(24, 40))
    grid = DistGridEnv(case, data=data, max_load_ratio=1, tol=1e-10, **settings)
    grid.reset()
    return grid


@pytest.mark.parametrize(
    "case", [load_case("Case33bw"), random_feeder(60, 3, n_sources=2)], ids=str
)
def test_each_step_agrees_with_an_independent_solver(case):
    grid = DistGridEnv(case)
    battery = BatteryEnv(2, 0.3, enable_q_control=True, parent=grid, bus_id=case.bus_ids[17])
    idle = DistGridEnv(case)
    grid.reset(day_id=20), idle.reset(day_id=20)
    for action in ([-1, 0], [0.5, 0.5], [0, -1]):
        state, reward, _, _, info = grid.step({"battery_0": action})
        demand = idle.step()[0]
        demand["bus_p_mw"][17] -= battery.current_p_mw
        demand["bus_q_mvar"][17] -= battery.current_q_mvar
        expected = newton(case, demand["bus_p_mw"], demand["bus_q_mvar"])
        np.testing.assert_allclose(state["vm_pu"], expected.vm_pu, atol=1e-6)
        np.testing.assert_allclose(state["p_from_mw"], expected.p_from_mw, atol=1e-4)
        assert info["p_slack_MW"] == pytest.approx(expected.p_slack_mw, abs=1e-4)
        assert info["q_slack_MVAr"] == pytest.approx(expected.q_slack_mvar, abs=1e-4)
        assert reward == pytest.approx(-0.5 * expected.p_loss_mw, abs=1e-5)


def test_violations_are_sums_in_pu_and_mw():
    case = load_case("Case33bw")
    case = case.replace(lines=case.lines.assign(rateA=2.5))
    info = steady(case, v_min=0.95, v_max=0.995).step()[4]
    flow = newton(case)
    outside_pu = np.maximum(0.95 - flow.vm_pu, 0) + np.maximum(flow.vm_pu - 0.995, 0)
    over_mw = np.maximum(np.hypot(flow.p_from_mw, flow.q_from_mvar) - 2.5, 0)
    assert np.count_nonzero(over_mw) > 1
    assert info["cost_voltage_violation"] == pytest.approx(outside_pu.sum())
    assert info["cost_thermal_overload"] == pytest.approx(over_mw.sum())
    assert info["cost_sum"] == pytest.approx(outside_pu.sum() + over_mw.sum())
    assert not info["is_safe"]


def test_a_failed_power_flow_is_flagged_charged_and_does_not_end_the_episode():
    grid = steady(two_buses())
    safe_reward = grid.step()[1]
    grid.load_scale = 10
    state, reward, terminated, truncated, info = grid.step()
    assert not any([info["pf_converged"], info["is_safe"], terminated, truncated])
    assert info["voltage_collapse"]
    assert info["cost_pf_failure"] == 1000
    assert reward == -10 * 0.5 < safe_reward
    assert grid.obs(state) in grid.observation_space
    grid.load_scale = 1
    assert grid.step()[1] == safe_reward


def test_running_out_of_iterations_is_divergence():
    info = steady("Case33bw", max_iter=1).step()[4]
    assert (info["is_diverged"], info["voltage_collapse"], info["pf_converged"]) == (1, 0, 0)


def test_selling_into_a_blackout_earns_nothing():
    battery = {"type": "battery", "bus_id": 18, "capacity_mwh": 9, "power_mw": 1}
    env = PowerEnv({"resources": [battery], "reward": "battery_arbitrage"})
    env.reset(seed=0)
    env.grid.load_scale = 100
    assert env.step({"battery_0": [1]})[1] == 0


@pytest.mark.parametrize(
    "store",
    [
        {"type": "battery", "capacity_mwh": 9, "power_mw": 1},
        {"type": watched(BatteryEnv), "capacity_mwh": 9, "power_mw": 1},
        {"type": "vehicle", "soc_init": 0.5},
    ],
)
def test_what_is_bought_in_a_blackout_is_paid_for_and_not_stored(store):
    config = {"resources": [store | {"bus_id": 18, "name": "store"}], "episode": {"max_steps": 2}}
    env = PowerEnv(config | {"reward": "battery_arbitrage"})
    env.reset(seed=0)
    before, env.load_scale = env.resources["store"].status(), 100
    _, reward, _, _, info = env.step({"store": [-1]})
    after, env.load_scale = env.resources["store"].status(), 1
    assert reward == pytest.approx(0.5 * info["price"] * after["current_p_mw"])
    assert reward < 0
    for key in ("soc", "stored_gain_mwh", "p_charge_max_mw", "p_discharge_max_mw"):
        assert after[key] == pytest.approx(before[key])
    assert env.step({})[1:3] == (0, True)


def test_the_drifting_scales_change_the_physics_of_one_env_alone():
    case = two_buses(rating_mva=1)
    grid, other = steady(case), steady(case)
    grid.slack_voltage_pu, grid.line_resistance_scale, grid.line_rating_scale = 1.04, 2, 0.5
    drifted = two_buses(r=0.1)
    expected = newton(drifted.replace(units=drifted.units.assign(Vg=1.04)))
    state, _, _, _, info = grid.step()
    np.testing.assert_allclose(state["vm_pu"], expected.vm_pu)
    apparent_mva = np.hypot(expected.p_slack_mw, expected.q_slack_mvar)
    assert info["cost_thermal_overload"] == pytest.approx(apparent_mva - 0.5)
    np.testing.assert_allclose(other.step()[0]["vm_pu"], newton(case).vm_pu)


def test_the_load_follows_its_series_and_peaks_at_the_ratio():
    grid = DistGridEnv(time_series=[1, 2, 4, 3], delta_t_minutes=360, max_load_ratio=0.8)
    grid.reset()
    steps = [grid.step() for _ in range(4)]
    assert [step[0]["bus_p_mw"].sum() / 3.715 for step in steps] == pytest.approx(
        [0.2, 0.4, 0.8, 0.6]
    )
    assert [step[3] for step in steps] == [False, False, False, True]


def test_a_random_start_time_stays_in_the_chosen_days():
    days = {"start_date": "2016-03-01", "end_date": "2016-03-02"}
    grid = DistGridEnv(randomize_start_time=True, **days)
    starts = [grid.reset(seed=seed)[1] for seed in range(40)]
    steps = {48 * info["start_day_id"] + info["step_within_day"] for info in starts}
    assert len(steps) > 10
    assert max(steps) == 48


def test_resources_come_and_go():
    grid = DistGridEnv()
    width = len(grid.obs_names)
    ids = [BatteryEnv(1, 0.1).attach(grid, bus) for bus in (3, 4)]
    assert ids == grid.action_names == ["battery_0", "battery_1"]
    assert grid.obs(grid.reset()[0]).shape == grid.observation_space.shape == (width + 8,)
    grid.sub_resources["battery_0"].detach()
    with pytest.raises(gym.error.ResetNeeded):
        grid.step()
    assert grid.action_names == ["battery_1"]


def test_bad_input_is_named_and_changes_nothing():
    grid = DistGridEnv()
    for bus in (3, 4):
        BatteryEnv(1, 0.1, parent=grid, bus_id=bus)
    with pytest.raises(gym.error.ResetNeeded, match="none is running"):
        grid.step()
    before = grid.reset(seed=0)[0]
    for attempt, cause in [
        (lambda: grid.step({"battery_0": [1], "battery_1": [np.nan]}), "battery_1 has NaN"),
        (lambda: grid.step({"battery_7": [1]}), "unknown resource 'battery_7'"),
        (lambda: grid.reset(seed=1, day_id=999), "day_id"),
        (lambda: grid.reset(seed=1, options={"day": 3}), "day_id"),
        (lambda: grid.reset(seed=-1), "seed"),
        (lambda: BatteryEnv(parent=grid, bus_id=34), "unknown bus 34"),
        (lambda: BatteryEnv(delta_t_minutes=5).attach(grid, 2), "grid's is 30"),
        (lambda: setattr(grid, "load_scale", np.nan), "load_scale"),
    ]:
        with pytest.raises(ValueError, match=cause):
            attempt()
        np.testing.assert_equal(grid.state(), before)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"delta_t_minutes": 7}, "divides 1440"),
        ({"case": "Case14"}, "meshed"),
        ({"allow_mesh_pruning": True}, "allow_mesh_pruning is not supported"),
        ({"v_min": 1.0, "v_max": 0.9}, "v_max"),
        ({"start_date": "2024-01-01"}, "outside the data"),
        ({"split": "test", "max_episode_steps": 400}, "does not fit"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        DistGridEnv(**arguments)
