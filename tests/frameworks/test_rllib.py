"""Multi-agent tasks under RLlib, and evaluation on Ray. Ray runs here, on loopback."""

import copy
import pickle

import numpy as np
import pytest
from episodes import assert_same
from pages import ROOT, run_examples

from powerzoo import evaluate, evaluate_task, list_tasks, make_task_env
from powerzoo.benchmarks import baseline
from powerzoo.wrappers import local_ray

ray = pytest.importorskip("ray")
rllib = pytest.importorskip("ray.rllib")
checks = pytest.importorskip("ray.rllib.utils.pre_checks.env")


def numbers(result):
    return {key: value for key, value in result.items() if key != "steps_per_second"}


@pytest.mark.parametrize("framework", ["auto", "rllib"])
@pytest.mark.parametrize("name", list_tasks(agent_mode="multi"))
def test_rllib_accepts_it_and_its_copies(name, framework):
    env = make_task_env(name, framework=framework)
    checks.check_multiagent_environments(env)
    env.reset(seed=0)
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    actions = {agent: env.get_action_space(agent).sample() for agent in env.agents}
    expected = env.step(actions)
    for each in (env, *twins):
        assert isinstance(each, rllib.MultiAgentEnv)
    for twin in twins:
        assert_same(twin.step(actions), expected)


def test_evaluate_does_not_start_ray_itself():
    with pytest.raises(RuntimeError, match="needs a running Ray"):
        evaluate_task("idle", "dso", executor="ray")
    assert not ray.is_initialized()


def test_the_examples_of_the_training_page_run(tmp_path, monkeypatch):
    pytest.importorskip("stable_baselines3")
    run_examples(ROOT / "docs" / "training.md", tmp_path, monkeypatch)
    assert not ray.is_initialized()


class TestOnRay:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def running():
        with local_ray(num_cpus=3):
            yield

    def test_it_keeps_to_loopback(self):
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]

    def test_evaluation_gives_identical_numbers(self):
        for kind, name in (("random", "marl_ev_v2g"), ("rule", "marl_uc"), ("oracle", "dso")):
            spread = evaluate_task(kind, name, 6, executor="ray")
            assert numbers(spread) == numbers(evaluate_task(kind, name, 6))
        env = make_task_env("dso", "test")
        rule = baseline("rule", env)
        with pytest.raises(ValueError, match="env that it was made for"):
            evaluate(lambda obs: rule.act(obs), env, 1, executor="ray")

    def test_ppo_trains_with_two_env_runners(self, example):
        script = example("rllib_ppo")
        module, results = script.train(iterations=2, env_runners=2, batch_steps=768)
        assert results[-1]["fault_tolerance"]["num_healthy_workers"] == 2
        assert results[-1]["env_runners"]["num_env_steps_sampled_lifetime"] >= 2 * 768
        assert results[-1]["env_runners"]["episode_len_mean"] == 48
        losses = [result["learners"]["shared"]["total_loss"] for result in results]
        assert np.isfinite(losses).all()
        assert losses[0] != losses[1]
        result = evaluate_task(script.as_policy(module), script.TASK, batched=True)
        assert np.isfinite(result["normalized_score"])
