"""``to_sb3`` behaves as SB3's own ``VecEnv`` does, and the examples learn."""

import gymnasium as gym
import numpy as np
import pytest
from episodes import assert_same, random_actions

import gym_simplegrid  # noqa: F401
from powerzoo import evaluate, evaluate_task, make_task_env, make_task_vec
from powerzoo.wrappers import to_sb3

sb3 = pytest.importorskip("stable_baselines3")
vec_env = pytest.importorskip("stable_baselines3.common.vec_env")

TEAM = "marl_der_arbitrage"
every_mode = pytest.mark.parametrize("mode", list(gym.vector.AutoresetMode), ids=str)


def assert_steps_alike(ours, theirs, actions, keys=()):
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    assert ours.seed(3) == theirs.seed(3)
    assert_same(ours.reset(), theirs.reset())
    endings = 0
    for action in actions:
        (*got, own_infos), (*expected, infos) = ours.step(action), theirs.step(action)
        assert_same(got, expected)
        for own, info, done in zip(own_infos, infos, got[2], strict=True):
            wanted = [*keys, *["terminal_observation", "TimeLimit.truncated"] * int(done)]
            assert_same({key: own[key] for key in wanted}, {key: info[key] for key in wanted})
            endings += done
    assert endings >= 2 * ours.num_envs


@every_mode
@pytest.mark.parametrize("name", ["battery_arbitrage", "comparison_tso_centralized"])
def test_a_batch_steps_as_a_dummy_vec_env_does(name, mode):
    batch = make_task_vec(name, 3, autoreset_mode=mode, max_steps=4)
    theirs = vec_env.DummyVecEnv([lambda: make_task_env(name, max_steps=4)] * 3)
    keys = ("cost", "episode_step", "constraint_costs")
    assert_steps_alike(to_sb3(batch, "all"), theirs, random_actions(batch.action_space, 9), keys)


@every_mode
def test_a_gridworld_whose_envs_end_apart_does_too(mode):
    settings = {"id": "SimpleGrid-4x4-v0", "max_episode_steps": 12}
    ours = to_sb3(gym.make_vec(num_envs=4, autoreset_mode=mode, **settings))
    theirs = vec_env.DummyVecEnv([lambda: gym.make(**settings)] * 4)
    assert_steps_alike(ours, theirs, np.random.default_rng(0).integers(4, size=(80, 4)))


def test_each_agent_is_an_env_with_its_own_reward():
    env, batch = to_sb3(make_task_vec(TEAM, 2, max_steps=2)), make_task_vec(TEAM, 2, max_steps=2)
    env.seed(0)
    env.set_options([{"day_id": day} for day in (4, 4, 4, 9, 9, 9)])
    assert_same(env.reset(), batch.reset(seed=0, options={"day_id": [4, 9]})[0].reshape(6, -1))
    returns = 0
    for action in random_actions(batch.action_space, 2):
        _, rewards, dones, infos = env.step(action.reshape(6, 1))
        last, *_, info = batch.step(action)
        assert rewards == pytest.approx(info["agent_rewards"].ravel())
        returns += info["agent_rewards"].ravel()
    assert dones.all()
    assert_same([own["terminal_observation"] for own in infos], list(last.reshape(6, -1)))
    assert [own["episode"] for own in infos] == [{"r": total, "l": 2} for total in returns]
    assert [own["cost"] for own in infos] == np.repeat(info["cost"], 3).tolist()


def test_tunables_are_attributes_and_the_rest_is_refused():
    env = to_sb3(make_task_vec("dso", 3, render_mode="rgb_array"))
    env.set_attr("load_scale", 1.2, [1])
    assert env.get_attr("load_scale") == [1, 1.2, 1]
    assert not env.has_attr("nothing")
    env.reset()
    assert env.render().shape[2] == 3
    with pytest.raises(NotImplementedError, match="batch"):
        env.env_method("reset")
    with pytest.raises(TypeError, match="make_task_vec"):
        to_sb3(make_task_env("dso"))
    with pytest.raises(ValueError, match="Did you mean 'price'"):
        to_sb3(make_task_vec("dso", 1), ["prize"]).reset()


def test_a_model_is_evaluated_alike_in_every_view():
    model = sb3.PPO("MlpPolicy", to_sb3(make_task_vec(TEAM, 1)), seed=0, device="cpu")
    expected = evaluate_task(model, TEAM, 2, batched=True)["episode_rewards"]
    for framework in ("gymnasium", "pettingzoo"):
        result = evaluate(model, make_task_env(TEAM, "test", framework), 2)
        assert result["episode_rewards"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("recipe", "least"), [("battery", 0.6), ("shared", 0.5)])
def test_the_examples_learn(recipe, least, example, tmp_path):
    curves = tmp_path / "curves.json"
    (run,) = example("sb3_ppo").main([recipe, "--steps", "300000", "--curves", str(curves)])
    assert run["curve"][0]["score"] < 0.3 < least < run["curve"][-1]["score"]
    assert run["curve"][-1]["violation_rate"] > 0.5  # so the constraint binds
    figure = example("plot_curves").plot(curves, tmp_path / "curves.png")
    assert figure.axes[0].lines[0].get_ydata()[-1] == run["curve"][-1]["score"]


def test_the_lagrangian_example_learns_within_the_thresholds(example):
    (run,) = example("sb3_ppo").main(["lagrangian", "--steps", "500000"])
    assert run["curve"][-1]["score"] > 0.6
    assert run["curve"][-1]["violation_rate"] <= 0.15
