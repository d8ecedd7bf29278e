"""Users' own resources, subclasses and hooks, in every view."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from devices import ALL_KINDS, BATTERY, Heater, watched
from episodes import assert_same, info_of_env, play, random_actions

from powerzoo import evaluate_task, make_task_env, make_task_vec
from powerzoo.envs import BatteryEnv, DistGridEnv, PowerEnv, SolarEnv, VehicleEnv
from powerzoo.wrappers import FlattenWrapper, MARLWrapper

HEATED = {"resources": [BATTERY, {"type": Heater, "bus_id": 18}], "episode": {"max_steps": 5}}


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
    assert envs.constraint_names()[-1] == "custom"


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


def test_a_grids_own_load_scale_holds_in_a_task():
    class Heavy(DistGridEnv):
        def __init__(self, **settings):
            super().__init__(**settings)
            self.load_scale = 1.3

    assert make_task_env({"grid": {"type": Heavy}}).grid.load_scale == 1.3


def test_an_idle_subclass_of_a_plant_curtails_nothing():
    def energy_mwh(kind):
        plant = {"type": kind, "bus_id": 6, "capacity_mw": 1, "cf_array": [0.5]}
        scenario = {"resources": [plant], "reward": "renewable_penetration"}
        return evaluate_task("idle", scenario, 1)["mean_reward"]

    assert energy_mwh(watched(SolarEnv)) == energy_mwh(SolarEnv) == 12


def test_a_subclass_keeps_the_costs_that_a_scenario_can_name():
    trip = {"departure": 0, "arrival": 1, "energy_kWh": 6}
    car = {"bus_id": 6, "soc_init": 0.5, "commute_schedule": [trip]}
    cars = [car | {"type": kind} for kind in (VehicleEnv, watched(VehicleEnv))]
    for fleet in (cars, cars[1:]):
        env = PowerEnv({"resources": fleet, "constraints": ["unmet_energy"]})
        info = play(env, [{}], seed=0)[0][4]
        assert info["cost"] == info["cost_sum"] == pytest.approx(0.018 * len(fleet))


class LeakyBattery(BatteryEnv):
    def step(self, action=None):
        super().step(action)
        self.soc -= 0.1
        self.current_p_mw -= 0.2  # for its cooling


@pytest.mark.parametrize("load_scale", [1, 100], ids=["lit", "blackout"])
def test_what_leaks_from_a_subclass_is_not_settled_and_its_own_load_is_no_charge(load_scale):
    env = PowerEnv({"resources": [BATTERY | {"type": LeakyBattery}]})
    env.reset(seed=0)
    env.load_scale, env.resources["battery_0"].soc = load_scale, 0.7  # a start, not a gain
    env.step({})
    status = env.get_resource_status()["battery_0"]
    assert (status["soc"], status["stored_gain_mwh"]) == pytest.approx((0.6, -0.2))


def test_a_device_may_read_its_grid_and_its_neighbours():
    class Nosy(BatteryEnv):
        def obs(self, state=None):
            seen = {"volts": self.status()["volts"], "other": self.parent.sub_resources["a"].soc}
            return dict(sorted(seen.items(), reverse=bool(self.time_step)))

        def status(self):
            return super().status() | {"volts": self.parent.state()["vm_pu"][5]}

    env = PowerEnv({"resources": [BATTERY | {"name": "a"}, BATTERY | {"type": Nosy, "name": "b"}]})
    observation = play(env, [{"a": [1]}], seed=0)[0][0]
    expected = env.resources["a"].soc, env.grid.state()["vm_pu"][5]
    assert observation["resources"][-2:] == pytest.approx(expected)


def test_a_device_that_takes_no_actions_is_still_observed_under_any_keys():
    class Numbered(Heater):
        def obs(self, state=None):
            return {1: self.celsius / 20}

    grid = {"type": "transmission", "control_der": False}
    env = PowerEnv({"grid": grid, "resources": [{"type": Numbered, "bus_id": 2}]})
    assert env.reset(seed=0)[0]["resources"].tolist() == [1]


def test_an_observation_of_another_shape_is_named():
    class Fickle(Heater):
        def obs(self, state=None):
            return {"late" if self.time_step else "early": 0}

    class Wider(DistGridEnv):
        def obs(self, state=None):
            return np.append(super().obs(state), 0)

    with pytest.raises(ValueError, match=r"\['early'\] at first, and now \['late'\]"):
        play(PowerEnv({"resources": [{"type": Fickle, "bus_id": 2}]}), [{}], seed=0)
    with pytest.raises(ValueError, match="override observation_space"):
        make_task_env({"grid": {"type": Wider}}).reset()


def test_an_action_space_of_whole_numbers_gets_whole_numbers():
    class Switched(Heater):
        def __init__(self):
            super().__init__()
            self.action_space = gym.spaces.Box(0, 3, (1,), int)

    env = make_task_env({"resources": [{"type": Switched, "bus_id": 2}]})
    play(env, [[1.7]], seed=0)
    assert env.resources["switched_0"].current_p_mw == -0.4


def test_a_hooks_random_numbers_follow_the_seed_in_a_batch():
    class Noisy(DistGridEnv):
        def reward(self, reward, state, info):
            return self.np_random.normal()

    config = {"grid": {"type": Noisy}, "resources": [BATTERY]}
    alone = [play(make_task_env(config), [[0]], seed=seed)[0][1] for seed in (4, 5)]
    assert play(make_task_vec(config, 2), [[[0], [0]]], seed=4)[0][1].tolist() == alone


@pytest.mark.parametrize("hook", ["cal_pf", "safety_check", "cost", "reward"])
def test_after_an_error_in_a_hook_the_env_needs_a_reset(hook):
    def fail_once_it_discharges(self, *arguments):
        if self.sub_resources["battery_0"].soc < 0.5:
            raise ArithmeticError
        return getattr(DistGridEnv, hook)(self, *arguments)

    kind = type("Failing", (DistGridEnv,), {hook: fail_once_it_discharges})
    env = make_task_env({"grid": {"type": kind}, "resources": [BATTERY]})
    with pytest.raises(ArithmeticError):
        play(env, [[1]], seed=0)
    with pytest.raises(gym.error.ResetNeeded):
        env.step([0])


@pytest.mark.parametrize(
    ("kind", "name"), [(DistGridEnv, "load_scale"), (BatteryEnv, "eta_charge")]
)
def test_a_class_attribute_that_steps_would_not_see_is_refused(kind, name):
    with pytest.raises(TypeError, match=f"set self.{name}"):
        type("Own", (kind,), {name: 0.5})


def test_a_devices_tunable_is_set_by_name_through_wrappers():
    grid = DistGridEnv()
    battery = BatteryEnv(parent=grid, bus_id=2)
    env = FlattenWrapper(grid)
    env.set_wrapper_attr("battery_0/eta_charge", 0.5)
    assert battery.eta_charge == 0.5
    for typo in ("battery_9/eta_charge", "battery_0/eta_charg"):
        with pytest.raises(ValueError, match=typo):
            env.set_wrapper_attr(typo, 0.5)


def test_bad_input_to_a_batch_that_steps_one_by_one_changes_nothing():
    envs = make_task_vec({"grid": {"type": CountingGrid}, "resources": [BATTERY]}, 2)
    envs.reset(seed=np.int64(3))
    envs.set_attr("load_scale", np.array([1.0, 2.0]))
    for attempt, cause in [
        (lambda: envs.step([[1], [np.nan]]), "NaN"),
        (lambda: envs.step([[1]]), "shape"),
        (lambda: envs.set_attr("load_scale", [3, -1]), "load_scale"),
    ]:
        with pytest.raises(ValueError, match=cause):
            attempt()
    assert (envs.get_attr("time_step"), envs.get_attr("load_scale")) == ((0, 0), (1, 2))


def test_a_task_that_steps_one_by_one_is_not_evaluated_batched():
    with pytest.raises(ValueError, match="cannot be played batched"):
        evaluate_task("idle", {"grid": {"type": CountingGrid}}, 1, batched=True)
