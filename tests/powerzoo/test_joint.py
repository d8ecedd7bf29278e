"""A feeder on a transmission grid."""

import numpy as np
import pytest
from episodes import flat, play, random_actions
from reference import dc, newton

from powerzoo import TransGridEnv, make_task_env
from powerzoo.envs.grid import JointGridEnv
from powerzoo.tasks import PUBLIC_TASKS
from powerzoo.tasks.transmission import case5

COSTS = np.array([14, 15, 30, 40, 10])


def joint(**kwargs):
    return flat("joint_trans_dist", **kwargs)


def test_it_runs_outside_the_public_tasks_with_both_kinds_of_agent():
    env = make_task_env("joint_trans_dist_7d")
    assert env.possible_agents == [f"bat_{k}" for k in range(3)] + [f"unit_{k}" for k in range(5)]
    assert env.grid.max_episode_steps == 336
    assert not [name for name in PUBLIC_TASKS if "joint" in name]


def test_the_feeder_s_exchange_is_demand_at_its_bus_and_both_flows_are_right():
    env, alone = joint(), TransGridEnv(case5(), split="train", solver_mode="pf")
    env.reset(options={"day_id": 9}), alone.reset(day_id=9)
    for action in random_actions(env.action_space, 20):
        info, state = env.step(action)[4], env.grid.state()
        feeder = env.grid.case.replace(units=env.grid.case.units.assign(Vg=1.02))
        exchange_mw = newton(feeder, state["bus_p_mw"], state["bus_q_mvar"]).p_slack_mw
        added_mw = state["trans_bus_load_mw"] - alone.step()[0]["bus_load_mw"]
        np.testing.assert_allclose(added_mw, [0, 0, exchange_mw, 0, 0], atol=1e-4)
        p_gen_mw = state["trans_unit_power_mw"]
        assert p_gen_mw.sum() == pytest.approx(state["trans_bus_load_mw"].sum())
        dispatched = case5().replace(units=case5().units.assign(Pg=p_gen_mw))
        flows_mw = dc(dispatched, state["trans_bus_load_mw"]).p_from_mw
        np.testing.assert_allclose(state["trans_p_from_mw"], flows_mw, atol=1e-6)
        over_mw = np.maximum(np.abs(flows_mw[[0, 5]]) - [400, 240], 0).sum()
        assert info["cost_thermal_overload"] == pytest.approx(over_mw, abs=1e-6)


def test_the_overloads_of_both_networks_are_one_cost():
    case = joint().grid.case
    rated = joint(case=case.replace(lines=case.lines.assign(rateA=0.3)), trans_load_ratio=1.2)
    cheapest_first = [[0]] * 3 + [[0.1], [0.1], [0], [0], [1]]
    info, state = play(rated, [cheapest_first] * 24, seed=0)[-1][4], rated.grid.state()
    feeder_mw = np.maximum(np.hypot(state["p_from_mw"], state["q_from_mvar"]) - 0.3, 0).sum()
    line_mw = abs(state["trans_p_from_mw"][5]) - 240
    assert min(feeder_mw, line_mw) > 0
    assert info["cost_thermal_overload"] == pytest.approx(feeder_mw + line_mw)


def test_units_pay_for_generation_and_batteries_trade():
    action = [[1], [0], [0]] + [[0.5]] * 5
    env = joint()
    info = play(env, [action], seed=0)[0][4]
    cost = 0.5 * COSTS @ env.grid.state()["trans_unit_power_mw"]
    trade = 0.6 * 0.5 * info["price"]
    assert info["agent_rewards"] == pytest.approx([trade / 10, 0, 0] + [-cost / 1000] * 5)
    shared = play(joint(reward_type="shared"), [action], seed=0)[0][1]
    assert shared == pytest.approx(trade / 10 - cost / 1000)


def test_a_feeder_s_blackout_saves_the_units_nothing():
    action = [[0]] * 3 + [[0.5]] * 5
    lit, dark = joint(), joint()
    dark.grid.line_resistance_scale = 1000
    (*_, good), (*_, bad) = (play(env, [action], seed=0)[0] for env in (lit, dark))
    assert (bad["pf_converged"], bad["cost_pf_failure"]) == (False, 1000)
    assert bad["agent_rewards"][-1] < good["agent_rewards"][-1]


def test_the_bare_grid_takes_a_dict_and_dispatches_what_it_leaves_out():
    grid = JointGridEnv(transmission={"normalize_actions": False}, feeder_bus_id=4)
    state, _, _, _, info = play(grid, [{"unit_4": 100}], seed=0)[0]
    assert state["trans_unit_power_mw"][4] == pytest.approx(100)
    assert info["trans_opf_converged"]
    assert grid.obs(state) in grid.observation_space
    with pytest.raises(ValueError, match="unknown bus 9"):
        JointGridEnv(feeder_bus_id=9)
    with pytest.raises(ValueError, match="unknown key of transmission 'physics'"):
        JointGridEnv(transmission={"physics": "ac"})


def test_an_own_safety_check_sets_the_costs_of_both_networks():
    class Strict(JointGridEnv):
        def safety_check(self):
            return {"thermal_overload": 7.0, "power_balance": 2.0}

    grid = Strict()
    grid.reset(seed=0)
    info = grid.step({})[4]
    assert (info["cost_thermal_overload"], info["cost_power_balance"]) == (7, 2)
