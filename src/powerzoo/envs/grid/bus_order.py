"""An order of a network's buses that does not depend on their numbers, or on the order of rows."""

from collections import defaultdict, deque
from collections.abc import Iterable

import numpy as np

from powerzoo._types import Indices
from powerzoo.case import Case
from powerzoo.case.columns import Branch, Bus, BusType
from powerzoo.powerflow.network import once_per_case


@once_per_case
def turns_of(case: Case) -> Indices:
    """Each bus's turn on a walk from the source: along the trunk, and then along each lateral.

    At a fork the walk goes on into the longest branch. Branches with the same shape and demand
    cannot be told apart, so they are walked together and their buses share their turns.
    """
    levels, children = _levels(case)
    kind = _kinds(case, levels, children)
    turns, turn = [-1] * case.n_bus, 0

    def alike(buses: Iterable[int]) -> list[list[int]]:
        groups = defaultdict(list)
        for bus in buses:
            if turns[bus] == -1:  # a mesh has several ways to a bus
                turns[bus] = -2
                groups[kind[bus]].append(bus)
        return [groups[key] for key in sorted(groups, reverse=True)]

    laterals = deque(alike(levels[0]))
    while laterals:
        group = laterals.popleft()
        while group:
            for bus in group:
                turns[bus] = turn
            turn += 1
            group, *others = alike([child for bus in group for child in children[bus]]) or [[]]
            laterals += others
    found = np.array(turns, np.intp)
    return np.where(found < 0, turn, found)


def _levels(case: Case) -> tuple[list[list[int]], list[list[int]]]:
    """The buses by their number of lines from a source, and each one's neighbours further out."""
    closed = case.branch[case.branch[:, Branch.status] != 0]
    neighbours: list[list[int]] = [[] for _ in range(case.n_bus)]
    ends = case.bus_rows(closed[:, [Branch.from_bus, Branch.to_bus]]).reshape(-1, 2)
    for one, other in ends.tolist():
        neighbours[one].append(other)
        neighbours[other].append(one)
    levels = [np.flatnonzero(case.bus[:, Bus.type] == BusType.SLACK).tolist()]
    reached = set(levels[0])
    while levels[-1]:
        further: set[int] = set()
        for bus in levels[-1]:
            neighbours[bus] = [other for other in neighbours[bus] if other not in reached]
            further.update(neighbours[bus])
        reached |= further
        levels.append(list(further))
    return levels, neighbours


def _kinds(case: Case, levels: list[list[int]], children: list[list[int]]) -> list[int]:
    """Ranks the buses of each level by all that lies behind them, the longest branch highest."""
    demands = case.bus[:, [Bus.Pd, Bus.Qd]].tolist()
    kind, height = [0] * case.n_bus, [0] * case.n_bus
    for level in reversed(levels):
        keys = []
        for bus in level:
            height[bus] = 1 + max([height[child] for child in children[bus]], default=0)
            keys.append((height[bus], *demands[bus], *sorted([kind[c] for c in children[bus]])))
        ranks = {key: rank for rank, key in enumerate(sorted(set(keys)))}
        for bus, key in zip(level, keys, strict=True):
            kind[bus] = ranks[key]
    return kind
