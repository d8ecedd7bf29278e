"""Markets, against PYPOWER, finite differences and hand calculations."""

import copy
import pickle

import numpy as np
import pytest
from episodes import assert_same, play, random_actions
from gymnasium.utils.env_checker import check_env
from reference import dc_opf as reference_opf

from powerzoo import BidBasedMarketEnv, CostBasedMarketEnv, evaluate_task, load_case, make_task_env
from powerzoo.benchmarks import baseline
from powerzoo.envs import MarketEnv
from powerzoo.tasks import make_gencos_env
from powerzoo.tasks.transmission import case5, case118

NOMINAL = {"time_series": [1.0] * 48, "max_load_ratio": 1000 / 1530}
COSTS = np.array([14, 15, 30, 40, 10])
KINDS = [CostBasedMarketEnv, BidBasedMarketEnv]


@pytest.mark.filterwarnings("ignore:.*alternative render modes")
@pytest.mark.parametrize(("kind", "width"), [(CostBasedMarketEnv, 5), (BidBasedMarketEnv, 6)])
def test_a_market_is_a_gymnasium_env_that_copies(kind, width):
    env = kind()
    check_env(env)
    assert isinstance(env, MarketEnv)
    assert env.observation_space.shape == (width,)
    assert "episode_progress" in kind(max_episode_steps=5).get_observation_fields()
    actions = random_actions(env.action_space, 6)
    play(env, actions, seed=0)
    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    assert_same([play(twin, actions) for twin in twins], [play(env, actions)] * 2)


def test_prices_and_dispatch_are_an_independent_solver_s():
    env = CostBasedMarketEnv(**NOMINAL)
    _, reward, _, _, info = play(env, [[-1]], seed=0)[0]
    expected = reference_opf(load_case("Case5"), [0, 350, 300, 400, 0])
    np.testing.assert_allclose(info["lmp"], expected.lmp, atol=1e-4)
    np.testing.assert_allclose(info["unit_power_mw"], expected.p_gen_mw, atol=1e-3)
    assert reward == env.revenue() == pytest.approx(-50 * 0.5 * expected.lmp[1])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("case", [case5(), case118()], ids=str)
def test_consumers_pay_the_generators_revenue_and_the_congestion_rent(kind, case):
    env, rents = kind(case, max_load_ratio=0.9 if case.n_bus == 5 else 0.6), []
    env.reset(seed=0, day_id=18)
    for action in random_actions(env.action_space, 24):
        info, money = env.step(action)[4], env.settle()
        demand_mw = env.grid.state()["bus_load_mw"]
        unit_lmp = info["lmp"][case.bus_rows(case.units.bus_id)]
        assert money["consumer_payment"] == pytest.approx(0.5 * info["lmp"] @ demand_mw)
        assert money["generator_revenue"] == pytest.approx(0.5 * unit_lmp @ info["unit_power_mw"])
        assert money["consumer_payment"] == pytest.approx(
            money["generator_revenue"] + money["congestion_rent"]
        )
        assert money["unit_profit"].sum() == pytest.approx(
            money["generator_revenue"] - info["gen_cost"]
        )
        rents.append(money["congestion_rent"])
    assert min(rents) > -1e-4
    assert max(rents) > 100


@pytest.mark.parametrize("kind", KINDS)
def test_a_price_is_the_cost_of_one_more_megawatt(kind):
    env = kind(**NOMINAL)
    lmp = play(env, [[0.3]], seed=0)[0][4]["lmp"]
    demand_mw = env.grid.state()["bus_load_mw"]
    extra = [env.clear(demand_mw + 0.01 * bus).cost - env.clear().cost for bus in np.eye(5)]
    np.testing.assert_allclose(np.array(extra) / 0.01, lmp, rtol=1e-6)
    assert len(set(lmp.round(3))) == 5


def test_the_battery_moves_the_price_of_its_own_bus():
    def price_and_demand(action):
        env = CostBasedMarketEnv(
            battery_bus_id=4, battery_power_mw=350, battery_capacity_mwh=999, **NOMINAL
        )
        observation, _, _, _, info = play(env, [[action]], seed=0)[0]
        assert observation[1] == pytest.approx(info["lmp"][3] / 100)
        return info["lmp"][3], env.grid.state()["bus_load_mw"]

    (idle, demand_mw), (selling, less_mw) = price_and_demand(0), price_and_demand(1)
    np.testing.assert_allclose(demand_mw - less_mw, [0, 0, 0, 350, 0])
    assert selling < idle - 10


def test_stored_energy_is_settled_at_the_mean_price_and_wear_is_paid():
    env = CostBasedMarketEnv(max_episode_steps=3, degradation_cost_per_mwh=2, **NOMINAL)
    steps = play(env, [[-1], [0], [0]], seed=0)
    prices = [step[4]["lmp"][1] for step in steps]
    expected = [-25 * (prices[0] + 2), 0, 25 * 0.95 * np.mean(prices)]
    assert [step[1] for step in steps] == pytest.approx(expected)
    assert steps[-1][2]


def test_offers_are_drawn_for_each_episode_with_the_stated_spread():
    env = BidBasedMarketEnv(markup_std=0.2, n_segments=4, **NOMINAL)
    offers = []
    for seed in range(60):
        env.reset(seed=seed)
        offers.append(env._read("offer_price").reshape(5, 4))
        env.step([0])
        assert_same(env._read("offer_price"), offers[-1].ravel())
    markups = np.array(offers) / COSTS[:, None] - 1
    assert markups.min() > 0
    assert (np.diff(markups) > 0).all()
    assert np.sqrt(np.mean(markups**2)) == pytest.approx(0.2, rel=0.08)
    assert markups.mean() == pytest.approx(0.2 * np.sqrt(2 / np.pi), rel=0.08)


def test_a_shortage_clears_at_the_cap():
    env = BidBasedMarketEnv(time_series=[1.0] * 48, max_load_ratio=1.2, infeasible_penalty=500)
    info = play(env, [[0]], seed=0)[0][4]
    assert (info["lmp"].max(), info["cost_thermal_overload"]) == pytest.approx((500, 0), abs=1e-6)
    assert info["unserved_mw"] >= 0.2 * 1530 - 1e-6


def test_a_subclass_s_hooks_are_called():
    class Taxed(CostBasedMarketEnv):
        def reward(self, reward, state, info):
            return 0.5 * reward

    taxed, plain = (play(kind(), [[1]], seed=0)[0][1] for kind in (Taxed, CostBasedMarketEnv))
    assert taxed == plain / 2 > 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"physics": "ac"}, "another physics"),
        ({"action_smooth_cost": 1}, "action_smooth_cost"),
        ({"skip_grid_opf": False}, "clears once"),
        ({"control_der": False}, "control_der"),
        ({"n_segments": 0}, "n_segments"),
        ({"battery_bus_id": 6}, "unknown bus 6"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        BidBasedMarketEnv(**arguments)


def steady_gencos(**kwargs):
    return make_gencos_env(load_profiles=np.tile([0, 300, 300, 400, 0], (48, 1)), **kwargs)


def bids(*markups):
    return {f"genco_{k}": np.broadcast_to(np.array(m) - 1.0, 3) for k, m in enumerate(markups)}


def test_marked_up_offers_clear_as_in_an_independent_solver_and_profit_is_at_true_cost():
    markups = np.array([0.5, 0, 0.2, 1, 0.3])
    env = steady_gencos(ramp_rate_fraction=1)
    _, rewards, _, _, infos = play(env, [bids(*markups)], seed=0)[0]
    gencost = case5().gencost.copy()
    gencost[:, 4] *= 1 + markups
    expected = reference_opf(case5().replace(gencost=gencost), [0, 300, 300, 400, 0])
    unit_lmp = expected.lmp[[0, 0, 2, 3, 4]]
    np.testing.assert_allclose([info["lmp"] for info in infos.values()], unit_lmp, atol=1e-3)
    profits = 0.5 * (unit_lmp - COSTS) * expected.p_gen_mw
    np.testing.assert_allclose(list(rewards.values()), profits, atol=0.05)


def test_a_unit_s_markups_are_sorted():
    env = steady_gencos()
    steps = [play(env, [bids(0, 0, own, 0, 0)], seed=0) for own in ([0.3, 0, 0.1], [0, 0.1, 0.3])]
    assert_same(*steps)
    # It sells the whole of its first third, which is at cost, and none of the second, at 33.
    info = steps[0][0][4]["genco_2"]
    assert info["unit_power_mw"] == pytest.approx(20 + 500 / 3)
    assert 30 < info["lmp"] < 33


def test_ramps_limit_how_fast_a_dear_offer_is_dropped():
    env = steady_gencos(ramp_rate_fraction=0.02)
    env.reset(seed=0)
    outputs_mw = [env.grid.state()["unit_power_mw"][2]]
    outputs_mw += [env.step(bids(0, 0, 2, 0, 0))[4]["genco_2"]["unit_power_mw"] for _ in range(2)]
    assert -0.02 * 520 - 1e-6 <= np.diff(outputs_mw).min() <= np.diff(outputs_mw).max() < -1


def test_markups_change_profit_and_the_clearing_keeps_the_limits():
    env, profits = make_task_env("gencos_bidding", "test", "pettingzoo"), {}
    for kind in ("rule", "greedy"):
        policy, (observations, infos) = baseline(kind, env), env.reset(seed=0)
        while env.agents:
            observations, _, _, _, infos = env.step(policy.act(observations, infos))
        profits[kind] = sum(env.get_episode_data()["returns"].values())
        assert sum(env.get_episode_data()["costs"].values()) < 1e-6
    assert profits["greedy"] > 3 * abs(profits["rule"])


def test_a_genco_sees_its_own_state_and_the_last_prices():
    env = steady_gencos()
    first = env.reset(seed=0)[0]["genco_4"]
    observations, rewards, _, _, infos = env.step(bids(2, 2, 2, 2, 2))
    p_mw = infos["genco_4"]["unit_power_mw"]
    expected = [
        0.1,
        1,
        p_mw / 600,
        rewards["genco_4"] / (100 * 600 * 0.5),
        min(1 - p_mw / 600, 0.5),
    ]
    np.testing.assert_allclose(observations["genco_4"][:5], expected, rtol=1e-6)
    assert first[-4:] == pytest.approx([np.mean([16.98, 26.38, 30, 39.94, 10]) / 100] * 4, abs=0.03)
    np.testing.assert_allclose(observations["genco_4"][-4:], first[-4:] * [1, 1, 1, 3], rtol=1e-5)


def test_stress_splits_scale_the_test_days():
    ratios = [
        make_task_env("gencos_bidding", split).reset(seed=0)[1]["genco_0"]["load_ratio"]
        for split in ("test", "iid", "demand_shift", "renewable_shock")
    ]
    np.testing.assert_allclose(np.divide(ratios, ratios[0]), [1, 1, 1.1, 1.05])


def test_case_id_keeps_an_edited_case5():
    case = load_case("Case5")
    unrated = case.replace(lines=case.lines.assign(rateA=0.0))
    assert make_gencos_env(case_id=unrated).grid.case is unrated
    assert steady_gencos(case_id="Case5").grid.case.units.p_min.tolist() == [5, 10, 20, 10, 20]


def test_nodal_prices_are_paid_only_where_no_action_can_fix_the_units():
    scenario = {"resources": [{"type": "battery", "bus_id": 2}], "reward": "battery_lmp_arbitrage"}
    with pytest.raises(ValueError, match="the type 'market'"):
        make_task_env(scenario | {"grid": {"type": "transmission"}})


def test_a_stress_split_is_reported_under_its_name():
    result = evaluate_task("rule", "gencos_bidding", 1, split="demand_shift")
    assert (result["split"], result["normalized_score"]) == ("demand_shift", None)
    assert "for the test split" in result["unscored_because"]
