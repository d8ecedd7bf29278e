"""Scenarios: their rewards, and users' own resources and overrides within them."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from devices import BATTERY, Heater
from episodes import assert_same, info_of_env, play, random_actions
from gymnasium.utils.env_checker import check_env

from powerzoo import make_task_env, make_task_vec
from powerzoo.data import Profiles
from powerzoo.envs import BatteryEnv, DistGridEnv, PowerEnv
from powerzoo.wrappers import FlattenWrapper, MARLWrapper

ALL_KINDS = [
    BATTERY,
    {"type": "vehicle", "bus_id": 9, "capacity_kwh": 80},
    {"type": "solar", "bus_id": 12, "capacity_mw": 0.3, "enable_q_control": True},
    {"type": "wind", "bus_id": 30, "capacity_mw": 0.3},
    {"type": "flexload", "bus_id": 25, "curtail_cap_mw": 0.1, "shift_cap_mw": 0.1},
]


HEATED = {"resources": [BATTERY, {"type": Heater, "bus_id": 18}], "episode": {"max_steps": 5}}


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


def test_a_python_resource_draws_power_and_its_cost_reaches_the_sum():
    env, unheated = PowerEnv(HEATED), PowerEnv({"resources": [BATTERY]})
    env.reset(seed=0), unheated.reset(seed=0)
    observation, _, _, _, info = env.step({"heater_0": [0.1]})
    unheated.step()
    extra_mw = env.grid.state()["bus_p_mw"] - unheated.grid.state()["bus_p_mw"]
    np.testing.assert_allclose(extra_mw, 0.02 * (np.arange(33) == 17), atol=1e-15)
    celsius = env.get_resource_status()["heater_0"]["celsius"]
    assert info["heater_0/cost_cold"] == info["cost_resource"] == info["cost_sum"] == 19.5 - celsius
    assert info["cost_sum"] == pytest.approx(0.3, abs=0.05)
    assert not info["is_safe"]
    assert observation["resources"][-1] == np.float32(celsius / 20)


def test_a_python_resource_works_in_a_batch_and_in_copies():
    env, envs = make_task_env(HEATED), make_task_vec(HEATED, 3)
    actions = random_actions(envs.action_space, 5) / 2
    batch = play(envs, actions, seed=0)
    for index in range(3):
        alone = play(env, actions[:2, index], seed=index)
        twin = pickle.loads(pickle.dumps(copy.deepcopy(env)))
        alone += play(twin, actions[2:, index])
        assert_same([step[0][index] for step in batch], [step[0] for step in alone])
        assert_same([info_of_env(step[4], index) for step in batch], [step[4] for step in alone])
        assert env.time_step == 2


def test_a_python_resource_with_a_bad_cost_is_named():
    class Broken(Heater):
        def status(self):
            return {"cost_cold": -1}

    env = PowerEnv({"resources": [{"type": Broken, "bus_id": 2}]})
    env.reset()
    with pytest.raises(ValueError, match="cost_cold of broken_0"):
        env.step()


class DraughtyHeater(Heater):
    def reset(self, *, seed=None, options=None):
        draught = self.np_random.random()
        started = super().reset(seed=seed)
        self.celsius -= draught
        return started


def test_a_python_resource_follows_the_seed_before_its_parents_reset_and_after_a_reseed():
    def heater_of(env):
        return env.resources["draughty_heater_0"]

    one, other = (
        make_task_env({"resources": [{"type": DraughtyHeater, "bus_id": 2}]}) for _ in "ab"
    )
    one.reset(seed=0), other.reset(seed=0)
    assert heater_of(one).celsius == heater_of(other).celsius != 20
    assert heater_of(other).np_random.random() != pytest.approx(20 - heater_of(other).celsius)
    twins = [copy.deepcopy(one) for _ in range(3)]
    for seed, twin in zip((1, 1, 2), twins, strict=True):
        twin.grid.reseed(seed)
    warmth = [env.step([0.5]) and heater_of(env).celsius for env in (*twins, one)]
    assert warmth[0] == warmth[1]
    assert len(set(warmth)) == 3


def test_an_agents_info_has_its_python_devices_status():
    env = MARLWrapper(PowerEnv(HEATED))
    assert env.reset(seed=0)[1]["heater_0"]["celsius"] == 20
    infos = env.step({"battery_0": [0], "heater_0": [1]})[4]
    assert infos["heater_0"]["celsius"] == pytest.approx(21, abs=0.05)
    assert "celsius" not in infos["battery_0"]


def test_a_bad_action_for_a_subclass_moves_no_other_device_and_an_own_error_ends_the_episode():
    heater = {"type": Heater, "bus_id": 2, "name": "a"}
    env = PowerEnv({"resources": [heater, BATTERY | {"type": WornBattery, "name": "b"}]})
    env.reset(seed=0)
    with pytest.raises(ValueError, match="shape"):
        env.step({"a": [1], "b": {"p_mw": [1, 2]}})
    assert env.resources["a"].celsius == 20
    with pytest.raises(TypeError, match="unsupported operand"):  # its step halves the dict
        env.step({"a": [1], "b": {"p_mw": 1}})
    with pytest.raises(gym.error.ResetNeeded):
        env.step({})


class WornBattery(BatteryEnv):
    def step(self, action=None):
        return super().step(None if action is None else action / 2)

    def status(self):
        return super().status() | {"cost_wear": abs(self.current_p_mw)}


def test_a_subclass_of_a_built_in_device_is_called():
    worn = make_task_env({"resources": [BATTERY | {"type": WornBattery}]})
    stock = make_task_env({"resources": [BATTERY]})
    (observation, _, _, _, info), *_ = play(worn, [[1]], seed=0)
    assert_same(observation, play(stock, [[0.5]], seed=0)[0][0])
    assert info["cost_sum"] == info["battery_0/cost_wear"] == 0.25


class StrictGrid(DistGridEnv):
    def cal_pf(self, p_mw=None, q_mvar=None):
        return super().cal_pf(self.case.nodes.Pd, self.case.nodes.Qd)

    def safety_check(self):
        return super().safety_check() | {"thermal_overload": 2.0}

    def cost(self, state, info):
        return 0.5

    def reward(self, reward, state, info):
        return reward + 7


def test_the_hooks_of_a_grid_are_called_in_a_batch_too():
    envs = make_task_vec({"grid": {"type": StrictGrid}, "resources": [BATTERY]}, 2)
    _, rewards, _, _, info = play(envs, [np.zeros((2, 1))], seed=0)[0]
    assert rewards.tolist() == [7, 7]
    assert info["v_min_pu"] == pytest.approx(0.913090, abs=1e-5)
    assert info["cost_sum"].tolist() == [2.5, 2.5]
    assert info["constraint_names"][0][-1] == "custom"


class CountingGrid(DistGridEnv):
    def step(self, action=None):
        *rest, info = super().step(action)
        return *rest, info | {"counted": 1}


def test_an_overridden_step_is_called_and_gives_the_same_physics():
    config = {"resources": ALL_KINDS, "reward": "battery_arbitrage"}
    stock, own = make_task_env(config), make_task_env(config | {"grid": {"type": CountingGrid}})
    actions = random_actions(stock.action_space, 4) * 1.5
    for direct, through in zip(*(play(env, actions, seed=0) for env in (stock, own)), strict=True):
        assert through[4].pop("counted") == 1
        assert_same(direct, through)
    envs = make_task_vec(config | {"grid": {"type": CountingGrid}}, 2)
    assert play(envs, [envs.action_space.sample()], seed=0)[0][4]["counted"].all()


def test_a_batch_that_steps_one_by_one_takes_tunables_and_days_as_the_native_one():
    def outcome(kind):
        envs = make_task_vec({"grid": {"type": kind}, "resources": [BATTERY]}, 2)
        envs.set_attr("load_scale", [1, 2])
        envs.set_attr("battery_0/eta_charge", 0.5)
        assert list(envs.get_attr("battery_0/eta_charge")) == [0.5, 0.5]
        with pytest.raises(ValueError, match="load_scale"):
            envs.set_attr("lod_scale", 2)
        step = play(envs, [-np.ones((2, 1))], options={"day_id": [4, 7]})[0]
        return step[0], step[4]["p_slack_MW"]

    assert_same(outcome(CountingGrid), outcome(DistGridEnv))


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
        ({"start_date": "2016-07-01", "end_date": "2016-07-31"}, {}, None, 31),
        ({"split": "test"}, {"split": "train"}, "train", 252),
        ({"split": "test"}, {"split": None}, None, 366),
    ],
)
def test_a_scenarios_days_hold_unless_a_split_is_asked_for(grid, keywords, split, n_days):
    config = {"grid": grid, "resources": [BATTERY]}
    for env in (make_task_env(config, **keywords), make_task_vec(config, 2, **keywords)):
        assert (env.grid.split, len(env.grid.days)) == (split, n_days)


def test_a_grids_own_load_scale_holds_in_a_task():
    class Heavy(DistGridEnv):
        def __init__(self, **settings):
            super().__init__(**settings)
            self.load_scale = 1.3

    assert make_task_env({"grid": {"type": Heavy}}).grid.load_scale == 1.3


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
