"""Rewards, each declared as a sum of products of two columns."""

cimport cython

from powerzoo._clock cimport Clock
from powerzoo._simd cimport at_most
from powerzoo._stage cimport Stage, Tile

import numpy as np


cdef struct Term:
    double weight
    Py_ssize_t left, right
    double centre
    Py_ssize_t can_earn

cdef Term blank_term
TERM = np.asarray(<Term[:1]>&blank_term).dtype


cdef inline double value_of(const Term* term, const double* row) noexcept nogil:
    return term.weight * (row[term.left] - term.centre) * (row[term.right] - term.centre)


@cython.final
cdef class Terms:
    """The sum of weight (left - centre) (right - centre). A term that cannot earn stops at 0."""

    cdef const Term[::1] terms
    cdef Py_ssize_t n_earning  # they come first

    def __cinit__(self, Stage owner not None, terms):
        table = np.array([tuple(term) for term in terms], TERM)
        owner.claim_all([table["left"], table["right"]])
        self.terms = table[np.argsort(table["can_earn"] == 0, kind="stable")]
        self.n_earning = np.count_nonzero(table["can_earn"])

    cdef inline double total(self, const double* row, bint has_failed) noexcept nogil:
        cdef Py_ssize_t index, n_earning = 0 if has_failed else self.n_earning
        cdef double total = 0
        for index in range(n_earning):
            total += value_of(&self.terms[index], row)
        for index in range(n_earning, self.terms.shape[0]):
            total += at_most(value_of(&self.terms[index], row), 0)
        return total


cdef class Reward(Stage):
    """Pays ``each_step``, and ``settlement`` as well when the episode ends.

    A step whose power flow failed delivers nothing, so none of its terms can earn, and none of
    a settlement that falls in it.
    """

    cdef Terms each_step, settlement
    cdef Py_ssize_t converged, out

    def __cinit__(self, each_step, settlement, *, converged, out):
        self.claim(0, sizeof(Clock) // sizeof(double))
        self.each_step = Terms(self, each_step)
        self.settlement = Terms(self, settlement)
        self.converged = self.claim(converged)
        self.out = self.claim(out)

    cdef void reset(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane
        for lane in range(tile.size):
            tile.rows[lane][self.out] = 0

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double* row
        cdef double reward
        for lane in range(tile.size):
            row = tile.rows[lane]
            reward = self.each_step.total(row, not row[self.converged])
            if not (<Clock*>row).running:
                reward += self.settlement.total(row, not row[self.converged])
            row[self.out] = reward
