"""Users' own envs and update functions, and the rules of seeding."""

import random
import sys
from collections import deque
from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
from numpy.random import SeedSequence

from ns_gym import update_functions as updates
from ns_gym.base import UpdateFn
from ns_gym.schedulers import ContinuousScheduler, MemorylessScheduler, RandomScheduler
from ns_gym.wrappers import (
    ConstraintViolationWarning,
    DriftWrapper,
    FlatObservation,
    Range,
    Tunable,
)

ALWAYS = ContinuousScheduler()


class Sail(gym.Env):
    """Pays wind plus tide. Its action space is one that the wrapper cannot check beforehand."""

    observation_space = gym.spaces.Discrete(3, start=5)
    action_space = gym.spaces.Text(4)

    def __init__(self):
        self.wind, self.tide, self.heading = 1.0, 0.0, np.zeros(2)
        self.dice = {"spare": random.Random(0)}

    def reset(self, *, seed=None, options=None):
        if options:
            raise ValueError("no options")
        super().reset(seed=seed)
        return 6, {}

    def step(self, action):
        if action != "go":
            raise ValueError("no such order")
        return 7, self.wind + self.tide, False, False, {}


TUNABLES = {
    "wind": Tunable.attribute("wind", Range(-100, 100)),
    "tide": Tunable(lambda env: env.tide, lambda env, value: setattr(env, "tide", value)),
    "heading": Tunable.attribute("heading"),
}


def sail(functions, *flags, **options):
    return DriftWrapper(Sail(), functions, *flags, tunables=TUNABLES, **options)


def pay(env, steps=30, seed=None):
    env.reset(seed=seed)
    return [float(env.step("go")[1]) for _ in range(steps)]


def test_a_step_is_taken_under_the_new_values():
    env = sail({"wind": updates.DeterministicTrend(ALWAYS, 1)})
    assert pay(env, 4) == [1, 2, 4, 7]
    assert env.get_default_params()["wind"] == 1


def test_a_subclass_can_declare_the_tunables():
    class Sailing(DriftWrapper):
        def declare_tunables(self):
            return TUNABLES

    assert pay(Sailing(Sail(), {"tide": updates.IncrementUpdate(ALWAYS, 1)}), 2) == [2, 3]


def test_an_array_drifts_and_is_restored():
    class Turn(UpdateFn):
        def _update(self, param, t):
            param += 1
            return param

        def _get_delta_change(self, param, updated_param, t):
            return np.abs(updated_param - param).sum()

    env = sail({"heading": Turn(ALWAYS)}, True, True)
    for _ in range(2):
        pay(env, 2)
        assert env.step("go")[1].delta_change == 2
        assert env.unwrapped.heading.tolist() == [3, 3]


@pytest.mark.parametrize(("name", "value"), [("wind", 101), ("tide", np.inf), ("tide", np.nan)])
def test_a_value_that_is_not_allowed_is_dropped_with_a_warning(name, value):
    class Jump(UpdateFn):
        def _update(self, param, t):
            return value

    env = sail({name: Jump(ALWAYS)}, True, True)
    env.reset()
    with pytest.warns(ConstraintViolationWarning, match=name) as caught:
        observation, reward, *_, info = env.step("go")
    assert caught[0].filename == __file__
    assert reward == 1
    assert observation["env_change"] == info["Ground Truth Delta Change"] == {name: 0}


def test_an_error_in_the_base_env_leaves_the_run_as_it_was():
    env = sail({"wind": updates.RandomWalk(ALWAYS)})
    expected = pay(env, 3, seed=0)
    assert pay(env, 1, seed=0) == expected[:1]
    with pytest.raises(ValueError, match="no such order"):
        env.step("stop")
    with pytest.raises(ValueError, match="no options"):
        env.reset(options={"port": 1})
    assert (env.unwrapped.wind, env.t) == (expected[0], 1)
    assert [env.step("go")[1] for _ in range(2)] == expected[1:]


def test_an_error_in_one_function_does_not_move_another_on():
    class Stalling(UpdateFn):
        def _update(self, param, t):
            if self.scheduler.start == t == 0:
                self.scheduler.start = 1
                raise ArithmeticError("stalled")
            return param

    env = sail({"wind": updates.StepWiseUpdate(ALWAYS, [10, 20]), "tide": Stalling(ALWAYS)})
    env.reset()
    with pytest.raises(ArithmeticError):
        env.step("go")
    assert [env.step("go")[1] for _ in range(2)] == [10, 20]


def test_an_interrupt_on_any_line_leaves_a_whole_step_or_asks_for_a_reset():
    def interrupt_at(countdown):
        def trace(frame, event, argument):
            if event == "line" and next(countdown, None) == 0:
                raise KeyboardInterrupt
            return trace

        return trace

    env = sail({"wind": updates.StepWiseUpdate(ALWAYS, [10, 20, 30])})
    outcomes, tracer = set(), sys.gettrace()
    for line in range(100):
        env.reset(seed=0)
        try:
            sys.settrace(interrupt_at(iter(range(line, -1, -1))))
            env.step("go")
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(tracer)
        try:
            outcomes.add((env.unwrapped.wind, env.t, float(env.step("go")[1])))
        except gym.error.ResetNeeded:
            outcomes.add(None)
    assert outcomes == {(1, 0, 10), None, (10, 1, 20)}


@pytest.mark.parametrize("seed", [None, 5])
def test_envs_share_the_draws_of_a_users_function_only_if_it_has_a_seed(seed):
    class Gust(UpdateFn):
        def __init__(self):
            super().__init__(ALWAYS)
            self.rng = np.random.default_rng(seed)

        def _update(self, param, t):
            return self.rng.random()

    gust = Gust()
    assert (pay(sail({"wind": gust})) == pay(sail({"wind": gust}))) == (seed is not None)


def test_the_spaces_are_float32_and_hold_a_change_of_any_size():
    env = sail({"tide": updates.CyclicUpdate(ALWAYS, [1e200, 0.1])}, True, True)
    sizes, time = (env.observation_space[key] for key in ("delta_change", "relative_time"))
    assert sizes["tide"] == gym.spaces.Box(-np.inf, np.inf, (), np.float32)
    assert time == gym.spaces.Box(0, np.inf, (), np.float32)
    assert [x in time for x in (3, 0.1, -1, np.nan, [1], "1")] == [True, True] + [False] * 4
    env.reset()
    for sign in (1, -1):
        observation, *_, info = env.step("go")
        assert observation["delta_change"] in sizes
        assert np.float32(observation["delta_change"]["tide"]) == sign * np.finfo(np.float32).max
        assert info["Ground Truth Delta Change"] == {"tide": sign * 1e200}


def test_one_function_on_two_parameters_keeps_two_cursors():
    steps = updates.StepWiseUpdate(ALWAYS, [10, 20])
    env = sail({"wind": steps, "tide": steps})
    assert pay(env, 2) == pay(env, 2) == [20, 40]


def test_persistent_params_keep_the_cursor():
    env = sail({"wind": updates.StepWiseUpdate(ALWAYS, [10, 20, 30])}, persistent_params=True)
    assert pay(env, 2) + pay(env, 1) == [10, 20, 30]


def test_function_i_gets_child_i_of_the_seed_and_then_runs_on():
    env = sail({"tide": updates.NoUpdate(ALWAYS), "wind": updates.RandomWalk(ALWAYS, seed=99)})
    noise = np.random.default_rng(SeedSequence(4).spawn(2)[1]).standard_normal(6)
    assert pay(env, 3, seed=4) == pytest.approx(1 + noise[:3].cumsum())
    assert pay(env, 3) == pytest.approx(1 + noise[3:].cumsum())


@pytest.mark.parametrize("kind", [RandomScheduler, MemorylessScheduler])
def test_random_schedulers_follow_the_seed_and_do_not_repeat(kind):
    env = sail({"wind": updates.IncrementUpdate(kind(0.5, seed=1), 1)})
    first, second = pay(env, seed=0), pay(env)
    assert first != second
    assert first != pay(env, seed=1)
    assert (pay(env, seed=0), pay(env)) == (first, second)


def test_without_a_reset_seed_only_a_functions_own_seed_makes_envs_agree():
    seeded, unseeded = updates.RandomWalk(ALWAYS, seed=1), updates.RandomWalk(ALWAYS)
    assert pay(sail({"wind": seeded})) == pay(sail({"wind": seeded}))
    assert pay(sail({"wind": unseeded})) != pay(sail({"wind": unseeded}))


def test_a_users_function_is_seeded_rewound_and_forked_with_no_code_for_it():
    class Mixture(UpdateFn):
        def __init__(self, scheduler):
            super().__init__(scheduler)
            self.parts, self.history, self.seed = [updates.RandomWalk(ALWAYS)], [], 5

        def _update(self, param, t):
            self.history.append(t)
            return self.parts[0](len(self.history), t)[0]

    env = sail({"wind": Mixture(ALWAYS)}, in_sim_change=True)
    assert pay(env, seed=0) == pay(env, seed=0) != pay(env)
    assert deepcopy(env).step("go")[1] != env.step("go")[1]


def test_a_copy_does_not_share_or_repeat_any_generator_of_the_env():
    env = sail({})
    env.reset(seed=0)
    twin = env.get_planning_env()
    assert twin.unwrapped.dice["spare"].random() != random.Random(0).random()
    assert env.unwrapped.dice["spare"].random() == random.Random(0).random()


class Boxed:
    """Copied by the usual protocol, since it has slots."""

    __slots__ = ("rng",)

    def __init__(self, rng):
        self.rng = rng


@pytest.mark.parametrize(
    ("build", "draw"),
    [
        (lambda: gym.spaces.Box(0, 1, seed=0), lambda space: space.sample().item()),
        (
            lambda: gym.spaces.Dict(gust=gym.spaces.Box(0, 1, seed=0)),
            lambda space: space.sample()["gust"].item(),
        ),
        (lambda: Boxed(np.random.default_rng(0)), lambda boxed: boxed.rng.random()),
        (lambda: Boxed(random.Random(0)), lambda boxed: boxed.rng.random()),
        (lambda: deque([np.random.RandomState(0)]), lambda queue: queue[0].random()),
    ],
)
def test_nor_of_its_spaces_and_objects(build, draw):
    env, upcoming = sail({}), draw(build())
    env.unwrapped.weather = build()
    env.reset(seed=0)
    foreseen = [draw(env.get_planning_env().unwrapped.weather) for _ in range(2)]
    assert len({*foreseen, upcoming}) == 3
    assert draw(env.unwrapped.weather) == upcoming


@pytest.mark.parametrize("persistent_params", [False, True])
def test_the_seed_reaches_what_a_function_holds_in_containers(persistent_params):
    class Weather(UpdateFn):
        def __init__(self, scheduler):
            super().__init__(scheduler)
            self.parts = {"walks": [updates.RandomWalk(ALWAYS)]}
            self.dice = (np.random.default_rng(), random.Random())

        def _update(self, param, t):
            return self.parts["walks"][0](0.0, t)[0] + sum(die.random() for die in self.dice)

    first, second = (
        sail({"wind": Weather(ALWAYS)}, persistent_params=persistent_params) for _ in range(2)
    )
    assert pay(first, seed=3) == pay(second, seed=3) != pay(second, seed=4)


def test_an_array_drifts_under_a_stock_function_and_keeps_its_range():
    tunables = {"heading": Tunable.attribute("heading", Range(-3, 3))}
    turn = {"heading": updates.IncrementUpdate(ALWAYS, -1)}
    boat = Sail()
    boat.heading[1] = -1
    env = DriftWrapper(boat, turn, True, True, tunables=tunables)
    env.reset()
    assert [env.step("go")[0]["delta_change"] for _ in range(2)] == [{"heading": 2}] * 2
    with pytest.warns(ConstraintViolationWarning, match="at least -3"):
        env.step("go")
    assert env.unwrapped.heading.tolist() == [-2, -3]


def test_the_flat_view_is_state_flags_deltas_and_time():
    functions = {"wind": updates.IncrementUpdate(ALWAYS, -2), "tide": updates.NoUpdate(ALWAYS)}
    env = FlatObservation(sail(functions, True, True))
    assert env.reset()[0].tolist() == [0, 1, 0, 0, 0, 0, 0, 0]
    assert env.step("go")[0].tolist() == pytest.approx([0, 0, 1, 1, 1, -2, 0, np.log(2)])


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda: DriftWrapper("Sail", {}), TypeError, "Gymnasium env"),
        (lambda: DriftWrapper(sail({}), {}), ValueError, "already drifts"),
        (lambda: DriftWrapper(Sail(), {}, tunables={"wind": 3}), TypeError, "Tunable"),
        (lambda: DriftWrapper(Sail(), {}, tunables=["wind"]), TypeError, "tunables"),
        (lambda: sail([]), TypeError, "map names"),
        (lambda: sail({"Wind": updates.NoUpdate(ALWAYS)}), ValueError, "mean 'wind'"),
        (lambda: sail({"wind": updates.NoUpdate}), TypeError, "instance"),
        (lambda: sail({"wind": updates.UniformDrift(ALWAYS, 0.1)}), TypeError, "UniformDrift"),
        (lambda: sail({}, False, True), ValueError, "needs change_notification"),
        (lambda: sail({}, "yes"), TypeError, "True or False"),
        (lambda: Tunable("wind", None), TypeError, "get must be callable"),
        (lambda: Range(2, 1), ValueError, "empty"),
        (lambda: FlatObservation(Sail()), TypeError, "drifting env"),
    ],
)
def test_bad_arguments_are_refused(build, error, cause):
    with pytest.raises(error, match=cause):
        build()
