import signal
import time

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.error import ResetNeeded

from ns_gym import update_functions as updates
from ns_gym.benchmark_algorithms import MCTS, PAMCTS
from ns_gym.schedulers import ContinuousScheduler, DiscreteScheduler
from ns_gym.wrappers import NSBridgeWrapper, NSClassicControlWrapper, NSFrozenLakeWrapper

STILL = updates.DistributionNoUpdate(ContinuousScheduler())


class Chain(gym.Env):
    """Any table as an env. Unless it promises to follow it, a search has to step its copies."""

    def __init__(self, table, follows_table):
        self.P, self.follows_table = table, follows_table
        self.observation_space = gym.spaces.Discrete(len(table) + 1)
        self.action_space = gym.spaces.Discrete(len(table[0]), start=min(table[0]))
        self.reset(seed=0)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = 0
        return 0, {}

    def step(self, action):
        remaining = self.np_random.random()
        for probability, self.s, reward, done in self.P[self.s][action]:  # noqa: B007, B020
            if (remaining := remaining - probability) < 0:
                break
        return self.s, reward, done, False, {}


both_paths = pytest.mark.parametrize("compiled", [True, False], ids=["table", "copies"])


def optimal_values(table, gamma, start):
    """Value iteration; gives the start's action values."""
    values = dict.fromkeys(table, 0.0)

    def action_values(state):
        return [
            sum(p * (r + (0 if done else gamma * values[entered])) for p, entered, r, done in fan)
            for fan in table[state].values()
        ]

    for _ in range(150):
        values = {state: max(action_values(state)) for state in table}
    return np.array(action_values(start))


def random_table(seed, n_states=4):
    rng = np.random.default_rng(seed)

    def fan():
        p, entered, reward = rng.dirichlet([1, 1]), rng.integers(n_states, size=2), rng.random(2)
        return [
            *zip(0.6 * p, entered.tolist(), reward, [False] * 2, strict=True),
            (0.4, 0, 0, True),
        ]

    return {state: {action: fan() for action in range(3)} for state in range(n_states)}


@pytest.mark.parametrize("seed", range(10))
def test_converges_to_value_iteration_on_random_mdps(seed):
    table = random_table(seed)
    optimal = optimal_values(table, 0.8, 0)
    action, values = MCTS(Chain(table, True), 0, d=30, m=300_000, c=1, gamma=0.8).search()
    assert action == optimal.argmax()
    assert values[action] == pytest.approx(optimal.max(), abs=0.03)


def test_converges_on_copies_as_on_the_table():
    def lead(table):
        return np.diff(np.sort(optimal_values(table, 0.8, 0)))[-1]

    # Copies are slower to play on, so this takes the MDP whose best action stands out most.
    table = max(map(random_table, range(10)), key=lead)
    optimal = optimal_values(table, 0.8, 0)
    action, values = MCTS(Chain(table, False), 0, d=30, m=4000, c=1, gamma=0.8).search()
    assert action == optimal.argmax()
    assert values[action] == pytest.approx(optimal.max(), abs=0.15)


@pytest.mark.parametrize("state", [9, 10, 13, 14])
def test_converges_on_the_slippery_lake(state):
    env = NSFrozenLakeWrapper(gym.make("FrozenLake-v1"), STILL, initial_prob_dist=[0.8, 0.1, 0.1])
    env.reset(seed=0)
    env.unwrapped.s = state
    action, _ = MCTS(env, state, d=30, m=100_000, c=1, gamma=0.8).search()
    assert action == optimal_values(env.unwrapped.P, 0.8, state).argmax()


@both_paths
def test_rewards_inside_the_tree_count_and_are_discounted_once(compiled):
    table = {0: {0: [(1, 1, 1, False)]}, 1: {0: [(1, 2, 10, False)]}, 2: {0: [(1, 2, 100, True)]}}
    for m in (1, 2, 50):
        assert MCTS(Chain(table, compiled), 0, d=5, m=m, c=1, gamma=0.5).search() == (0, [31])
    assert MCTS(Chain(table, compiled), 0, d=1, m=1, c=1, gamma=0.5).search() == (0, [6])


@both_paths
def test_fewer_simulations_than_actions_choose_among_those_tried(compiled):
    table = {0: {action: [(1, 0, -action, True)] for action in (3, 4, 5, 6)}}
    agent = MCTS(Chain(table, compiled), 0, d=5, m=1, c=1, gamma=1)
    results = [agent.search() for _ in range(40)]
    assert {action for action, _ in results} == {3, 4, 5, 6}
    assert all(values == [-action] * 4 for action, values in results)


@both_paths
def test_the_search_ends_where_the_time_limit_does(compiled):
    env = gym.wrappers.TimeLimit(Chain({0: {0: [(1, 0, 1, False)]}}, compiled), 5)
    env.reset()
    env.step(0)
    assert MCTS(env, 0, d=50, m=20, c=1, gamma=1).search()[1] == [4]


def test_the_table_is_not_used_where_it_is_not_the_whole_truth():
    class Mirrored(FrozenLakeEnv):
        def step(self, action):
            return super().step(2 - action if action % 2 == 0 else action)

    def best(env):
        state, _ = env.reset(seed=0)
        return MCTS(env, state, d=5, m=200, c=1, gamma=0.5).search()[0]

    def corridor(kind=FrozenLakeEnv):
        return kind(desc=["HSG"], is_slippery=False)

    turn = updates.DistributionStepWiseUpdate(DiscreteScheduler([0]), [[0, 1, 0]])
    assert best(corridor()) == best(NSFrozenLakeWrapper(corridor(), turn)) == 2
    assert best(corridor(Mirrored)) == 0
    assert best(gym.wrappers.TransformReward(corridor(), lambda reward: -reward)) != 2
    assert best(NSFrozenLakeWrapper(corridor(), turn, in_sim_change=True)) == 1


def test_kept_snapshots_give_the_values_that_replaying_gives():
    class Replayed(CartPoleEnv):
        def step(self, action):
            return super().step(action)

    def values(env):
        env.reset(seed=0)
        return np.mean([MCTS(env, None, 5, 12, 5, 0.9, seed).search()[1] for seed in range(60)], 0)

    def leaning(kind):
        env = gym.wrappers.TimeLimit(kind(), 9)
        env.unwrapped.theta_threshold_radians = 0.09
        return env

    assert values(leaning(CartPoleEnv)) == pytest.approx(values(leaning(Replayed)), abs=0.1)


def test_mcts_balances_a_pole_that_gets_heavier():
    growth = updates.IncrementUpdate(ContinuousScheduler(), 0.01)
    env = NSClassicControlWrapper(gym.make("CartPole-v1"), {"masspole": growth}, True, True)
    observation, _ = env.reset(seed=0)
    agent = MCTS(env, observation, d=30, m=20, c=20, gamma=0.99)
    for _ in range(80):
        observation, _, terminated, _, _ = env.step(agent.act(observation, env.get_planning_env()))
        assert not terminated


@pytest.mark.parametrize("in_sim_change", [False, True])
def test_the_reset_seed_fixes_the_search_and_the_search_disturbs_nothing(in_sim_change):
    def run(seed, searches):
        slip = {"initial_prob_dist": [0.6, 0.2, 0.2], "in_sim_change": in_sim_change}
        env = NSBridgeWrapper(gym.make("ns_gym/Bridge-v0"), STILL, **slip)
        env.reset(seed=seed)
        found = [MCTS(env, None, 10, 30, 1, 0.9).search() for _ in range(searches)]
        return found, env.unwrapped.s, env.np_random.random(), env.t

    assert run(0, 2) == run(0, 2)
    assert run(0, 2)[1:] == run(0, 0)[1:]
    assert len({str(found) for seed in (0, 1) for found in run(seed, 2)[0]}) == 4


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
@pytest.mark.parametrize(("d", "m"), [(10**9, 1), (1000, 10**7)])
def test_ctrl_c_stops_a_long_search(d, m):
    agent = MCTS(Chain({0: {0: [(1, 0, 1, False)]}}, True), 0, d, m, c=1, gamma=1)
    previous, started = (
        signal.signal(signal.SIGALRM, signal.default_int_handler),
        time.process_time(),
    )
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            agent.search()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert time.process_time() - started < 2  # a signal that waits for the end raises too


@pytest.mark.parametrize(
    ("env", "changes", "error", "cause"),
    [
        (gym.make("Pendulum-v1"), {}, ValueError, "Discrete"),
        (gym.make("CartPole-v1"), {}, ResetNeeded, "reset"),
        (FrozenLakeEnv(), {}, ResetNeeded, "reset"),
        (None, {}, TypeError, "env to plan on"),
        (None, {"m": 0}, ValueError, "m must"),
        (None, {"m": 10**12}, ValueError, "m must"),
        (None, {"d": -1}, ValueError, "d must"),
        (None, {"gamma": 1.5}, ValueError, "gamma"),
        (None, {"c": np.nan}, ValueError, "c must"),
        (Chain({0: dict.fromkeys(range(99))}, True), {"m": 10**7}, ValueError, "times actions"),
        (Chain({0: {0: []}}, True), {}, ValueError, "sum to 0"),
        (Chain({0: {0: [(np.nan, 0, 0, True)]}}, True), {}, ValueError, "probability"),
        (Chain({0: {0: [(1, 0, np.nan, True)]}}, False), {}, ValueError, "reward"),
        (Chain({0: {0: [(1, 9, 0, False)]}}, True), {}, KeyError, "9"),
    ],
)
def test_bad_arguments_are_refused(env, changes, error, cause):
    with pytest.raises(error, match=cause):
        MCTS(env, 0, **{"d": 5, "m": 5, "c": 1, "gamma": 0.9} | changes).search()


def bandit():
    return Chain({0: {action: [(1, 0, pay, True)] for action, pay in enumerate([10, 6, 0])}}, True)


def pamcts(alpha, **options):
    return PAMCTS(alpha, 30, 5, 0.9, 1.0, state_space_size=1, action_space_size=3, **options)


@pytest.mark.parametrize(
    ("alpha", "normalize", "best", "blend"),
    [
        (0, True, 0, [1, 0.6, 0]),
        (0.5, True, 1, [0.5, 0.675, 0.5]),
        (1, True, 2, [0, 0.75, 1]),
        (0.5, False, 0, [5, 4.5, 2]),
    ],
)
def test_pamcts_blends_learned_and_searched_values(alpha, normalize, best, blend):
    agent = pamcts(alpha, q_value_fn=lambda state, env: [[0, 3, 4]][state])
    observation = {"state": 0, "env_change": {}, "delta_change": {}, "relative_time": 0}
    action, values = agent.search(observation, bandit(), normalize)
    assert action == agent.act(0, bandit(), normalize) == best
    assert values == pytest.approx(blend)


@pytest.mark.parametrize(
    ("alpha", "options", "cause"),
    [
        (0.5, {}, "q_value_fn"),
        (0.5, {"DDQN_model": print, "DDQN_model_path": "weights.pt"}, "load_state_dict"),
        (2, {"q_value_fn": print}, "alpha"),
        (0.5, {"q_value_fn": lambda state, env: [1, 2]}, "3 finite numbers"),
        (0.5, {"q_value_fn": lambda state, env: [1, 2, np.nan]}, "3 finite numbers"),
    ],
)
def test_pamcts_refuses_bad_arguments(alpha, options, cause):
    with pytest.raises(ValueError, match=cause):
        pamcts(alpha, **options).act(0, bandit())


def test_the_taxi_drops_its_passenger_off():
    env = gym.envs.toy_text.TaxiEnv()
    env.reset(seed=0)
    env.s = env.encode(0, 0, 4, 0)  # at the destination, with the passenger on board
    assert MCTS(env, env.s, d=10, m=500, c=20, gamma=0.9).search()[0] == 5
