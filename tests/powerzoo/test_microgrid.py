"""The island grid, the data center microgrid, and the data center tasks' baselines."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from devices import watched
from episodes import assert_same, play, play_baseline, random_actions
from gymnasium.utils.env_checker import check_env

from powerzoo import PowerEnv, make_task, make_task_env, make_task_vec
from powerzoo.data import Profiles
from powerzoo.envs import BaseEnv, BatteryEnv, DCMicrogridEnv, FlexLoad
from powerzoo.envs.microgrid import OOD_SCENARIOS

FULL_DIESEL = [1, 1, 0.5, 0, 1]
SUNNY_DAY = {"seed": 0, "options": {"day_id": 170}}


def column(steps, key):
    return np.array([step[4][key] for step in steps])


def random_day(env):
    return play(env, random_actions(env.action_space, env.max_steps), **SUNNY_DAY)


@pytest.mark.parametrize("minutes", [5, 60])
def test_power_balances_in_every_step(minutes):
    steps = random_day(DCMicrogridEnv(delta_t_minutes=minutes))
    keys = ("p_load", "p_pv", "p_batt", "p_dg", "power_deficit", "power_spill")
    load, sun, battery, diesel, deficit, spill = (column(steps, f"{key}_mw") for key in keys)
    assert sun + battery + diesel + deficit == pytest.approx(load + spill, abs=1e-12)
    assert min(sun.max(), battery.max(), -battery.min(), deficit.max(), spill.max()) > 0.05
    assert sun == pytest.approx(3 * column(steps, "solar_cf"))
    assert (deficit * spill == 0).all()
    assert deficit[battery < 0].max() < 1e-12
    assert spill[battery > 0].max() < 1e-12
    assert column(steps, "cost_power_deficit") == pytest.approx(deficit * minutes / 60)
    stored_mwh = -np.where(battery > 0, battery / 0.95, battery * 0.95).cumsum() * minutes / 60
    assert column(steps, "soc") == pytest.approx(0.5 + stored_mwh / 2)


def test_the_reward_and_its_vector_match_the_hand_calculation():
    env = DCMicrogridEnv(w_cost=0.5, w_carbon=0.3)
    steps = random_day(env)
    keys = ("p_load", "p_batt", "p_dg", "power_deficit")
    load, battery, diesel, deficit = (column(steps, f"{key}_mw") / 12 for key in keys)
    vectors = column(steps, "reward_vector")
    expected = -np.column_stack(
        [load, 300 * diesel + 5 * abs(battery) + 3000 * deficit, 800 * diesel]
    )
    site, cell = (env.grid.sub_resources[name].status() for name in ("dc_0", "battery_0"))
    gain_mwh = site["stored_gain_mwh"] + 0.95 * 2 * (cell["soc"] - 0.5)
    expected[-1] += site["stored_gain_mwh"], 300 * gain_mwh, 800 * gain_mwh
    expected[:, 1] -= column(steps, "dropped_work_cost")
    assert column(steps, "dropped_work_cost").sum() > 0
    assert vectors == pytest.approx(expected)
    assert [step[1] for step in steps] == pytest.approx(vectors @ [0, 0.5, 0.3])


def test_a_blackout_earns_least():
    env = DCMicrogridEnv()
    dark, lit = (play(env, [[1, 1, 0.5, 0, on]] * 288, seed=0) for on in (0, 1))
    assert sum(step[1] for step in dark) < 3 * sum(step[1] for step in lit) < 0
    assert column(dark, "cost_power_deficit").sum() > 5


def test_batteries_share_what_an_island_lacks():
    cell = {"type": "battery", "bus_id": 1, "capacity_mwh": 10, "power_mw": 2}
    flat = Profiles("2030-01-01", 60, load=np.ones(24))
    grid = {"type": "island", "load_mw": 1.5, "data": flat}
    env = PowerEnv({"grid": grid, "resources": [cell, cell], "reward": "island_cost"})
    env.reset(seed=0)
    info = env.step({"battery_0": {"p_mw": 1.2}, "battery_1": {"p_mw": 0.8}})[4]
    assert [b.current_p_mw for b in env.resources.values()] == pytest.approx([0.9, 0.6])
    assert (info["p_load_mw"], info["p_batt_mw"]) == pytest.approx((1.5, 1.5))
    info = env.step({"battery_0": {"p_mw": 1.0}, "battery_1": {"p_mw": -1.0}})[4]
    assert info["power_deficit_mw"] == env.grid.cal_pf().p_slack_mw == pytest.approx(0.5)


def test_a_subclass_of_a_battery_keeps_to_what_the_island_can_take_or_give():
    def day(*kinds):
        cells = [{"type": kind, "bus_id": 1, "capacity_mwh": 2, "power_mw": 0.5} for kind in kinds]
        sun = {"type": "solar", "bus_id": 1, "capacity_mw": 1}
        grid = {"type": "island", "load_mw": 0.5}
        env = make_task_env({"grid": grid, "resources": [*cells, sun], "reward": "island_cost"})
        return play(env, random_actions(env.action_space, 48), **SUNNY_DAY)

    own = watched(BatteryEnv)
    assert_same([step[:4] for step in day(own)], [step[:4] for step in day(BatteryEnv)])
    steps = day(own, own, BatteryEnv)
    given_mw, deficit_mw, spill_mw = (
        column(steps, f"{key}_mw") for key in ("p_batt", "power_deficit", "power_spill")
    )
    assert max(deficit_mw[given_mw < 0].max(), spill_mw[given_mw > 0].max()) < 1e-12


def test_flexible_loads_drop_no_more_than_the_islands_load():
    data = Profiles("2030-01-01", 60, load=[1] + [2] * 23)
    loads = [{"type": kind, "bus_id": 1} for kind in (FlexLoad, watched(FlexLoad))]
    env = make_task_env(
        {"grid": {"type": "island", "load_mw": 3, "data": data}, "resources": loads}, None
    )
    info = play(env, [[0] * 4] * 2 + [[0.1, 1, 1, 1]], seed=0)[-1][4]  # as the load doubles
    assert (info["power_deficit_mw"], info["power_spill_mw"]) == (0, 0)
    assert [load.status()["shift_out_mw"] for load in env.resources.values()] == [0.5, 0]


@pytest.mark.filterwarnings("ignore:.*(symmetric and normalized|not having a spec)")
def test_the_env_is_the_task_and_a_gymnasium_env():
    env = DCMicrogridEnv(split="test")
    assert isinstance(env, BaseEnv)
    check_env(env, skip_render_check=True)
    actions = random_actions(env.action_space, 20)
    steps = play(env, actions, seed=4)
    assert_same((env.obs(), env.cost()), (steps[-1][0], 0))
    for name in ("dc_microgrid", "dc_microgrid_safe"):
        assert_same(steps, play(make_task_env(name, "test"), actions, seed=4))
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    assert_same([play(twin, actions) for twin in twins], [play(env, actions)] * 2)


def test_a_subclass_s_hooks_are_called():
    class Taxed(DCMicrogridEnv):
        def reward(self, reward, state, info):
            return reward - info["carbon_kg"]

        def cost(self, state, info):
            return info["power_spill_mw"]

    [(_, stock, *_)], [(_, reward, _, _, info)] = (
        play(kind(), [FULL_DIESEL], seed=0) for kind in (DCMicrogridEnv, Taxed)
    )
    assert reward == pytest.approx(stock - 800 * 1.15 / 12)
    assert info["cost_custom"] == info["power_spill_mw"] > 0


def test_set_profiles_replaces_only_the_series_given():
    env = DCMicrogridEnv(outdoor_temp_profile=[11, 12, 13])
    env.reset(seed=0)
    env.grid.solar_scale = 0.5
    with pytest.raises(ValueError, match="solar_profile"):
        env.set_profiles(solar=[2])
    env.step(FULL_DIESEL)
    env.set_profiles(cpu=[0.25], solar=[0.2, 0.4])
    with pytest.raises(gym.error.ResetNeeded):
        env.step(FULL_DIESEL)
    steps = play(env, [[0, 0, 0, 0, 1]] * 4, seed=0)
    assert column(steps, "solar_cf").tolist() == [0.1, 0.2, 0.1, 0.2]
    assert column(steps, "t_outdoor").tolist() == [11, 12, 13, 11]
    assert column(steps, "gpu_util") == pytest.approx(0.1)
    ahead = env.get_observation_fields().index("outlook/solar_forecast_t+0")
    assert [step[0][ahead] for step in steps] == pytest.approx([0.2, 0.1, 0.2, 0.1])


@pytest.mark.parametrize("scenario", OOD_SCENARIOS)
def test_each_stress_scenario_does_what_it_says(scenario):
    envs = DCMicrogridEnv(), DCMicrogridEnv(ood_scenario=scenario)
    usual, stressed = (play(env, [FULL_DIESEL] * 288, **SUNNY_DAY) for env in envs)
    site, tried = (env.grid.sub_resources["dc_0"] for env in envs)
    found, expected = {
        "renewable_drought": (column(stressed, "p_pv_mw"), 0.2 * column(usual, "p_pv_mw")),
        "cooling_stress": (column(stressed, "t_outdoor"), 8 + column(usual, "t_outdoor")),
        "dg_derating": (column(stressed, "p_dg_mw"), 0.575),
        "sla_tighten": (
            (tried.train_cfg.deadline_slack, tried.finetune_cfg.deadline_slack),
            (1, 1.5),
        ),
        "workload_shock": (1 / tried.train_cfg.arrival_interval_hours, 1.3 * 1.5),
        "workload_swap": (tried.cpu_profile[:144], site.cpu_profile[144:]),
    }[scenario]
    assert found == pytest.approx(expected)
    assert (column(stressed, "power_spill_mw") != column(usual, "power_spill_mw")).any()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"workload_source": "azure"}, "no cloud trace"),
        ({"strict_workload": True}, "strict_workload"),
        ({"ood_scenario": "drought"}, "renewable_drought"),
        ({"dg_derating_factor": 2}, "dg_derating_factor"),
        ({"case": "Case33bw"}, "case"),
        ({"data": Profiles("2030-01-01", 60, load=np.ones(240))}, "no 'solar' series"),
    ],
)
def test_what_is_not_honoured_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        make_task_env("dc_microgrid", **settings)


def test_the_sun_is_the_only_signal_that_it_needs():
    env = make_task_env("dc_microgrid", data=Profiles("2030-01-01", 60, solar=np.full(240, 0.25)))
    assert column(play(env, [FULL_DIESEL] * 3, seed=0), "p_pv_mw").tolist() == [0.75] * 3


def returns_and_breaks(name, kind, **settings):
    returns, costs = play_baseline(kind, make_task_vec(name, 3, "test", **settings), [3, 24, 45])
    return returns, make_task(name, **settings).constraint_spec().is_broken_by(costs)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("dc_scheduling", {}),
        ("dc_microgrid", {}),
        ("dc_microgrid", {"delta_t_minutes": 30, "constraint_tightness": "strict"}),
        ("dc_microgrid", {"delta_t_minutes": 15, "dg_p_min_norm": 0.3}),
    ],
)
def test_the_oracle_is_safe_and_beats_the_rule_which_beats_chance(name, settings):
    (oracle, breaks), (rule, _), (chance, _) = (
        returns_and_breaks(name, kind, **settings) for kind in ("oracle", "rule", "random")
    )
    assert not breaks.any()
    assert (oracle > rule).all()
    assert rule.mean() > chance.mean()
