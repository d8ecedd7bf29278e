"""Safety costs: what a failed power flow leaves behind, and the sums of all costs."""

from libc.math cimport fabs

from powerzoo._stage cimport Stage, Tile

import numpy as np

# Smaller costs are rounding, as when a float32 action asks for exactly a battery's limit.
cdef double SAFE_COST = 1e-6


cdef struct Totals:
    double cost_resource, cost_sum, selected_cost_sum, cost, is_safe


cdef Totals blank_totals
TOTAL_FIELDS = tuple(<dict>blank_totals)


cdef class Blackout(Stage):
    """Where the power flow failed, the network is dead and all that it carried counts as lost."""

    cdef const Py_ssize_t[::1] solved
    cdef Py_ssize_t converged, demand_mw, n_bus, p_loss_mw

    def __cinit__(self, *, converged, solved, demand_mw, n_bus, p_loss_mw):
        self.converged = self.claim(converged)
        self.solved = self.claim_all(solved)
        self.demand_mw = self.claim(demand_mw, n_bus)
        self.n_bus = n_bus
        self.p_loss_mw = self.claim(p_loss_mw)

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef double* row
        for lane in range(tile.size):
            row = tile.rows[lane]
            if not row[self.converged]:
                for index in range(self.solved.shape[0]):
                    row[self.solved[index]] = 0
                for index in range(self.n_bus):
                    row[self.p_loss_mw] += fabs(row[self.demand_mw + index])


cdef inline double sum_of(const double* row, const Py_ssize_t[::1] columns) noexcept nogil:
    cdef Py_ssize_t index
    cdef double total = 0
    for index in range(columns.shape[0]):
        total += row[columns[index]]
    return total


cdef class CostTotals(Stage):
    """Adds up the devices' costs, then all ``constraints``, and then the ``selected`` ones."""

    cdef const Py_ssize_t[::1] device_costs, constraints, selected
    cdef const double[::1] weights
    cdef Py_ssize_t converged, out

    def __cinit__(self, *, device_costs, constraints, selected, weights, converged, out):
        self.device_costs = self.claim_all(device_costs)
        self.constraints = self.claim_all(constraints)
        self.selected = self.claim_all(selected)
        self.weights = np.array(weights, float).reshape(len(selected))
        self.converged = self.claim(converged)
        self.out = self.claim(out, len(TOTAL_FIELDS))

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef const double* row
        cdef Totals* totals
        for lane in range(tile.size):
            row = tile.rows[lane]
            totals = <Totals*>(row + self.out)
            totals.cost_resource = sum_of(row, self.device_costs)
            totals.cost_sum = sum_of(row, self.constraints)
            totals.selected_cost_sum = sum_of(row, self.selected)
            totals.cost = 0
            for index in range(self.selected.shape[0]):
                totals.cost += self.weights[index] * row[self.selected[index]]
            totals.is_safe = totals.cost_sum <= SAFE_COST and row[self.converged] != 0
