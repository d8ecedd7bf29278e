"""The stored reference returns are what the baselines earn, and the manual shows them."""

import json

import numpy as np
import pytest
from pages import ROOT

from powerzoo import (
    OraclePolicy,
    RandomPolicy,
    RuleBasedPolicy,
    evaluate,
    evaluate_task,
    make_task_env,
    make_task_vec,
)
from powerzoo.benchmarks import baseline, normalized_score, reference_returns
from powerzoo.benchmarks.measuring import RANDOM_SEEDS
from powerzoo.cli import main
from powerzoo.tasks import PUBLIC_TASKS

every_public_task = pytest.mark.parametrize("name", PUBLIC_TASKS)


@every_public_task
def test_a_sample_of_the_stored_returns_is_earned_again(name):
    stored = reference_returns(name)
    result = evaluate_task("idle", name)
    assert result["n_episodes"] == len(stored["zero_returns"]) == len(stored["one_returns"])
    assert result["normalized_score"] is not None
    for key, value in stored["baselines"]["idle"].items():
        assert result[key] == pytest.approx(value, abs=1e-6, rel=1e-6)


@pytest.mark.parametrize("name", ["dso", "marl_ev_v2g"])
def test_random_play_scores_zero(name):
    envs = make_task_vec(name, 56, "test")
    plays = [evaluate(baseline("random", envs, seed), envs) for seed in range(RANDOM_SEEDS)]
    assert len({result["mean_reward"] for result in plays}) == RANDOM_SEEDS
    assert np.mean([result["normalized_score"] for result in plays]) == pytest.approx(0, abs=1e-6)


def test_the_market_is_scored_from_truthful_to_highest_bids():
    scores = [evaluate_task(k, "gencos_bidding", 3)["normalized_score"] for k in ("rule", "greedy")]
    assert scores == pytest.approx([0, 1], abs=1e-6)


def test_one_command_measures_the_stored_references(tmp_path):
    assert main(["references", "battery_arbitrage", "--measure", str(tmp_path)]) == 0
    measured = json.loads((tmp_path / "battery_arbitrage.json").read_text())
    stored = reference_returns("battery_arbitrage")
    for key in ("zero_returns", "one_returns", "bounds"):
        assert measured[key] == pytest.approx(stored[key], rel=1e-3)
    for kind, played in stored["baselines"].items():
        assert measured["baselines"][kind] == pytest.approx(played, rel=1e-3)


def test_the_manual_has_the_table_that_the_command_prints(capsys):
    assert main(["references", "--markdown"]) == 0
    assert capsys.readouterr().out in (ROOT / "docs" / "baselines.md").read_text(encoding="utf-8")


def test_a_score_needs_a_known_task_and_a_finite_return():
    with pytest.raises(ValueError, match="Did you mean 'dso'"):
        normalized_score("dsa", 0)
    with pytest.raises(ValueError, match="NaN"):
        normalized_score("dso", float("nan"))


def test_the_classes_honour_their_arguments_or_refuse_them():
    units, feeder = (make_task_env(name, framework="gymnasium") for name in ("marl_opf", "dso"))
    merit_order = RuleBasedPolicy(units, policy_type="merit_order", action_space=units.action_space)
    expected = evaluate("greedy", units, 1)["mean_reward"]
    assert evaluate(merit_order, units, 1)["mean_reward"] == expected
    with pytest.raises(ValueError, match="dispatches units"):
        RuleBasedPolicy(feeder, "merit_order")
    with pytest.raises(ValueError, match="own space"):
        OraclePolicy(feeder, action_space=units.action_space)
    with pytest.raises(ValueError, match="solver_type"):
        OraclePolicy(feeder, solver_type="gurobi")


def test_random_actions_fill_their_space():
    env = make_task_env("marl_ders_benchmark", framework="gymnasium")
    space, start = env.action_space, env.reset(seed=0)
    for policy in (baseline("random", env), RandomPolicy(space, seed=0)):
        actions = []
        for _ in range(10):
            env.reset()
            for _ in range(48):
                actions.append(policy.act(start[0]))
                env.step(actions[-1])
        assert all(action in space for action in actions)
        np.testing.assert_allclose(np.min(actions, axis=0), space.low, atol=0.05)
        np.testing.assert_allclose(np.max(actions, axis=0), space.high, atol=0.05)


@pytest.mark.parametrize("minutes", [10, 15, 20, 30, 45, 60])
def test_the_microgrid_rule_keeps_its_thresholds_at_every_step_length(minutes):
    rule, stock = (
        evaluate_task("rule", "dc_microgrid", split="val", delta_t_minutes=step)
        for step in (minutes, 5)
    )
    assert rule["cost_violation_rate"] <= 0.02
    assert rule["mean_reward"] == pytest.approx(stock["mean_reward"], rel=0.1)
