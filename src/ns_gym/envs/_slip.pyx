"""The transition table of a grid in which an action may be carried out as another."""

from collections.abc import Mapping

from ns_gym._copying import Shared
from ns_gym._distributions import as_distribution

cdef Py_ssize_t[4] TURNS = [0, 1, 3, 2]  # a, a + 1, a - 1, a + 2


cdef list fan_out(tuple moves, list probabilities, Py_ssize_t action):
    cdef list outcomes = []
    cdef Py_ssize_t turn
    for turn, probability in enumerate(probabilities[:4]):
        state, reward, done = moves[(action + TURNS[turn]) % 4]
        outcomes.append((probability, state, reward, done))
    return outcomes


class SlipTable(Shared, Mapping):
    """``P[s][a]`` is a list of ``(probability, next state, reward, terminated)``.

    Its entries are for the action carried out as a, a + 1, a - 1 and a + 2, mod 4. The table is a
    read-only snapshot whose rows are built when read, so new probabilities cost the same on a
    map of any size.

    Args:
        cells: for each state, its zone, and the ``(next state, reward, terminated)`` of each of
            the four moves, or only one if the state leads nowhere else.
        zones: the probabilities in each zone.
    """

    __slots__ = ("cells", "zones")

    def __init__(self, cells, *zones):
        self.cells = cells
        self.zones = [as_distribution(zone, "the probabilities") for zone in zones]

    def __len__(self):
        return len(self.cells)

    def __iter__(self):
        return iter(range(len(self.cells)))

    def __getitem__(self, state):
        cdef tuple moves
        cdef Py_ssize_t action
        try:
            zone, moves = self.cells[state if state >= 0 else None]
        except (IndexError, TypeError):
            raise KeyError(state) from None
        if len(moves) != 4:
            (only,) = moves
            return {action: [(1.0, *only)] for action in range(4)}
        cdef list probabilities = list(self.zones[zone])
        return {action: fan_out(moves, probabilities, action) for action in range(4)}

    def __reduce__(self):
        return type(self), (self.cells, *self.zones)

    def __repr__(self):
        return f"<SlipTable of {len(self)} states, with {', '.join(map(str, self.zones))}>"
