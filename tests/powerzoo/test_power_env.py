"""Scenarios: their rewards, their days and their flat view."""

import gymnasium as gym
import numpy as np
import pytest
from devices import ALL_KINDS, BATTERY
from episodes import assert_same, play
from gymnasium.utils.env_checker import check_env

from powerzoo import make_task_env, make_task_vec
from powerzoo.data import Profiles
from powerzoo.envs import PowerEnv
from powerzoo.wrappers import FlattenWrapper


def priced(reward, resources=(BATTERY,), minutes=360):
    data = Profiles("2030-01-01", 360, load=[1, 2, 3, 2], price=[10, 20, 60, 30])
    grid = {"data": data, "delta_t_minutes": minutes}
    env = PowerEnv({"grid": grid, "resources": list(resources), "reward": reward})
    env.reset()
    return env


@pytest.mark.filterwarnings("ignore:.*(alternative render modes|symmetric and normalized)")
def test_gymnasium_accepts_a_scenario_with_every_kind_of_device():
    env = PowerEnv({"resources": ALL_KINDS, "reward": "battery_arbitrage"})
    check_env(env)
    assert env.resources["vehicle_0"].capacity_mwh == 0.08
    env.reset(seed=0)
    assert all(env.step(env.action_space.sample())[0] in env.observation_space for _ in range(48))


def test_arbitrage_pays_for_delivered_energy_and_settles_the_rest():
    env = priced("battery_arbitrage")
    steps = [env.step({"battery_0": {"p_mw": mw}}) for mw in (-0.1, 0, 0.5, 0)]
    sold_mwh = (1 + 0.6 * 0.95 - 0.2) * 0.95
    assert [step[1] for step in steps] == pytest.approx([-6, 0, 60 * sold_mwh, -0.8 * 30])
    assert [step[2:4] for step in steps] == [(False, False)] * 3 + [(True, False)]


@pytest.mark.parametrize("reward", ["battery_arbitrage", "network_cost", "voltage_control"])
def test_any_step_length_gives_the_same_return(reward):
    def total(minutes):
        env = priced(reward, [BATTERY, ALL_KINDS[4]], minutes)
        action = {"battery_0": [-0.05], "flexload_0": [0.5, 0]}
        return sum(env.step(action)[1] for _ in range(1440 // minutes))

    assert total(5) == pytest.approx(total(360))
    assert total(360) != 0


def test_network_cost_prices_losses_and_payments():
    env = priced("network_cost", [ALL_KINDS[4]])
    _, reward, _, _, info = env.step({"flexload_0": [1, 0]})
    assert reward == pytest.approx(-6 * (10 * info["p_loss_MW"] + 50 * 0.1))


def test_renewable_penetration_counts_the_plants_energy_alone():
    env = priced("renewable_penetration", [BATTERY, ALL_KINDS[3] | {"cf_array": [0.5]}])
    assert env.step({"battery_0": [0.1], "wind_0": [0]})[1] == pytest.approx(0.3 * 0.5 * 0.5 * 6)


def test_a_priced_reward_needs_prices():
    with pytest.raises(ValueError, match="no 'price' series"):
        PowerEnv({"grid": {"time_series": np.ones(48)}, "reward": "battery_arbitrage"})


def lowest_voltage(state, info):
    return state["vm_pu"].min()


def test_a_reward_function_serves_every_view():
    config = {"resources": [BATTERY], "reward": lowest_voltage}
    for env, action in ((PowerEnv(config), {}), (make_task_env(config), [0])):
        env.reset(seed=0)
        _, reward, _, _, info = env.step(action)
        assert reward == info["v_min_pu"]
    envs = make_task_vec(config, 3)
    envs.reset(seed=0)
    _, rewards, _, _, info = envs.step(np.zeros((3, 1)))
    assert_same(rewards, info["v_min_pu"])


@pytest.mark.parametrize("framework", ["auto", "gymnasium", "pettingzoo"])
def test_a_tunable_that_is_set_on_the_env_reaches_its_grid(framework):
    env = make_task_env("marl_der_arbitrage", framework=framework)
    env.load_scale = 1.5
    assert env.grid.load_scale == env.load_scale == 1.5


@pytest.mark.parametrize(
    ("grid", "keywords", "split", "n_days"),
    [
        ({}, {}, "train", 252),
        ({"split": "test"}, {}, "test", 56),
        ({"start_date": "2016-07-01", "end_date": "2016-07-31"}, {}, "train", 21),
        ({"split": None}, {}, None, 366),
        ({"split": "test"}, {"split": "train"}, "train", 252),
        ({"split": "test"}, {"split": None}, None, 366),
    ],
)
def test_a_scenarios_split_holds_unless_another_is_asked_for(grid, keywords, split, n_days):
    config = {"grid": grid, "resources": [BATTERY]}
    for env in (make_task_env(config, **keywords), make_task_vec(config, 2, **keywords)):
        assert (env.grid.split, len(env.grid.days)) == (split, n_days)


def test_flattening_can_choose_resources_and_groups():
    env = FlattenWrapper(PowerEnv({"resources": ALL_KINDS}), ["wind_0", "battery_0"], ["time"])
    assert env.get_observation_fields() == ("time/time_sin", "time/time_cos")
    observation = play(env, [[-1, 1]], seed=0)[0][0]
    np.testing.assert_allclose(observation, [np.sin(np.pi / 24), np.cos(np.pi / 24)], rtol=1e-6)
    status = env.unwrapped.get_resource_status()
    assert (status["wind_0"]["curtailment"], status["battery_0"]["current_p_mw"]) == (1, 0.5)


def test_flattening_takes_functions_and_calls_inner_wrappers():
    inner = gym.wrappers.TransformReward(PowerEnv({"resources": [BATTERY]}), lambda r: r + 1)
    env = FlattenWrapper(
        inner,
        custom_obs_fn=lambda groups: groups["resources"][1:2],
        custom_action_fn=lambda action: {"battery_0": -action},
    )
    assert env.observation_space.shape == (1,)
    assert_same(play(env, [[0.5]], seed=0)[0][:2], ([-0.5], 1))


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"gird": {}}, "Did you mean 'grid'"),
        ({"grid": {"type": "hvdc"}}, "unknown type of grid"),
        ({"resources": [{"type": "battery"}]}, "needs a bus_id"),
        ({"resources": [BATTERY | {"power": 1}]}, "Did you mean 'power_mw'"),
        ({"resources": [BATTERY | {"name": "a"}] * 2}, "already a resource named 'a'"),
        ({"resources": [ALL_KINDS[1] | {"E_max_kWh": 1}]}, "both capacity_kwh and E_max_kWh"),
        ({"reward": "profit"}, "unknown reward 'profit'"),
        ({"constraints": []}, "constraints is empty"),
        ({"grid": {"loss_penalty_weight": 5}}, "reward.scale"),
        ({"grid": {"type": "transmission", "reward_scale": 5}}, "reward.scale"),
        ({"constraints": ["noise"]}, "unknown constraint 'noise'"),
        ({"episode": {"max_steps": 4, "max_hours": 2}}, "one of"),
    ],
)
def test_a_bad_config_is_named(config, cause):
    with pytest.raises(ValueError, match=cause):
        PowerEnv(config)
