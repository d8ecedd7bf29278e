"""DC power flow: one symmetric sparse factorisation gives both the flows and rows of PTDFs."""

from libc.math cimport INFINITY, M_PI, fabs, isfinite
from libc.stdint cimport int32_t

from powerzoo._flow cimport (
    SCALAR_BELOW, SUMMARY_WIDTH, Scenario, Summary, copy, fill, report_failure,
)
from powerzoo._mesh cimport Line, Mesh, MeshSolver, Node
from powerzoo._simd cimport LANES, In, Out, dispatched, inlined

import numpy as np


cdef struct Factors:
    const Mesh* mesh
    const double* per_pivot  # by node
    const double* multipliers  # by link
    const double* susceptances  # by closed line, in MW per degree
    const double* drawn_mw  # by node: what shunts, units, phase shifts and given angles amount to
    double total_drawn_mw  # by shunts and units


cdef inline inlined add_multiple(
    Out total, double factor, In values, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(width):
        total[lane] += factor * values[lane]


cdef inline inlined substitute(const Factors* dc, double* values, Py_ssize_t width) noexcept nogil:
    """Turn the free nodes' injections into their angles, in place."""
    cdef const Mesh* mesh = dc.mesh
    cdef Py_ssize_t index, link, lane
    cdef const Node* node
    cdef double[LANES] own
    for index in range(mesh.n_free):
        node = &mesh.nodes[index]
        copy(own, values + index * width, width)
        for link in range(node.first_link, node.first_link + node.n_links):
            add_multiple(values + mesh.links[link] * width, dc.multipliers[link], own, width)
    for index in range(mesh.n_free - 1, -1, -1):
        node = &mesh.nodes[index]
        for lane in range(width):
            own[lane] = dc.per_pivot[index] * values[index * width + lane]
        for link in range(node.first_link, node.first_link + node.n_links):
            add_multiple(own, dc.multipliers[link], values + mesh.links[link] * width, width)
        copy(values + index * width, own, width)


cdef inline inlined summarise(
    const Factors* dc, const Scenario* scenario, Py_ssize_t width
) noexcept nogil:
    cdef const Mesh* mesh = dc.mesh
    cdef Py_ssize_t index
    cdef Summary* summary = <Summary*>scenario.result
    cdef double p_slack_mw = dc.total_drawn_mw
    for index in range(mesh.n_bus):
        p_slack_mw += (index < mesh.n_live) * scenario.p_mw[mesh.nodes[index].bus]
    if isfinite(p_slack_mw):
        fill(scenario.result, 0, SUMMARY_WIDTH)
        summary.p_slack_mw, summary.converged = p_slack_mw, True
    else:
        report_failure(summary, width, False)
        summary.residual = INFINITY
    summary.iterations = 1


cdef inline inlined flow_block(
    const Factors* dc, const Scenario* scenarios, Py_ssize_t count, double* angles, Py_ssize_t width
) noexcept nogil:
    """Write p_from_mw and va_deg."""
    cdef const Mesh* mesh = dc.mesh
    cdef Py_ssize_t index, lane, bus
    cdef const Line* line
    cdef const double* p_mw[LANES]
    cdef double* out[LANES]
    cdef double[LANES] flows
    for lane in range(width):
        p_mw[lane] = scenarios[min(lane, count - 1)].p_mw
        out[lane] = scenarios[min(lane, count - 1)].result + <Py_ssize_t>SUMMARY_WIDTH
        if mesh.n_closed < mesh.n_line:
            fill(out[lane], 0, mesh.n_line)
    for index in range(mesh.n_free):
        bus = mesh.nodes[index].bus
        for lane in range(width):
            angles[index * width + lane] = -p_mw[lane][bus] - dc.drawn_mw[index]
    for index in range(mesh.n_free, mesh.n_bus):
        fill(angles + index * width, mesh.nodes[index].va_rad * (180 / M_PI), width)
    substitute(dc, angles, width)
    for index in range(mesh.n_closed):
        line = &mesh.lines[index]
        for lane in range(width):
            flows[lane] = dc.susceptances[index] * (
                angles[line.start * width + lane] - angles[line.end * width + lane]
                - line.shift_rad * (180 / M_PI)
            )
        for lane in range(width):
            out[lane][line.row] = flows[lane]
    for index in range(mesh.n_bus):
        bus = mesh.n_line + mesh.nodes[index].bus
        for lane in range(width):
            out[lane][bus] = angles[index * width + lane]


cdef dispatched solve_flows(
    const Factors* dc, const Scenario* scenarios, Py_ssize_t count, double* scratch
) noexcept nogil:
    cdef Py_ssize_t index
    if count >= SCALAR_BELOW:
        flow_block(dc, scenarios, count, scratch, LANES)
    else:
        for index in range(count):
            flow_block(dc, &scenarios[index], 1, scratch, 1)


cdef class DcFlow(MeshSolver):
    """Lossless flows at 1 pu. ``singular_bus`` is the row of a bus with no pivot, or else -1."""

    cdef Factors factors
    cdef double[::1] entries, multipliers, susceptances, drawn_mw
    cdef readonly Py_ssize_t singular_bus

    def __cinit__(self, *tables):
        cdef const Mesh* mesh = &self.mesh
        self.result_width = SUMMARY_WIDTH + mesh.n_line + mesh.n_bus
        self.entries = np.zeros(mesh.n_entries)
        self.multipliers = np.zeros(mesh.n_entries // 2 + 1)
        self.susceptances = np.zeros(mesh.n_closed + 1)
        self.drawn_mw = np.zeros(mesh.n_bus)
        self.factors = Factors(
            mesh, &self.entries[0], &self.multipliers[0], &self.susceptances[0],
            &self.drawn_mw[0], 0,
        )
        self.assemble()
        self.factorise()

    cdef void assemble(self) noexcept:
        cdef const Mesh* mesh = &self.mesh
        cdef Py_ssize_t index
        cdef const Line* line
        cdef double susceptance, given_rad
        for index in range(mesh.n_live):
            self.drawn_mw[index] = mesh.base_mva * (mesh.nodes[index].p_fixed + mesh.nodes[index].g)
            self.factors.total_drawn_mw += self.drawn_mw[index]
        for index in range(mesh.n_closed):
            line = &mesh.lines[index]
            susceptance = mesh.base_mva * (M_PI / 180) / (line.x * line.tap)
            self.susceptances[index] = susceptance
            self.entries[line.start] += susceptance
            self.entries[line.end] += susceptance
            self.entries[line.forward] -= susceptance
            self.entries[line.backward] -= susceptance
            given_rad = -line.shift_rad
            if line.start >= mesh.n_free:
                given_rad += mesh.nodes[line.start].va_rad
            if line.end >= mesh.n_free:
                given_rad -= mesh.nodes[line.end].va_rad
            self.drawn_mw[line.start] += susceptance * given_rad * (180 / M_PI)
            self.drawn_mw[line.end] -= susceptance * given_rad * (180 / M_PI)

    cdef int factorise(self) except -1:
        """Leave the reciprocals of the pivots on the diagonal."""
        cdef const Mesh* mesh = &self.mesh
        cdef Py_ssize_t index, one, other
        cdef const Node* node
        cdef const double* above
        cdef const int32_t* update = mesh.updates
        cdef double[::1] size = np.zeros(mesh.n_bus)
        for index in range(mesh.n_closed):
            size[mesh.lines[index].start] += fabs(self.susceptances[index])
            size[mesh.lines[index].end] += fabs(self.susceptances[index])
        self.singular_bus = -1
        for index in range(mesh.n_free):
            node = &mesh.nodes[index]
            if not fabs(self.entries[index]) > 1e-13 * size[index]:
                self.singular_bus = node.bus
                break
            self.entries[index] = 1 / self.entries[index]
            above = &self.entries[mesh.n_bus + 2 * node.first_link]
            for one in range(node.n_links):
                self.multipliers[node.first_link + one] = -above[2 * one] * self.entries[index]
                for other in range(node.n_links):
                    self.entries[update[other]] += (
                        self.multipliers[node.first_link + one] * above[2 * other]
                    )
                update += node.n_links
        return 0

    def shift_factors(self, lines):
        """For each of these closed lines, the flow that 1 MW from each bus to the slack causes."""
        cdef const Py_ssize_t[::1] chosen = np.array(lines, np.intp)
        factors = np.zeros((chosen.shape[0], self.mesh.n_bus))
        cdef double[:, ::1] factor = factors
        cdef double[::1] values = np.empty(self.mesh.n_bus)
        cdef Py_ssize_t row, index
        for row in range(chosen.shape[0]):
            if not 0 <= chosen[row] < self.mesh.n_closed:
                raise IndexError(f"there is no closed line {chosen[row]}")
            # The matrix is symmetric, so one solve gives a whole row.
            values[:] = 0
            values[self.mesh.lines[chosen[row]].start] += self.susceptances[chosen[row]]
            values[self.mesh.lines[chosen[row]].end] -= self.susceptances[chosen[row]]
            substitute(&self.factors, &values[0], 1)
            for index in range(self.mesh.n_free):
                factor[row, self.mesh.nodes[index].bus] = values[index]
        return factors

    cdef Py_ssize_t scratch_size(self, Py_ssize_t count) noexcept:
        return self.mesh.n_bus * (LANES if count >= SCALAR_BELOW else 1)

    cdef void solve_tile(
        self, const Scenario* scenarios, Py_ssize_t count,
        double tol, Py_ssize_t max_iter, double* scratch,
    ) noexcept nogil:
        cdef Py_ssize_t index
        solve_flows(&self.factors, scenarios, count, scratch)
        for index in range(count):
            summarise(&self.factors, &scenarios[index], self.result_width)
