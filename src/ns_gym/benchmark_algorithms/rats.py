"""Risk-averse tree search."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
from gymnasium.error import ResetNeeded

from ns_gym import _check
from ns_gym._tabular import Outcome, complete_rows
from ns_gym.base import Agent
from ns_gym.base.wrapper import Env
from ns_gym.benchmark_algorithms.mcts import action_range
from ns_gym.benchmark_algorithms.simulators import check_wrappers_follow_table

MAX_DEPTH = 10_000
MAX_NODES = 1_000_000  # pairs of a state and a depth


class RATS(Agent):
    """Minimax over a transition table, against the worst that a bounded drift could do.

    ``depth`` steps ahead, an action's probabilities may lie anywhere within the Wasserstein-1
    distance ``L_p * tau * depth`` of the present ones, and its reward is ``L_r * tau * depth``
    lower. The distance is over positions in the list of outcomes, as for ``delta_change``, and
    the worst case is exact. States beyond ``max_depth`` steps are worth 0.

    Args:
        L_p, L_r: how far the probabilities and the rewards can move in a unit of time.
        tau: the length of a step in that unit.
    """

    def __init__(
        self,
        action_space: gym.Space[Any],
        gamma: float = 0.9,
        max_depth: int = 4,
        L_p: float = 1.0,
        L_r: float = 0.0,
        tau: float = 1.0,
    ) -> None:
        self._actions = action_range(action_space)
        self.action_space = action_space
        self.gamma = _check.number(gamma, "gamma", 0, 1)
        self.max_depth = _check.integer(max_depth, "max_depth", 1, MAX_DEPTH)
        self.L_p, self.L_r = _check.number(L_p, "L_p", 0), _check.number(L_r, "L_r", 0)
        self.tau = _check.number(tau, "tau", 0)

    def act(self, observation: Any = None, env: Env | None = None, done: bool = False) -> int:
        """The action with the best worst case in the state that ``env`` is in."""
        if done:
            raise ValueError("the episode is done, so there is no action to choose")
        values = self.action_values(_check.environment(env, "the env to plan on"))
        return self._actions[values.index(max(values))]

    def action_values(self, env: Env) -> list[float]:
        """Each action's worst-case return."""
        row_of = complete_rows(env)
        check_wrappers_follow_table(env)
        if action_range(env.action_space) != self._actions:
            raise ValueError(f"the env has the actions {env.action_space}, not {self.action_space}")
        if not hasattr(env.unwrapped, "s"):
            raise ResetNeeded("call reset() before planning")
        root = env.unwrapped.s

        rows: dict[Any, list[Sequence[Outcome]]] = {}
        levels, n_nodes = [{root}], 1
        while True:
            for state in levels[-1] - rows.keys():
                row = row_of(state)
                rows[state] = [row[action] for action in self._actions]
            if len(levels) == self.max_depth:
                break
            outcomes = (outcome for state in levels[-1] for fan in rows[state] for outcome in fan)
            levels.append({entered for _, entered, _, done in outcomes if not done})
            n_nodes += len(levels[-1])
            if n_nodes > MAX_NODES:
                raise ValueError(f"the search has over {MAX_NODES:,} nodes: lower max_depth")

        later: dict[Any, float] = {}
        for depth in range(self.max_depth - 1, 0, -1):
            later = {
                state: max(self._worst_return(fan, later, depth) for fan in rows[state])
                for state in levels[depth]
            }
        return [self._worst_return(fan, later, 0) for fan in rows[root]]

    def _worst_return(self, fan: Sequence[Outcome], later: dict[Any, float], depth: int) -> float:
        returns = [
            reward + (0.0 if done else self.gamma * later.get(entered, 0.0))
            for _, entered, reward, done in fan
        ]
        time = self.tau * depth
        worst = worst_expectation([outcome[0] for outcome in fan], returns, self.L_p * time)
        return worst - self.L_r * time


def worst_expectation(
    probabilities: Sequence[float], values: Sequence[float], radius: float
) -> float:
    """The lowest mean of ``values`` under any distribution within Wasserstein-1 ``radius``.

    Each position's mass has a chain of ever farther and lower places to go to, each link of which
    gains less for its distance than the last. The budget goes to the best links first.

    >>> worst_expectation([1, 0, 0], [4.0, 3.0, 0.0], radius=1)
    2.0
    """
    mean = sum(p * value for p, value in zip(probabilities, values, strict=True))
    links = []  # loss for a unit of budget, and the budget that the link can take
    for source, mass in enumerate(probabilities):
        reached, value = 0, values[source]
        while mass > 0 and radius > 0:
            onward = [
                ((value - lower) / (distance - reached), -distance, lower)
                for position, lower in enumerate(values)
                if lower < value and (distance := abs(position - source)) > reached
            ]
            if not onward:
                break
            rate, negated_distance, value = max(onward)
            links.append((rate, mass * (-negated_distance - reached)))
            reached = -negated_distance
    for rate, room in sorted(links, reverse=True):
        spent = min(room, radius)
        mean, radius = mean - rate * spent, radius - spent
    return float(mean)
