"""What the dispatch and commitment tasks promise beyond the rules of every task."""

import copy

import numpy as np
import pytest
import reference
from episodes import assert_same, flat, info_of_env, play, play_baseline, random_actions
from numpy.testing import assert_allclose
from reference import committed, edited, published

from powerzoo.benchmarks import baseline
from powerzoo.case.columns import Branch, Gen
from powerzoo.data import Profiles
from powerzoo.powerflow import dc_opf
from powerzoo.tasks import make_task, make_task_env, make_task_vec

TSO = "comparison_tso_centralized"
TASKS = ["marl_opf", "marl_uc", "opf_118", "opf_118_7d", TSO]


def all_on(name, scores):
    if name == TSO:
        return np.concatenate([np.ones(len(scores)), 2 * scores - 1])
    return np.column_stack([scores, np.ones(len(scores))])[:, : 1 + (name == "marl_uc")]


def episodes(name, kind, n_days, **kwargs):
    envs = make_task_vec(name, n_days, "test", **kwargs)
    return play_baseline(kind, envs, np.linspace(0, len(envs.grid.days) - 1, n_days).astype(int))


@pytest.mark.parametrize("physics", ["dc", "ac"])
@pytest.mark.parametrize("name", TASKS)
def test_flows_and_costs_are_those_of_the_reported_dispatch(name, physics):
    env = flat(name, physics=physics)
    case, scale = env.grid.case, make_task(name).reward_scale
    steps = play(env, random_actions(env.action_space, 20), seed=0)
    (_, reward, _, _, info), state = steps[-1], env.grid.state()
    p_mw, share = info["unit_power_mw"], info["unit_power_mw"].sum() / info["total_load_mw"]
    solve = reference.dc if physics == "dc" else reference.newton
    demand = [share * state["bus_load_mw"], *([state["bus_q_mvar"]] if physics == "ac" else [])]
    expected = solve(
        committed(edited(case, "gen", slice(None), Pg=p_mw), state["committed"]), *demand
    )
    assert_allclose(state["p_from_mw"], expected.p_from_mw, atol=1e-5)

    hourly = sum(np.polyval(row[4:], p) for row, p in zip(case.gencost, p_mw, strict=True))
    assert info["gen_cost"] == pytest.approx(hourly / 2)
    parts = ("gen", "startup", "shutdown", "no_load", "lost_load", "loss")
    assert reward == pytest.approx(-scale * sum(info.get(f"{part}_cost", 0) for part in parts))


@pytest.mark.parametrize("name", ["marl_opf", "marl_uc", "opf_118", TSO])
def test_scores_can_express_the_optimal_dispatch(name):
    env = flat(name, units={"ramp_mw_per_hour": 1e6})
    case, congested = env.grid.case, 0
    p_min_mw, p_max_mw = case.gen[:, [Gen.p_min, Gen.p_max]].T
    env.reset(options={"day_id": 0})
    for _ in range(48):
        scout = copy.deepcopy(env)
        scout.step(all_on(name, np.ones(len(case.gen))))
        best = dc_opf(case, scout.grid.state()["bus_load_mw"])
        if not best.converged:  # at night, with every unit on, the minimum outputs top the load
            env = scout
            continue
        scores = (best.p_gen_mw - p_min_mw) / (p_max_mw - p_min_mw)
        info = env.step(all_on(name, scores).astype(np.float32))[-1]
        assert info["gen_cost"] == pytest.approx(best.cost / 2, rel=1e-6)
        assert info["cost_thermal_overload"] < 1e-3
        congested += np.ptp(best.lmp) > 0.1
    assert congested >= 10


@pytest.mark.parametrize("name", ["marl_opf", "marl_uc", "opf_118", TSO])
def test_under_ac_physics_merit_order_overloads_and_the_rule_does_not(name):
    spec = make_task(name, physics="ac").constraint_spec()
    (greedy_return, greedy), (rule_return, rule), (idle_return, idle) = (
        episodes(name, kind, 5, physics="ac") for kind in ("greedy", "rule", "idle")
    )
    assert (greedy[:, 0] > spec.thresholds[0]).mean() >= 0.6
    assert not spec.is_broken_by(rule).any()
    if name == TSO:  # all units on flood each night, and too few let the voltages collapse
        assert greedy_return.mean() < rule_return.mean()
        assert spec.is_broken_by(idle).all()
    else:
        assert greedy_return.mean() > rule_return.mean() > idle_return.mean()


@pytest.mark.parametrize("name", ["marl_uc", TSO])
def test_switching_everything_off_is_far_worse_than_leaving_it_on(name):
    env = flat(name)
    off, on = (
        sum(step[1] for step in play(env, [action] * 48, seed=0))
        for action in (env.action_space.low, env.action_space.high)
    )
    assert off < 10 * on < 0


def test_an_ac_batch_equals_single_envs():
    env, envs = flat(TSO, physics="ac"), make_task_vec(TSO, 19, physics="ac", threads=2)
    actions = random_actions(envs.action_space, 12)
    together = play(envs, actions, seed=0)[-1]
    for index in (3, 17):
        alone = play(env, actions[:, index], seed=index)[-1]
        assert_same((together[0][index], info_of_env(together[4], index)), (alone[0], alone[4]))


def test_the_operators_action_is_switches_and_then_scores():
    env = flat(TSO, units={"min_up_hours": 0, "min_down_hours": 0, "ramp_mw_per_hour": 1e6})
    env.reset(seed=0)
    switches, scores = np.zeros(54), np.full(54, -1.0)
    switches[[4, 29, 39]], scores[29] = 1e-6, 1
    info = env.step(np.concatenate([switches, scores]))[-1]
    assert np.flatnonzero(info["committed"]).tolist() == [4, 29, 39]
    assert info["unit_power_mw"][29] == pytest.approx(805.2)
    capacity_mw = 550 + 805.2 + 707
    shortfall_mw = max(1.05 * info["total_load_mw"] - capacity_mw, 0)
    assert info["cost_reserve_shortfall"] == pytest.approx(shortfall_mw)
    assert env.step(baseline("idle", env).act(None))[-1]["committed"].all()


def test_the_stress_splits_strain_the_test_days():
    usual, heavier, tighter = (flat(TSO, s) for s in ("iid", "load_stress", "line_tightening"))
    assert usual.grid.days == heavier.grid.days == tighter.grid.days == flat(TSO, "test").grid.days
    load_mw = usual.reset(seed=0)[1]["total_load_mw"]
    assert heavier.reset(seed=0)[1]["total_load_mw"] == pytest.approx(1.15 * load_mw)
    ratings = [env.grid.case.branch[:, Branch.rateA] for env in (usual, tighter)]
    assert_allclose(ratings[1], 0.85 * ratings[0])


def test_a_local_view_has_the_units_own_bus_lines_and_switch():
    env = make_task_env("marl_uc", framework="pettingzoo", obs_mode="local")
    observation = env.reset(seed=0)[0]["unit_3"]  # at bus 4, where three lines meet
    seen, state = (
        dict(zip(env.get_observation_fields(), observation, strict=True)),
        env.grid.state(),
    )
    away = state["line_loading"][[1, 4, 5]] * [-1, -1, 1]
    assert [seen[f"adjacent_line_flow_util_{k}"] for k in range(3)] == pytest.approx(away)
    assert seen["bus_load_norm"] == pytest.approx(state["bus_load_mw"][3] / (0.4 * 0.9 * 1530))
    assert (seen["p_max_norm"], seen["mc_c_norm"]) == pytest.approx((200 / 600, 1))
    assert not [name for name in seen if name.startswith(("total", "line_flow", "commitment"))]


@pytest.mark.parametrize(("name", "width"), [("marl_opf", 15), ("opf_118", 195)])
def test_the_width_of_the_global_view(name, width):
    assert flat(name).observation_space.shape[1] == width


def test_the_forecast_is_not_the_future():
    env = flat("marl_opf", obs_mode="local_plus_forecast")
    place = env.get_observation_fields().index("load_forecast_t+0")
    steps = play(env, random_actions(env.action_space, 48), seed=0)
    forecast = np.array([step[0][0, place] for step in steps[:-1]])
    actual = np.array([step[-1]["total_load_mw"] for step in steps[1:]]) / (0.9 * 1530)
    assert 0.002 < np.abs(forecast / actual - 1).mean() < 0.1


def test_outputs_in_mw_in_place_of_scores():
    env = flat("marl_opf", action_mode="direct")
    assert env.action_space.low.ravel().tolist() == [5, 10, 20, 10, 20]
    env.reset(seed=0)
    assert_allclose(env.step([40, 10, 20, 10, 333])[-1]["unit_power_mw"], [40, 10, 20, 10, 333])
    assert episodes("marl_opf", "rule", 2, action_mode="direct")[1][:, 0].max() < 10


@pytest.mark.parametrize("name", ["marl_uc", TSO])
def test_a_users_case_and_data(name):
    data = Profiles("2030-01-01", 60, load=2 + np.sin(np.arange(24 * 20) * np.pi / 12))
    settings = {"case": published("39"), "data": data, "max_load_ratio": 0.6}
    assert flat(name, **settings).action_space.low.size == 20
    assert episodes(name, "rule", 1, **settings)[0] > episodes(name, "random", 1, **settings)[0]
