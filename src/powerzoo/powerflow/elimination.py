"""Orders a network's buses for Gaussian elimination, and works out where the fill goes."""

import heapq

import numpy as np
from numpy.typing import NDArray

from powerzoo._types import Indices
from powerzoo.powerflow.network import TopologyError

# Multiply-adds in one factorisation. MATPOWER's largest case, of 82,000 buses, takes 8 million.
MAX_UPDATES = 50_000_000
MAX_LINKS = 500  # of one bus as it is eliminated; that case reaches 132


class Elimination:
    """A minimum-degree order of ``buses``, and the pattern of the factors in that order.

    Args:
        ends: ``(n, 2)``, the pairs of buses that a line joins; both are among ``buses``.
        tiers: by bus; those of a lower tier go first, whatever their degree.

    Attributes:
        order: the bus of each node.
        n_links, links: how many later nodes each node touches, and which, node after node.
        updates: for each node and each pair of its links, the matrix entry that they meet in.
    """

    def __init__(self, buses: Indices, ends: Indices, tiers: Indices) -> None:
        self._n_bus = n_bus = len(tiers)
        order, touched = _minimum_degree(buses.tolist(), ends.tolist(), tiers.tolist())
        self.order: Indices = np.array(order, np.intp)
        self.n_links: Indices = np.array([len(others) for others in touched], np.intp)
        node_of = np.zeros(n_bus, np.intp)
        node_of[self.order] = np.arange(len(order))
        owners = np.repeat(np.arange(len(order)), self.n_links)
        later = node_of[np.array([bus for others in touched for bus in others], np.intp)]
        self._keys = np.sort(owners * n_bus + later)
        self.links: NDArray[np.int32] = (self._keys % n_bus).astype(np.int32)
        self.first_link: Indices = np.cumsum(self.n_links) - self.n_links

        partners = self.n_links[owners]
        first_pair = np.cumsum(partners) - partners
        other = np.arange(partners.sum()) + np.repeat(
            self.first_link[owners] - first_pair, partners
        )
        self.updates = self.entries(np.repeat(self.links, partners), self.links[other])

    def entries(self, rows: NDArray[np.integer], columns: NDArray[np.integer]) -> NDArray[np.int32]:
        """Where these elements are stored (see ``Mesh`` in _mesh.pxd)."""
        earlier, later = np.minimum(rows, columns), np.maximum(rows, columns)
        link = np.searchsorted(self._keys, earlier.astype(np.intp) * self._n_bus + later)
        entry = np.where(rows == columns, rows, self._n_bus + 2 * link + (rows > columns))
        spare = self._n_bus + 2 * len(self.links)
        return np.where(later < len(self.order), entry, spare).astype(np.int32)


def _minimum_degree(
    buses: list[int], ends: list[list[int]], tiers: list[int]
) -> tuple[list[int], list[set[int]]]:
    """The buses in order, and the neighbours that each has when its turn comes."""
    neighbours: dict[int, set[int]] = {bus: set() for bus in buses}
    for one, other in ends:
        neighbours[one].add(other)
        neighbours[other].add(one)

    def rank(bus: int) -> tuple[int, int, int]:
        return tiers[bus], len(neighbours[bus]), bus

    queue = sorted(map(rank, buses))
    order, touched, n_updates = [], [], 0
    while queue:
        _, degree, bus = heapq.heappop(queue)
        if bus not in neighbours or degree != len(neighbours[bus]):
            continue  # it has been queued again since
        n_updates += degree**2
        if n_updates > MAX_UPDATES or degree > MAX_LINKS:
            raise TopologyError(
                f"the network is too densely meshed: its factors would have over {MAX_LINKS} "
                f"entries in a row or take over {MAX_UPDATES:,} operations"
            )
        others = neighbours.pop(bus)
        for other in others:
            joined = neighbours[other]
            before = len(joined)
            joined |= others
            joined -= {bus, other}
            if len(joined) != before:
                heapq.heappush(queue, rank(other))
        order.append(bus)
        touched.append(others)
    return order, touched
