import math
from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence

import powerzoo
from ns_gym import update_functions as updates
from ns_gym.schedulers import ContinuousScheduler, DiscreteScheduler
from ns_gym.wrappers import ConstraintViolationWarning, FlatObservation, NSPowerWrapper
from powerzoo.envs.resource import ResourceEnv
from powerzoo.wrappers import SafeRLWrapper

ONCE, ALWAYS = DiscreteScheduler([0]), ContinuousScheduler()
BATTERY = {"type": "battery", "bus_id": 6, "capacity_mwh": 2, "power_mw": 0.5}
# The one bundled feeder whose lines have ratings, with a device of each kind.
EVERYTHING = {
    "grid": {"type": "distribution", "case": "Case533mt_hi"},
    "resources": [
        BATTERY,
        {"type": "solar", "bus_id": 7, "capacity_mw": 0.2},
        {"type": "wind", "bus_id": 8, "capacity_mw": 0.2},
    ],
    "reward": {"type": "battery_arbitrage"},
}
TASKS = {name: name for name in powerzoo.list_public_tasks()} | {
    "everything": EVERYTHING,
    "AC transmission": {
        "grid": {"type": "transmission", "physics": "ac"},
        "resources": [BATTERY | {"bus_id": 2}],
    },
}


def make(task="battery_arbitrage"):
    return powerzoo.make_task_env(task, framework="gymnasium")


def wrap(functions, task="battery_arbitrage", **options):
    env = NSPowerWrapper(make(task), functions, **options)
    env.reset(seed=0)
    return env


def set_to(**values):
    return {name: updates.StepWiseUpdate(ONCE, [value]) for name, value in values.items()}


def outcomes(transitions):
    """What a learner gets from each step: the state, the reward, the ends and the costs."""
    return [
        (o["state"] if isinstance(o, dict) else o, float(r), *ends, info["constraint_costs"])
        for o, r, *ends, info in transitions
    ]


def same(first, second):
    return data_equivalence(outcomes(first), outcomes(second), exact=True)


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_each_tunable_acts_until_the_reset_and_only_on_its_own_env(task, roll):
    def episode(env):
        env.reset(seed=0)
        return roll(env, 30)

    base = make(task)
    stock = episode(base)
    offered = NSPowerWrapper(deepcopy(base), {}).tunables
    still = NSPowerWrapper(deepcopy(base), dict.fromkeys(offered, updates.NoUpdate(ALWAYS)))
    assert same(episode(still), stock)
    assert offered
    for name in offered:
        factor = {"line_rating_scale": 0.1, "line_resistance_scale": 5, "load_scale": 3}.get(
            name, 0.9
        )
        env = NSPowerWrapper(deepcopy(base), {name: updates.GeometricProgression(ONCE, factor)})
        assert not same(episode(env), stock), name
        assert same(episode(base), stock), name
        assert same(episode(env.freeze()), stock), name


def test_a_task_offers_only_what_it_has():
    assert len(wrap({}, EVERYTHING).tunables) == 9
    assert list(wrap({}, "marl_opf").tunables) == ["load_scale", "line_rating_scale"]
    with pytest.raises(ValueError, match=r"'solar_scale'.*Known: load_scale, price_scale, slack"):
        wrap(set_to(solar_scale=2))
    with pytest.raises(ValueError, match="battery_efficiency"):
        wrap(
            set_to(battery_efficiency=0.5),
            {"grid": {"type": "distribution"}, "resources": [EVERYTHING["resources"][1]]},
        )


def test_the_ranges_are_those_that_the_grid_takes():
    for name, tunable in wrap({}, EVERYTHING).tunables.items():
        allowed = tunable.constraint
        for value in (allowed.high, allowed.low + 1e-9 * allowed.open_low):
            env = wrap(set_to(**{name: value}), EVERYTHING)
            observation = env.step(env.action_space.high)[0]
            assert env.current_params[name] == pytest.approx(value)
            assert observation in env.observation_space
        with pytest.warns(ConstraintViolationWarning, match=name):
            wrap(set_to(**{name: 1.001 * allowed.high}), EVERYTHING).step(env.action_space.high)


def test_scales_act_in_proportion():
    base, env = make(), wrap(set_to(load_scale=1.2, price_scale=3, battery_capacity_scale=0.5))
    base.reset(seed=0)
    (_, stock_reward, *_, stock), (_, reward, *_, info) = base.step([0.2]), env.step([0.2])
    assert (reward, info["load_ratio"]) == pytest.approx(
        (3 * stock_reward, 1.2 * stock["load_ratio"])
    )
    [stock_battery], [battery] = (each.unwrapped.resources.values() for each in (base, env))
    assert 0.5 - battery.soc == pytest.approx(2 * (0.5 - stock_battery.soc))


def test_unlike_batteries_keep_their_proportions():
    pair = [BATTERY | {"efficiency": 0.6}, BATTERY | {"eta_charge": 1.0, "eta_discharge": 0.8}]
    env = wrap(
        set_to(battery_efficiency=0.4), {"grid": {"type": "distribution"}, "resources": pair}
    )
    batteries = env.unwrapped.resources.values()
    assert env.initial_params == {"battery_efficiency": 0.8}
    env.step([0, 0])
    assert [b.eta_charge * b.eta_discharge for b in batteries] == pytest.approx([0.3, 0.4])
    env.reset()
    assert [b.eta_charge for b in batteries] == [math.sqrt(0.6), 1.0]


def test_a_planning_env_runs_on_forecasts_and_a_deep_copy_on_the_real_series():
    def series(env):
        solar = env.unwrapped.resources["solar_0"]
        steps = (env.step(env.action_space.high)[4]["load_ratio"] for _ in range(30))
        return np.transpose([(load, solar.available_cf) for load in steps])

    env = wrap({}, EVERYTHING)
    planning, oracle = env.get_planning_env(), deepcopy(env)
    forecast, of_copy, real = series(deepcopy(planning)), series(planning), series(env)
    assert np.array_equal(series(oracle), real)
    assert np.array_equal(forecast, of_copy)
    for foreseen, actual in zip(forecast, real, strict=True):
        assert not np.allclose(foreseen, actual, rtol=0.01)
        assert np.corrcoef(foreseen, actual)[0, 1] > 0.5


def test_a_copy_does_not_know_when_the_cars_will_come_and_go(roll):
    env = wrap({}, "marl_ev_v2g")
    assert not same(roll(deepcopy(env), 45), roll(env, 45))


def test_a_copy_does_not_know_the_draws_of_a_users_own_resource():
    class Gusts(ResourceEnv):
        def __init__(self):
            super().__init__(bus_id=6)
            self.rng = np.random.default_rng(0)

        def step(self, action=None):
            self.current_p_mw = 0.1 * self.rng.random()

        def status(self):
            return {"current_p_mw": self.current_p_mw}

    base = powerzoo.PowerEnv({"grid": {"type": "distribution"}, "resources": [Gusts()]})
    env = NSPowerWrapper(base, set_to(load_scale=1.1))
    env.reset(seed=0)
    envs = [env.get_planning_env(), env]
    for each in envs:
        each.step({})
    foreseen, real = (next(iter(each.unwrapped.resources.values())).current_p_mw for each in envs)
    assert foreseen != real == 0.1 * np.random.default_rng(0).random()


def test_a_step_past_the_end_moves_nothing():
    env = wrap({"load_scale": updates.IncrementUpdate(ALWAYS, 0.001)})
    while not env.step([0])[2]:
        pass
    with pytest.raises(ResetNeeded):
        env.step([0])
    assert env.current_params["load_scale"] == pytest.approx(1.048)


def test_a_team_has_a_flat_view_and_no_other_interface_is_taken():
    env = FlatObservation(wrap(set_to(load_scale=1.1), "marl_der_arbitrage"))
    assert env.step(env.action_space.sample())[0] in env.observation_space
    with pytest.raises(TypeError, match="PowerZoo/<task>-v0"):
        NSPowerWrapper(powerzoo.make_task_env("marl_der_arbitrage", framework="pettingzoo"), {})
    assert gym.make("PowerZoo/marl_der_arbitrage-v0").action_space == env.action_space


def test_a_safety_wrapper_goes_outside_and_the_errors_say_so():
    def task():
        return gym.make("PowerZoo/battery_arbitrage-v0")

    with pytest.raises(TypeError, match="goes outside"):
        NSPowerWrapper(SafeRLWrapper(task()), {})
    with pytest.raises(TypeError, match="FlatObservation"):
        SafeRLWrapper(NSPowerWrapper(task(), {}))
    env = SafeRLWrapper(FlatObservation(NSPowerWrapper(task(), {})))
    env.reset(seed=0)
    _, _, cost, _, _, info = env.step([-1.0])
    assert cost == info["cost"]


def test_a_resource_of_ones_own_is_no_battery_for_having_a_capacity_scale():
    class Tank(ResourceEnv):
        capacity_scale = 1.0

        def step(self, action):
            pass

    env = NSPowerWrapper(powerzoo.make_task_env({"resources": [{"type": Tank, "bus_id": 2}]}), {})
    assert "load_scale" in env.tunables
    assert "battery_capacity_scale" not in env.tunables
