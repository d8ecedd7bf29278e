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

cdef Term blank_term
TERM = np.asarray(<Term[:1]>&blank_term).dtype


@cython.final
cdef class Terms:
    """The sum over (weight, left, right, centre) of weight (left - centre) (right - centre)."""

    cdef const Term[::1] terms

    def __cinit__(self, Stage owner not None, terms):
        table = np.array([tuple(term) for term in terms], TERM)
        owner.claim_all([table["left"], table["right"]])
        self.terms = table

    cdef inline double total(self, const double* row) noexcept nogil:
        cdef Py_ssize_t index
        cdef const Term* term
        cdef double total = 0
        for index in range(self.terms.shape[0]):
            term = &self.terms[index]
            total += term.weight * (row[term.left] - term.centre) * (row[term.right] - term.centre)
        return total


cdef class Reward(Stage):
    """Pays ``each_step``, and ``settlement`` as well when the episode ends.

    A step whose power flow failed delivers nothing, so it can lose money but not earn any.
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
            reward = self.each_step.total(row)
            if not row[self.converged]:
                reward = at_most(reward, 0)
            if not (<Clock*>row).running:
                reward += self.settlement.total(row)
            row[self.out] = reward
