import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from episodes import assert_same, play, random_actions
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test

from powerzoo import BatteryEnv, DistGridEnv, SolarEnv, TransGridEnv, make_task_env, wrappers
from powerzoo._gym_ids import PRESETS
from powerzoo.tasks import ConstraintSpec

CHARGE = [[-1.0]] * 4


def task(**kwargs):
    return make_task_env("battery_arbitrage", **kwargs)


def feeder():
    grid = DistGridEnv()
    BatteryEnv(2, 0.5, parent=grid, bus_id=18)
    SolarEnv(0.4, enable_q_control=True, parent=grid, bus_id=30)
    return grid


@pytest.mark.filterwarnings("ignore:.*(unwrapped|symmetric and normalized|unconventional shape)")
@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_id_runs_and_its_actions_matter(preset):
    env = gym.make(f"PowerZoo/{preset}-v0")
    check_env(env, skip_render_check=True)
    one, other = (play(env, [a], seed=0)[0][0] for a in random_actions(env.action_space, 2))
    assert not np.array_equal(one, other)
    assert gym.make_vec(f"PowerZoo/{preset}-v0", 2).reset(seed=0)[0].shape == (2, *one.shape)


@pytest.mark.filterwarnings("ignore:.*unwrapped")
@pytest.mark.parametrize(
    "wrap",
    [
        wrappers.GymnasiumWrapper,
        wrappers.NormalizationWrapper,
        wrappers.GymnasiumSafeWrapper,
        lambda env: wrappers.ForecastWrapper(env, mode="noisy"),
        lambda env: wrappers.TaskCMDPWrapper(env, ConstraintSpec(["resource"], [1])),
    ],
)
def test_a_wrapped_grid_is_a_gymnasium_env_that_copies(wrap):
    env = wrap(feeder())
    check_env(env, skip_render_check=True)
    actions = random_actions(env.action_space, 6)
    play(env, actions[:3], seed=0)
    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    assert_same([play(twin, actions) for twin in twins], [play(env, actions)] * 2)


def test_the_vector_is_the_grid_s_and_actions_reach_the_resources():
    grid, env = feeder(), wrappers.GymnasiumWrapper(feeder())
    state, reward, *_ = play(grid, [{"battery_0": [0.5], "solar_0": [1, -1]}], seed=0)[0]
    assert_same(play(env, [[0.5, 1, -1]], seed=0)[0][:2], (grid.obs(state), reward))
    assert env.grid.sub_resources["solar_0"].current_q_mvar < 0


def test_normalisation_maps_the_bounds_to_one():
    plain, env = task(), wrappers.NormalizationWrapper(task())
    low, high = plain.observation_space.low, plain.observation_space.high
    expected = 2 * (plain.reset(seed=0)[0] - low) / (high - low) - 1
    np.testing.assert_allclose(env.reset(seed=0)[0], expected, atol=1e-6)
    assert env.observation(3 * high).max() == 1
    assert wrappers.NormalizationWrapper(task(), clip=False).observation(3 * high).max() > 1


def test_normalisation_leaves_an_unbounded_entry_alone():
    inner = wrappers.FlattenWrapper(feeder(), custom_obs_fn=lambda groups: [50.0, -7.0])
    env = wrappers.NormalizationWrapper(inner)
    observation = env.reset(seed=0)[0]
    assert (observation.tolist(), observation in env.observation_space) == ([50, -7], True)


@pytest.mark.parametrize("name", ["battery_arbitrage", "marl_der_arbitrage"])
def test_a_perfect_forecast_is_the_demand_that_follows_within_the_episode(name):
    inner = make_task_env(name, framework="gymnasium", max_steps=4)
    env = wrappers.ForecastWrapper(inner, horizon=6, normalize=False)
    forecast_mw = np.atleast_2d(env.reset(seed=0)[0])[-1, -6:]
    steps = play(env, np.zeros((4, *env.action_space.shape)))
    demand_mw = [info["p_slack_MW"] - info["p_loss_MW"] for *_, info in steps]
    np.testing.assert_allclose(forecast_mw, demand_mw + demand_mw[-1:] * 2, rtol=1e-5)
    assert all(step[0] in env.observation_space for step in steps)
    assert len(env.get_observation_fields()) == env.observation_space.shape[-1]


def test_a_forecast_on_a_transmission_grid_is_in_its_megawatts():
    env = wrappers.ForecastWrapper(TransGridEnv(), horizon=1, normalize=False)
    forecast_mw = env.reset(seed=0)[0][-1]
    assert forecast_mw == pytest.approx(env.step(env.action_space.high)[4]["total_load_mw"])


def test_a_forecast_keeps_the_sign_of_a_feeder_that_exports_and_needs_a_load():
    env = wrappers.ForecastWrapper(task(case="Case533mt_lo"), horizon=1, normalize=False)
    forecast_mw, info = env.reset(seed=0)[0][-1], env.step([0])[4]
    assert forecast_mw == pytest.approx(info["p_slack_MW"] - info["p_loss_MW"])
    assert forecast_mw < 0
    with pytest.raises(ValueError, match="nothing to forecast"):
        wrappers.ForecastWrapper(make_task_env("dc_microgrid"))


@pytest.mark.parametrize("outer", [wrappers.NormalizationWrapper, wrappers.GymnasiumSafeWrapper])
@pytest.mark.parametrize("inner", [wrappers.SafeRLWrapper, wrappers.CMDPWrapper])
def test_a_wrapper_of_six_values_goes_outermost(inner, outer):
    with pytest.raises(TypeError, match="outermost"):
        outer(inner(task()))


def test_a_flat_task_stays_as_it_is_and_a_team_is_told_what_to_ask_for():
    wrapped = wrappers.GymnasiumWrapper(task())
    assert_same(play(wrapped, CHARGE, seed=0), play(task(), CHARGE, seed=0))
    with pytest.raises(TypeError, match="framework='gymnasium'"):
        wrappers.SafeRLWrapper(make_task_env("marl_opf"))


def test_a_noisy_forecast_has_its_noise_and_none_has_zeros():
    perfect, noisy, none = (
        wrappers.ForecastWrapper(task(), 48, mode, noise_std=0.1).reset(seed=0)[0][-48:]
        for mode in ("perfect", "noisy", "none")
    )
    assert 0 < perfect.min() < perfect.max() <= 1
    assert np.std(noisy / perfect) == pytest.approx(0.1, rel=0.3)
    assert not none.any()


def test_the_safety_wrappers_hand_over_the_same_cost():
    *_, (*_, info) = play(task(), CHARGE[:2], seed=0)
    assert info["cost"] > 0
    scalar, vector, five = (
        play(wrap(task()), CHARGE[:2], seed=0)[-1]
        for wrap in (wrappers.SafeRLWrapper, wrappers.CMDPWrapper, wrappers.GymnasiumSafeWrapper)
    )
    assert len(scalar) == len(vector) == 6
    assert scalar[2] == five[4]["cost"] == info["cost_voltage_violation"]
    assert vector[2].tolist() == five[4]["costs"].tolist() == [info["cost"], 0, 0]


def test_the_threshold_is_the_given_one_then_the_task_s_then_25():
    envs = [(task(), 3), (task(), None), (feeder(), None)]
    assert [wrappers.SafeRLWrapper(*given).cost_threshold for given in envs] == [3, 0.05, 25]


def test_other_constraints_can_be_selected_and_weighted():
    spec = ConstraintSpec(["resource", "voltage_violation"], [1, 2], [1, 10])
    env = wrappers.SafeRLWrapper(wrappers.TaskCMDPWrapper(task(), spec))
    _, _, cost, _, _, info = play(env, CHARGE[:3], seed=0)[-1]
    parts = [info["cost_resource"], info["cost_voltage_violation"]]
    assert info["selected_constraint_costs"].tolist() == parts
    assert parts[0] > 0
    assert (cost, info["selected_cost_sum"]) == (parts[0] + 10 * parts[1], sum(parts))
    assert env.cost_threshold == 21
    with pytest.raises(ValueError, match="unknown constraint 'noise'"):
        wrappers.TaskCMDPWrapper(task(), ConstraintSpec(["noise"], [0]))


def test_the_constraints_of_a_wrapper_below_come_before_the_task_s():
    inner = wrappers.TaskCMDPWrapper(task(), ConstraintSpec(["resource"], [3], [2]))
    env = wrappers.TaskCMDPWrapper(wrappers.NormalizationWrapper(inner))
    info = play(env, CHARGE, seed=0)[-1][4]
    assert (env.selected_constraint_names(), env.cost_threshold) == (("resource",), 6)
    assert info["cost"] == 2 * info["cost_resource"] > 0


def test_an_observation_wrapper_that_agents_would_not_see_is_refused():
    blind = gym.wrappers.TransformObservation(feeder(), lambda state: 0, None)
    with pytest.raises(TypeError, match="TransformObservation would do nothing"):
        wrappers.MARLWrapper(gym.wrappers.TimeLimit(blind, 5))


def test_any_grid_s_resources_become_agents_with_their_own_action_spaces():
    env, grid = wrappers.MARLWrapper(feeder(), "resources"), feeder()
    parallel_api_test(env, 50)
    assert [env.action_space(agent).shape for agent in env.possible_agents] == [(1,), (2,)]
    actions = {"battery_0": [0.5], "solar_0": [1, -1]}
    observations, rewards, *_ = play(env, [actions], seed=0)[0]
    assert rewards == dict.fromkeys(actions, play(grid, [actions], seed=0)[0][1])
    seen = dict(zip(env.get_observation_fields(), observations["battery_0"], strict=True))
    assert (seen["p_mw_norm"], seen["available_cf"]) == (0.5, 0)
    with pytest.raises(ValueError, match="no generators"):
        wrappers.MARLWrapper(feeder(), "generators")


def test_agents_see_the_wrappers_below_them():
    env = wrappers.MARLWrapper(gym.wrappers.TimeLimit(feeder(), 1))
    doubled = wrappers.MARLWrapper(gym.wrappers.TransformReward(feeder(), lambda r: 2 * r))
    actions = [{"battery_0": [0.5], "solar_0": [1, -1]}]
    step, other = (play(each, actions, seed=0)[0] for each in (env, doubled))
    assert (env.agents, step[3]["solar_0"]) == ([], True)
    assert other[1]["solar_0"] == 2 * step[1]["solar_0"]
    assert_same(other[4], step[4])


@pytest.mark.parametrize(
    "name", ["NormalizationWrapper", "SafeRLWrapper", "GymnasiumSafeWrapper", "ForecastWrapper"]
)
def test_a_tunable_that_is_set_on_a_wrapper_reaches_the_grid(name):
    env = getattr(wrappers, name)(make_task_env("battery_arbitrage"))
    env.load_scale = 3
    assert env.unwrapped.grid.load_scale == 3
