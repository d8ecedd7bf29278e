"""Oracles are safe, beat the other baselines, and come close to what is possible."""

import itertools
import pickle

import numpy as np
import pytest

from powerzoo import OraclePolicy, benchmarks, evaluate, make_task_env, make_task_vec
from powerzoo.benchmarks import baseline, reference_returns
from powerzoo.benchmarks.oracles import ORACLES, Oracle, Plan
from powerzoo.case import Case, load_case
from powerzoo.case.columns import Branch
from powerzoo.data import Profiles
from powerzoo.powerflow import solve
from powerzoo.tasks import PUBLIC_TASKS, ConstraintSpec, get_task_class

WITH_ORACLES = [name for name in PUBLIC_TASKS if name in ORACLES]
# Of the return. The operator's bound is that of a relaxation, which no schedule reaches.
GAPS = {"comparison_tso_centralized": 0.01, "marl_ders_benchmark": 0.002}


def flat(name, **kwargs):
    return make_task_env(name, "test", "gymnasium", **kwargs)


def play_oracle(env, day=0, **options):
    """Its return, whether it broke a threshold, and its plan's bound."""
    oracle, total, costs, ended = OraclePolicy(env), 0, 0, False
    observation, info = env.reset(seed=day, options={"day_id": day, **options})
    while not ended:
        observation, reward, terminated, truncated, info = env.step(oracle.act(observation, info))
        total, costs = total + reward, costs + info["selected_constraint_costs"]
        ended = terminated or truncated
    return total, env.unwrapped.task.constraint_spec().is_broken_by(costs), oracle.plans[0].bound


def test_every_public_task_but_the_market_has_an_oracle():
    assert set(PUBLIC_TASKS) - set(ORACLES) <= {"gencos_bidding"}


@pytest.mark.parametrize("name", WITH_ORACLES)
def test_the_stored_baselines_are_in_order_and_the_oracle_is_safe(name):
    stored = reference_returns(name)
    random, rule, oracle = (stored["baselines"][kind] for kind in ("random", "rule", "oracle"))
    assert oracle["mean_reward"] >= rule["mean_reward"] > random["mean_reward"]
    assert oracle["mean_reward"] - random["mean_reward"] > 0.1 * abs(oracle["mean_reward"])
    assert oracle["cost_violation_rate"] == 0
    if stored["bounds"] is not None:
        gaps = np.subtract(stored["bounds"], stored["one_returns"])
        assert gaps.min() > -1e-3
        assert gaps.mean() < GAPS.get(name, 3e-4) * abs(oracle["mean_reward"])


@pytest.mark.parametrize("name", WITH_ORACLES)
@pytest.mark.long
def test_the_oracle_earns_its_stored_return_again(name):
    stored, day = reference_returns(name), 3
    earned, is_broken, bound = play_oracle(flat(name), day)
    assert not is_broken
    # Another release of HiGHS may stop elsewhere within the oracle's gap.
    assert earned == pytest.approx(stored["one_returns"][day], rel=GAPS.get(name, 3e-4), abs=3e-4)
    assert bound == (stored["bounds"] and pytest.approx(stored["bounds"][day], rel=1e-3, abs=1e-3))


@pytest.mark.parametrize("name", WITH_ORACLES)
def test_no_constant_action_beats_the_oracle_on_a_day_that_it_keeps_safe(name):
    best = np.array(reference_returns(name)["one_returns"])
    envs = make_task_vec(name, len(best), "test")
    low, high = envs.single_action_space.low, envs.single_action_space.high
    corners = np.random.default_rng(0).random((4, *low.shape)) < 0.5
    idle = envs.interface.idle_action
    for action in [idle, *(low + s * (high - low) for s in (0, 0.25, 0.5, 0.75, 1, *corners))]:
        result = evaluate(lambda obs, a=action: np.broadcast_to(a, (len(obs), *a.shape)), envs)
        costs = np.array(list(result["episode_costs_by_constraint"].values())).T
        is_safe = (costs <= result["cost_thresholds"]).all(axis=1)
        assert not (is_safe & (result["episode_rewards"] > best + 1e-3 * np.abs(best))).any()


def dynamic_program(env, day):
    """Bounds on the battery's best safe return, from a grid of charges and priced violations.

    It takes only the loads and prices from the env. For each price on violations the program gives
    a schedule, which is a lower bound if it is safe, and by duality an upper bound.
    """
    grid, levels_mwh, hours, eta = env.grid, np.linspace(0.25, 2.25, 201), 0.5, 0.95**0.5
    gains_mwh = levels_mwh[None] - levels_mwh[:, None]
    p_mw = -gains_mwh * np.where(gains_mwh > 0, 1 / eta, eta) / hours
    powers_mw, which = np.unique(p_mw.clip(-1, 1).round(9), return_inverse=True)
    slack = grid.case.gen.copy()
    slack[:, 5] = 1.02
    case = type(grid.case)("feeder", grid.case.base_mva, grid.case.bus, slack, grid.case.branch)

    env.reset(options={"day_id": day})
    prices, violations = [], []
    for _ in range(48):
        prices.append(env.step([0.0])[4]["price"])
        demand_mw, demand_mvar = (
            np.tile(grid.state()[key], (len(powers_mw), 1)) for key in ("bus_p_mw", "bus_q_mvar")
        )
        demand_mw[:, 17] -= powers_mw
        vm_pu = solve(case, demand_mw, demand_mvar).vm_pu
        outside_pu = np.maximum(np.abs(vm_pu - 1) - 0.05, 0).sum(axis=1)
        violations.append(outside_pu[which.reshape(p_mw.shape)])

    lower, upper, rows = -np.inf, np.inf, np.arange(len(levels_mwh))
    for fine in np.geomspace(1, 1000, 24):
        value, spent = np.mean(prices) * (levels_mwh - 1.25), np.zeros(len(levels_mwh))
        for price, violation in zip(prices[::-1], violations[::-1], strict=True):
            options = price * p_mw * hours - fine * violation + value
            options[np.abs(p_mw) > 1] = -np.inf
            chosen = options.argmax(axis=1)
            value, spent = options[rows, chosen], violation[rows, chosen] + spent[chosen]
        upper = min(upper, value[100] + fine * 0.05)
        if spent[100] <= 0.05:
            lower = max(lower, value[100] + fine * spent[100])
    return lower, upper


@pytest.mark.parametrize("day", [0, 18, 37, 55])
def test_the_battery_oracle_agrees_with_a_dynamic_program(day):
    env = flat("battery_arbitrage")
    earned, (lower, upper) = play_oracle(env, day)[0], dynamic_program(env, day)
    assert lower <= earned + 0.01
    assert earned == pytest.approx(lower, rel=0.02)
    assert earned == pytest.approx(upper, rel=0.02)


def test_the_commitment_oracle_beats_every_schedule_of_a_short_day():
    units = {"min_up_hours": 0, "min_down_hours": 0, "ramp_mw_per_hour": 1e5}
    settings = {"units": units, "max_steps": 2, "max_load_ratio": 0.6}
    earned, is_broken, bound = play_oracle(flat("marl_uc", **settings))
    switches = np.array(list(itertools.product([0, 1], repeat=10))).reshape(-1, 2, 5)
    envs = make_task_vec("marl_uc", len(switches), "test", **settings)
    envs.reset(options={"day_id": 0})
    merit_order = np.broadcast_to([1e-2, 1e-4, 1e-6, 0, 1], (len(switches), 5))
    returns = sum(envs.step(np.dstack([merit_order, switches[:, t]]))[1] for t in range(2))
    assert not is_broken
    assert returns.max() <= earned <= bound + 1e-6
    assert bound == pytest.approx(returns.max(), rel=1e-3)  # scores only approach a merit order


def days_with_prices(prices):
    load = 0.6 + 0.3 * np.sin(np.arange(24 * 10) / 4)
    return Profiles("2030-01-07", 60, load=load, price=np.tile(prices, 10))


CHANGED = [
    ("battery_arbitrage", {"delta_t_minutes": 60, "constraint_tightness": "strict"}),
    ("battery_arbitrage", {"power_mw": 20, "capacity_mwh": 40}),  # enough to collapse the feeder
    ("battery_arbitrage", {"data": days_with_prices([-40] * 8 + [30] * 8 + [80] * 8)}),
    ("marl_der_arbitrage", {"case": "Case533mt_hi", "max_steps": 12, "reward_type": "shared"}),
    ("marl_ev_v2g", {"max_steps": 24, "reward_type": "individual"}),
    ("dso", {"max_steps": 20, "data": days_with_prices([-5] * 4 + [50] * 20)}),
    ("dso", {"num_flexloads": 0, "max_steps": 4}),
    ("marl_opf", {"units": {"ramp_mw_per_hour": 300}, "action_mode": "direct"}),
    ("marl_uc", {"delta_t_minutes": 120}),
]


@pytest.mark.parametrize(("name", "changes"), CHANGED)
@pytest.mark.long
def test_the_oracle_follows_a_changed_task(name, changes):
    env = flat(name, **changes)
    earned, is_broken, bound = play_oracle(env)
    assert not is_broken
    assert earned == pytest.approx(bound, rel=2e-3, abs=1e-3)
    assert earned >= evaluate("rule", env)["episode_rewards"][0]


def test_the_oracle_plans_from_the_state_that_it_finds():
    env = flat("battery_arbitrage")
    env.grid.load_scale, env.resources["battery_0"].eta_charge = 1.1, 0.8
    earned, is_broken, bound = play_oracle(env, randomize_soc=True)
    assert not is_broken
    assert earned == pytest.approx(bound, rel=1e-3)


def rated(name, mva):
    case = load_case(name)
    branch = case.branch.copy()
    branch[:, Branch.rateA] = mva
    return Case(name, case.base_mva, case.bus, case.gen, branch, case.gencost)


def with_budgets(name, budgets, **kwargs):
    """The env of a task whose thresholds are added to, or with None taken away."""

    class Changed(get_task_class(name)):
        def constraint_spec(self):
            spec = super().constraint_spec()
            limits = dict(zip(spec.selected_names, spec.thresholds, strict=True)) | budgets
            return ConstraintSpec.of({k: v for k, v in limits.items() if v is not None})

    task = Changed(split="test", **kwargs)
    return getattr(task, "create_gymnasium_env", task.create_env)()


@pytest.mark.long
def test_the_oracle_of_many_batteries_earns_its_bound():
    result = benchmarks.evaluate_task("oracle", "marl_der_arbitrage", 1, num_batteries=24)
    assert result["mean_reward"] == pytest.approx(46.22, abs=0.02)
    assert result["cost_violation_rate"] == 0


NEGATIVE_PRICES = days_with_prices([-40] * 8 + [30] * 8 + [80] * 8)
CROWDED = [
    ("marl_der_arbitrage", {"num_batteries": 50, "delta_t_minutes": 120}),
    ("marl_der_arbitrage", {"num_batteries": 12, "delta_t_minutes": 60, "data": NEGATIVE_PRICES}),
    ("marl_der_arbitrage", {"num_batteries": 24, "case": "Case141", "delta_t_minutes": 60}),
    ("marl_der_arbitrage", {"num_batteries": 8, "case": rated("Case33bw", 3.2)}),
    ("marl_ev_v2g", {"num_evs": 30, "ev_charge_power_kw": 150, "max_steps": 24}),
    ("marl_ev_v2g", {"ev_capacity_kwh": 16, "soc_departure_min": 0.2, "max_steps": 72}),
    ("dso", {"num_flexloads": 24, "load_scale": 1.3, "constraint_tightness": "strict"}),
]


@pytest.mark.parametrize(("name", "changes"), CROWDED)
@pytest.mark.long
def test_the_oracle_is_safe_and_near_its_bound_on_a_crowded_feeder(name, changes):
    earned, is_broken, bound = play_oracle(flat(name, **changes))
    assert not is_broken
    assert earned == pytest.approx(bound, rel=0.02 if "data" in changes else 2e-3, abs=1e-3)


INFEASIBLE = [
    ("battery_arbitrage", {"v_slack": 1.06}, "voltage_violation"),
    ("battery_arbitrage", {"v_slack": 0.99}, "voltage_violation"),
    ("battery_arbitrage", {"case": rated("Case33bw", 2.6)}, "thermal_overload"),
    ("marl_der_arbitrage", {"v_slack": 1.06, "case": "Case533mt_hi"}, "voltage_violation"),
    ("marl_ders_benchmark", {"v_slack": 0.98}, "voltage_violation"),
    ("dso", {"load_scale": 1.4}, "voltage_violation"),
    ("dso", {"load_scale": 6}, "voltage_violation"),  # the feeder collapses
    ("marl_ev_v2g", {"ev_charge_power_kw": 0.5}, "unmet_energy"),
    ("marl_ev_v2g", {"ev_capacity_kwh": 8}, "unmet_energy"),
    ("marl_opf", {"case": rated("Case5", 50)}, "thermal_overload"),
    ("comparison_tso_centralized", {"max_load_ratio": 3, "max_steps": 4}, "reserve_shortfall"),
    ("dc_scheduling", {"v_slack": 1.06}, "voltage_violation"),
    ("dc_scheduling", {"bus_id": 18}, "voltage_violation"),
    ("dc_scheduling", {"ua_cooling": 20}, "overtemp"),
    ("dc_microgrid", {"dg_max_mw": 0.2}, "power_deficit"),
]


@pytest.mark.parametrize(("name", "changes", "constraint"), INFEASIBLE)
def test_the_oracle_proves_that_a_threshold_cannot_be_kept(name, changes, constraint):
    env = flat(name, **changes)
    with pytest.raises(RuntimeError, match=f"^infeasible: .*{constraint} is at least") as raised:
        play_oracle(env)
    # The proof's least cost must hold for the policies that there are.
    least = float(str(raised.value).split(f"{constraint} is at least ")[1].split(",")[0])
    for kind in ("idle", "rule"):
        policy, cost = baseline(kind, env), 0
        env.reset(seed=0, options={"day_id": 0})
        for _ in range(env.grid.max_episode_steps):
            cost += env.step(policy.act(None))[4]["selected_constraint_costs"]
        names = env.unwrapped.task.constraint_spec().selected_names
        assert least <= 1.001 * cost[names.index(constraint)]


def test_a_source_out_of_band_costs_its_excess_in_each_step():
    env = flat("battery_arbitrage", v_slack=1.06, power_mw=20, capacity_mwh=40)
    with pytest.raises(
        RuntimeError, match=f"at least {48 * 0.01:.2f}, against a threshold of 0.05"
    ):
        play_oracle(env)


@pytest.mark.parametrize(
    ("mva", "enough_mw", "too_little_mw", "constraint"),
    [(0, 1.58, 1.5, "voltage_violation"), (0.3, 1.71, 1.69, "thermal_overload")],
)
def test_an_export_is_infeasible_only_if_the_battery_cannot_take_enough_of_it(
    mva, enough_mw, too_little_mw, constraint
):
    """The far end exports 2 MW. The tangent of its voltage at idle bars even the safe plans."""
    case = rated("Case33bw", mva)
    bus = case.bus.copy()
    bus[:, 2:4], bus[17, 2] = 0, -2
    settings = {
        "case": Case("export", case.base_mva, bus, case.gen, case.branch),
        "data": Profiles("2030-01-07", 60, load=np.ones(240), price=np.full(240, 30.0)),
        "capacity_mwh": 100,
        "max_load_ratio": 1,
        "max_steps": 4,
    }
    assert not play_oracle(flat("battery_arbitrage", power_mw=enough_mw, **settings))[1]
    with pytest.raises(RuntimeError, match=f"^infeasible: .*{constraint}"):
        play_oracle(flat("battery_arbitrage", power_mw=too_little_mw, **settings))


def test_without_a_proof_the_oracle_says_only_that_it_found_no_safe_plan():
    with pytest.raises(RuntimeError, match=r"^no safe plan was found: .* sla of") as raised:
        play_oracle(flat("dc_scheduling", n_gpus=400))
    error = pickle.loads(pickle.dumps(raised.value))  # as from an executor
    assert isinstance(error, benchmarks.OracleError)
    assert isinstance(error, ValueError)


def test_a_plan_far_below_its_bound_is_refused(monkeypatch):
    idler = Oracle(lambda future: Plan(future.idle(), 40.0), "LP")
    monkeypatch.setitem(ORACLES, "battery_arbitrage", idler)
    with pytest.raises(RuntimeError, match="bound of 40: the best safe one earns 0"):
        play_oracle(flat("battery_arbitrage"))


@pytest.mark.parametrize("action_mode", ["score", "direct"])
def test_the_commitment_oracle_spends_a_budget_of_unmatched_load(action_mode):
    """Lost load costs less than any unit, so only the budget keeps the units running."""
    settings = {"lost_load_price": 1, "max_steps": 12, "action_mode": action_mode}
    env = with_budgets("marl_uc", {"power_balance": 100}, **settings)
    earned, is_broken, bound = play_oracle(env)
    assert not is_broken
    assert earned == pytest.approx(bound, rel=0.02)


def test_a_load_beyond_the_units_is_infeasible_under_a_budget_of_unmatched_load():
    budgets = {"power_balance": 1, "thermal_overload": None}
    with pytest.raises(RuntimeError, match=r"^infeasible: .*power_balance is at least"):
        play_oracle(with_budgets("marl_opf", budgets, max_load_ratio=3))


@pytest.mark.parametrize(
    ("name", "budgets"),
    [("marl_opf", {"thermal_overload": None}), ("dc_scheduling", {"overtemp": None})],
)
def test_the_oracle_earns_more_without_a_threshold(name, budgets):
    assert play_oracle(with_budgets(name, budgets))[0] > play_oracle(flat(name))[0]


def test_the_oracle_follows_a_batch_through_its_autoresets():
    envs = make_task_vec("battery_arbitrage", 2, max_steps=6)
    single = make_task_env("battery_arbitrage", max_steps=6)
    oracles = baseline("oracle", envs), baseline("oracle", single)
    envs.reset(seed=0)
    together = [envs.step(oracles[0].act(None))[1][1] for _ in range(13)]
    alone = []
    for seed in (1, None):
        single.reset(seed=seed)
        alone += [*(single.step(oracles[1].act(None))[1] for _ in range(6)), 0]
    assert together == alone[:-1]


def test_an_oracle_says_what_it_cannot_plan():
    env = flat("battery_arbitrage")
    env.reset(seed=0)
    with pytest.raises(ValueError, match="from its start, not from step 1"):
        OraclePolicy(env).act(env.step([0.0])[0])
    with pytest.raises(ValueError, match="no AC-OPF"):
        evaluate("oracle", flat("marl_opf", physics="ac"))
    with pytest.raises(ValueError, match="together with unit_0"):
        evaluate("oracle", flat("joint_trans_dist"))
    with pytest.raises(ValueError, match="no oracle baseline"):
        OraclePolicy(make_task_env({"resources": [{"type": "battery", "bus_id": 6}]}))
