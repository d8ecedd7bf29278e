"""The registry, the catalog, and users' own tasks."""

import json
import subprocess
import sys
from importlib.util import find_spec

import gymnasium as gym
import pytest
from devices import BATTERY, Heater
from episodes import play

import powerzoo
from powerzoo import tasks
from powerzoo.envs.engine.model import Field
from powerzoo.tasks import registry


@pytest.fixture
def register(monkeypatch):
    monkeypatch.setattr(registry, "_TASKS", dict(registry._TASKS))
    yield tasks.register_task
    gym.registry.pop("PowerZoo/own-v0", None)


class OwnTask(tasks.SingleAgentTask):
    name = "own"

    def get_scenario_config(self):
        return {"resources": [BATTERY, {"type": "solar", "bus_id": 9, "capacity_mw": 0.1}]}

    def get_agents_config(self):
        return {"agent_type": "single", "resource_filter": ["battery"]}


def own_line_flow(lens, agent):
    return [Field("line_flow", "p_from_mw", position=lens.bus_row(agent) - 1)]


class OwnTeam(tasks.MultiAgentTask):
    features = {"line_flow": own_line_flow}  # noqa: RUF012

    def get_scenario_config(self):
        return {"resources": [BATTERY, {"type": Heater, "bus_id": 18}], "reward": "ev_arbitrage"}

    def get_agents_config(self):
        observation = tasks.make_observation_config(
            mode="local",
            supported_modes=["local", "global"],
            global_features=["total_load_norm"],
            local_features=["soc", "warmth", "line_flow"],
        )
        return {"reward_type": "individual", "observation": observation}


def test_a_registered_task_is_listed_and_has_a_gymnasium_id(register):
    register("own", OwnTask)
    assert "own" in tasks.list_tasks("simple", "single")
    assert "own" not in tasks.list_public_tasks()
    assert gym.make("PowerZoo/own-v0", max_steps=3).action_space.shape == (1,)
    assert gym.make_vec("PowerZoo/own-v0", 4).reset(seed=0)[0].shape[0] == 4
    with pytest.raises(ValueError, match="registered already"):
        register("own", OwnTeam)
    with pytest.raises(TypeError, match="must define get_scenario_config"):
        register("other", tasks.MultiAgentTask)


def test_a_team_of_one_s_own_has_its_features_rewards_and_costs(register):
    register("own", OwnTeam)
    env = tasks.make_task_env("own", obs_mode="global")
    assert env.get_observation_fields() == ("total_load_norm", "soc", "warmth", "line_flow")
    actions = [{"battery_0": [1], "heater_0": [0.1]}]
    observations, rewards, _, _, infos = play(env, actions, seed=0)[0]
    flows_mw = env.grid.state()["p_from_mw"]
    assert observations["heater_0"][1:] == pytest.approx([0, 19.2 / 20, flows_mw[16]], abs=0.003)
    price = infos["heater_0"]["price"]
    assert rewards == pytest.approx({"battery_0": price * 0.25, "heater_0": -price * 0.01})
    assert infos["battery_0"]["cost_sum"] == infos["heater_0"]["heater_0/cost_cold"] > 0


def test_the_catalog_describes_the_envs_as_they_are():
    catalog = json.loads(json.dumps(tasks.get_public_task_catalog()))
    assert [card["task_id"] for card in catalog] == list(tasks.PUBLIC_TASKS)
    hidden = ("joint_", "atomic_")
    assert set(tasks.PUBLIC_TASKS) == {t for t in tasks.list_tasks() if not t.startswith(hidden)}
    for card in catalog:
        env = gym.make(card["gymnasium_id"])
        assert env.grid.max_episode_steps == card["default_episode_horizon_steps"]
        assert list(env.selected_constraint_names()) == card["constraint_names"]
        assert env.get_wrapper_attr("cost_threshold") == sum(card["cost_thresholds"])
        assert card["default_observation_mode"] in card["supported_observation_modes"]
        assert (len(env.observation_space.shape) == 2) == (card["agent_mode"] == "multi")


def test_unknown_names_get_a_hint():
    with pytest.raises(ValueError, match="Did you mean 'battery_arbitrage'"):
        tasks.make_task_env("battery_arbitrag")
    with pytest.raises(ValueError, match="unknown framework"):
        tasks.make_task_env("dso", framework="jax")
    with pytest.raises(ValueError, match="framework is not supported: this gives arrays"):
        tasks.make_task_vec("marl_opf", 2, framework="pettingzoo")
    with pytest.raises(ValueError, match="has one agent"):
        tasks.make_task_env("dso", framework="pettingzoo")


@pytest.mark.skipif(find_spec("ray") is not None, reason="Ray is installed")
def test_rllib_without_ray_says_what_to_install():
    with pytest.raises(ImportError, match=r"pip install 'ray\[rllib\]'"):
        tasks.make_task_env("marl_der_arbitrage", framework="rllib")


def test_every_top_level_name_resolves():
    assert all(callable(getattr(powerzoo, name)) for name in powerzoo.__all__)


def test_a_feeder_task_loads_no_heavy_library():
    code = (
        "import sys, powerzoo; powerzoo.make_task_env('battery_arbitrage').reset();"
        "print(*{'pandas', 'scipy', 'matplotlib', 'highspy', 'ray', 'yaml'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
