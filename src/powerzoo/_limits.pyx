"""How far a network is outside its limits: each bus's voltage band, and each line's rating.

Losses, charging and taps make a line's two ends carry different apparent powers, and the larger
one counts. With w the squared voltage behind the tap, c half of the charging, and P + jQ what
enters at the "from" end, what leaves at the "to" end is

    I^2 = (P^2 + (Q + c w)^2) / w
    P_to = P - r I^2
    Q_to = Q + c w - x I^2 + c |V_to|^2
"""

from libc.math cimport copysign, fabs, sqrt

from powerzoo._simd cimport In, Out, dispatched
from powerzoo._stage cimport Stage, Tile

import numpy as np

PF_FAILURE_COST = 1000.0

cdef double pf_failure_cost = PF_FAILURE_COST


cdef struct Line:
    Py_ssize_t start, end  # rows of its buses
    double r, x, charging_mvar, per_tap  # r and x are in pu on a base of 1 MVA


cdef struct Flow:
    const double* vm_pu
    const double* p_mw
    const double* q_mvar
    double resistance_scale


cdef struct Violations:
    double cost_voltage_violation, cost_thermal_overload, cost_pf_failure
    double v_min_pu, v_max_pu


cdef Line blank_line
cdef Violations blank_violations
LINE = np.asarray(<Line[:1]>&blank_line).dtype
VIOLATION_FIELDS = tuple(<dict>blank_violations)


cdef inline double worse_end_mva(const Line* line, const Flow* flow, Py_ssize_t at) noexcept nogil:
    cdef double p = flow.p_mw[at], q = flow.q_mvar[at], v_to = flow.vm_pu[line.end]
    cdef double w = flow.vm_pu[line.start] * line.per_tap
    if not w > 0:
        return 0
    w *= w
    cdef double q_series = q + line.charging_mvar * w
    cdef double current_squared = (p * p + q_series * q_series) / w
    cdef double p_to = p - line.r * flow.resistance_scale * current_squared
    cdef double q_to = q_series - line.x * current_squared + line.charging_mvar * v_to * v_to
    return sqrt(max(p * p + q * q, p_to * p_to + q_to * q_to))


cdef object checked_lines(lines, Py_ssize_t n_bus):
    lines = np.array(lines, LINE)
    ends = np.append(lines["start"], lines["end"])
    if ((ends < 0) | (ends >= n_bus)).any():
        raise ValueError(f"every line must join two of the {n_bus} buses")
    return lines


def worse_ends_mva(
    lines, const double[:, :] vm_pu, const double[:, :] p_mw, const double[:, :] q_mvar,
    double resistance_scale,
):
    """By scenario and line, from the voltages and what enters each line at its "from" end."""
    cdef const Line[::1] table = checked_lines(lines, vm_pu.shape[1])
    found = np.empty((vm_pu.shape[0], table.shape[0]))
    if not found.shape == np.shape(p_mw) == np.shape(q_mvar):
        raise ValueError("every scenario needs a flow for each line")
    cdef double[:, ::1] out = found
    cdef const double[:, ::1] vm = np.ascontiguousarray(vm_pu)
    cdef const double[:, ::1] p = np.ascontiguousarray(p_mw), q = np.ascontiguousarray(q_mvar)
    cdef Py_ssize_t scenario, at
    cdef Flow flow
    for scenario in range(out.shape[0] if out.shape[1] else 0):
        flow = Flow(&vm[scenario, 0], &p[scenario, 0], &q[scenario, 0], resistance_scale)
        for at in range(out.shape[1]):
            out[scenario, at] = worse_end_mva(&table[at], &flow, at)
    return found


cdef class FlowReader(Stage):
    """The parent of the stages that judge a solved flow. A DC flow has None for ``q_mvar``."""

    cdef const Line[::1] lines
    cdef Py_ssize_t n_bus, vm_pu, p_mw, q_mvar, resistance_scale, rating_scale

    def __cinit__(
        self, *, lines, n_bus, vm_pu, p_mw, q_mvar, resistance_scale, rating_scale, **_others
    ):
        self.lines, self.n_bus = checked_lines(lines, n_bus), n_bus
        self.vm_pu, self.p_mw = self.claim(vm_pu, n_bus), self.claim(p_mw, len(lines))
        self.q_mvar = -1 if q_mvar is None else self.claim(q_mvar, len(lines))
        self.resistance_scale = self.claim(resistance_scale)
        self.rating_scale = self.claim(rating_scale)

    cdef inline Flow flow_in(self, const double* row) noexcept nogil:
        return Flow(
            row + self.vm_pu, row + self.p_mw, row + self.q_mvar, row[self.resistance_scale]
        )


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


cdef class GridLimits(FlowReader):
    """Sums the buses' voltage violations and the ``rated`` lines' overloads. A reset is free."""

    cdef const double[::1] v_min, v_max, ratings_mva
    cdef const Py_ssize_t[::1] rated
    cdef Py_ssize_t converged, out
    cdef double highest_v_min, lowest_v_max, most_tap, most_per_tap

    def __cinit__(self, *, lines, v_min, v_max, rated, ratings_mva, converged, out, **_flow):
        rated = np.array(rated, np.intp)
        if not (0 < self.n_bus == len(v_min) == len(v_max) and len(rated) == len(ratings_mva)):
            raise ValueError("limits need a band for each bus, and a rating for each rated line")
        if ((rated < 0) | (rated >= len(lines))).any():
            raise ValueError(f"a rated line is not among the {len(lines)}")
        self.v_min, self.v_max = np.array(v_min, float), np.array(v_max, float)
        self.highest_v_min, self.lowest_v_max = np.max(v_min), np.min(v_max)
        self.rated, self.ratings_mva = rated, np.array(ratings_mva, float)
        per_taps = np.abs(lines["per_tap"][rated])
        self.most_tap, self.most_per_tap = 1 / per_taps.min(initial=1), per_taps.max(initial=1)
        self.converged = self.claim(converged)
        self.out = self.claim(out, len(VIOLATION_FIELDS))

    cdef void reset(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, n_bus = 1 if self.q_mvar < 0 else self.n_bus
        cdef Violations* found
        for lane in range(tile.size):
            found = <Violations*>(tile.rows[lane] + self.out)
            found.cost_voltage_violation = found.cost_thermal_overload = found.cost_pf_failure = 0
            find_extremes(tile.rows[lane] + self.vm_pu, n_bus, found)

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane
        cdef const double* row
        cdef Violations* found
        self.reset(tile)
        for lane in range(tile.size):
            row = tile.rows[lane]
            found = <Violations*>(row + self.out)
            if found.v_min_pu < self.highest_v_min or found.v_max_pu > self.lowest_v_max:
                found.cost_voltage_violation = self.band_excess_pu(row + self.vm_pu)
            if not row[self.converged]:
                found.cost_pf_failure = pf_failure_cost
            elif self.q_mvar < 0:
                found.cost_thermal_overload = self.dc_overload_mw(row)
            elif self.rated.shape[0]:
                found.cost_thermal_overload = self.ac_overload_mw(row, found)

    cdef inline double band_excess_pu(self, const double* vm_pu) noexcept nogil:
        cdef Py_ssize_t bus
        cdef double excess = 0
        for bus in range(self.n_bus):
            excess += max(0.0, max(self.v_min[bus] - vm_pu[bus], vm_pu[bus] - self.v_max[bus]))
        return excess

    cdef inline double dc_overload_mw(self, const double* row) noexcept nogil:
        cdef Py_ssize_t index
        cdef double over_mw, total = 0
        for index in range(self.rated.shape[0]):
            over_mw = fabs(row[self.p_mw + self.rated[index]])
            over_mw -= self.ratings_mva[index] * row[self.rating_scale]
            if over_mw > 0:
                total += over_mw
        return total

    cdef inline double ac_overload_mw(
        self, const double* row, const Violations* found
    ) noexcept nogil:
        cdef Flow flow = self.flow_in(row)
        cdef Py_ssize_t index, at
        cdef double p, q, rating, room, total = 0
        # Charging apart, the ends differ as their voltages do, which rules most lines out at once.
        cdef double clear = found.v_min_pu / (found.v_max_pu * self.most_tap)
        cdef double charged = found.v_max_pu * found.v_max_pu * (1 + self.most_per_tap)
        for index in range(self.rated.shape[0]):
            at, rating = self.rated[index], self.ratings_mva[index] * row[self.rating_scale]
            p, q = flow.p_mw[at], flow.q_mvar[at]
            room = clear * (rating - charged * fabs(self.lines[at].charging_mvar))
            if not p * p + q * q < room * fabs(room):
                total += max(worse_end_mva(&self.lines[at], &flow, at) - rating, 0.0)
        return total


cdef dispatched find_dc_loading(
    In p_mw, In per_rating, double per_scale, Out loading, Py_ssize_t n_line
) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(n_line):
        loading[at] = p_mw[at] * per_rating[at] * per_scale


cdef class LineLoading(FlowReader):
    """Each line's apparent flow over its rating, with the sign of its active flow."""

    cdef const double[::1] per_rating
    cdef Py_ssize_t out

    def __cinit__(self, *, ratings_mva, out, **_flow):
        self.per_rating = 1 / np.array(ratings_mva, float).reshape(self.lines.shape[0])
        self.out = self.claim(out, len(ratings_mva))

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, at, n_line = self.lines.shape[0]
        cdef double* row
        cdef double per_scale, s_mva
        cdef Flow flow
        for lane in range(tile.size if n_line else 0):
            row = tile.rows[lane]
            flow, per_scale = self.flow_in(row), 1 / row[self.rating_scale]
            if self.q_mvar < 0:
                find_dc_loading(flow.p_mw, &self.per_rating[0], per_scale, row + self.out, n_line)
                continue
            for at in range(n_line):
                s_mva = copysign(worse_end_mva(&self.lines[at], &flow, at), flow.p_mw[at])
                row[self.out + at] = s_mva * self.per_rating[at] * per_scale
