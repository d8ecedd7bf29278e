"""Safety costs: how far an env is outside its limits, in physical units."""

from libc.math cimport fabs, sqrt

from powerzoo._stage cimport Stage, Tile

import numpy as np

PF_FAILURE_COST = 1000.0

cdef double pf_failure_cost = PF_FAILURE_COST
# Smaller costs are rounding, as when a float32 action asks for exactly a battery's limit.
cdef double SAFE_COST = 1e-6


cdef struct Violations:
    double cost_voltage_violation, cost_thermal_overload, cost_pf_failure
    double v_min_pu, v_max_pu


cdef struct Totals:
    double cost_resource, cost_sum, selected_cost_sum, cost, is_safe


cdef Violations blank_violations
cdef Totals blank_totals
VIOLATION_FIELDS = tuple(<dict>blank_violations)
TOTAL_FIELDS = tuple(<dict>blank_totals)


cdef inline void find_extremes(
    const double* vm_pu, Py_ssize_t n_bus, Violations* found
) noexcept nogil:
    # Walking in from both ends halves the chain of comparisons.
    cdef Py_ssize_t bus
    cdef double lowest = vm_pu[0], highest = vm_pu[0], one, other
    for bus in range((n_bus + 1) // 2):
        one, other = vm_pu[bus], vm_pu[n_bus - 1 - bus]
        lowest = min(lowest, min(one, other))
        highest = max(highest, max(one, other))
    found.v_min_pu, found.v_max_pu = lowest, highest


cdef inline double band_excess_pu(
    const double* vm_pu, Py_ssize_t n_bus, double v_min, double v_max
) noexcept nogil:
    cdef Py_ssize_t bus
    cdef double excess = 0
    for bus in range(n_bus):
        excess += max(0.0, max(v_min - vm_pu[bus], vm_pu[bus] - v_max))
    return excess


cdef inline double overload_mw(double p_mw, double q_mvar, double rating) noexcept nogil:
    """Reactive power heats a line too, so the flow that counts is the apparent one."""
    cdef double squared = p_mw * p_mw + q_mvar * q_mvar
    return sqrt(squared) - rating if squared > rating * rating else 0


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


cdef class GridLimits(Stage):
    """Sums the buses' voltage violations and the lines' overloads. A reset costs nothing."""

    cdef const double[::1] ratings_mva
    cdef const Py_ssize_t[::1] p_mw, q_mvar
    cdef Py_ssize_t vm_pu, n_bus, rating_scale, converged, out
    cdef double v_min, v_max

    def __cinit__(
        self, *, v_min, v_max, vm_pu, n_bus, ratings_mva, p_mw, q_mvar, rating_scale, converged, out
    ):
        if n_bus < 1 or not len(ratings_mva) == len(p_mw) == len(q_mvar):
            raise ValueError("limits need a bus, and a flow for each rating")
        self.v_min, self.v_max = v_min, v_max
        self.vm_pu = self.claim(vm_pu, n_bus)
        self.n_bus = n_bus
        self.ratings_mva = np.array(ratings_mva, float)
        self.p_mw = self.claim_all(p_mw)
        self.q_mvar = self.claim_all(q_mvar)
        self.rating_scale = self.claim(rating_scale)
        self.converged = self.claim(converged)
        self.out = self.claim(out, len(VIOLATION_FIELDS))

    cdef void reset(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane
        cdef Violations* found
        for lane in range(tile.size):
            found = <Violations*>(tile.rows[lane] + self.out)
            found.cost_voltage_violation = found.cost_thermal_overload = found.cost_pf_failure = 0
            find_extremes(tile.rows[lane] + self.vm_pu, self.n_bus, found)

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, line
        cdef const double* row
        cdef Violations* found
        cdef double overload
        self.reset(tile)
        for lane in range(tile.size):
            row = tile.rows[lane]
            found = <Violations*>(row + self.out)
            if found.v_min_pu < self.v_min or found.v_max_pu > self.v_max:
                found.cost_voltage_violation = band_excess_pu(
                    row + self.vm_pu, self.n_bus, self.v_min, self.v_max
                )
            overload = 0
            for line in range(self.ratings_mva.shape[0]):
                overload += overload_mw(
                    row[self.p_mw[line]],
                    row[self.q_mvar[line]],
                    self.ratings_mva[line] * row[self.rating_scale],
                )
            found.cost_thermal_overload = overload
            if not row[self.converged]:
                found.cost_pf_failure = pf_failure_cost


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
