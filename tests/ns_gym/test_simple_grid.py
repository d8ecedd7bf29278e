import gymnasium as gym
import pytest

from gym_simplegrid import SimpleGridEnv, generate_random_map
from ns_gym.benchmark_algorithms import MCTS, RATS
from ns_gym.evaluate import PAMCTS_Bound
from ns_gym.schedulers import DiscreteScheduler
from ns_gym.update_functions import StepWiseUpdate
from ns_gym.wrappers import ConstraintViolationWarning, NSSimpleGridWrapper


def slipping(slip, rows=("000", "000", "000"), **options):
    """A grid that gets the slip at its first step."""
    base = SimpleGridEnv(rows, **{"start_loc": 4, "goal_loc": 0} | options)
    function = StepWiseUpdate(DiscreteScheduler([0]), [slip])
    env = NSSimpleGridWrapper(base, {"slip_probability": function}, True, True)
    env.reset(seed=0)
    return env


def test_moves_slip_as_often_as_the_new_value_says():
    env, slips = slipping(0.3), 0
    for _ in range(2000):
        assert env.unwrapped.slip_probability == 0
        slips += env.step(1)[0]["state"] != 7
        env.reset()
    assert slips / 2000 == pytest.approx(0.3, abs=0.04)


def test_the_table_follows_the_slip():
    env = slipping(0.3)
    before = env.get_planning_env()
    env.step(1)
    assert PAMCTS_Bound()(before, env.get_planning_env()) == pytest.approx(0.3)


def test_a_slip_above_one_is_dropped():
    with pytest.warns(ConstraintViolationWarning, match="at least 0 and at most 1"):
        slipping(1.1).step(0)


@pytest.mark.parametrize("start", [2, 6, 8])
def test_mcts_finds_an_action_that_value_iteration_finds_best(start):
    env = slipping(0, ["000", "010", "000"], start_loc=start, slip_probability=0.1)
    optimal = env.unwrapped.P.solve(gamma=0.8).q_values[start]
    action, _ = MCTS(env.get_planning_env(), start, d=20, m=50_000, c=2, gamma=0.8).search()
    assert optimal[action] == pytest.approx(optimal.max())


def test_mcts_sees_the_grids_own_step_limit():
    env = slipping(0, ["0000"], start_loc=3, max_steps=2)
    assert max(MCTS(env, 3, d=9, m=500, c=1, gamma=1).search()[1]) <= 0


def test_mcts_reads_only_the_rows_that_it_reaches():
    env = gym.make("SimpleGrid-v0", obstacle_map=generate_random_map(1000, 1000, seed=0))
    state, _ = env.reset(seed=0)
    assert env.step(MCTS(env, state, d=0, m=100, c=1, gamma=0.9).search()[0])[1] >= 0


def test_rats_fears_slips_that_cannot_happen_yet():
    env = slipping(0, ["000"], start_loc=2)
    values = [RATS(env.action_space, 1, 2, L_p).action_values(env)[2] for L_p in (0, 0.1)]
    assert values == pytest.approx([1, 0.9 - 0.1])


def test_mcts_follows_a_reward_that_depends_on_the_past():
    class Coins(SimpleGridEnv):
        """The cell to the left pays, but only once."""

        collected = False

        def get_reward(self, x, y):
            if y == 0 and not self.collected:
                self.collected = True
                return 1.0
            return 0.0

    env = Coins(["000"], start_loc=1, goal_loc=2)
    state, _ = env.reset(seed=0)
    values = MCTS(env, state, d=10, m=200, c=1, gamma=1).search()[1]
    assert values[2:] == [1, 0]
    assert not env.collected
