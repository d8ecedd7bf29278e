"""``TransGridEnv`` against hand calculations and PYPOWER."""

import copy
import pickle
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import reference
from episodes import CONTRACT_KEYS, assert_same
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import edited, published

from powerzoo import BatteryEnv, MARLWrapper, PowerEnv, TransGridEnv, load_case
from powerzoo._stage import Pipeline
from powerzoo.case.columns import Branch, Bus, Gen
from powerzoo.envs.engine.model import Model
from powerzoo.envs.grid.trans import ACConfig
from powerzoo.powerflow import dc_opf
from powerzoo.tasks import make_task_env, make_task_vec

PRICES = np.array([14, 15, 30, 40, 10])
P_MAX_MW = np.array([40, 170, 520, 200, 600])
ALL_ON = [1] * 5


def steady(case=5, load_mw=1000.0, **settings):
    """A grid that has been reset, whose load never changes and whose actions are physical."""
    case = load_case(case)
    capacity_mw = case.gen[case.gen[:, Gen.status] > 0, Gen.p_max].sum()
    settings = {"normalize_actions": False, "max_load_ratio": load_mw / capacity_mw, **settings}
    grid = TransGridEnv(case, time_series=np.ones(1440), **settings)
    grid.reset(seed=0)
    return grid


def dispatched(grid, info):
    return edited(grid.case, "gen", slice(None), Pg=info["unit_power_mw"])


@pytest.mark.parametrize("minutes", [15, 60])
def test_a_dispatch_in_mw_by_hand(minutes):
    grid, p_mw = steady(delta_t_minutes=minutes), np.array([40, 170, 190, 0, 600])
    state, reward, _, _, info = grid.step({"unit_power_mw": p_mw})
    assert_allclose(info["unit_power_mw"], p_mw)
    assert info["gen_cost"] == info["total_cost"] == pytest.approx(14810 * minutes / 60)
    assert reward == pytest.approx(-0.01 * info["total_cost"])
    flows = reference.dc(dispatched(grid, info)).p_from_mw
    assert_allclose(state["p_from_mw"], flows, atol=1e-9)
    assert info["cost_thermal_overload"] == pytest.approx(-flows[5] - 240)
    assert state["line_loading"][5] == pytest.approx(flows[5] / 240)
    assert {key: type(info[key]) for key in CONTRACT_KEYS} == CONTRACT_KEYS


def test_normalized_actions_span_the_units_ranges():
    grid = steady(edited(load_case(5), "gen", slice(None), p_min=20), normalize_actions=True)
    info = grid.step({"unit_power_mw": [-1, 1, 0, -7, 0.5]})[-1]
    assert_allclose(info["unit_power_mw"], [20, 170, 270, 20, 455])


@pytest.mark.parametrize("name", ["24_ieee_rts", "30pwl", "118", "300"])
def test_with_no_action_it_runs_the_optimal_dispatch(name):
    case = load_case(name) if name.isdigit() else published(name)
    grid = steady(case, case.bus[:, Bus.Pd].sum(), delta_t_minutes=60)
    state, _, _, _, info = grid.step()
    expected = reference.dc_opf(case)
    assert info["opf_converged"]
    assert info["is_safe"]
    assert (info["gen_cost"], info["opf_cost"]) == pytest.approx([expected.cost] * 2, rel=1e-7)
    assert_allclose(info["lmp"], expected.lmp, atol=1e-2)
    assert_allclose(state["p_from_mw"], reference.dc(dispatched(grid, info)).p_from_mw, atol=1e-6)


def test_units_that_are_left_out_supply_the_rest():
    pinned = edited(load_case(5), "gen", 4, p_min=300, p_max=300)
    info = steady().step({"unit_4": [300]})[-1]
    assert_allclose(info["unit_power_mw"], dc_opf(pinned).p_gen_mw, atol=1e-6)
    info = steady(solver_mode="pf").step({"unit_4": 300})[-1]
    assert_allclose(info["unit_power_mw"], [*P_MAX_MW[:4] * 700 / 930, 300])


def test_the_optimal_dispatch_sheds_load_sooner_than_overload_a_line():
    grid = steady(load_mw=1500)
    state, _, _, _, info = grid.step()
    assert info["unserved_mw"] == pytest.approx(1500 - info["unit_power_mw"].sum())
    assert info["unserved_mw"] > 10
    assert info["cost_thermal_overload"] < 1e-6
    assert (info["lmp"].max(), state["bus_p_mw"].sum()) == pytest.approx((1000, 0), abs=1e-6)


@pytest.mark.parametrize(("p_mw", "served"), [([0, 0, 400, 0, 200], 0.6), (P_MAX_MW, 1.53)])
def test_an_imbalance_falls_on_the_loads_and_lost_load_is_priced(p_mw, served):
    grid = steady(lost_load_price=700)
    state, _, _, _, info = grid.step({"unit_power_mw": p_mw})
    unserved_mw = max(1000 * (1 - served), 0)
    assert info["cost_power_balance"] == pytest.approx(abs(1000 * (1 - served)))
    assert info["unserved_mw"] == pytest.approx(unserved_mw)
    assert info["total_cost"] == pytest.approx(0.5 * (PRICES @ p_mw + 700 * unserved_mw))
    expected = reference.dc(dispatched(grid, info), served * grid.case.bus[:, Bus.Pd])
    assert_allclose(state["p_from_mw"], expected.p_from_mw, atol=1e-9)


def test_switching_off_never_pays():
    on, off = (steady().step({"commitment": [switch] * 5}) for switch in (True, False))
    assert off[-1]["unserved_mw"] == pytest.approx(1000)
    assert off[1] == pytest.approx(-0.01 * 0.5 * 1000 * 1000)
    assert off[1] < on[1]


@given(
    scores=st.lists(st.sampled_from([0, 1e-3, 1]) | st.floats(0, 1), min_size=5, max_size=5),
    load_mw=st.floats(700, 1100),
    ramp_mw=st.sampled_from([100, 2000]),
)
def test_scores_fill_the_units_to_one_level(scores, load_mw, ramp_mw):
    case = edited(load_case(5), "gen", slice(None), p_min=10)
    grid = steady(case, load_mw, action_mode="score", units={"ramp_mw_per_hour": 2 * ramp_mw})
    before = grid.state()["unit_power_mw"]
    low, high = (np.clip(before + change, 10, P_MAX_MW) for change in (-ramp_mw, ramp_mw))
    weights = np.maximum((np.array(scores) + 1) - 1, 1e-9) * (P_MAX_MW - 10)
    levels = [0, 1e12]
    for _ in range(200):
        expected = np.clip(10 + np.mean(levels) * weights, low, high)
        levels[int(expected.sum() > load_mw)] = np.mean(levels)
    info = grid.step({"unit_power_mw": scores})[-1]
    assert_allclose(info["unit_power_mw"], expected, atol=1e-6)
    assert info["cost_power_balance"] == 0


@pytest.mark.parametrize("minutes", [20, 30, 60])
def test_minimum_up_and_down_times(minutes):
    units = {"min_up_hours": 2, "min_down_hours": 3, "startup_cost": 500, "shutdown_cost": 200}
    grid = steady(units=units | {"no_load_cost": 6}, unit_commitment=True, delta_t_minutes=minutes)
    per_hour, state, history, infos = 60 // minutes, grid.state(), [], []
    for _ in range(8 * per_hour):  # unit 3 always asks for the opposite
        state, _, _, _, info = grid.step({"commitment": [1, 1, 1, 1 - state["committed"][3], 1]})
        history.append(info["committed"][3])
        infos.append(info)
        assert info["committed"][3] or info["unit_power_mw"][3] == 0
    assert history == np.repeat([1, 1, 0, 0, 0, 1, 1, 0], per_hour).tolist()
    keys = ("startup_cost", "shutdown_cost", "no_load_cost")
    assert [sum(info[key] for info in infos) for key in keys] == pytest.approx([500, 400, 6 * 36])
    for info in infos:
        assert info["total_cost"] == pytest.approx(info["gen_cost"] + sum(info[k] for k in keys))


def test_ramps_limit_a_running_unit_and_a_starting_one():
    grid = steady(load_mw=765, solver_mode="pf", units={"ramp_mw_per_hour": [9, 9, 9, 9, 240]})
    actions = [{"unit_4": 600}] * 3 + [{"unit_4": 0}, {"commitment": [1, 1, 1, 1, 0]}]
    outputs = [grid.step(action)[-1]["unit_power_mw"][4] for action in [*actions, actions[0]]]
    assert outputs == pytest.approx([420, 540, 600, 480, 0, 120])


def test_reserve_shortfall_by_hand():
    grid = steady(load_mw=900, reserve_margin=0.1)
    assert grid.step()[-1]["cost_reserve_shortfall"] == 0
    info = grid.step({"commitment": [1, 1, 1, 1, 0]})[-1]
    assert info["cost_reserve_shortfall"] == pytest.approx(990 - 930)
    assert "reserve_shortfall" in grid.constraint_names()


def test_a_unit_out_of_service_gives_and_costs_nothing():
    case = edited(published("9"), "gen", 2, status=0)
    grid = steady(case, 315, delta_t_minutes=60, units={"no_load_cost": 1})
    info = grid.step({"unit_2": 100})[-1]
    assert info["unit_power_mw"][2] == 0
    assert info["total_cost"] == pytest.approx(reference.dc_opf(case).cost + 2)


@pytest.mark.parametrize("drifted", [False, True])
def test_ac_physics_matches_pypower(drifted):
    case = load_case(118)
    grid = steady(case, 4242, physics="ac", ac_config=ACConfig(v_min=0.96, v_max=1.04))
    if drifted:
        grid.line_resistance_scale, grid.slack_voltage_pu, grid.line_rating_scale = 1.5, 1.0, 0.4
        case = edited(case, "branch", slice(None), r=1.5 * case.branch[:, Branch.r])
        case = edited(case, "gen", case.gen[:, Gen.bus_id] == 69, Vg=1.0)
    state, _, _, _, info = grid.step()
    expected = reference.newton(edited(case, "gen", slice(None), Pg=info["unit_power_mw"]))
    assert_allclose(state["vm_pu"], expected.vm_pu, atol=1e-7)
    assert_allclose(grid.cal_pf().p_from_mw, expected.p_from_mw, atol=1e-5)
    assert (info["p_slack_MW"], info["p_loss_MW"]) == pytest.approx([expected.p_loss_mw] * 2)
    assert info["total_cost"] == pytest.approx(info["gen_cost"] * (1 + expected.p_loss_mw / 4242))
    outside_pu = np.maximum(np.abs(expected.vm_pu - 1) - 0.04, 0).sum()
    assert info["cost_voltage_violation"] == pytest.approx(outside_pu)
    over_mva = expected.worse_end_mva - grid.line_rating_scale * case.branch[:, Branch.rateA]
    assert info["cost_thermal_overload"] == pytest.approx(np.maximum(over_mva, 0).sum())
    assert (info["cost_thermal_overload"] > 0) == drifted


def test_a_failed_power_flow_is_charged_and_the_episode_goes_on():
    grid = steady(118, 4242, physics="ac")
    solved_reward = grid.step()[1]
    grid.line_resistance_scale = 300
    state, reward, terminated, truncated, info = grid.step()
    assert not any([info["pf_converged"], info["is_safe"], terminated, truncated])
    assert info["cost_pf_failure"] == 1000
    assert reward < solved_reward
    assert grid.obs(state) in grid.observation_space
    grid.line_resistance_scale = 1
    assert grid.step()[1] == solved_reward


def test_a_battery_lowers_the_load_that_the_units_see():
    grid = steady()
    BatteryEnv(capacity_mwh=400, power_mw=100).attach(grid, 2, "store")
    grid.reset()
    state, _, _, _, info = grid.step({"store": {"p_mw": 80}})
    assert state["bus_load_mw"] == pytest.approx([0, 220, 300, 400, 0])
    assert info["gen_cost"] == pytest.approx(0.5 * dc_opf(5, state["bus_load_mw"]).cost)
    assert list(grid.action_space) == ["store", "unit_power_mw"]
    assert grid.obs(state) in grid.observation_space


@pytest.mark.parametrize(("p_mw", "served"), [([0] * 5, 0), ([0, 0, 350, 0, 200], 0.5)])
def test_a_battery_stores_only_the_share_of_the_load_that_is_served(p_mw, served):
    grid = steady()
    battery = BatteryEnv(capacity_mwh=400, power_mw=100, parent=grid, bus_id=2)
    grid.reset()
    grid.step({"battery_0": {"p_mw": -100}, "unit_power_mw": p_mw})
    assert battery.soc == pytest.approx(0.5 + served * 100 * 0.5 * 0.95 / 400)


def test_a_surplus_earns_a_unit_with_a_negative_cost_nothing():
    gencost = load_case(5).gencost.copy()
    gencost[2, 4] = -20
    grid = steady(load_case(5).replace(gencost=gencost), load_mw=300)
    costs = [grid.step({"unit_power_mw": [0, 0, mw, 0, 0]})[-1]["total_cost"] for mw in (300, 520)]
    assert costs == pytest.approx([-20 * 300 * 0.5] * 2)


def test_starting_and_stopping_cost_what_the_case_says():
    gencost = load_case(5).gencost.copy()
    gencost[:, 1:3] = 900, 70
    grid = steady(load_case(5).replace(gencost=gencost), unit_commitment=True)
    stop, start = (grid.step({"commitment": [on, 1, 1, 1, 1]})[-1] for on in (0, 1))
    assert (stop["shutdown_cost"], start["startup_cost"]) == (70, 900)


def test_resources_can_be_kept_out_of_the_action():
    grid = steady(control_der=False)
    BatteryEnv().attach(grid, 2, "store")
    grid.reset()
    assert list(grid.action_space) == ["unit_power_mw"]
    with pytest.raises(ValueError, match="unknown action 'store'"):
        grid.step({"store": [1]})


def test_an_overridden_power_flow_is_called():
    class Doubled(TransGridEnv):
        def cal_pf(self, p_mw=None, q_mvar=None):
            return super().cal_pf(2 * self.state()["bus_p_mw"])

    doubled, usual = (kind().reset(seed=0)[0]["p_from_mw"] for kind in (Doubled, TransGridEnv))
    assert_allclose(doubled, 2 * usual)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_an_env_that_optimises_copies_and_batches(clone):
    config = {
        "grid": {"type": "transmission"},
        "resources": [{"type": "battery", "bus_id": 2}],
        "reward": "economic_dispatch",
    }
    env = PowerEnv(config)
    env.reset(seed=1)
    env.step({})
    twin = clone(env)
    assert_same([twin.step({}) for _ in range(30)], [env.step({}) for _ in range(30)])

    single, batch = make_task_env(config), make_task_vec(config, 3)
    assert_same(batch.reset(seed=4)[1]["lmp"][2], single.reset(seed=6)[1]["lmp"])


def test_the_units_as_agents():
    env = MARLWrapper(TransGridEnv(unit_commitment=True))
    env.reset(seed=0)
    assert env.agents == [f"unit_{k}" for k in range(5)]
    infos = env.step({agent: [1, 1 if agent == "unit_1" else 0] for agent in env.agents})[-1]
    assert [info["unit_power_mw"] for info in infos.values()] == [0, 170, 0, 0, 0]


def test_a_system_can_be_part_of_another_model():
    grid, model = steady(solver_mode="pf"), Model(30)
    for name in ("line_rating_scale", "line_resistance_scale", "upper:slack_voltage_pu"):
        model.add(name, initial=1)
    model.add("upper:bus_load_mw", 5, initial=200)
    model.add("upper:bus_q_mvar", 5)
    before = set(model.spans)
    grid.system.add_to(model, "upper:")
    assert all(name.startswith("upper:") for name in model.spans.keys() - before)
    table = np.array([model.initial_row], float)
    for phase, stages in (("reset", model.reset_stages), ("step", model.step_stages)):
        Pipeline(stages, phase).run(table, None, None, None, None, 0, 1)
    assert table[0, model["upper:gen_cost"]] == pytest.approx(PRICES @ P_MAX_MW / 1530 * 500)


@pytest.mark.parametrize(
    ("name", "shape", "n_steps"),
    [
        ("TransGrid-easy", (5,), 24),
        ("TransGrid-medium", (5,), 48),
        ("TransGrid-hard", (5,), 96),
        ("MARL-OPF", (5, 1), 48),
        ("MARL-OPF-7d", (5, 1), 336),
        ("MARL-OPF-118", (54, 1), 48),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(unwrapped|symmetric and normalized|unconventional shape)")
def test_gymnasium_ids(name, shape, n_steps):
    env = gym.make(f"PowerZoo/{name}-v0")
    check_env(env, skip_render_check=True)
    assert env.action_space.shape == shape
    env.reset(seed=0)
    assert [env.step(np.zeros(shape))[3] for _ in range(n_steps)].index(True) == n_steps - 1


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ({"unit_power_mw": [1, 2]}, "unit_power_mw has shape"),
        ({"commitment": [0] * 5, "unit_power_mw": [np.nan] * 5}, "unit_power_mw has NaN"),
        ({"unit_power_mw": ALL_ON, "unit_0": [1]}, "unit_0 has two actions"),
        ({"unit_power": ALL_ON}, "Did you mean 'unit_power_mw'"),
    ],
)
def test_a_bad_action_raises_and_changes_nothing(action, message):
    grid = steady()
    with pytest.raises(ValueError, match=message):
        grid.step(action)
    assert_same(grid.step(), steady().step())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"physics": "ac", "solver_mode": "opf"}, "no AC optimal power flow"),
        ({"action_mode": "score", "solver_mode": "opf"}, "nothing to optimise"),
        ({"v_min": 0.9}, "needs physics='ac'"),
        ({"physics": "ac", "v_min": 1.2}, "v_max must be"),
        ({"solver_type": "gurobi"}, "unknown solver_type"),
        ({"difficulty": "easy", "max_load_ratio": 0.5}, "one or the other"),
        ({"units": {"ramp": 3}}, "unknown key of units"),
        ({"units": {"startup_cost": [1, 2]}}, "one number or 5"),
        ({"units": {"min_up_hours": -1}}, "none negative"),
        ({"lost_load_price": 0}, "lost_load_price"),
        ({"reserve_margin": -1}, "reserve_margin"),
        ({"case": edited(load_case(5), "gen", 0, p_max=np.inf)}, "a unit's limit"),
        ({"case": edited(load_case(5), "bus", 1, type=4)}, "isolated bus"),
        ({"case": replace(load_case(5), gencost=np.empty((0, 0)))}, "no gencost"),
    ],
)
def test_settings_that_are_not_honoured_raise(settings, message):
    with pytest.raises(ValueError, match=message):
        TransGridEnv(**settings)


def test_what_only_other_physics_would_honour_raises():
    with pytest.raises(ValueError, match="no AC optimal power flow"):
        ACConfig(backend="ipopt")
    with pytest.raises(ValueError, match="needs physics='ac'"):
        steady().slack_voltage_pu = 1.02
    with pytest.raises(ValueError, match="needs a transmission grid"):
        PowerEnv({"reward": "economic_dispatch"})
    with pytest.raises(ValueError, match="the units' own action"):
        BatteryEnv().attach(steady(), 2, "unit_1")
