"""A scenario serves as a task as often as it is asked to, and takes a task's keywords."""

import copy
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import gymnasium as gym
import pytest
from devices import Heater
from episodes import assert_same, play

from powerzoo import BatteryEnv, PowerEnv, evaluate_task, make_task_env, make_task_vec, tasks
from powerzoo.tasks import registry

SIZE = {"capacity_mwh": 2, "power_mw": 0.5, "bus_id": 6}
BY_TYPE = {
    "resources": [{"type": "battery", **SIZE}, {"type": Heater, "bus_id": 18}],
    "reward": "battery_arbitrage",
}
ACTIONS = [[0.5, 1.0]] * 3


def with_instances():
    heater = Heater()
    heater.bus_id = 18
    return BY_TYPE | {"resources": [BatteryEnv(**SIZE), heater]}


def test_each_env_gets_its_own_copy_of_a_resource_instance():
    scenario = with_instances()
    battery, heater = scenario["resources"]
    before = copy.copy(vars(heater))
    expected = play(make_task_env(BY_TYPE), ACTIONS, seed=0)
    for env in (make_task_env(scenario), make_task_env(scenario)):
        assert_same(play(env, ACTIONS, seed=0), expected)
    envs = make_task_vec(scenario, 2)
    assert play(envs, [[action] * 2 for action in ACTIONS], seed=0)[-1][1][0] == expected[-1][1]
    assert (battery.parent, battery.soc, vars(heater)) == (None, 0.5, before)


def test_a_power_env_takes_the_instance_itself_and_a_task_leaves_it_there():
    scenario = with_instances()
    battery, env = scenario["resources"][0], PowerEnv(scenario)
    play(env, [{"battery_0": [1]}], seed=0)
    soc = battery.soc
    ours, expected = (play(make_task_env(s), ACTIONS, seed=0) for s in (scenario, BY_TYPE))
    assert_same(ours, expected)
    assert env.resources["battery_0"] is battery
    assert battery.soc == soc < 0.5


def test_it_is_evaluated_here_and_on_executors():
    scenario, expected = with_instances(), evaluate_task("random", BY_TYPE, 5)["episode_rewards"]
    with ThreadPoolExecutor(2) as threads, ProcessPoolExecutor(1, get_context("spawn")) as others:
        for executor in (None, threads, others):
            result = evaluate_task("random", scenario, 5, executor=executor)
            assert result["episode_rewards"] == expected


def test_a_registered_task_may_hold_instances(monkeypatch):
    scenario = with_instances()
    own = type("Own", (tasks.SingleAgentTask,), {"get_scenario_config": lambda self: scenario})
    monkeypatch.setattr(registry, "_TASKS", dict(registry._TASKS))
    tasks.register_task("holder", own)
    spec = gym.registry.pop("PowerZoo/holder-v0")
    assert_same(*(play(gym.make(spec), ACTIONS, seed=0) for _ in range(2)))


class Charge:
    def __init__(self, battery):
        self.battery = battery

    def __call__(self, state, info):
        return self.battery.soc


def test_a_reward_reads_the_copy_or_is_refused():
    battery = BatteryEnv(**SIZE)
    env = make_task_env({"resources": [battery], "reward": Charge(battery)})
    assert play(env, [[1]], seed=0)[0][1] == env.resources["battery_0"].soc < 0.5
    with pytest.raises(ValueError, match="reads the resource battery"):
        make_task_env({"resources": [battery], "reward": lambda state, info: battery.soc})


def demand_mw(name, **keywords):
    env = make_task_env(name, framework="gymnasium", **keywords)
    env.reset(seed=0)
    return env.grid.state()["bus_load_mw"].sum()


@pytest.mark.parametrize(
    ("name", "split", "stress"),
    [
        ({"grid": {"type": "transmission"}}, "test", 1),
        ("gencos_bidding", "demand_shift", 1.1),
        ("comparison_tso_centralized", "load_stress", 1.15),
    ],
)
def test_load_scale_multiplies_a_stress_split_s_own(name, split, stress):
    expected_mw = 0.8 * stress * demand_mw(name, split="test")
    assert demand_mw(name, split=split, load_scale=0.8) == pytest.approx(expected_mw)


@pytest.mark.parametrize("name", ["dc_microgrid", {"grid": {"type": "island"}}])
def test_load_scale_is_refused_where_there_is_no_load(name):
    assert make_task_env(name, load_scale=1).grid.load_scale == 1
    with pytest.raises(ValueError, match="has no load"):
        make_task_env(name, load_scale=1.1)
