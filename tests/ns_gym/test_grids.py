from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from gymnasium.error import ResetNeeded

from ns_gym import update_functions as updates
from ns_gym.benchmark_algorithms import RATS
from ns_gym.envs import Bridge
from ns_gym.schedulers import ContinuousScheduler, DiscreteScheduler
from ns_gym.wrappers import NSBridgeWrapper, NSCliffWalkingWrapper, NSFrozenLakeWrapper

ALWAYS = ContinuousScheduler()
STILL = updates.DistributionNoUpdate(ALWAYS)


def becomes(probabilities, t=0):
    return updates.DistributionStepWiseUpdate(DiscreteScheduler([t]), [probabilities])


def lake(function=STILL, **options):
    return NSFrozenLakeWrapper(gym.make("FrozenLake-v1"), function, **options)


def cliff(function=STILL, **options):
    return NSCliffWalkingWrapper(gym.make("CliffWalking-v1"), function, **options)


def bridge(functions=STILL, **options):
    return NSBridgeWrapper(gym.make("ns_gym/Bridge-v0"), functions, **options)


def test_the_lakes_table_is_gymnasiums_on_any_map():
    options = {"desc": [row + "F" for row in generate_random_map(6, seed=0)], "success_rate": 0.5}
    options["reward_schedule"] = (3, -2, -1)
    base = gym.make("FrozenLake-v1", **options)
    expected = base.unwrapped.P
    table = NSFrozenLakeWrapper(base, STILL, initial_prob_dist=[0.5, 0.25, 0.25]).unwrapped.P
    assert len(table) == len(expected) == 42
    for state, row in table.items():
        for action, outcomes in row.items():
            assert Counter(outcomes) == Counter(expected[state][action])


def test_the_cliffs_table_is_gymnasiums_but_for_the_goal():
    expected = gym.make("CliffWalking-v1").unwrapped.P
    table = cliff(modified_rewards={"G": -1}).unwrapped.P
    for state in range(48):
        assert {a: outcomes[:1] for a, outcomes in table[state].items()} == expected[state]
    assert cliff().unwrapped.P[35][2][0] == (1, 47, 0, True)


@pytest.mark.parametrize(
    ("make", "slip", "start", "action", "entered"),
    [
        (lake, [0.5, 0.3, 0.2], 9, 1, [13, 10, 8]),
        (cliff, [0.4, 0.3, 0.2, 0.1], 13, 0, [1, 14, 12, 25]),
        (bridge, [0.5, 0.3, 0.2], 20, 2, [21, 12, 28]),
    ],
)
def test_actions_slip_as_the_new_probabilities_say(make, slip, start, action, entered):
    env, counts = make(becomes(slip)), Counter()
    env.reset(seed=0)
    for _ in range(2000):
        env.unwrapped.s = start
        observation, *_, info = env.step(action)
        assert info["prob"] == slip[entered.index(observation["state"])]
        counts[observation["state"]] += 1
    assert [counts[state] / 2000 for state in entered] == pytest.approx(slip, abs=0.04)


@pytest.mark.parametrize(("make", "slip"), [(lake, [0, 1, 0]), (cliff, [0, 1, 0, 0])])
def test_a_new_episode_runs_on_the_initial_table_before_any_update(make, slip):
    env = make(becomes(slip, t=1))
    for _ in range(2):
        env.reset()
        assert env.unwrapped.P[0][0][0][0] == 1
        assert env.step(0)[4]["transition_prob"] == env.initial_prob_dist
        assert env.get_planning_env().step(0)[4]["transition_prob"] == env.initial_prob_dist
        assert env.step(0)[4]["transition_prob"] == env.transition_prob == slip


def test_the_lake_takes_a_bare_function_and_is_slippery():
    assert lake(is_slippery=False).transition_prob == [1, 0, 0]
    assert lake(is_slippery=True).transition_prob == [1 / 3] * 3


def test_modified_rewards_are_paid_by_the_letter_entered():
    rewards = {"S": 1, "F": 2, "H": 3, "G": 4}
    table = lake(modified_rewards=rewards).unwrapped.P
    assert [table[s][a][0][2] for s, a in ((1, 0), (0, 2), (1, 1), (14, 2))] == [1, 2, 3, 4]
    assert table[5][0] == [(1.0, 5, 0, True)]
    table = bridge(modified_rewards=rewards).transition_matrix
    assert [table[s][a][0][2] for s, a in ((21, 0), (20, 2), (21, 1), (22, 2))] == [1, 2, 3, 4]


def test_the_table_cannot_be_edited_in_vain():
    table = lake().unwrapped.P
    with pytest.raises(TypeError):
        table[0][0] = []
    assert [key in table for key in (15, 16, -1, "0")] == [True, False, False, False]


def test_each_half_of_the_bridge_has_its_own_slip():
    left, right, later = [0.8, 0.1, 0.1], [0.6, 0.2, 0.2], [0.0, 0.5, 0.5]
    env = bridge({"P_left": becomes(later)}, initial_prob_dist=(left, right))

    def slips():
        return [[outcome[0] for outcome in env.transition_matrix[s][0]] for s in (19, 20)]

    env.reset(seed=0)
    assert slips() == [left, right]
    env.step(0)
    assert slips() == [env.unwrapped.P_left, env.unwrapped.P_right] == [later, right]
    assert gym.make(env.spec).unwrapped.P_right == right
    env = bridge({"P_right": becomes(later)})
    env.reset(seed=0)
    env.step(0)
    assert slips() == [[1, 0, 0], later]


def test_the_bridge_by_itself(capsys):
    env = Bridge()
    with pytest.raises(ResetNeeded):
        env.step(0)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="action 7"):
        env.step(7)
    assert [env.step(0)[:3] for _ in range(3)] == [(19, 0, False), (18, -1, True), (18, -1, True)]
    assert env.transition_matrix[8][0][0] == (1, 8, 0, False)
    env.render()
    assert capsys.readouterr().out.split()[1:3] == ["FFFFFHHH", "GFXFSFFG"]
    assert gym.spec("ns_gym/Bridge-v0").max_episode_steps == 100


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda: lake(initial_prob_dist=[0.5, 0.2, 0.2]), ValueError, "sum to 1"),
        (lambda: lake(initial_prob_dist=[1.2, -0.1, -0.1]), ValueError, "negative"),
        (lambda: lake(initial_prob_dist=[1, 0, 0], is_slippery=True), ValueError, "not both"),
        (lambda: lake(modified_rewards={"X": 1}), ValueError, "letter"),
        (lambda: lake(modified_rewards=[1]), TypeError, "modified_rewards"),
        (lambda: lake(updates.IncrementUpdate(ALWAYS, 1)), TypeError, "UpdateDistributionFn"),
        (lambda: cliff(initial_prob_dist=[1, 0, 0]), ValueError, "4 entries"),
        (lambda: cliff(becomes([1, 0, 0])), ValueError, "3 entries"),
        (
            lambda: NSCliffWalkingWrapper(gym.make("CliffWalkingSlippery-v1"), STILL),
            ValueError,
            "slippery",
        ),
        (lambda: bridge({"P": STILL, "P_left": STILL}), ValueError, "whole map"),
        (lambda: bridge(initial_prob_dist=[0.5, 0.5]), TypeError, "initial_prob_dist"),
        (lambda: Bridge([1, 1, 1]), ValueError, "global_init_probs"),
        (lambda: Bridge(map_name="tunnel"), ValueError, "map_name"),
        (lambda: Bridge(epsilon=0.1), ValueError, "epsilon"),
        (lambda: setattr(Bridge(), "P_left", [2, 0, 0]), ValueError, "P_left"),
    ],
)
def test_bad_arguments_are_refused(build, error, cause):
    with pytest.raises(error, match=cause):
        build()


def test_the_bridges_table_is_a_dict_of_its_own():
    env = bridge()
    table = env.transition_matrix
    assert (type(table), type(table[20]), list(table)) == (dict, dict, list(range(40)))
    assert table[20][2] == [(1, 21, 0, False), (0, 12, 0, False), (0, 28, 0, False)]
    table[20][2].clear()
    assert env.unwrapped.transition_matrix[20][2][0] == (1, 21, 0, False)


def test_the_bridge_gives_the_slip_of_each_side():
    left, right = [0.8, 0.1, 0.1], [0.6, 0.3, 0.1]
    drift = {"P_right": updates.DistributionStepWiseUpdate(ALWAYS, [right])}
    env = NSBridgeWrapper(gym.make("ns_gym/Bridge-v0"), drift, initial_prob_dist=(left, left))
    env.reset(seed=0)
    env.step(0)
    base = env.unwrapped
    assert [base.left_side_prob, base.right_side_prob] == [left, right]
    assert [base.get_loc_based_prob((2, column)) for column in (3, 4)] == [left, right]
    base.left_side_prob, base.right_side_prob = right, left
    assert [env.transition_matrix[state][0][0][0] for state in (19, 20)] == [0.6, 0.8]


def test_the_bridge_collects_frames_and_planners_see_through_that():
    env = NSBridgeWrapper(gym.make("ns_gym/Bridge-v0", render_mode="rgb_array_list"), {})
    env.reset(seed=0)
    env.step(RATS(env.action_space, L_p=0).act(env=env.get_planning_env()))
    frames = np.array(env.render())
    assert frames.shape == (2, 160, 256, 3)
    agents = (frames[:, ::32, ::32] == (255, 205, 0)).all(axis=-1)
    assert [np.flatnonzero(agent).tolist() for agent in agents] == [[20], [21]]
