"""``to_sb3`` behaves as SB3's own ``VecEnv`` does, and the examples learn."""

from contextlib import closing
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from episodes import assert_same, random_actions
from gymnasium.wrappers import vector

import gym_simplegrid  # noqa: F401
from powerzoo import evaluate, evaluate_task, make_task_env, make_task_vec
from powerzoo.envs.sync_vector import OneByOne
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
        for own, info in zip(ours.reset_infos, theirs.reset_infos, strict=True):
            assert_same({key: own[key] for key in keys}, {key: info[key] for key in keys})
    assert endings >= 2 * ours.num_envs


@every_mode
@pytest.mark.parametrize("name", ["battery_arbitrage", "comparison_tso_centralized"])
def test_a_batch_steps_as_a_dummy_vec_env_does(name, mode):
    batch = make_task_vec(name, 3, autoreset_mode=mode, max_steps=4)
    theirs = vec_env.DummyVecEnv([lambda: make_task_env(name, max_steps=4)] * 3)
    keys = ("cost", "episode_step", "start_day_id", "constraint_costs")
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


KINDS = ("native", "sync", "async", "one by one")
OWN_REWARDS = {"max_steps": 3, "reward_type": "individual"}


def team_batch(kind, wrap=lambda env: env, mode="NextStep", **settings):
    """Two envs of three agents; ``wrap`` goes around each single env."""
    settings = OWN_REWARDS | settings
    if kind == "native":
        return make_task_vec(TEAM, 2, autoreset_mode=mode, **settings)
    if kind == "one by one":
        return OneByOne(wrap(make_task_env(TEAM, framework="gymnasium", **settings)), 2, mode)
    options = {"autoreset_mode": gym.vector.AutoresetMode(mode)}
    return gym.make_vec(f"PowerZoo/{TEAM}-v0", 2, kind, options, [wrap], **settings)


def played(batch, n_steps=7, action_scale=1, days=(4, 9)):
    """The observations and the rewards, each with a row for each step."""
    with closing(to_sb3(batch)) as env:
        env.seed(0)
        env.set_options([{"day_id": day} for day in days for _ in range(3)])
        env.reset()
        actions = action_scale * np.random.default_rng(0).uniform(-1, 1, (n_steps, 6, 1))
        steps = [env.step(action.astype(np.float32))[:2] for action in actions]
    return [np.array(part) for part in zip(*steps, strict=True)]


@every_mode
@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_batch_of_separate_teams_has_a_slot_for_each_agent(kind, mode):
    batch = team_batch(kind, mode=mode)
    assert to_sb3(batch).num_envs == 6
    assert_same(played(batch), played(team_batch("native")))


@every_mode
@pytest.mark.parametrize("reward_type", ["individual", "shared"])
@pytest.mark.parametrize("kind", ["native", "sync"])
def test_reward_wrappers_around_a_batch_reach_each_agent(kind, reward_type, mode):
    make = partial(team_batch, kind, mode=mode, reward_type=reward_type)
    plain, by_env = played(make())[1], np.array([0.01, 0.5])
    batch = vector.ClipReward(vector.TransformReward(make(), lambda r: by_env * r), -0.2, 0.01)
    expected = np.clip(np.repeat(by_env, 3) * plain, -0.2, 0.01)
    np.testing.assert_allclose(played(batch)[1], expected, rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_reward_wrappers_on_the_single_envs_do_too(kind):
    def wrap(env):
        return gym.wrappers.ClipReward(
            gym.wrappers.TransformReward(env, lambda r: r / 4), -0.2, 0.1
        )

    expected = 3 * np.clip(played(team_batch("native"))[1] / 4, -0.2, 0.1)
    batch = vector.TransformReward(team_batch(kind, wrap), lambda r: 3 * r)
    np.testing.assert_allclose(played(batch)[1], expected, rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_normaliser_divides_each_agent_s_reward_as_it_does_the_team_s(kind):
    def make():
        batch = team_batch(kind, gym.wrappers.NormalizeReward)
        return vector.NormalizeReward(batch) if kind == "native" else batch

    plain, ours = (
        played(b, 3, days=(4, 4))[1].reshape(3, 2, 3) for b in (team_batch("native"), make())
    )
    with closing(make()) as batch:
        batch.reset(seed=0, options={"day_id": 4})
        actions = np.random.default_rng(0).uniform(-1, 1, (3, 2, 3, 1)).astype(np.float32)
        team = np.array([batch.step(action)[1] for action in actions])
    np.testing.assert_allclose(ours, plain * (team / plain.mean(axis=2))[..., None], rtol=1e-4)


class Squared(gym.vector.VectorWrapper):
    def step(self, actions):
        observations, rewards, *rest = super().step(actions)
        return observations, rewards**2, *rest


class Bonus(gym.Wrapper):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + 1, *rest


def test_any_other_change_goes_to_a_shared_reward_and_is_refused_for_the_agents_own():
    shared = partial(team_batch, "native", reward_type="shared")
    np.testing.assert_allclose(played(Squared(shared()))[1], played(shared())[1] ** 2, rtol=1e-6)
    with pytest.raises(ValueError, match=r"^Squared changes"):
        played(Squared(team_batch("native")))
    with pytest.raises(ValueError, match=r"^Bonus changes"):
        played(team_batch("sync", Bonus))


@pytest.mark.parametrize("kind", KINDS)
def test_observation_and_action_wrappers_reach_each_agent(kind):
    batch = vector.RescaleAction(vector.TransformObservation(team_batch(kind), np.negative), -2, 2)
    observations, rewards = played(team_batch("native"))
    assert_same(played(batch, action_scale=2), [-observations, rewards])


def test_a_flattened_team_is_one_agent_and_another_shape_is_refused():
    assert to_sb3(vector.FlattenObservation(team_batch("native"))).num_envs == 2
    with pytest.raises(TypeError, match="FrameStackObservation leaves"):
        to_sb3(team_batch("sync", partial(gym.wrappers.FrameStackObservation, stack_size=3)))


@pytest.mark.parametrize("kind", KINDS)
def test_a_team_s_tunables_are_set_by_env(kind):
    with closing(to_sb3(vector.ClipReward(team_batch(kind, gym.Wrapper), 0, 1))) as env:
        env.set_attr("load_scale", 1.5, [4])
        env.set_attr("bat_0/eta_charge", 0.5, [0])
        with pytest.raises(ValueError, match="load_scale must be"):
            env.set_attr("load_scale", -1)
        with pytest.raises((AttributeError, ValueError), match="lode_scale"):
            env.set_attr("lode_scale", 2)
        assert not env.has_attr("lode_scale")
        assert env.get_attr("load_scale") == [1, 1, 1, 1.5, 1.5, 1.5]
        assert env.get_attr("bat_0/eta_charge", [2]) == [0.5]


@every_mode
@pytest.mark.parametrize("inside", [False, True])
def test_a_nested_info_goes_to_the_envs_that_reported_it(inside, mode):
    if inside:
        batch = team_batch(
            "sync", partial(gym.wrappers.RecordEpisodeStatistics, stats_key="s"), mode
        )
    else:
        batch = vector.RecordEpisodeStatistics(team_batch("native", mode=mode), stats_key="s")
    env = to_sb3(batch, "all")
    env.reset()
    *running, last = (env.step(np.zeros((6, 1)))[3] for _ in range(3))
    assert [own["s"]["l"] for own in last] == [3] * 6
    assert not any("s" in own for infos in (*running, env.reset_infos) for own in infos)


def test_episode_statistics_are_left_out_for_an_env_that_goes_on():
    batch = gym.make_vec("SimpleGrid-4x4-v0", 4, max_episode_steps=12)
    env = to_sb3(vector.RecordEpisodeStatistics(batch), "all")
    env.seed(0)
    env.reset()
    steps = [env.step(action) for action in np.random.default_rng(0).integers(4, size=(80, 4))]
    assert any(0 < dones.sum() < 4 for *_, dones, _ in steps)
    assert all(["episode" in own for own in infos] == dones.tolist() for *_, dones, infos in steps)


def test_another_sync_batch_does_not_change_this_one_s_autoreset_mode():
    batch = team_batch("sync", mode="SameStep")
    batch.metadata = team_batch("sync").metadata  # as Gymnasium 1.2.2 shares a class's dict
    assert_same(played(batch), played(team_batch("native")))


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


def uneven_batch():
    makers = [partial(make_task_env, "battery_arbitrage", max_steps=n) for n in (5, 7)]
    return gym.vector.SyncVectorEnv(makers)


def test_a_wrapper_s_statistics_outlast_the_reset_of_other_envs():
    batch = vector.RecordEpisodeStatistics(uneven_batch())
    env = to_sb3(batch)
    env.reset()
    infos = [info for _ in range(15) for info in env.step(np.full((2, 1), -0.2))[3]]
    assert list(batch.length_queue) == [5, 7, 5, 7, 5]
    returns = [info["episode"]["r"] for info in infos if "episode" in info]
    assert list(batch.return_queue) == pytest.approx(returns)


def test_a_wrapper_that_cannot_reset_some_envs_is_named():
    env = to_sb3(vector.NormalizeObservation(uneven_batch()))
    env.reset()
    for _ in range(4):
        env.step(np.zeros((2, 1)))
    with pytest.raises(ValueError, match="NormalizeObservation cannot"):
        env.step(np.zeros((2, 1)))


class Annealed(gym.vector.VectorRewardWrapper):
    n_steps = 0

    def rewards(self, rewards):
        self.n_steps += 1
        return rewards * (1 - self.n_steps / 1e7)


def test_a_reward_wrapper_s_schedule_keeps_its_pace():
    batch = Annealed(team_batch("native"))
    played(batch, n_steps=7)
    assert batch.n_steps == 7


def test_assigning_a_tunable_reaches_every_env():
    env = to_sb3(make_task_vec("dso", 2))
    env.load_scale = 3
    assert env.get_attr("load_scale") == [3, 3]
