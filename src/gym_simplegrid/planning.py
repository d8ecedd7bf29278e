"""The exact transition table, and the optimum against which a learner is scored."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gym_simplegrid._planning import all_outcomes, outcomes, sweep, table_row
from gym_simplegrid._validate import real
from gym_simplegrid.grid import XY, GridModel

MAX_GAMMA = 0.99999

Floats: TypeAlias = NDArray[np.float64]
Row: TypeAlias = dict[int, list[tuple[float, int, float, bool]]]
Outcome: TypeAlias = tuple[int, float, bool]  # next state, reward, terminated
# For a state and some offsets: the outcome of each, or None if the state is terminal.
Rules: TypeAlias = Callable[[int, Sequence[XY]], list[Outcome] | None]


class Solution(NamedTuple):
    values: Floats  # (n_states,), the best expected discounted return
    q_values: Floats  # (n_states, n_actions)
    policy: NDArray[np.intp]  # (n_states,), a best action


def veers(offset: XY) -> list[XY]:
    """The offset itself, then its two perpendiculars: up or left first."""
    d_row, d_col = offset
    return [(d_row, d_col), *sorted([(d_col, -d_row), (-d_col, d_row)])]


@lru_cache(maxsize=16)
def _directions(moves: tuple[XY, ...]) -> tuple[list[XY], list[list[int]]]:
    """Every offset that can happen, and for each action the positions of its ``veers``."""
    offsets = list(dict.fromkeys([*moves, *(side for move in moves for side in veers(move))]))
    return offsets, [[offsets.index(side) for side in veers(move)] for move in moves]


class TransitionTable(Mapping[int, Row]):
    """``P[s][a]`` is a list of ``(probability, next_state, reward, terminated)``.

    A snapshot for one goal and slip. Each row is worked out when it is read, so the table costs
    nothing until then. The intended move comes first, and outcomes that cannot happen are left
    out. The goal and the walls lead to themselves, terminated, for no reward.
    """

    def __init__(
        self,
        model: GridModel,
        goal: int,
        slip_probability: float,
        moves: tuple[XY, ...],
        rules: Rules | None = None,
    ) -> None:
        self._model, self._goal, self._rules = model, goal, rules
        self._offsets, self._veers = _directions(moves)
        shares = (1 - slip_probability, slip_probability / 2, slip_probability / 2)
        self._fans = [
            [(share, way) for share, way in zip(shares, ways, strict=True) if share]
            for ways in self._veers
        ]

    def __len__(self) -> int:
        return self._model.n_cells

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __getitem__(self, state: int) -> Row:
        if not (isinstance(state, (int, np.integer)) and 0 <= state < self._model.n_cells):
            raise KeyError(state)
        if self._rules is None:
            found = outcomes(self._model, state, self._goal)
        else:
            found = self._rules(int(state), self._offsets)
        return table_row(found, self._fans, state)

    def solve(self, gamma: float = 0.99, *, tol: float = 1e-10) -> Solution:
        """The optimal values, to within ``tol``, and a policy, with no time limit."""
        values, q_values = self._iterate(None, gamma, tol)
        # Far from the goal every value can round to the same number; then head for the goal.
        distances = self._spread[0].view(np.uintc)  # unsigned, so that -1 is the farthest
        ahead = distances[self._arrays[0][:, [ways[0] for ways in self._veers]]]
        ahead = np.where(q_values == values[:, None], ahead, np.int64(2**32))
        return Solution(values, q_values, ahead.argmin(axis=1))

    def evaluate(self, policy: ArrayLike, gamma: float = 0.99, *, tol: float = 1e-10) -> Floats:
        """A policy's expected discounted return from each state, with no time limit.

        ``policy`` is an action for each state, or ``(n_states, n_actions)`` probabilities.
        """
        given, shape = np.asarray(policy), (len(self), len(self._fans))
        if given.shape == shape[:1]:
            if given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= shape[1]:
                raise ValueError(f"the policy's actions must be integers from 0 to {shape[1] - 1}")
            return self._iterate(np.eye(shape[1])[given], gamma, tol)[0]
        if given.shape != shape:
            raise ValueError(f"policy has shape {given.shape}, expected {shape[:1]} or {shape}")
        weights = np.ascontiguousarray(given, np.float64)
        totals = weights.sum(axis=1, keepdims=True)
        if not ((weights >= 0).all() and np.allclose(totals, 1)):
            raise ValueError("each row of the policy must be probabilities that sum to 1")
        return self._iterate(weights / totals, gamma, tol)[0]

    def _iterate(self, policy: Floats | None, gamma: float, tol: float) -> tuple[Floats, Floats]:
        gamma = real(gamma, "gamma", 0, MAX_GAMMA)
        settled = real(tol, "tol", 1e-15, 1) * (1 - gamma)
        chances = np.zeros((len(self._fans), len(self._offsets)))
        for action, fan in enumerate(self._fans):
            for share, way in fan:
                chances[action, way] += share
        values, q_values = np.zeros(len(self)), np.zeros((len(self), len(self._fans)))
        # Nearest the goal first: without slip, one sweep then carries its reward everywhere.
        distances, nearest = self._spread
        order = np.concatenate([nearest, np.flatnonzero(distances < 0)], dtype=np.intc)
        change = math.inf
        while change > settled:
            measured = sweep(order, *self._arrays, chances, policy, gamma, values, q_values)
            # Each sweep shrinks the change by gamma at least, so any more of it is rounding.
            change = measured if change == math.inf else min(measured, gamma * change)
        return values, q_values

    @cached_property
    def _spread(self) -> tuple[NDArray[np.intc], NDArray[np.intc]]:
        return self._model.spread(self._goal)

    @cached_property
    def _arrays(self) -> tuple[NDArray[np.intc], Floats]:
        """Next states and rewards, both ``(n_states, n_directions)``."""
        if self._rules is None:
            return all_outcomes(self._model, self._goal)
        table = np.array(
            [
                self._rules(state, self._offsets) or [(state, 0.0, True)] * len(self._offsets)
                for state in self
            ]
        )
        if not np.isfinite(table).all():
            raise ValueError("get_reward must return finite numbers for values to exist")
        return table[..., 0].astype(np.intc), table[..., 1].copy()
