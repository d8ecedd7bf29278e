"""Finds a network's islands, and walks a spanning tree of each."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from powerzoo._types import Floats, Indices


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


def no_load_angles_deg(
    islands: Islands, ends: Indices, va_deg: Floats, shift_deg: Floats
) -> Floats:
    """By bus: its root's angle in ``va_deg``, and the phase shifts on the tree's way from there."""
    angles, shifts, starts = va_deg.tolist(), shift_deg.tolist(), ends[:, 0].tolist()
    for bus, parent, line in islands.tree:
        angles[bus] = angles[parent] + (shifts[line] if starts[line] == bus else -shifts[line])
    return np.array(angles)
