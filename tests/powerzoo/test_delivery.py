"""No energy and no money comes from nothing: hand calculations beside the ledger's random ones."""

import numpy as np
import pytest
from devices import Heater, watched
from episodes import flat, play
from scenarios import HandBattery, Tank

from powerzoo import PowerEnv, evaluate_task, make_task_env, make_task_vec
from powerzoo.case import Case
from powerzoo.data import Profiles
from powerzoo.envs import (
    CostBasedMarketEnv,
    DataCenterEnv,
    DCMicrogridEnv,
    DistGridEnv,
    SolarEnv,
    TransGridEnv,
    VehicleEnv,
    WindEnv,
)

PARKED = {"commute_schedule": [{"departure": 23, "arrival": 23.5, "energy_kWh": 0}]}
BATTERY = {"type": "battery", "capacity_mwh": 200, "power_mw": 50}


def scenario(grid, reward, *resources, price=40.0, steps=4):
    """Hourly steps of a load, a wind and a price that never change."""
    ones = np.ones(24)
    data = Profiles("2030-01-01", 60, load=ones, wind=ones, solar=ones, price=price * ones)
    env = PowerEnv(
        {
            "grid": {"data": data, "delta_t_minutes": 60, **grid},
            "resources": [{"bus_id": 1, "name": f"d{k}", **own} for k, own in enumerate(resources)],
            "reward": reward,
            "episode": {"max_steps": steps},
        }
    )
    env.reset(seed=0)
    return env


def island(load_mw=0):
    return {"type": "island", "load_mw": load_mw}


def system(load_mw=1000, **settings):
    return {"type": "transmission", "max_load_ratio": load_mw / 1530, **settings}


def earned(env, action):
    return sum(env.step(action)[1] for _ in range(env.max_steps))


@pytest.mark.parametrize(
    "store",
    [
        {"type": VehicleEnv, "soc_init": 0.1, **PARKED},
        {"type": watched(VehicleEnv), "soc_init": 0.1, **PARKED},
        {"type": HandBattery, "initial_soc": 0.1},
    ],
)
def test_nothing_charges_on_an_island_with_no_source(store):
    env = scenario(island(), "battery_arbitrage", store)
    *_, (_, _, _, _, info) = steps = [env.step({"d0": [-1]}) for _ in range(4)]
    assert env.resources["d0"].soc == pytest.approx(0.1, abs=1e-12)
    assert [sum(step[1] for step in steps), info["power_deficit_mw"]] == pytest.approx([0, 0])


def test_a_vehicle_on_an_island_charges_from_a_battery_after_the_load():
    car = {"type": "vehicle", "soc_init": 0.1, **PARKED}
    env = scenario(island(0.006), "zero", car, {"type": "battery", "power_mw": 0.01})
    info = env.step({"d0": [-1], "d1": [1]})[4]
    assert env.resources["d0"].soc == pytest.approx(0.1 + 0.95 * 4 / 60)
    assert (info["power_deficit_mw"], info["p_load_mw"]) == pytest.approx((0, 0.01))


def test_a_store_of_one_s_own_is_not_settled_for_what_it_was_not_served():
    env = scenario(island(), "island_cost", {"type": Tank, "rating_mw": 1})
    assert earned(env, {"d0": [-1]}) == pytest.approx(-4 * 3000)


@pytest.mark.parametrize(
    ("reward", "per_mwh"), [("renewable_penetration", 1), ("ev_arbitrage", 40)]
)
@pytest.mark.parametrize(
    "grid",
    [island(300), system(300), system(300, solver_mode="pf"), system(300) | {"type": "market"}],
    ids=["island", "optimal", "shared", "market"],
)
def test_spilled_energy_earns_nothing(grid, reward, per_mwh):
    env = scenario(grid, reward, {"type": "wind", "capacity_mw": 2000})
    assert earned(env, {}) == pytest.approx(4 * 300 * per_mwh)


def test_what_a_joint_grid_cannot_take_from_its_feeder_earns_nothing():
    grid = {"type": "joint", "transmission": {"max_load_ratio": 1 / 1530, "solver_mode": "pf"}}
    env = scenario(grid, "renewable_penetration", {"type": "wind", "capacity_mw": 9})
    _, reward, _, _, info = env.step({})
    assert reward == pytest.approx(1 + 0.9 * 3.715 + info["p_loss_MW"])


def test_unserved_power_earns_nothing_at_a_negative_price():
    env = scenario(island(), "battery_arbitrage", {"type": Heater}, price=-50)
    assert earned(env, {"d0": [1]}) == 0


def test_a_battery_behind_a_full_line_stores_only_what_its_own_bus_is_served():
    grid = system(1500, lost_load_price=1000)
    env = scenario(grid, "zero", BATTERY | {"bus_id": 4}, BATTERY | {"bus_id": 5})
    info = env.step({"d0": [-1], "d1": [-1]})[4]
    served = 1 - info["unserved_mw"] / (600 + 50)  # all that is shed is at bus 4
    stored_mwh = [env.resources[name].status()["stored_gain_mwh"] for name in ("d0", "d1")]
    assert stored_mwh == pytest.approx([0.95 * 50 * served, 0.95 * 50])
    assert served < 0.95


@pytest.mark.parametrize("reward", ["economic_dispatch", "unit_commitment"])
@pytest.mark.parametrize("mode", ["opf", "pf"])
@pytest.mark.parametrize("bus_id", [2, 4, 5])
def test_dispatch_gains_nothing_by_ending_empty_or_full(reward, mode, bus_id):
    idle, empty, full = (
        earned(
            scenario(system(solver_mode=mode), reward, BATTERY | {"bus_id": bus_id}), {"d0": [a]}
        )
        for a in (0, 0.3, -0.3)
    )
    assert max(empty, full) < idle


def test_dispatch_settles_at_the_marginal_cost_and_ends_the_episode():
    env = scenario(system(300), "economic_dispatch", BATTERY, steps=1)
    _, reward, terminated, _, _ = env.step({"d0": [-1]})
    assert (reward, terminated) == (pytest.approx(-10 * 350 + 10 * 0.95 * 50), True)
    assert scenario(system(), "economic_dispatch", steps=1).step({})[2:4] == (False, True)


@pytest.mark.parametrize(("bus_id", "marginal_loss"), [(1, 0), (2, 2 * 0.1 * 0.01)])
def test_a_feeder_settles_stored_energy_at_the_losses_of_delivering_it(bus_id, marginal_loss):
    """The losses of 0.01 pu through 0.1 pu are r P^2, with a slope of 2 r P."""
    grid = {"case": two_buses((0, 9, 0, 0), r_pu=0.1), "max_load_ratio": 1}
    env = scenario(grid, "network_loss", BATTERY | {"power_mw": 0.19, "bus_id": bus_id}, steps=1)
    _, reward, _, _, info = env.step({"d0": [1]})
    assert reward + info["p_loss_MW"] == pytest.approx(-marginal_loss * 0.2, rel=0.01, abs=1e-9)


def test_a_blackout_in_the_last_step_earns_no_settlement():
    env = make_task_env("battery_arbitrage", power_mw=4, capacity_mwh=16)
    _, reward, _, _, info = play(env, [[-0.04]] * 47 + [[-1]], seed=0)[-1]
    assert not info["pf_converged"]
    assert reward == pytest.approx(0.5 * info["price"] * env.resources["battery_0"].current_p_mw)


def test_in_a_blackout_one_device_s_sale_does_not_pay_another_s_bill():
    env = scenario({}, "battery_arbitrage", *[BATTERY | {"power_mw": 1}] * 2)
    env.load_scale = 100
    assert env.step({"d0": [1], "d1": [-1]})[1] == -40


def test_a_feeder_s_blackout_saves_a_joint_grid_s_dispatch_nothing():
    lit, dark = (scenario({"type": "joint"}, "economic_dispatch") for _ in range(2))
    dark.line_resistance_scale = 1000
    assert dark.step({})[1] < lit.step({})[1]


def test_an_island_s_load_includes_one_written_in_python():
    env = scenario(island(1), "island_cost", {"type": Heater}, {"type": "wind", "capacity_mw": 3})
    info = env.step({"d0": [1]})[4]
    assert (info["p_load_mw"], info["power_spill_mw"]) == pytest.approx((1.2, 1.8))


def test_flexible_loads_drop_no_more_than_a_feeder_draws():
    env = scenario({}, "zero", {"type": "flexload", "bus_id": 2})
    env.step({"d0": [1, 1]})
    assert env.resources["d0"].current_p_mw == pytest.approx(0.9 * 3.715)


def test_curtailed_sun_costs_its_price():
    def day(output):
        env = flat("marl_ders_benchmark")
        action = np.zeros(env.action_space.shape)
        action[8:, 0] = output
        env.reset(options={"day_id": 120})
        steps = [(env.step(action), env.resources["pv_0"].current_p_mw) for _ in range(48)]
        money = [
            (r + 0.5 * i["price"] * i["p_loss_MW"], i["price"] * p) for (_, r, *_, i), p in steps
        ]
        return np.sum(money, axis=0)

    (idle, sales_of_one), (curtailed, _) = day(1), day(-1)
    assert idle - curtailed == pytest.approx(4 * 0.5 * sales_of_one)
    assert sales_of_one > 50


@pytest.mark.parametrize("kind", [VehicleEnv, watched(VehicleEnv)])
def test_each_direction_of_a_vehicle_is_a_share_of_its_own_rating(kind):
    ratings = {"p_charge_max_kW": 7, "p_discharge_max_kW": 3, "soc_init": 0.5}
    actions = [[0.5], [-0.5], {"p_mw": 0.002}, None, [0.1]]
    car = kind(**ratings)
    car.reset()
    powers_kw = [1000 * car.step(action)[4]["current_p_mw"] for action in actions]
    assert powers_kw == pytest.approx([1.5, -3.5, 2, 0, 0.3])
    env = make_task_env({"resources": [{"type": kind, "bus_id": 2, **ratings}]})
    play(env, [[0.5]], seed=0)
    assert env.resources["vehicle_0"].current_p_mw == pytest.approx(0.0015)
    space = kind(normalize_actions=False, **ratings).action_space
    assert [space.low.item(), space.high.item()] == pytest.approx([-0.007, 0.003])


@pytest.mark.parametrize("kind", ["rule", "oracle"])
def test_the_baselines_charge_vehicles_whose_ratings_differ(kind):
    result = evaluate_task(kind, "marl_ev_v2g", 1, ev_charge_power_kw=4, ev_discharge_power_kw=11)
    assert result["cost_violation_rate"] == 0


@pytest.mark.parametrize("minutes", [5, 15])
def test_honest_bids_clear_at_ordinary_prices_at_short_steps(minutes):
    envs = make_task_vec("gencos_bidding", 4, "val", delta_t_minutes=minutes)
    steps = play(
        envs, [envs.action_space.low] * (1440 // minutes), options={"day_id": [0, 4, 8, 52]}
    )
    prices = np.array([step[4]["lmp"] for step in steps])
    assert 0 < prices.min() < prices.max() < 60


def test_a_load_that_ramps_can_follow_keeps_each_day_s_energy():
    hourly = np.random.default_rng(0).uniform(0.3, 1, 72)
    data = Profiles("2030-01-01", 60, system_load=hourly)

    def day_mw(**units):
        grid = TransGridEnv(data=data, delta_t_minutes=10, solver_mode="pf", units=units)
        return np.array([step[4]["total_load_mw"] for step in play(grid, [{}] * 144, day_id=1)])

    stepped, even = day_mw(), day_mw(ramp_mw_per_hour=600)
    assert even.sum() == pytest.approx(stepped.sum())
    assert np.abs(np.diff(even)).max() == pytest.approx(np.abs(np.diff(stepped)).max() / 6, rel=0.2)


def test_a_year_long_series_gives_each_day_its_own_values():
    year = np.arange(366 * 48) / (366 * 48)
    grid = DistGridEnv()
    sun = SolarEnv(1, cf_array=year, parent=grid, bus_id=2)
    site = DataCenterEnv(outdoor_temp_profile=40 * year, parent=grid, bus_id=2)
    play(grid, [{}] * 3, day_id=180)
    assert [sun.current_p_mw, site.status()["t_outdoor"] / 40] == pytest.approx([year[8642]] * 2)


def test_an_island_forecasts_a_year_long_series_on_its_own_day():
    year = np.arange(365 * 24) / (365 * 24)
    env = DCMicrogridEnv(delta_t_minutes=60, solar_profile=year)
    ahead = env.get_observation_fields().index("outlook/solar_forecast_t+2")
    assert env.reset(options={"day_id": 180})[0][ahead] == pytest.approx(year[180 * 24 + 2])


def test_a_day_s_series_keeps_to_the_time_of_day_after_a_late_start():
    grid = DistGridEnv(randomize_start_time=True)
    sun = SolarEnv(1, cf_array=np.arange(48) / 48, parent=grid, bus_id=2)
    info = grid.reset(seed=1)[1]
    grid.step()
    assert sun.current_p_mw == info["step_within_day"] / 48 > 0


def two_buses(*units, r_pu=0.0, x_pu=0.05):
    """Units of (p_min, p_max, price, fixed cost) at bus 1, and the load at bus 2."""
    bus = [
        [k, kind, load, 0, 0, 0, 1, 1, 0, 100, 1, 2, 0] for k, kind, load in [(1, 3, 0), (2, 1, 1)]
    ]
    gen = [[1, 0, 0, 999, -999, 1, 100, 1, high, low] for low, high, *_ in units]
    branch = [[1, 2, r_pu, x_pu, 0, 0, 0, 0, 0, 0, 1, -360, 360]]
    return Case("two buses", 100, bus, gen, branch, [[2, 0, 0, 2, *unit[2:]] for unit in units])


def serving(load_mw, case, **settings):
    ratio = load_mw / case.units.p_max.sum()
    return {"type": "transmission", "case": case, "max_load_ratio": ratio, **settings}


@pytest.mark.parametrize("wind_mw", [50, 99.99, 100])
def test_losses_cost_the_same_however_little_the_units_make(wind_mw):
    grid = serving(100, two_buses((0, 200, 20, 100), r_pu=0.045), physics="ac")
    info = scenario(grid, "economic_dispatch", {"type": "wind", "capacity_mw": wind_mw}).step({})[4]
    assert info["p_loss_MW"] > 4
    assert info["loss_cost"] == pytest.approx(20 * info["p_loss_MW"])


def test_a_collapse_costs_as_much_as_shedding_the_whole_load():
    grid = serving(100, two_buses((0, 200, 0, 0), x_pu=2), physics="ac")
    _, reward, _, _, info = scenario(grid, "economic_dispatch").step({})
    assert not info["pf_converged"]
    assert (info["unserved_mw"], reward) == pytest.approx((100, -100 * 1000))


def test_losses_beyond_the_units_capacity_are_a_shortfall():
    grid = serving(99, two_buses((0, 100, 20, 0), r_pu=0.045), physics="ac")
    info = scenario(grid, "economic_dispatch").step({})[4]
    assert info["cost_power_balance"] == pytest.approx(info["p_loss_MW"] - 1)
    assert not info["is_safe"]


@pytest.mark.parametrize("solver_mode", ["pf", "opf"])
@pytest.mark.parametrize("bus_id", [1, 2])
def test_load_that_is_dropped_into_a_surplus_anywhere_earns_nothing(solver_mode, bus_id):
    grid = serving(100, two_buses((150, 200, 20, 0)), solver_mode=solver_mode)
    load = {"type": "flexload", "bus_id": bus_id, "curtail_cap_mw": 40, "curtail_cost_per_mwh": 0}
    env = scenario(grid, "battery_arbitrage", load)
    assert env.step({"d0": [1, 0]})[1] == 0
    assert env.resources["d0"].current_p_mw == 40


def test_a_joint_grid_s_surplus_falls_on_a_feeder_that_still_imports():
    upstream = {"case": two_buses((150, 200, 20, 0)), "max_load_ratio": 0.5}
    grid = {"type": "joint", "transmission": upstream, "feeder_bus_id": 2}
    env = scenario(grid, "renewable_penetration", {"type": "wind", "bus_id": 6, "capacity_mw": 1})
    _, reward, _, _, info = env.step({})
    assert (reward, info["p_slack_MW"] > 0) == (0, True)


@pytest.mark.parametrize(("load_mw", "action"), [(110, 1), (90, -1)])
def test_a_store_cannot_move_the_price_that_it_is_settled_at(load_mw, action):
    grid = serving(load_mw, two_buses((0, 100, 15, 0), (0, 100, 30, 0)))
    battery = BATTERY | {"power_mw": 10.01, "eta_charge": 1, "eta_discharge": 1}
    idle, busy = (
        earned(scenario(grid, "economic_dispatch", battery), {"d0": [own]}) for own in (0, action)
    )
    assert busy == pytest.approx(idle - 4 * 0.01 * 15, abs=0.01)


def test_a_grid_without_losses_settles_none():
    assert earned(scenario(system(), "network_cost", BATTERY), {"d0": [-0.2]}) == 0


def test_a_store_of_one_s_own_ends_a_settled_episode():
    env = scenario(system(), "economic_dispatch", {"type": Tank, "rating_mw": 1}, steps=1)
    assert env.step({})[2:4] == (True, False)


@pytest.mark.parametrize("kind", [Heater, watched(SolarEnv)])
@pytest.mark.parametrize(
    ("grid", "reward"), [({}, "network_loss"), (system(), "economic_dispatch")]
)
def test_a_python_device_that_stores_nothing_leaves_the_episode_unsettled(kind, grid, reward):
    env = scenario(grid, reward, {"type": kind}, steps=1)
    observation, _, terminated, truncated, _ = env.step({})
    assert (terminated, truncated, "outlook" in observation) == (False, True, False)


def test_a_battery_market_counts_the_load_that_it_sheds():
    steps = play(CostBasedMarketEnv(max_load_ratio=3), [[0]] * 48, seed=0)
    shed_mw = sum(step[4]["unserved_mw"] for step in steps)
    assert sum(step[4]["cost"] for step in steps) == pytest.approx(shed_mw)
    assert shed_mw > 100


def test_wind_that_ramps_must_follow_moves_evenly():
    data = Profiles("2030-01-01", 60, system_load=np.ones(24), wind=[0] * 12 + [0.6] * 12)
    grid = TransGridEnv(data=data, delta_t_minutes=10, units={"ramp_mw_per_hour": 600})
    wind, outputs_mw = WindEnv(100, parent=grid, bus_id=2), []
    grid.reset(day_id=0)
    for _ in range(144):
        grid.step({})
        outputs_mw.append(wind.current_p_mw)
    assert (np.diff(outputs_mw).max(), sum(outputs_mw) / 6) == pytest.approx((10, 12 * 60))


def test_a_series_that_spans_the_grid_s_days_starts_on_the_first():
    june = np.arange(30 * 48) / (30 * 48)
    grid = DistGridEnv(start_date="2016-06-01", end_date="2016-06-30")
    sun = SolarEnv(1, cf_array=june, parent=grid, bus_id=2)
    play(grid, [{}] * 3, day_id=4)
    assert sun.current_p_mw == pytest.approx(june[4 * 48 + 2])
