"""The transition table of a grid in which an action may be carried out as another."""

from collections.abc import Mapping

from ns_gym._copying import Shared
from ns_gym._distributions import as_distribution

cdef Py_ssize_t[4] TURNS = [0, 1, 3, 2]  # a, a + 1, a - 1, a + 2


cdef Py_ssize_t position(key, Py_ssize_t size) except -1:
    cdef Py_ssize_t index
    try:
        index = key
    except (TypeError, OverflowError):
        index = -1
    if not 0 <= index < size:
        raise KeyError(key)
    return index


cdef class Actions:
    cdef tuple moves
    cdef list slip

    def __len__(self):
        return 4

    def __iter__(self):
        return iter(range(4))

    def __getitem__(self, key):
        cdef Py_ssize_t turn, action = position(key, 4)
        if len(self.moves) != 4:
            return [(1.0, *move) for move in self.moves]
        cdef list outcomes = []
        for turn in range(min(len(self.slip), 4)):
            state, reward, done = self.moves[(action + TURNS[turn]) % 4]
            outcomes.append((self.slip[turn], state, reward, done))
        return outcomes

    def __reduce__(self):
        return dict, (dict(self),)

    def __repr__(self):
        return repr(dict(self))


class SlipRow(Actions, Mapping):
    __slots__ = ()


cdef class States:
    cdef tuple cells
    cdef list zones

    def __init__(self, cells, *zones):
        self.cells = tuple(cells)
        self.zones = [as_distribution(zone, "the probabilities") for zone in zones]

    cpdef States with_slips(self, zones):
        """The table of the same map under other probabilities."""
        cdef States table = new_states(SlipTable)
        cdef Py_ssize_t zone
        table.cells, table.zones = self.cells, list(self.zones)
        for zone in range(min(len(zones), len(self.zones))):
            table.zones[zone] = as_distribution(zones[zone], "P", len(self.zones[zone]))
        return table

    def __len__(self):
        return len(self.cells)

    def __iter__(self):
        return iter(range(len(self.cells)))

    def __getitem__(self, key):
        cdef Actions row = new_actions(SlipRow)
        zone, row.moves = self.cells[position(key, len(self.cells))]
        row.slip = self.zones[position(zone, len(self.zones))]
        return row

    def __reduce__(self):
        return type(self), (self.cells, *self.zones)

    def __repr__(self):
        return f"<SlipTable of {len(self)} states, with {', '.join(map(str, self.zones))}>"


class SlipTable(States, Shared, Mapping):
    """``P[s][a]`` is a list of ``(probability, next state, reward, terminated)``.

    Its entries are for the action carried out as a, a + 1, a - 1 and a + 2, mod 4. The table is a
    read-only snapshot whose lists are built when read, so new probabilities cost the same on a
    map of any size.

    Args:
        cells: for each state, its zone, and the ``(next state, reward, terminated)`` of each of
            the four moves, or only one if the state leads nowhere else.
        zones: the probabilities in each zone.
    """

    __slots__ = ()


def get_slip(env):
    """The probabilities in the first zone of ``env.P``."""
    cdef States table = table_of(env)
    return list(table.zones[position(0, len(table.zones))])


def set_slip(env, probabilities):
    env.P = table_of(env).with_slips((probabilities,))


cdef States table_of(env):
    table = env.P
    if not isinstance(table, States):
        raise TypeError("the env's table P has been replaced, so its slip cannot drift")
    return table


cdef object new_actions = Actions.__new__, new_states = States.__new__
