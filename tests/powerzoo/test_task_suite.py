"""The rules that every task keeps. A task is covered as soon as it is registered."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from episodes import (
    CONTRACT_KEYS,
    assert_same,
    flat,
    info_of_env,
    play,
    play_baseline,
    random_actions,
)
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test

from powerzoo.tasks import (
    OBSERVATION_MODES,
    get_task_class,
    list_tasks,
    make_task,
    make_task_env,
    make_task_vec,
)

TASKS = list_tasks()
TEAMS = list_tasks(agent_mode="multi")
MODES = [(name, mode) for name in TEAMS for mode in get_task_class(name).supported_modes]
VIEWS = [(name, {}) for name in list_tasks(agent_mode="single")]
VIEWS += [(name, {"obs_mode": mode}) for name, mode in MODES]
SPLITS = ("train", "val", "test")
# Its market clears within the limits, so there is no constraint for a policy to break.
UNCONSTRAINED = {"gencos_bidding"}
PRESETS = {name for name in TASKS if name.startswith("atomic_")}  # they have no controllers

every_task = pytest.mark.parametrize("name", TASKS)
every_team = pytest.mark.parametrize("name", TEAMS)
every_view = pytest.mark.parametrize(("name", "view"), VIEWS, ids=str)


def horizon(env):
    return env.grid.max_episode_steps


def by_agent(env, action):
    return dict(zip(env.possible_agents, action, strict=True))


@every_task
@pytest.mark.filterwarnings("ignore:.*(unwrapped|symmetric and normalized|unconventional shape)")
def test_gymnasium_accepts_it(name):
    check_env(gym.make(f"PowerZoo/{name}-v0"), skip_render_check=True)


@every_task
@pytest.mark.parametrize("split", SPLITS)
def test_costs_add_up_in_every_step_of_an_episode(name, split):
    env = flat(name, split)
    steps = play(env, random_actions(env.action_space, horizon(env)), seed=1)
    for _, reward, _, _, info in steps:
        assert {key: type(info[key]) for key in CONTRACT_KEYS} == CONTRACT_KEYS
        assert np.isfinite(reward)
        costs = dict(zip(env.constraint_names(), info["constraint_costs"], strict=True))
        assert min(costs.values()) >= 0
        assert costs == {key: info[f"cost_{key}"] for key in costs}
        assert info["cost_sum"] == pytest.approx(sum(costs.values()))
        selected = [costs[key] for key in env.selected_constraint_names()]
        assert info["selected_constraint_costs"].tolist() == selected
        assert info["cost"] == info["selected_cost_sum"] == pytest.approx(sum(selected))
        assert info["cost_resource"] == pytest.approx(sum(info[k] for k in info if "/cost_" in k))
        assert info["is_safe"] == (info["cost_sum"] <= 1e-6 and info["pf_converged"])
    endings = [terminated + truncated for _, _, terminated, truncated, _ in steps]
    assert endings == [0] * (horizon(env) - 1) + [1]
    with pytest.raises(gym.error.ResetNeeded):
        env.step(env.action_space.sample())


@every_view
def test_extreme_actions_keep_observations_inside_a_bounded_space(name, view):
    env = flat(name, **view)
    space, low, high = env.observation_space, env.action_space.low, env.action_space.high
    assert space.dtype == np.float32
    assert max(-space.low.min(), space.high.max()) <= 10
    assert len(set(env.get_observation_fields())) == space.shape[-1]
    n_steps = min(horizon(env), 96)
    coin = np.random.default_rng(0).random((n_steps, *low.shape)) < 0.5
    for actions in ([low] * n_steps, [high] * n_steps, np.where(coin, low, high)):
        assert env.reset(seed=2)[0] in space
        assert all(step[0] in space for step in play(env, actions))


@every_task
def test_an_action_outside_its_space_is_clipped(name):
    env = flat(name)
    low, high = env.action_space.low, env.action_space.high
    outside = play(env, [high + 1000, low - 3, high * np.float32(np.inf)], seed=0)
    assert_same(outside, play(env, [high, low, high], seed=0))


@every_task
def test_a_bad_action_raises_and_changes_nothing(name):
    env = flat(name)
    first, second = random_actions(env.action_space, 2)
    play(env, [first], seed=0)
    with pytest.raises(ValueError, match="shape"):
        env.step(np.zeros(second.size + 1))
    if second.size:  # a feeder alone takes an empty action
        with_nan = second.copy()
        with_nan.flat[-1] = np.nan
        with pytest.raises(ValueError, match="NaN"):
            env.step(with_nan)
    with pytest.raises(TypeError, match="real numbers"):
        env.step(second.astype(str))
    assert_same(env.step(second), play(env, [first, second], seed=0)[1])


@every_view
def test_a_batch_equals_single_envs(name, view):
    env, envs = flat(name, max_steps=6, **view), make_task_vec(name, 19, max_steps=6, **view)
    actions = random_actions(envs.action_space, 6)
    first, _ = envs.reset(seed=5)
    batch = play(envs, actions)
    for index in (0, 15, 18):
        assert_same(first[index], env.reset(seed=5 + index)[0])
        for together, alone in zip(batch, play(env, actions[:, index]), strict=True):
            assert_same([part[index] for part in together[:4]], alone[:4])
            assert_same(info_of_env(together[4], index), alone[4])


@every_task
def test_a_used_env_reseeded_equals_a_new_one(name):
    used, new = flat(name), flat(name)
    actions = random_actions(used.action_space, 12)
    play(used, actions[::-1], seed=9)
    assert_same(used.reset(seed=4), new.reset(seed=4))
    assert_same(play(used, actions), play(new, actions))
    assert_same(used.reset(), new.reset())


@every_task
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_continues_identically_and_leaves_its_source_alone(name, clone):
    env = flat(name)
    actions = random_actions(env.action_space, 12)
    expected = play(env, actions, seed=3)[5:], env.reset()
    play(env, actions[:5], seed=3)
    twin = clone(env)
    for each in (twin, env):
        assert_same((play(each, actions[5:]), each.reset()), expected)


@every_task
def test_splits_are_disjoint_and_matter(name):
    days, returns = [], set()
    for split in SPLITS:
        env = flat(name, split)
        n_days = -(-horizon(env) * env.delta_t_minutes // 1440)
        days.append({day.toordinal() + k for day in env.grid.days for k in range(n_days)})
        actions = random_actions(env.action_space, min(horizon(env), 200))
        returns.add(sum(step[1] for step in play(env, actions, seed=0)))
    assert len(set.union(*days)) == sum(map(len, days))
    assert len(returns) == len(SPLITS)


@every_task
def test_the_seed_or_the_option_picks_the_day(name):
    env = flat(name, "test")
    assert len({env.reset(seed=seed)[1]["start_day_id"] for seed in range(12)}) > 3
    assert env.reset(options={"day_id": 2})[1]["start_day_id"] == 2
    with pytest.raises(ValueError, match="day_id"):
        env.reset(options={"day_id": len(env.grid.days)})


@every_task
def test_a_task_that_terminates_shows_its_progress(name):
    env = flat(name, max_steps=3)
    *_, (_, _, terminated, truncated, _) = play(env, random_actions(env.action_space, 3), seed=0)
    assert terminated != truncated
    assert truncated or any("episode_progress" in key for key in env.get_observation_fields())


def share_over_threshold(name, kind):
    n_days = len(flat(name, "test").grid.days)
    envs = make_task_vec(name, n_days, "test")
    _, costs = play_baseline(kind, envs, np.arange(n_days))
    return make_task(name).constraint_spec().is_broken_by(costs).mean()


@pytest.mark.long
@pytest.mark.parametrize("name", [name for name in TASKS if name not in UNCONSTRAINED | PRESETS])
def test_constraints_bind_and_can_be_met(name):
    assert share_over_threshold(name, "greedy") >= 0.2
    assert share_over_threshold(name, "rule") <= 0.05


@pytest.mark.parametrize(("name", "mode"), MODES)
def test_pettingzoo_accepts_it(name, mode, capsys):
    def make():
        return make_task_env(name, framework="pettingzoo", obs_mode=mode, max_steps=5)

    parallel_api_test(make(), num_cycles=7)
    parallel_seed_test(make, num_cycles=7)


@every_team
@pytest.mark.parametrize("split", SPLITS)
def test_the_frameworks_agree(name, split):
    stacked, auto, zoo = (
        make_task_env(name, split, framework, max_steps=4)
        for framework in ("gymnasium", "auto", "pettingzoo")
    )
    agents = auto.possible_agents
    first = by_agent(auto, stacked.reset(seed=7)[0])
    assert_same(auto.reset(seed=7), zoo.reset(seed=7))
    assert_same(auto.reset(seed=7)[0], first)
    returns = 0
    for action in random_actions(stacked.action_space, 4):
        rows, team_reward, terminated, truncated, info = stacked.step(action)
        observations, rewards, terminations, truncations, infos = auto.step(by_agent(auto, action))
        assert (terminations.pop("__all__"), truncations.pop("__all__")) == (terminated, truncated)
        assert zoo.agents == agents
        assert_same(
            zoo.step(by_agent(zoo, action)),
            (observations, rewards, terminations, truncations, infos),
        )
        assert_same(observations, by_agent(auto, rows))
        assert rewards == by_agent(auto, info["agent_rewards"])
        assert team_reward == pytest.approx(np.mean(list(rewards.values())))
        returns = returns + info["agent_rewards"]
        for agent, own in infos.items():
            assert observations[agent] in auto.observation_space[agent]
            assert {key: own[key] for key in CONTRACT_KEYS} == {k: info[k] for k in CONTRACT_KEYS}
            assert own["cost"] == info["cost"] == pytest.approx(sum(own["costs"].values()))
            assert_same(own["constraint_costs"], info["constraint_costs"])
        assert zoo.state() in zoo.state_space
        assert_same(auto.state(), zoo.state())
    assert zoo.agents == []
    assert auto.get_episode_data()["returns"] == pytest.approx(by_agent(auto, returns))


@pytest.mark.parametrize(("name", "mode"), MODES)
def test_an_agents_row_is_its_fields_read_from_the_state(name, mode):
    env = flat(name, obs_mode=mode)
    rows = play(env, random_actions(env.action_space, 5), seed=0)[-1][0]
    model, state = env.grid.model, env.grid._simulator.table[0]
    expected = [
        np.clip(state[model.column_of(field)] * field.scale + field.offset, field.low, field.high)
        for agent in model.agents.values()
        for field in agent.observed
    ]
    assert_same(rows.ravel(), np.array(expected, np.float32))


@every_team
def test_a_missing_or_unknown_agent_raises_and_changes_nothing(name):
    env = make_task_env(name, framework="pettingzoo")
    env.reset(seed=0)
    before, (first, *others) = copy.deepcopy(env), env.agents
    actions = {agent: env.action_space(agent).sample() for agent in env.agents}
    for bad, cause in (
        ({agent: actions[agent] for agent in others}, f"{first} is missing"),
        (actions | {"stranger": [0.0]}, "unknown agent 'stranger'"),
        (actions | {others[-1]: actions[first] * np.nan}, f"{others[-1]} has NaN"),
        (actions | {first: np.zeros(9)}, f"{first} has shape"),
    ):
        with pytest.raises(ValueError, match=cause):
            env.step(bad)
    assert_same(env.step(actions), before.step(actions))


@every_team
def test_an_unsupported_mode_is_refused_with_the_supported_ones(name):
    supported = get_task_class(name).supported_modes
    for mode in {*OBSERVATION_MODES, "psychic"} - set(supported):
        with pytest.raises(ValueError, match=", ".join(supported)):
            make_task_env(name, obs_mode=mode)


@pytest.mark.parametrize("name", [name for name in TASKS if "microgrid" not in name])
def test_load_scale_multiplies_the_load(name):
    usual, heavier = flat(name), flat(name, load_scale=1.25)
    actions = random_actions(usual.action_space, 1)
    one, other = (play(env, actions, seed=0)[0][4] for env in (usual, heavier))
    assert other["load_ratio"] == pytest.approx(1.25 * one["load_ratio"])
    assert make_task_vec(name, 2, load_scale=1.25).get_attr("load_scale").tolist() == [1.25] * 2


@every_task
def test_an_unknown_keyword_or_split_is_refused(name):
    with pytest.raises(TypeError, match="max_stpes"):
        make_task_env(name, max_stpes=4)
    with pytest.raises(ValueError, match="unknown split 'dev'"):
        make_task_env(name, "dev")
