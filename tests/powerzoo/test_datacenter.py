"""The data center and the diesel generator, against hand calculations and independent models."""

import copy

import numpy as np
import pytest
from episodes import play, random_actions
from scipy.integrate import solve_ivp

from powerzoo import make_task_env, make_task_vec
from powerzoo.data import Profiles
from powerzoo.envs import DataCenterEnv, DieselResource

NEVER = {"arrival_interval_hours": 1e9}
NO_JOBS = {"train_cfg": NEVER, "finetune_cfg": NEVER}
STEADY = {"cpu_profile": [0.5], "outdoor_temp_profile": [30.0]}
FATES = ("jobs_finished", "jobs_running", "jobs_queued", "jobs_missed")
IT_MW = 0.5 + (200 * 1100 * 0.5 + 800 * 55) / 1e6  # with no jobs, in the steady conditions


def run(hours, action, minutes=15, seed=0, **settings):
    site = DataCenterEnv(delta_t_minutes=minutes, normalize_actions=False, **settings)
    site.reset(seed=seed)
    return [site.step(action)[4] for _ in range(hours * 60 // minutes)]


def total(steps, key):
    return sum(status[key] for status in steps)


@pytest.mark.parametrize("minutes", [5, 60, 1440])
def test_the_steady_zone_temperature_and_power_match_the_hand_calculation(minutes):
    last = run(96, [1, 1, 1 / 3], minutes, **NO_JOBS, **STEADY)[-1]
    t_zone = (1000 * IT_MW + 200 * 21 + 5 * 30) / 205
    cooling_mw = 0.2 * (t_zone - 21) / (5 * (1 - 0.04 * 10))
    assert last["t_zone"] == pytest.approx(t_zone, abs=1e-9)
    assert last["current_p_mw"] == pytest.approx(-1.05 * IT_MW - cooling_mw)
    assert last["pue"] == pytest.approx(1.05 + cooling_mw / IT_MW)


@pytest.mark.parametrize(
    ("start", "share", "settings"),
    [
        (22, 1.0, {}),  # warms through the set point
        (22, 1.0, {"h_wall": 0}),
        (40, 0.0, {"c_thermal": 5}),  # far too stiff for an Euler step
        (30, 1.0, {"air_heat_fraction": 0, "h_wall": 150, "outdoor_temp_profile": [5]}),  # falls
    ],
)
def test_the_zone_follows_its_differential_equation(start, share, settings):
    settings = {"c_thermal": 500, "h_wall": 5, "air_heat_fraction": 1, **STEADY, **settings}
    [outdoor] = settings["outdoor_temp_profile"]

    def rates(_, state):
        removed_kw = 200 * max(state[0] - 18 - 9 * share, 0)
        gained_kw = 1000 * IT_MW * settings["air_heat_fraction"]
        gained_kw += settings["h_wall"] * (outdoor - state[0])
        return (gained_kw - removed_kw) / settings["c_thermal"], removed_kw

    hours = np.arange(0, 9, 2)
    exact = solve_ivp(rates, (0, 8), [start, 0], t_eval=hours, rtol=1e-10, atol=1e-10).y
    steps = run(8, [0, 0, share], 120, t_initial=start, p_cool_min_mw=0, **NO_JOBS, **settings)
    assert [s["t_zone"] for s in steps] == pytest.approx(exact[0, 1:], abs=1e-6)
    removed_kwh = [2000 * s["p_cool_mw"] * s["cop"] for s in steps]
    assert removed_kwh == pytest.approx(np.diff(exact[1]), abs=1e-3)


@pytest.mark.parametrize("settings", [{}, {"max_jobs": 3}, {"n_gpus": 450}])
def test_every_job_is_finished_running_queued_or_missed(settings):
    site = DataCenterEnv(**settings)
    site.reset(seed=1)
    steps = [step[4] for step in play(site, random_actions(site.action_space, 400))]
    for status in steps:
        assert sum(status[fate] for fate in FATES) == status["jobs_arrived"]
        assert status["jobs_queued"] + status["jobs_running"] <= site.max_jobs
        assert status["gpu_util"] <= 1 + 1e-12
    assert total(steps, "cost_sla") == steps[-1]["jobs_missed"] > 0
    assert steps[-1]["jobs_finished"] > 50


def test_a_full_queue_misses_the_share_that_erlang_s_loss_formula_gives():
    jobs = {"arrival_interval_hours": 0.5, "gpu_range": (1, 1), "duration_range_hours": (0.5, 1.5)}
    last = run(24 * 500, [1, 1, 0], 1440, max_jobs=2, train_cfg=jobs, finetune_cfg=NEVER)[-1]
    assert last["jobs_arrived"] == pytest.approx(24_000, rel=0.02)
    assert last["jobs_missed"] / last["jobs_arrived"] == pytest.approx(2 / (1 + 2 + 2), abs=0.015)


def test_the_mean_power_is_that_of_the_offered_work():
    steps = run(24 * 400, [1, 1, 0], 1440, n_gpus=10_000, gpu_idle_w=0, infer_gpu_peak=0)
    gpus = 125 * 30 / 8 * 0.9 + 30 * 12.5 / 4 * 0.75
    assert total(steps, "p_it_mw") / 400 - 0.5 == pytest.approx(gpus * 1100e-6, rel=0.025)


def test_a_job_that_is_held_back_starts_when_its_laxity_runs_out():
    jobs = {"gpu_range": (1, 1), "duration_range_hours": (1, 1), "deadline_slack": 3}
    eager, held = (run(24, [r, r, 0], 60, train_cfg=jobs, finetune_cfg=NEVER) for r in (1, 0))
    assert [s["p_it_mw"] - e["p_it_mw"] for s, e in zip(held, eager, strict=True)] != [0] * 24
    assert [s["jobs_finished"] for s in held[2:]] == [s["jobs_finished"] for s in eager[:-2]]
    assert held[-1]["jobs_missed"] == 0


def test_a_class_keeps_to_its_share_while_no_job_is_urgent():
    patient = {"deadline_slack": 1000}
    steps = run(12, [0.3, 0, 0], train_cfg=patient, finetune_cfg=patient, max_jobs=200)
    assert 200 < max(s["train_gpus"] for s in steps) <= 300
    assert total(steps, "finetune_gpus") == 0


def test_the_job_with_the_least_laxity_starts_first():
    def always(gpus, slack):
        sizes = {"gpu_range": (gpus, gpus), "duration_range_hours": (1, 1)}
        return {"arrival_interval_hours": 0.1, "deadline_slack": slack, **sizes}

    for train_slack, running in ((50, (0, 60)), (10, (70, 0))):
        classes = {"train_cfg": always(70, train_slack), "finetune_cfg": always(60, 20)}
        site = DataCenterEnv(100, infer_gpu_peak=0, delta_t_minutes=30, **classes)
        site.reset(seed=0)
        status = play(site, [[-1, -1, 0], [-1, -1, 0], [1, 1, 0]])[-1][4]
        assert (status["train_gpus"], status["finetune_gpus"]) == running


def test_every_step_length_gives_the_same_jobs_and_energy():
    short, long = (run(240, [0.4, 0.1, 0.5], m, seed=3, **STEADY) for m in (5, 60))
    assert [short[-1][fate] for fate in FATES] == [long[-1][fate] for fate in FATES]
    assert short[-1]["jobs_missed"] > 0
    assert total(short, "p_it_mw") / 12 == pytest.approx(total(long, "p_it_mw"), rel=1e-12)
    assert total(short, "operating_cost") == pytest.approx(total(long, "operating_cost"))
    assert total(short, "p_dc_mw") / 12 == pytest.approx(total(long, "p_dc_mw"), rel=1e-3)


def test_dropped_work_is_paid_for():
    huge = {"gpu_range": (2000, 2000), "duration_range_hours": (2, 2)}
    steps = run(24, [1, 1, 0], train_cfg=huge, finetune_cfg=NEVER)
    assert total(steps, "operating_cost") == steps[-1]["jobs_missed"] * 2000 * 2 * 0.5 > 0


def test_what_is_left_out_of_an_action_is_a_half():
    halves = run(6, [0.5, 0.5, 0.5])
    assert run(6, None) == run(6, {"r_train": 0.5}) == halves
    assert run(6, {"cooling_setpoint": 1})[-1]["t_setpoint"] == 27
    site = DataCenterEnv()
    site.reset(seed=0)
    assert site.step([0, 0, -1])[4]["t_setpoint"] == 18


def test_deferring_work_or_cooling_earns_nothing_at_a_flat_price():
    data = Profiles("2030-01-01", 60, load=np.ones(240), price=np.full(240, 40.0))
    ideal = {"n_gpus": 9000, "cop_decay": 0, "h_wall": 0, "p_cool_min_mw": 0, "max_jobs": 200}
    env = make_task_env("dc_scheduling", data=data, **ideal)
    eager, lazy = (play(env, [[a, a, -a]] * 48, seed=0) for a in (1, -1))
    assert sum(s[1] for s in eager) == pytest.approx(sum(s[1] for s in lazy), rel=1e-9)
    assert sum(s[1] for s in eager[:-1]) < sum(s[1] for s in lazy[:-1]) - 20


def arrivals(env):
    site = env.resources["dc_0"]
    return [(env.step([1, 1, 0]), site.status()["jobs_arrived"])[1] for _ in range(30)]


def test_a_planning_copy_does_not_know_the_arrivals():
    env = make_task_env("dc_scheduling")
    play(env, [[1, 1, 0]] * 5, seed=0)
    twin, reseeded, forecasting = (copy.deepcopy(env) for _ in range(3))
    reseeded.grid.reseed(1)
    forecasting.grid.use_forecast = True
    real = arrivals(env)
    assert arrivals(twin) == real
    assert real not in (arrivals(reseeded), arrivals(forecasting))


def test_not_even_the_next_arrival_is_known_to_a_forecast():
    envs = make_task_vec("dc_microgrid", 500)
    has_arrival = []
    for use_forecast in (False, True):
        envs.set_attr("use_forecast", False)
        envs.reset(seed=0)
        envs.set_attr("use_forecast", use_forecast)
        observations = envs.step(np.zeros((500, 5)))[0]
        urgency = envs.get_observation_fields().index("grid/dc_0/queue_urgency")
        has_arrival.append(observations[:, urgency] < 1)
    assert np.mean(has_arrival) == pytest.approx(1 - np.exp(-4.5 / 12), abs=0.05)
    assert abs(np.corrcoef(has_arrival)[0, 1]) < 0.15


def test_two_data_centers_have_their_own_arrivals():
    site = {"type": "datacenter", "bus_id": 2}
    env = make_task_env({"resources": [site, site]})
    play(env, np.zeros((20, 6)), seed=0)
    one, other = (device.status() for device in env.resources.values())
    assert one["p_it_mw"] != other["p_it_mw"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"infer_gpu_peak": 1001}, "infer_gpu_peak"),
        ({"max_jobs": 10**6}, "10,000"),
        ({"train_cfg": {"arrival_interval": 8}}, "arrival_interval_hours"),
        ({"train_cfg": {"gpu_range": (9, 3)}}, "gpu_range of train_cfg"),
        ({"finetune_cfg": {"deadline_slack": 0.5}}, "deadline_slack of finetune_cfg"),
        ({"cpu_profile": [0.5, np.nan]}, r"cpu_profile\[1\]"),
    ],
)
def test_a_bad_argument_is_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        DataCenterEnv(**settings)


@pytest.mark.parametrize(("asked", "p_mw"), [(0.1, 0), (0.2, 0.6), (0.5, 1), (7, 2), (-1, 0)])
def test_a_diesel_is_off_or_above_its_minimum_load(asked, p_mw):
    diesel = DieselResource(2, 250, 0.7, p_min_norm=0.3, delta_t_minutes=20)
    diesel.reset()
    observation, reward, _, _, status = diesel.step([asked])
    assert status["current_p_mw"] == pytest.approx(p_mw)
    assert (reward, status["carbon_kg"]) == pytest.approx((-250 * p_mw / 3, 700 * p_mw / 3))
    assert observation["dg_margin_norm"] == pytest.approx(1 - p_mw / 2)
