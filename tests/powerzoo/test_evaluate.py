"""``evaluate`` gives the same true numbers in every view of an env, and on any executor."""

import json
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from multiprocessing import get_context

import gymnasium as gym
import numpy as np
import pytest
from episodes import play
from scipy import stats

from ns_gym.wrappers import NSPowerWrapper
from powerzoo import (
    BatteryEnv,
    DistGridEnv,
    RandomPolicy,
    evaluate,
    evaluate_task,
    make_task_env,
    make_task_vec,
    normalized_score,
)
from powerzoo.benchmarks import baseline, reference_returns
from powerzoo.cli import main
from powerzoo.data import Profiles
from powerzoo.tasks import ConstraintSpec, get_task_class, register_task, registry
from powerzoo.wrappers import NormalizationWrapper, SafeRLWrapper, TaskCMDPWrapper

BATTERY, TEAM = "battery_arbitrage", "marl_der_arbitrage"


def battery(**kwargs):
    return make_task_env(BATTERY, "test", **kwargs)


def numbers(result):
    return {key: value for key, value in result.items() if key != "steps_per_second"}


def charge(obs):
    return [-1.0]


def test_the_protocol_plays_each_test_day_once_and_adds_up_what_the_env_gave():
    env, result = battery(), evaluate_task(charge, BATTERY)
    days = [play(env, [[-1.0]] * 48, options={"day_id": k}) for k in range(len(env.grid.days))]
    returns = np.array([sum(step[1] for step in day) for day in days])
    costs = np.array([sum(step[4]["cost_voltage_violation"] for step in day) for day in days])
    assert [m["date"] for m in result["episode_metrics"]] == list(map(str, env.grid.days))
    assert result["episode_rewards"] == pytest.approx(returns)
    interval = stats.t.interval(0.95, len(days) - 1, returns.mean(), stats.sem(returns))
    assert result["reward_ci95"] == pytest.approx(interval)
    assert result["episode_costs_by_constraint"]["voltage_violation"] == pytest.approx(costs)
    assert result["cost_violation_rate"] == (costs > 0.05).mean() > 0
    assert result["cost_violation_rate_by_constraint"]["thermal_overload"] == 0
    score = normalized_score(BATTERY, returns.mean())
    low, high = result["normalized_score_ci95"]
    assert low < result["normalized_score"] == pytest.approx(score)
    assert score < high


def test_a_number_of_episodes_is_seeded_in_turn_and_scored_on_its_own_days():
    env = battery()
    result = evaluate("oracle", env, n_episodes=3, seed_start=7)
    days = [env.reset(seed=seed)[1]["start_day_id"] for seed in (7, 8, 9)]
    assert [m["day_id"] for m in result["episode_metrics"]] == days
    assert result["normalized_score"] == pytest.approx(1, abs=1e-3)
    assert evaluate("idle", env, 1)["reward_ci95"] is None


@pytest.mark.parametrize("kind", ["random", "rule"])
@pytest.mark.parametrize("name", [TEAM, "marl_uc"])
def test_every_view_gives_the_same_numbers(name, kind):
    views = [make_task_env(name, "val", f, max_steps=8) for f in ("auto", "pettingzoo")]
    modes = ("NextStep", "SameStep", "Disabled")
    views += [make_task_vec(name, 2, "val", autoreset_mode=mode, max_steps=8) for mode in modes]
    expected = evaluate(kind, make_task_env(name, "val", "gymnasium", max_steps=8), 5)
    for env in views:
        result = evaluate(kind, env, 5)
        assert result["episode_rewards"] == pytest.approx(expected["episode_rewards"], rel=1e-12)
        assert result["episode_metrics"] == expected["episode_metrics"]


def test_a_blackout_is_reported_as_a_cost():
    result = evaluate(charge, battery(power_mw=50, capacity_mwh=5000), 2)
    assert result["mean_episode_cost_by_constraint"]["pf_failure"] == 48 * 1000
    assert result["cost_violation_rate"] == 1
    assert result["episode_metrics"][0]["unsafe_steps"] == 48


def test_thresholds_can_be_replaced():
    def rate(env, **kwargs):
        return evaluate("greedy", env, 4, **kwargs)["cost_violation_rate"]

    assert rate(battery()) == rate(SafeRLWrapper(battery())) == 1
    assert rate(battery(), cost_threshold=100) == rate(battery(), cost_thresholds=[100, 0, 0]) == 0
    assert rate(battery(), cost_thresholds={"voltage_violation": 100}) == 0
    assert rate(TaskCMDPWrapper(battery(), ConstraintSpec(["thermal_overload"], [0]))) == 0


def test_evaluate_task_takes_a_split_and_thresholds():
    result = evaluate_task("greedy", BATTERY, 4, split="val", cost_thresholds=[100, 0, 0])
    assert (result["split"], result["cost_violation_rate"]) == ("val", 0)
    with pytest.raises(TypeError, match="one of split and override_split"):
        evaluate_task("idle", BATTERY, override_split="val", split="test")


def test_evaluate_task_takes_the_episodes_and_the_seed_under_either_name():
    result = evaluate_task("random", BATTERY, n_episodes=4, seed_start=7)
    assert [episode["seed"] for episode in result["episode_metrics"]] == [7, 8, 9, 10]
    assert numbers(result) == numbers(evaluate_task("random", BATTERY, 4, 7))
    with pytest.raises(TypeError, match="one of n_episodes and override_n_episodes"):
        evaluate_task("idle", BATTERY, 4, n_episodes=4)
    with pytest.raises(TypeError, match="one of seed_start and override_seed"):
        evaluate_task("idle", BATTERY, override_seed=0, seed_start=0)


def separate(mode="sync", name=TEAM, wrappers=(), autoreset="NextStep", count=3):
    """A batch of Gymnasium's own."""
    options = {"autoreset_mode": gym.vector.AutoresetMode(autoreset)}
    return gym.make_vec(f"PowerZoo/{name}-v0", count, mode, options, wrappers, split="test")


@pytest.mark.parametrize("n_episodes", [None, 4])
def test_a_sync_batch_gives_the_numbers_and_the_score_of_a_native_one(n_episodes):
    envs = gym.wrappers.vector.RecordEpisodeStatistics(separate())
    expected = evaluate_task("random", TEAM, n_episodes)
    assert numbers(evaluate("random", envs, n_episodes)) == numbers(expected)
    assert expected["normalized_score"] is not None


def test_an_async_batch_plays_a_policy_of_its_observations():
    def policy(obs):
        return np.tanh(obs[..., :1])

    with closing(separate("async")) as envs:
        result = evaluate(policy, envs)
        with pytest.raises(TypeError, match="other processes"):
            evaluate("rule", envs)
    expected = evaluate_task(policy, TEAM, batched=True)
    assert result["episode_rewards"] == expected["episode_rewards"]
    assert "other processes" in result["unscored_because"]


def test_the_wrappers_and_tunables_of_a_sync_batch_s_envs_count():
    halved = separate(wrappers=[lambda env: gym.wrappers.TransformReward(env, lambda r: r / 2)])
    result = evaluate("greedy", halved, 3)
    assert result["mean_reward"] == evaluate_task("greedy", TEAM, 3)["mean_reward"] / 2
    assert "TransformReward" in result["unscored_because"]
    (envs := separate()).set_attr("load_scale", [1, 1, 1.1])
    assert "load_scale" in evaluate("idle", envs, 3)["unscored_because"]
    with pytest.raises(TypeError, match="changed by TransformAction"):
        evaluate("idle", gym.wrappers.vector.TransformAction(envs, abs), 3)
    with pytest.raises(ValueError, match="differ in their task, days or thresholds"):
        evaluate("idle", gym.vector.SyncVectorEnv([battery, lambda: make_task_env(BATTERY)]))


class StopsWhenUnsafe(gym.Wrapper):
    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        return observation, reward, terminated or info["cost"] > 0, truncated, info


@pytest.mark.parametrize("autoreset", ["NextStep", "SameStep", "Disabled"])
def test_each_episode_of_a_batch_is_played_to_its_own_end(autoreset):
    envs = separate("sync", BATTERY, [StopsWhenUnsafe], autoreset)
    result, expected = (evaluate("random", env, 5) for env in (envs, StopsWhenUnsafe(battery())))
    assert len({episode["length"] for episode in result["episode_metrics"][:3]}) > 1
    assert numbers(result) == numbers(expected)


def test_a_bare_grid_has_no_threshold_and_no_score():
    result = evaluate(lambda state: {}, DistGridEnv(split="test"), 2)
    assert result["mean_reward"] < 0
    assert result["cost_violation_rate"] is result["normalized_score"] is None


def tuned(name, value):
    envs = make_task_vec(BATTERY, 2, "test")
    envs.set_attr(name, value)
    return envs


def with_another_battery():
    env = battery()
    env.resources["battery_0"].detach()
    BatteryEnv(capacity_mwh=9, power_mw=1, efficiency=0.95).attach(env.grid, 18, "battery_0")
    env.reset()
    return env


class Tipping(gym.ObservationWrapper):
    def observation(self, observation):
        return observation

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + 1, *rest


OWN_DATA = Profiles("2030-01-07", 60, load=np.ones(480), price=np.arange(480))
UNSCORED = {
    "split": (lambda: make_task_env(BATTERY, "val"), "test split"),
    "argument": (lambda: battery(capacity_mwh=5), "changed by arguments"),
    "tightness": (lambda: battery(constraint_tightness="loose"), "changed by arguments"),
    "length": (lambda: battery(max_steps=4), "changed by arguments"),
    "load": (lambda: battery(load_scale=1.1), "changed by arguments"),
    "case": (lambda: battery(case="Case141"), "changed by arguments"),
    "data": (lambda: battery(data=OWN_DATA), "other data"),
    "tunable": (lambda: tuned("price_scale", [1, 2]), "price_scale"),
    "device's tunable": (lambda: tuned("battery_0/eta_charge", 1), "eta_charge"),
    "device": (with_another_battery, "devices"),
    "reward": (lambda: gym.wrappers.ClipReward(battery(), 0, 1), "ClipReward"),
    "override": (lambda: Tipping(battery()), "Tipping"),
    "limit": (lambda: gym.make(f"PowerZoo/{BATTERY}-v0", 9, split="test"), "TimeLimit"),
    "drift": (lambda: NSPowerWrapper(battery(), {}), "NSPowerWrapper"),
}


@pytest.mark.parametrize("change", UNSCORED)
def test_a_changed_task_gets_no_score(change):
    make, reason = UNSCORED[change]
    result = evaluate("idle", make(), 2)
    assert result["normalized_score"] is None
    assert reason in result["unscored_because"]


def test_a_task_that_replaces_the_stock_one_gets_no_score(monkeypatch):
    monkeypatch.setattr(registry, "_TASKS", dict(registry._TASKS))
    register_task(BATTERY, type("Mine", (get_task_class(BATTERY),), {}), force=True)
    assert evaluate_task("idle", BATTERY, 1)["normalized_score"] is None
    with pytest.raises(ValueError, match="replaced"):
        normalized_score(BATTERY, 1.0)


def test_what_an_agent_sees_does_not_change_its_score():
    expected = evaluate_task("rule", TEAM, 2)["normalized_score"]
    wrapped = NormalizationWrapper(gym.make(f"PowerZoo/{TEAM}-v0", split="test", obs_mode="local"))
    assert evaluate("rule", wrapped, 2)["normalized_score"] == pytest.approx(expected)
    envs = gym.wrappers.vector.NormalizeObservation(make_task_vec(TEAM, 2, "test"))
    assert evaluate("rule", envs, 2)["normalized_score"] == pytest.approx(expected)


def test_a_baseline_is_made_anew_for_the_env_that_is_played():
    elsewhere = baseline("rule", make_task_env(BATTERY, "train"))
    expected = numbers(evaluate_task("rule", BATTERY, 3))
    assert numbers(evaluate(elsewhere, battery(), 3)) == expected
    assert numbers(evaluate_task(elsewhere, BATTERY, 3)) == expected


@pytest.mark.parametrize("make", [battery, lambda: make_task_vec(BATTERY, 2, "test")])
def test_a_baseline_hidden_in_a_function_cannot_read_another_env(make):
    env = make()
    rule = baseline("rule", env)
    for hidden in (lambda obs: rule.act(obs), lambda obs, info: rule.act(obs, info)):
        assert evaluate(hidden, env, 2)["mean_reward"] > 0
        with pytest.raises(ValueError, match="env that it was made for"):
            evaluate(hidden, make(), 2)
        with ThreadPoolExecutor(1) as pool, pytest.raises(ValueError, match="it was made for"):
            evaluate(hidden, env, 2, executor=pool)


class Cautious:
    def __init__(self, env):
        self.rule = baseline("rule", env)

    def act(self, obs):
        return self.rule.act(obs) / 2


def test_threads_give_identical_numbers():
    env = battery()
    with ThreadPoolExecutor(3) as pool:
        for policy in ("random", "oracle", Cautious(env), RandomPolicy(env.action_space, 3)):
            spread = evaluate(policy, env, 5, executor=pool)
            assert numbers(spread) == numbers(evaluate(policy, env, 5))
        spread = evaluate_task("random", TEAM, executor=pool)
    assert numbers(spread) == numbers(evaluate_task("random", TEAM))


def test_processes_give_identical_numbers():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        for kind, name in (("rule", "marl_ev_v2g"), ("oracle", "marl_opf")):
            spread = evaluate_task(kind, name, 5, executor=pool)
            assert numbers(spread) == numbers(evaluate_task(kind, name, 5))


def test_an_interrupt_calls_off_the_episodes_that_wait():
    begun = []

    def interrupted(obs, info):
        if not begun:
            begun.append(info["episode_step"])
            raise KeyboardInterrupt
        begun.append(info["episode_step"])
        return [0.0]

    with ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):
        evaluate(interrupted, battery(), 64 * 20, executor=pool)
    assert begun.count(0) < 64 * 10


def test_a_policy_is_reset_before_each_episode():
    class Noting:
        def __init__(self):
            self.calls = []

        def reset(self, seed):
            self.calls.append(seed)

        def act(self, obs, info=None):
            self.calls.append(f"step {info['episode_step']}")
            return [0.0]

    evaluate(policy := Noting(), battery(max_steps=2), 2, seed_start=5)
    assert policy.calls == [5, "step 0", "step 1", 6, "step 0", "step 1"]


@pytest.mark.parametrize(
    ("changes", "error", "cause"),
    [
        ({"policy": 3}, TypeError, "a policy has act"),
        ({"policy": RandomPolicy}, TypeError, "an instance"),
        ({"policy": "orakle"}, ValueError, "Did you mean 'oracle'"),
        ({"env": gym.make("CartPole-v1")}, TypeError, "PowerZoo env"),
        ({"env": gym.wrappers.TransformAction(battery(), abs, None)}, TypeError, "changed by"),
        ({"env": gym.wrappers.vector.DictInfoToList(make_task_vec(BATTERY, 1))}, TypeError, "list"),
        ({"n_episodes": 0}, ValueError, "n_episodes"),
        ({"seed_start": -1}, ValueError, "seed_start"),
        ({"task_id": "dso"}, ValueError, "not of that task"),
        ({"cost_thresholds": [1]}, ValueError, "a number for each"),
        ({"cost_thresholds": {"heat": 1}}, ValueError, "unknown constraint"),
        ({"executor": 4}, TypeError, "executor"),
    ],
)
def test_a_bad_argument_is_named(changes, error, cause):
    with pytest.raises(error, match=cause):
        evaluate(**{"policy": "idle", "env": battery()} | changes)


def test_the_command_prints_a_table_or_json(capsys):
    assert main(["eval", "dso"]) == 0
    table = capsys.readouterr().out
    assert main(["eval", "dso", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    rule = reference_returns("dso")["baselines"]["rule"]
    assert result["mean_reward"] == pytest.approx(rule["mean_reward"])
    assert f"{result['normalized_score']:.3f}  (95% interval" in table
    assert all(name in table for name in result["constraint_names"])
    assert main(["eval", "dso", "--set", "load_scale=1.1", "--episodes", "2"]) == 0
    assert "none: the task has been changed" in capsys.readouterr().out


def test_the_command_plays_a_policy_from_the_working_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own_policy.py").write_text("print('hello')\ndef act(obs):\n    return [-1.0]\n")
    command = ["eval", BATTERY, "--episodes", "3", "--json", "--policy"]
    assert main([*command, "own_policy:act", "--workers", "2"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["episode_rewards"] == evaluate(charge, battery(), 3)["episode_rewards"]
    assert main([*command, "own_policy:missing"]) == 2
    assert "cannot load the policy" in capsys.readouterr().err
    del sys.modules["own_policy"]


def test_an_error_in_a_users_policy_keeps_its_traceback(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "failing_policy.py").write_text("def act(obs):\n    raise ValueError('mine')\n")
    with pytest.raises(RuntimeError, match="failing_policy:act") as caught:
        main(["eval", BATTERY, "--policy", "failing_policy:act"])
    assert str(caught.value.__cause__) == "mine"
    del sys.modules["failing_policy"]
