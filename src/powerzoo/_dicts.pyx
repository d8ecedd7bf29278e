"""Builds the dicts of a single env's step from its row, and reads its agents' actions."""

cimport cython
cimport numpy as cnp

from powerzoo._arrays cimport is_plain
from powerzoo._stage cimport Stage

from collections.abc import Mapping

import numpy as np

from powerzoo._arrays import as_action
from powerzoo._exports import NamedCosts
from powerzoo._validate import choice

cnp.import_array()


cdef const double* row_of(cnp.ndarray table, Py_ssize_t env, Py_ssize_t width) except NULL:
    if not (
        is_plain(table, cnp.NPY_DOUBLE)
        and table.ndim == 2 and 0 <= env < table.shape[0] and table.shape[1] >= width
    ):
        raise ValueError(f"the state table has no row {env} of {width} columns")
    return <const double*>cnp.PyArray_DATA(table) + env * table.shape[1]


@cython.final
cdef class RowReader(Stage):
    """Builds a dict from one env's row. Each argument maps keys to columns."""

    cdef dict template
    cdef tuple keys, vectors
    cdef const Py_ssize_t[::1] columns
    cdef Py_ssize_t n_floats, n_flags

    def __cinit__(self, dict floats, dict flags, dict counts, dict vectors):
        self.keys = (*floats, *flags, *counts)
        self.columns = self.claim_all([*floats.values(), *flags.values(), *counts.values()])
        self.n_floats, self.n_flags = len(floats), len(flags)
        self.vectors = tuple([(key, self.claim_all(columns)) for key, columns in vectors.items()])
        # Copying a dict that has all its keys is faster than growing one.
        self.template = dict.fromkeys([*self.keys, *vectors])

    def read(self, cnp.ndarray table not None, Py_ssize_t env):
        return self.fill(self.template.copy(), row_of(table, env, self.row_width))

    cdef dict fill(self, dict values, const double* row):
        cdef Py_ssize_t index
        cdef cnp.ndarray columns, vector
        cdef double value
        for index in range(self.columns.shape[0]):
            value = row[self.columns[index]]
            if index < self.n_floats:
                values[self.keys[index]] = value
            elif index < self.n_floats + self.n_flags:
                values[self.keys[index]] = value != 0
            else:
                values[self.keys[index]] = <long long>value
        for key, columns in self.vectors:
            values[key] = vector = cnp.PyArray_EMPTY(1, columns.shape, cnp.NPY_DOUBLE, 0)
            for index in range(columns.shape[0]):
                (<double*>vector.data)[index] = row[(<Py_ssize_t*>columns.data)[index]]
        return values


cdef bint copy_plain(value, double* out, Py_ssize_t width) noexcept:
    """Copy the usual action, a float vector of the right length with no NaN, or return False."""
    cdef Py_ssize_t index
    if not (
        cnp.PyArray_CheckExact(value) and cnp.PyArray_ISCARRAY_RO(value)
        and cnp.PyArray_NDIM(value) == 1 and cnp.PyArray_DIM(value, 0) == width
    ):
        return False
    for index in range(width):
        if cnp.PyArray_TYPE(value) == cnp.NPY_FLOAT:
            out[index] = (<float*>cnp.PyArray_DATA(value))[index]
        elif cnp.PyArray_TYPE(value) == cnp.NPY_DOUBLE:
            out[index] = (<double*>cnp.PyArray_DATA(value))[index]
        else:
            return False
        if out[index] != out[index]:
            return False
    return True


cdef class AgentDicts(Stage):
    """Converts between dicts keyed by agent and arrays with a row for each agent.

    An agent's info is what ``shared`` reads, what ``costs`` reads under the key "costs", and
    what its own reader of ``own`` reads.
    """

    cdef tuple agents, own
    cdef RowReader shared, costs
    cdef const Py_ssize_t[::1] action_widths
    cdef Py_ssize_t widest

    def __cinit__(self, agents, action_widths, RowReader shared, RowReader costs, own):
        cdef RowReader reader
        self.agents, self.own = tuple(agents), tuple(own)
        self.shared, self.costs = shared, costs
        self.action_widths = np.array(action_widths, np.intp)
        if not len(self.agents) == len(self.own) == len(action_widths) or min(action_widths) < 0:
            raise ValueError("each agent needs an action width and a reader")
        self.widest = max(action_widths)
        for reader in (shared, costs, *self.own):
            if reader is None:
                raise TypeError("a reader is None")
            self.claim(0, reader.row_width)

    def stack_actions(self, actions):
        if type(actions) is not dict and not isinstance(actions, Mapping):
            raise TypeError(f"actions must be a dict keyed by agent, got {type(actions).__name__}")
        cdef cnp.npy_intp[2] shape = [len(self.agents), self.widest]
        cdef cnp.ndarray stacked = cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, 0)
        cdef Py_ssize_t index, width
        if len(actions) != shape[0]:
            self.refuse_keys(actions)
        for index in range(shape[0]):
            agent, width = self.agents[index], self.action_widths[index]
            if agent not in actions:
                self.refuse_keys(actions)
            value = actions[agent]
            if not copy_plain(value, <double*>stacked.data + index * self.widest, width):
                stacked[index, :width] = as_action(value, (width,), f"action of {agent}")
        return stacked

    cdef int refuse_keys(self, actions) except -1:
        known = set(self.agents)
        for key in actions:
            if key not in known:
                spelling = choice(key, "agent", self.agents)
                raise ValueError(f"unknown agent {key!r}: write it as {spelling!r}")
        missing = [agent for agent in self.agents if agent not in actions]
        raise ValueError(f"the action of {', '.join(missing[:10])} is missing")

    def by_agent(self, rows):
        return dict(zip(self.agents, rows))

    def infos(self, cnp.ndarray table not None, dict extras not None):
        cdef const double* row = row_of(table, 0, self.row_width)
        cdef dict common = self.shared.fill(self.shared.template.copy(), row)
        cdef dict costs = self.costs.fill({}, row)
        cdef dict infos = {}, info
        cdef Py_ssize_t index
        common.update(extras)
        for index in range(len(self.agents)):
            infos[self.agents[index]] = info = common.copy()
            info["costs"] = NamedCosts(costs)
            (<RowReader>self.own[index]).fill(info, row)
        return infos
