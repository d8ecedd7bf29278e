"""What is particular to the feeder tasks. The rules that all tasks keep are in the task suite."""

import copy
import warnings

import numpy as np
import pytest
from episodes import assert_same, flat, play, random_actions
from networks import random_feeder
from pettingzoo.test import state_test
from pettingzoo.utils import parallel_to_aec

from powerzoo import load_case, make_task_env
from powerzoo.data import Profiles, bundled_profiles
from powerzoo.tasks.dso_task import make_dso_env

TEAMS = ("marl_der_arbitrage", "marl_ders_benchmark", "marl_ev_v2g")
FEEDER_TASKS = ("battery_arbitrage", "dso", *TEAMS)


def named(env, observation):
    return dict(zip(env.get_observation_fields(), observation, strict=True))


@pytest.mark.parametrize(
    ("name", "mode", "shape"),
    [
        ("marl_der_arbitrage", None, (3, 19)),
        ("marl_der_arbitrage", "local", (3, 11)),
        ("marl_der_arbitrage", "local_plus_voltage", (3, 15)),
        ("marl_der_arbitrage", "global", (3, 14)),
        ("marl_ders_benchmark", None, (12, 12)),
        ("marl_ev_v2g", None, (5, 31)),
        ("marl_ev_v2g", "local", (5, 13)),
    ],
)
def test_each_mode_has_its_fields_under_either_keyword(name, mode, shape):
    for keyword in ("obs_mode", "observation_mode"):
        assert flat(name, **{keyword: mode}).observation_space.shape == shape


@pytest.mark.parametrize("name", FEEDER_TASKS)
def test_every_action_dimension_moves_the_network(name):
    env = flat(name, start_date="2016-06-01", split=None, max_steps=30)
    idle = env.interface.idle_action
    # The sun shines at noon, and all vehicles are plugged in at midnight.
    play(env, [idle] * 24, options={"day_id": 0}, seed=0)

    def network_after(action):
        twin = copy.deepcopy(env)
        twin.step(action)
        return twin.grid.state()["vm_pu"]

    unmoved = network_after(idle)
    for index in np.ndindex(idle.shape):
        action = idle.copy()
        action[index] = 0.5
        assert np.abs(network_after(action) - unmoved).max() > 1e-7, index


@pytest.mark.parametrize("name", ["battery_arbitrage", "marl_der_arbitrage", "marl_ev_v2g"])
def test_charging_lasts(name):
    env = flat(name)
    ones = np.ones(env.action_space.shape)
    play(env, [-ones, 0 * ones, 0 * ones], seed=0)
    assert all(cell.soc > cell.initial_soc + 0.05 for cell in env.grid.sub_resources.values())


@pytest.mark.parametrize(
    ("name", "mode", "may_change"),
    [
        ("marl_der_arbitrage", "local", set()),
        ("marl_ev_v2g", "local", set()),
        ("marl_ders_benchmark", "local", set()),
        ("marl_ders_benchmark", "ders_local", {"local_bus_voltage"}),
    ],
)
def test_a_far_change_enters_a_local_view_through_its_own_voltage_alone(name, mode, may_change):
    env = flat(name, obs_mode=mode)
    case = env.grid.case
    far_load = case.nodes.Pd + 0.2 * (np.arange(case.n_bus) == case.n_bus - 2)
    other = flat(name, obs_mode=mode, case=case.replace(nodes=case.nodes.assign(Pd=far_load)))
    actions = random_actions(env.action_space, 8)
    changed = actions.copy()
    changed[:, 1:] *= -1
    views = [play(e, a, seed=0)[-1][0][0] for e, a in ((env, actions), (other, changed))]
    assert {
        key for key, differs in named(env, views[0] != views[1]).items() if differs
    } == may_change


def test_voltage_features_are_those_of_the_agent_s_own_bus_and_feeder():
    case = random_feeder(40, 1, n_sources=2, plain=True)
    env = flat("marl_der_arbitrage", case=case, num_batteries=8, obs_mode="local_plus_voltage")
    rows = play(env, [np.zeros((8, 1))], seed=0)[0][0]
    vm_pu, trees = env.grid.state()["vm_pu"], {bus: {bus} for bus in case.bus_ids}
    for one, other in case.branch[:, :2].astype(int).tolist():
        joined = trees[one] | trees[other]
        trees |= dict.fromkeys(joined, joined)
    for row, battery in zip(rows, env.grid.sub_resources.values(), strict=True):
        own, tree = (
            vm_pu[case.bus_rows(battery.bus_id)],
            vm_pu[case.bus_rows([*trees[battery.bus_id]])],
        )
        assert len(tree) < 40
        np.testing.assert_allclose(1 + row[-4:] / 10, [*own, tree.min(), tree.mean(), tree.max()])


def test_prices_ahead_are_exact_and_load_forecasts_are_not():
    env = flat("marl_der_arbitrage")
    first = named(env, env.reset(seed=0)[0][0])
    steps = play(env, np.zeros((48, 3, 1)))
    prices = np.array([step[4]["price"] for step in steps])
    signals = [first["price_signal"], *(first[f"price_forecast_t+{k}"] for k in range(1, 5))]
    ratios = signals / (prices[:5] - prices.mean())
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-5)
    for step, price in zip(steps, prices[1:], strict=False):
        seen = named(env, step[0][0])
        assert seen["is_peak"] == (price > np.quantile(prices, 2 / 3))
        assert seen["is_offpeak"] == (price < np.quantile(prices, 1 / 3))
    forecast = np.array([0.85 * first[f"load_forecast_t+{k}"] for k in range(1, 5)])
    errors = np.abs(forecast / [step[4]["load_ratio"] for step in steps[1:5]] - 1)
    assert 1e-4 < errors.min() < errors.max() < 0.2


def test_the_home_forecast_is_the_plan():
    env = flat("marl_ev_v2g", forecast_horizon_steps=9, max_delay_hours=0)
    planned = env.reset(seed=0)[0][:, -9:]
    steps = play(env, np.zeros((10, 5, 1)))
    at_home = [[named(env, row)["is_home"] for row in step[0]] for step in steps[1:]]
    assert_same(planned.T, at_home)
    assert planned.sum(axis=1).tolist() == [8, 8, 8, 8, 9]


@pytest.mark.parametrize("name", FEEDER_TASKS)
def test_no_view_depends_on_the_actual_future(name):
    year = bundled_profiles()
    load, solar = (year.series(signal)[9600:9696].copy() for signal in ("load", "solar"))

    def views(load, solar):
        forecast, price = year.series("load")[9600:9696], year.series("price")[9600:9696]
        data = Profiles(
            "2016-04-10", 15, load=load, load_forecast=forecast, solar=solar, price=price
        )
        env = flat(name, data=data, split=None, delta_t_minutes=30, max_steps=48)
        return [step[0] for step in play(env, random_actions(env.action_space, 42), seed=0)]

    load[0] = 2 * load.max()  # the peak, which sets the scale
    before = views(load, solar)
    load[80:], solar[80:] = load[80:] / 2, 0.5
    after = views(load, solar)
    assert_same(before[:40], after[:40])
    assert name in ("marl_der_arbitrage", "marl_ev_v2g") or (before[40] != after[40]).any()


@pytest.mark.parametrize("name", ["battery_arbitrage", "marl_der_arbitrage"])
def test_an_empty_battery_earns_nothing(name):
    env = flat(name, initial_soc=0.1)
    assert {step[1] for step in play(env, [env.action_space.high * 1000] * 48, seed=0)} == {0}


def test_each_battery_is_paid_for_its_own_energy_or_all_get_the_mean():
    actions = [{"bat_0": [1], "bat_1": [0], "bat_2": [-0.5]}]
    _, rewards, _, _, infos = play(make_task_env("marl_der_arbitrage"), actions, seed=0)[0]
    full = infos["bat_0"]["price"] * 0.6 * 0.5
    assert list(rewards.values()) == pytest.approx([full, 0, -full / 2])
    assert [info["current_p_mw"] for info in infos.values()] == [0.6, 0, -0.3]
    shared = play(make_task_env("marl_der_arbitrage", reward_type="shared"), actions, seed=0)[0][1]
    assert list(shared.values()) == pytest.approx([full / 6] * 3)


@pytest.mark.parametrize("name", ["dso", "marl_ders_benchmark"])
def test_dropping_load_never_pays(name):
    env = flat(name)
    idle, drop = env.interface.idle_action, env.interface.idle_action.copy()
    drop.reshape(-1, 2)[env.action_space.low.reshape(-1, 2)[:, 0] == 0, 0] = 1
    for seed in range(5):
        kept, dropped = (play(env, [action] * 48, seed=seed) for action in (idle, drop))
        assert all(one[1] > other[1] for one, other in zip(kept, dropped, strict=True))


@pytest.mark.parametrize(
    ("name", "count"),
    [("marl_der_arbitrage", "num_batteries"), ("marl_ev_v2g", "num_evs"), ("dso", "num_flexloads")],
)
def test_two_hundred_devices_go_on_a_feeder_of_one_s_own(name, count):
    env = flat(name, case=random_feeder(120, 0), **{count: 200})
    assert env.action_space.low.size in (200, 400)
    assert len({device.bus_id for device in env.grid.sub_resources.values()}) > 90
    assert play(env, [env.action_space.high / 100], seed=0)[0][4]["pf_converged"]


def test_buses_can_be_named_and_must_match_the_count():
    env = make_task_env("marl_der_arbitrage", case=load_case("Case141"), battery_bus_ids=[9, 140])
    assert {name: cell.bus_id for name, cell in env.resources.items()} == {"bat_0": 9, "bat_1": 140}
    with pytest.raises(ValueError, match="4 batteries need 4 buses, got 1"):
        make_task_env("marl_der_arbitrage", num_batteries=4, battery_bus_ids=[9])
    with pytest.raises(ValueError, match="unknown bus 99"):
        make_task_env("marl_ev_v2g", ev_bus_ids=[99])
    with pytest.raises(ValueError, match="at least one"):
        make_task_env("marl_der_arbitrage", num_batteries=0)


def test_make_dso_env_is_the_task():
    env = make_dso_env("val")
    assert env.action_space.shape == (12,)
    assert_same(env.reset(seed=1), make_task_env("dso", "val").reset(seed=1))
    own = make_dso_env(flexload_config=[{"bus_id": 7, "curtail_cap_mw": 0.3}], load_scale=0.5)
    assert play(own, [[1, 0]], seed=1)[0][1] < -50 * 0.3 * 0.5
    assert own.reset(seed=1)[1]["load_ratio"] == make_dso_env().reset(seed=1)[1]["load_ratio"] / 2


@pytest.mark.parametrize("name", TEAMS)
def test_pettingzoo_accepts_the_state(name):
    def make():
        return make_task_env(name, framework="pettingzoo", max_steps=4)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(state|State)")  # its advice on bounds and ranges
        state_test(parallel_to_aec(make()), make(), num_cycles=3)
