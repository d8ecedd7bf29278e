"""Finds a network's islands, and a spanning tree of each."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from powerzoo._types import Indices


class Islands(NamedTuple):
    root: Indices  # by bus: where the walk of its island began, or -1 if none reached it
    tree: list[tuple[int, int, int]]  # bus, parent and the line between; parents come first


def find_islands(n_bus: int, ends: Indices, roots: Iterable[int]) -> Islands:
    """Walk the lines ``ends`` breadth first from each root that no earlier walk has reached."""
    neighbours: list[list[tuple[int, int]]] = [[] for _ in range(n_bus)]
    for line, (one, other) in enumerate(ends.tolist()):
        neighbours[one].append((other, line))
        neighbours[other].append((one, line))
    root_of, tree = [-1] * n_bus, []
    for root in roots:
        if root_of[root] >= 0:
            continue
        root_of[root], frontier = root, [root]
        for parent in frontier:
            for bus, line in neighbours[parent]:
                if root_of[bus] < 0:
                    root_of[bus] = root
                    frontier.append(bus)
                    tree.append((bus, parent, line))
    return Islands(np.array(root_of, np.intp), tree)
