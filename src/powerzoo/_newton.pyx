"""Newton-Raphson power flow in polar form, on a sparse pattern that was analysed once.

The Jacobian has a 2 x 2 block for each pair of joined buses: P and Q by angle and by relative
magnitude. A PV bus keeps its block, with "the magnitude stays" in place of its Q equation. Pivots
are the diagonal blocks in a fixed order, so every scenario runs the same instructions.

Which buses hold a voltage, and which the angle, may differ between scenarios. A slack bus can
let go of both only in a pattern that includes it; there a reference bus is dropped from the
equations by a zero in place of its pivot's inverse.
"""

from libc.math cimport INFINITY, M_PI, NAN, cos, fabs, isfinite, sin
from libc.stdint cimport int32_t

from powerzoo._blocks cimport invert, multiply, subtract_product
from powerzoo._flow cimport (
    SCALAR_BELOW, SUMMARY_WIDTH, Scenario, Solver, Summary, fill, report_failure,
)
from powerzoo._mesh cimport Line, Mesh, MeshSolver, Node
from powerzoo._simd cimport In, Out, dispatched, inlined

import numpy as np

# An iterate under 0.1 pu has left every operating point behind.
cdef double COLLAPSED_PU = 0.1
# Across a larger admittance than this, rounding alone leaves a mismatch near the tolerance.
cdef double STIFF_PU = 1e6
# Capacities this close are equal, in whatever order they were summed.
cdef double SAME_MW = 1e-6

cdef enum:
    WIDTH = 8  # half a tile, since the factors of sixteen scenarios overflow the cache
    MAX_WIDE_ENTRIES = 250_000  # 64 MB of factors; larger networks go one scenario at a time

# Scratch is [item][quantity][lane]: for the nodes, then the lines, then the matrix entries.
cdef enum:
    P_DRAWN, Q_DRAWN, VM, VA, V_REAL, V_IMAG, P_STEP, Q_STEP, NODE_QUANTITIES

# A block with a unit off is ``switched``: its scratch ends with these, by node and lane.
cdef enum:
    FREES_VM, FREES_VA, FREEDOMS

cdef enum:
    SERIES_G, SERIES_B, P_FROM, Q_FROM, LINE_QUANTITIES

cdef enum:
    P_BY_VA, P_BY_VM, Q_BY_VA, Q_BY_VM, BLOCK


cdef struct Pair:
    double re, im


cdef struct Unit:
    # Those in service, island by island and bus by bus.
    Py_ssize_t row, node
    Py_ssize_t ends_bus, ends_island  # whether it is the last one there
    double vm_pu  # 0 on a PQ bus
    double p_max_mw
    double q_fixed  # its part in its node's


cdef Unit blank_unit
UNIT = np.asarray(<Unit[:1]>&blank_unit).dtype


cdef struct Work:
    const Mesh* mesh
    const Mesh* whole_mesh  # the same nodes and lines, with the slack buses in the pattern
    const Unit* units
    Py_ssize_t n_units
    const Pair* turns  # by line: the voltage behind its tap over that of its "from" bus
    const double* weights  # by node: what its mismatch counts for
    double* nodes
    double* lines
    double* entries
    double* frees


cdef inline double wrapped(double angle) noexcept nogil:
    """From -pi to pi. Adding and taking away 1.5 * 2**52 rounds to a whole number."""
    cdef double turns = (angle * (0.5 / M_PI) + 6755399441055744.0) - 6755399441055744.0
    return angle - turns * (2 * M_PI)


cdef inline inlined to_rectangular(Out node, Py_ssize_t width) noexcept nogil:
    """The C library's sine does not vectorise, so: the series of a quarter angle, doubled twice."""
    cdef Py_ssize_t lane
    cdef double x, xx, s, c
    for lane in range(width):
        x = 0.25 * wrapped(node[VA * width + lane])
        xx = x * x
        s = 1 / 362880.0 - xx * (1 / 39916800.0 - xx * (1 / 6227020800.0 - xx * (1 / 1307674368e3)))
        s = x - x * xx * (1 / 6.0 - xx * (1 / 120.0 - xx * (1 / 5040.0 - xx * s)))
        c = 1 / 40320.0 - xx * (1 / 3628800.0 - xx * (1 / 479001600.0 - xx * (1 / 87178291200.0)))
        c = 1 - xx * (0.5 - xx * (1 / 24.0 - xx * (1 / 720.0 - xx * c)))
        s, c = 2 * s * c, 1 - 2 * s * s
        node[V_REAL * width + lane] = node[VM * width + lane] * (1 - 2 * s * s)
        node[V_IMAG * width + lane] = node[VM * width + lane] * (2 * s * c)


cdef inline inlined set_admittance(
    double r, double x, In resistance_scale, Out line, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t lane
    cdef double scaled, per_square
    for lane in range(width):
        scaled = r * resistance_scale[lane]
        per_square = 1 / (scaled * scaled + x * x)
        line[SERIES_G * width + lane] = scaled * per_square
        line[SERIES_B * width + lane] = -x * per_square


cdef inline inlined start_balance(double g, double b, Out node, Py_ssize_t width) noexcept nogil:
    """A bus's mismatch starts from what its demand and its shunt draw."""
    cdef Py_ssize_t lane
    cdef double w
    for lane in range(width):
        w = node[VM * width + lane] * node[VM * width + lane]
        node[P_STEP * width + lane] = node[P_DRAWN * width + lane] + g * w
        node[Q_STEP * width + lane] = node[Q_DRAWN * width + lane] - b * w


cdef inline inlined find_flows(
    Pair turn, In start, In end, Out line, Out ends, Py_ssize_t width
) noexcept nogil:
    """For each end: the power into the impedance, and its term that has the far end's voltage."""
    cdef Py_ssize_t lane
    cdef Pair u, v, current, product
    cdef double g, b
    for lane in range(width):
        g, b = line[SERIES_G * width + lane], line[SERIES_B * width + lane]
        v.re, v.im = start[V_REAL * width + lane], start[V_IMAG * width + lane]
        u.re, u.im = v.re * turn.re - v.im * turn.im, v.re * turn.im + v.im * turn.re
        v.re, v.im = end[V_REAL * width + lane], end[V_IMAG * width + lane]
        current.re = g * (u.re - v.re) - b * (u.im - v.im)
        current.im = g * (u.im - v.im) + b * (u.re - v.re)
        product.re, product.im = u.re * v.re + u.im * v.im, u.im * v.re - u.re * v.im
        ends[lane] = line[P_FROM * width + lane] = u.re * current.re + u.im * current.im
        ends[width + lane] = line[Q_FROM * width + lane] = u.im * current.re - u.re * current.im
        ends[2 * width + lane] = -g * product.re - b * product.im
        ends[3 * width + lane] = b * product.re - g * product.im
        ends[4 * width + lane] = -v.re * current.re - v.im * current.im
        ends[5 * width + lane] = v.re * current.im - v.im * current.re
        ends[6 * width + lane] = b * product.im - g * product.re
        ends[7 * width + lane] = b * product.re + g * product.im


cdef inline inlined add_own_terms(In end, Out node, Out diagonal, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(width):
        node[P_STEP * width + lane] += end[lane]
        node[Q_STEP * width + lane] += end[width + lane]
        diagonal[P_BY_VA * width + lane] -= end[3 * width + lane]
        diagonal[Q_BY_VA * width + lane] += end[2 * width + lane]


cdef inline inlined add_far_terms(
    In end, double frees_voltage, In frees, Out entry, Py_ssize_t width, bint switched
) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(width):
        if switched:
            frees_voltage = frees[FREES_VM * width + lane]
        entry[P_BY_VA * width + lane] += end[3 * width + lane]
        entry[P_BY_VM * width + lane] += end[2 * width + lane]
        entry[Q_BY_VA * width + lane] -= frees_voltage * end[2 * width + lane]
        entry[Q_BY_VM * width + lane] += frees_voltage * end[3 * width + lane]


cdef inline inlined finish_balance(
    double frees_voltage, In frees, double weight, Out node, Out diagonal, Out errors,
    Py_ssize_t width, bint switched,
) noexcept nogil:
    """Complete a diagonal block. ``errors`` has the worst mismatch, their sum and the lowest vm."""
    cdef Py_ssize_t lane
    cdef double p, q, vm, frees_angle = 1
    for lane in range(width):
        p, q = node[P_STEP * width + lane], node[Q_STEP * width + lane]
        vm = node[VM * width + lane]
        if switched:
            frees_voltage = frees[FREES_VM * width + lane]
            frees_angle = frees[FREES_VA * width + lane]
            vm += 1 - frees_angle  # a given voltage is no collapse
        diagonal[P_BY_VM * width + lane] += (
            2 * (p - node[P_DRAWN * width + lane]) - diagonal[Q_BY_VA * width + lane]
        )
        diagonal[Q_BY_VM * width + lane] += (1 - frees_voltage) + frees_voltage * (
            2 * (q - node[Q_DRAWN * width + lane]) + diagonal[P_BY_VA * width + lane]
        )
        diagonal[Q_BY_VA * width + lane] *= frees_voltage
        # What is left over at a reference bus is its supply, and no error.
        node[Q_STEP * width + lane] = q * (
            frees_voltage + (1 - frees_angle) if switched else frees_voltage
        )
        p, q = p * frees_angle, q * frees_voltage
        errors[width + lane] += p + q
        p, q = weight * fabs(p), weight * fabs(q)
        p = p if p > q else q
        errors[lane] = errors[lane] if errors[lane] > p else p
        errors[2 * width + lane] = errors[2 * width + lane] if errors[2 * width + lane] < vm else vm


cdef inline inlined linearise(
    const Work* work, const Mesh* mesh, double* errors, Py_ssize_t width, bint switched
) noexcept nogil:
    """The flows, the mismatches and the Jacobian at the present voltages."""
    cdef Py_ssize_t index, side, node, per_node = NODE_QUANTITIES * width, block = BLOCK * width
    cdef const Line* line
    cdef double[8 * WIDTH] ends
    fill(work.entries, 0, mesh.n_entries * block)
    for node in range(mesh.n_live):
        to_rectangular(work.nodes + node * per_node, width)
        start_balance(mesh.nodes[node].g, mesh.nodes[node].b, work.nodes + node * per_node, width)
    for index in range(mesh.n_closed):
        line = &mesh.lines[index]
        find_flows(
            work.turns[index], work.nodes + line.start * per_node, work.nodes + line.end * per_node,
            work.lines + index * LINE_QUANTITIES * width, ends, width,
        )
        for side in range(2):
            node = line.end if side else line.start
            add_own_terms(
                &ends[4 * side * width], work.nodes + node * per_node, work.entries + node * block,
                width,
            )
            add_far_terms(
                &ends[4 * side * width], mesh.nodes[node].frees_voltage,
                work.frees + node * FREEDOMS * width,
                work.entries + (line.backward if side else line.forward) * block, width, switched,
            )
    fill(errors, 0, 2 * width)
    fill(errors + 2 * width, INFINITY, width)
    for node in range(mesh.n_free):
        finish_balance(
            mesh.nodes[node].frees_voltage, work.frees + node * FREEDOMS * width,
            work.weights[node], work.nodes + node * per_node, work.entries + node * block, errors,
            width, switched,
        )


cdef inline inlined drop_references(In frees_va, Out inverse, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t part, lane
    for part in range(BLOCK):
        for lane in range(width):
            inverse[part * width + lane] = inverse[part * width + lane] if frees_va[lane] else 0


cdef inline inlined move_voltage(
    double frees_voltage, In frees, Out node, Py_ssize_t width, bint switched
) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(width):
        if switched:
            frees_voltage = frees[FREES_VM * width + lane]
        node[VA * width + lane] -= node[P_STEP * width + lane]
        node[VM * width + lane] *= 1 - frees_voltage * node[Q_STEP * width + lane]


cdef inline inlined correct(
    const Work* work, const Mesh* mesh, Py_ssize_t width, bint switched
) noexcept nogil:
    """Gaussian elimination turns the mismatches into the step, which is then taken."""
    cdef Py_ssize_t index, one, other, per_node = NODE_QUANTITIES * width, block = BLOCK * width
    cdef const Node* node
    cdef const int32_t* update = mesh.updates
    cdef double* steps = work.nodes + P_STEP * width
    cdef double* pivot
    cdef double* above  # each link's entry above the diagonal, followed by the one below
    for index in range(mesh.n_free):
        node, pivot = &mesh.nodes[index], work.entries + index * block
        above = work.entries + (mesh.n_bus + 2 * node.first_link) * block
        invert(pivot, width)
        if switched and mesh == work.whole_mesh:
            drop_references(work.frees + (index * FREEDOMS + FREES_VA) * width, pivot, width)
        multiply(pivot, steps + index * per_node, 1, width)
        for one in range(node.n_links):
            multiply(pivot, above + 2 * one * block, 2, width)
        for one in range(node.n_links):
            subtract_product(
                above + (2 * one + 1) * block, steps + index * per_node,
                steps + mesh.links[node.first_link + one] * per_node, 1, width,
            )
            for other in range(node.n_links):
                subtract_product(
                    above + (2 * one + 1) * block, above + 2 * other * block,
                    work.entries + update[other] * block, 2, width,
                )
            update += node.n_links
    for index in range(mesh.n_free - 1, -1, -1):
        node = &mesh.nodes[index]
        for one in range(node.first_link, node.first_link + node.n_links):
            subtract_product(
                work.entries + (mesh.n_bus + 2 * one) * block, steps + mesh.links[one] * per_node,
                steps + index * per_node, 1, width,
            )
        move_voltage(
            node.frees_voltage, work.frees + index * FREEDOMS * width,
            work.nodes + index * per_node, width, switched,
        )


cdef inline inlined write_solution(
    const Work* work, const Scenario* scenario, Py_ssize_t lane, Py_ssize_t width, bint switched
) noexcept nogil:
    """Move one lane into the case's order: vm_pu, p_from_mw, q_from_mvar and va_deg."""
    cdef const Mesh* mesh = work.mesh
    cdef Summary* summary = <Summary*>scenario.result
    cdef double* vm_pu = scenario.result + <Py_ssize_t>SUMMARY_WIDTH
    cdef double* p_from = vm_pu + mesh.n_bus
    cdef double* q_from = p_from + mesh.n_line
    cdef double* va_deg = q_from + mesh.n_line
    cdef Py_ssize_t index
    cdef const double* own
    cdef const Line* line
    cdef double p, q, w, current_squared, p_loss = 0, q_loss = 0, p_slack = 0, q_slack = 0
    if mesh.n_closed < mesh.n_line or mesh.n_live < mesh.n_bus:
        fill(vm_pu, 0, 2 * (mesh.n_bus + mesh.n_line))
    for index in range(mesh.n_live):
        own = work.nodes + index * NODE_QUANTITIES * width + lane
        vm_pu[mesh.nodes[index].bus] = own[VM * width]
        va_deg[mesh.nodes[index].bus] = wrapped(own[VA * width]) * (180 / M_PI)
        if (
            not work.frees[(index * FREEDOMS + FREES_VA) * width + lane] if switched
            else index >= mesh.n_free
        ):
            p_slack += own[P_STEP * width]
            q_slack += own[Q_STEP * width]
    for index in range(mesh.n_closed):
        line, own = &mesh.lines[index], work.lines + index * LINE_QUANTITIES * width + lane
        p, q = own[P_FROM * width], own[Q_FROM * width]
        w = vm_pu[mesh.nodes[line.start].bus] / line.tap
        w *= w
        current_squared = (p * p + q * q) / w
        p_loss += line.r * current_squared
        q_loss += line.x * current_squared
        p_from[line.row] = mesh.base_mva * p
        q_from[line.row] = mesh.base_mva * (q - line.charging * w)
    summary.p_loss_mw = mesh.base_mva * p_loss * scenario.resistance_scale
    summary.q_loss_mvar = mesh.base_mva * q_loss
    summary.p_slack_mw, summary.q_slack_mvar = mesh.base_mva * p_slack, mesh.base_mva * q_slack
    summary.converged = True
    summary.is_diverged = summary.voltage_collapse = False


cdef enum Reference:
    AS_IN_THE_CASE, MOVED, MISSING


cdef inline Reference commit_units(
    const Work* work, const double* units_on, double v_slack_scale,
    Py_ssize_t lane, Py_ssize_t width,
) noexcept nogil:
    """Free the buses whose units are off, and give each island a reference bus."""
    cdef Reference reference = AS_IN_THE_CASE
    cdef Py_ssize_t index
    cdef const Unit* unit
    cdef double* own
    cdef double* frees
    cdef double* stand_in = NULL
    cdef double vm_pu = 0, capacity_mw = 0, most_mw = 0
    cdef bint is_slack, has_slack = False
    for index in range(work.n_units):
        unit = &work.units[index]
        own = work.nodes + unit.node * NODE_QUANTITIES * width + lane
        frees = work.frees + unit.node * FREEDOMS * width + lane
        if units_on[unit.row]:
            vm_pu, capacity_mw = unit.vm_pu, capacity_mw + unit.p_max_mw
        else:
            own[Q_DRAWN * width] -= unit.q_fixed
        if not unit.ends_bus:
            continue
        is_slack = unit.node >= work.mesh.n_free
        if not vm_pu:
            own[VM * width] = work.mesh.nodes[unit.node].vm_pu
            frees[FREES_VM * width] = frees[FREES_VA * width] = 1
            if is_slack:
                reference = MOVED
        elif is_slack:
            own[VM * width], has_slack = vm_pu * v_slack_scale, True
        else:
            own[VM * width] = vm_pu
            if stand_in == NULL or capacity_mw > most_mw + SAME_MW:
                stand_in, most_mw = frees, capacity_mw
        vm_pu = capacity_mw = 0
        if unit.ends_island:
            if not has_slack:
                if stand_in == NULL:
                    return MISSING
                stand_in[FREES_VA * width] = 0
            stand_in, has_slack = NULL, False
    return reference


cdef inline inlined newton_block(
    Work* work, const Scenario* scenarios, Py_ssize_t count,
    double tol, Py_ssize_t max_iter, Py_ssize_t width, bint switched,
) noexcept nogil:
    """Each scenario is written out at its own last iteration, whatever its neighbours need."""
    cdef const Mesh* mesh = work.mesh
    cdef const Mesh* pattern = mesh
    cdef Reference reference
    cdef Py_ssize_t index, lane, iteration, unfinished = count
    cdef const Scenario* scenario
    cdef const Node* node
    cdef Summary* summary
    cdef double* own
    cdef double[WIDTH] resistance_scale, drawn, least_error
    cdef double[3 * WIDTH] errors
    cdef bint[WIDTH] finished
    cdef bint collapsed
    cdef double per_mva = 1 / mesh.base_mva, v_slack_scale

    work.lines = work.nodes + mesh.n_bus * NODE_QUANTITIES * width
    work.entries = work.lines + mesh.n_closed * LINE_QUANTITIES * width
    work.frees = work.entries  # never read unless switched
    if switched:
        work.frees += work.whole_mesh.n_entries * BLOCK * width
        for index in range(mesh.n_live):
            own = work.frees + index * FREEDOMS * width
            fill(own + FREES_VM * width, mesh.nodes[index].frees_voltage, width)
            fill(own + FREES_VA * width, index < mesh.n_free, width)
    for lane in range(width):
        scenario = &scenarios[min(lane, count - 1)]
        resistance_scale[lane], drawn[lane], finished[lane] = scenario.resistance_scale, 0, False
        least_error[lane] = INFINITY
        v_slack_scale = scenario.v_slack_pu / mesh.nodes[mesh.n_free].vm_pu
        for index in range(mesh.n_bus):
            node, own = &mesh.nodes[index], work.nodes + index * NODE_QUANTITIES * width + lane
            own[P_DRAWN * width] = scenario.p_mw[node.bus] * per_mva + node.p_fixed
            own[Q_DRAWN * width] = scenario.q_mvar[node.bus] * per_mva + node.q_fixed
            own[VM * width] = node.vm_pu if index < mesh.n_free else node.vm_pu * v_slack_scale
            own[VA * width] = node.va_rad
            if index >= mesh.n_free:  # these have no mismatch to show up a NaN
                drawn[lane] += own[P_DRAWN * width] + own[Q_DRAWN * width]
        if switched:
            reference = commit_units(work, scenario.units_on, v_slack_scale, lane, width)
            if reference == MOVED:
                pattern = work.whole_mesh  # which gives the other lanes the same bits
            elif reference == MISSING:
                drawn[lane] = NAN
    for index in range(mesh.n_closed):
        set_admittance(
            mesh.lines[index].r, mesh.lines[index].x, resistance_scale,
            work.lines + index * LINE_QUANTITIES * width, width,
        )

    for iteration in range(max_iter + 1):
        linearise(work, pattern, errors, width, switched)
        for lane in range(count):
            if finished[lane]:
                continue
            collapsed = not (
                errors[2 * width + lane] > COLLAPSED_PU
                and isfinite(errors[width + lane] + drawn[lane])
            )
            if not collapsed and errors[lane] < least_error[lane]:
                least_error[lane] = errors[lane]
            if not (collapsed or errors[lane] <= tol or iteration == max_iter):
                continue
            summary = <Summary*>scenarios[lane].result
            if collapsed or errors[lane] > tol:
                report_failure(summary, SUMMARY_WIDTH + 2 * (mesh.n_bus + mesh.n_line), collapsed)
            else:
                write_solution(work, &scenarios[lane], lane, width, switched)
            summary.iterations = iteration
            summary.residual = least_error[lane]
            finished[lane] = True
            unfinished -= 1
        if not unfinished:
            break
        correct(work, pattern, width, switched)


cdef bint has_unit_off(
    const Work* work, const Scenario* scenarios, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t lane, index
    for lane in range(count):
        for index in range(work.n_units):
            if not scenarios[lane].units_on[work.units[index].row]:
                return True
    return False


cdef dispatched newton(
    Work* work, const Scenario* scenarios, Py_ssize_t count, double tol, Py_ssize_t max_iter
) noexcept nogil:
    """The constant arguments give SIMD and scalar copies, with and without switched units."""
    cdef Py_ssize_t taken
    cdef const Mesh* largest = work.whole_mesh if work.whole_mesh else work.mesh
    while count:
        taken = min(count, <Py_ssize_t>WIDTH) if goes_wide(largest, count) else 1
        if scenarios.units_on and has_unit_off(work, scenarios, taken):
            if taken > 1:
                newton_block(work, scenarios, taken, tol, max_iter, WIDTH, True)
            else:
                newton_block(work, scenarios, 1, tol, max_iter, 1, True)
        elif taken > 1:
            newton_block(work, scenarios, taken, tol, max_iter, WIDTH, False)
        else:
            newton_block(work, scenarios, 1, tol, max_iter, 1, False)
        scenarios += taken
        count -= taken


cdef inline bint goes_wide(const Mesh* mesh, Py_ssize_t count) noexcept nogil:
    return count >= SCALAR_BELOW and mesh.n_entries <= MAX_WIDE_ENTRIES


cdef class Newton(MeshSolver):
    """The AC power flow of any network. Generators have no reactive limits."""

    cdef double[:, ::1] turns
    cdef double[::1] weights

    def __cinit__(self, *tables):
        cdef Py_ssize_t index, node
        cdef const Line* line
        self.result_width = SUMMARY_WIDTH + 2 * (self.mesh.n_bus + self.mesh.n_line)
        self.turns = np.empty((self.mesh.n_closed + 1, 2))
        self.weights = np.ones(self.mesh.n_bus)
        for index in range(self.mesh.n_closed):
            line = &self.mesh.lines[index]
            self.turns[index, 0] = cos(line.shift_rad) / line.tap
            self.turns[index, 1] = -sin(line.shift_rad) / line.tap
            for node in (line.start, line.end):
                self.weights[node] = min(
                    self.weights[node], STIFF_PU * (fabs(line.r) + fabs(line.x))
                )

    cdef Py_ssize_t scratch_size(self, Py_ssize_t count) noexcept:
        return (WIDTH if goes_wide(&self.mesh, count) else 1) * (
            self.mesh.n_bus * NODE_QUANTITIES
            + self.mesh.n_closed * LINE_QUANTITIES
            + self.mesh.n_entries * BLOCK
        )

    cdef Work work_in(self, double* scratch) noexcept nogil:
        return Work(
            &self.mesh, NULL, NULL, 0, <const Pair*>&self.turns[0, 0], &self.weights[0],
            scratch, NULL, NULL, NULL,
        )

    cdef void solve_tile(
        self, const Scenario* scenarios, Py_ssize_t count,
        double tol, Py_ssize_t max_iter, double* scratch,
    ) noexcept nogil:
        cdef Work work = self.work_in(scratch)
        newton(&work, scenarios, count, tol, max_iter)


cdef class CommittedNewton(Solver):
    """``usual``, with units that each scenario switches on or off.

    ``whole`` has the same nodes and lines, and counts the slack buses among the free ones.
    """

    cdef Newton usual, whole
    cdef const Unit[::1] units

    def __cinit__(self, Newton usual not None, Newton whole not None, units, n_units):
        self.arguments = usual, whole, np.array(units, UNIT), n_units
        self.usual, self.whole, self.units, self.n_units = self.arguments
        self.n_bus, self.result_width = usual.n_bus, usual.result_width

    cdef Py_ssize_t scratch_size(self, Py_ssize_t count) noexcept:
        cdef Py_ssize_t width = WIDTH if goes_wide(&self.whole.mesh, count) else 1
        return self.whole.scratch_size(count) + self.n_bus * FREEDOMS * width

    cdef void solve_tile(
        self, const Scenario* scenarios, Py_ssize_t count,
        double tol, Py_ssize_t max_iter, double* scratch,
    ) noexcept nogil:
        cdef Work work = self.usual.work_in(scratch)
        work.whole_mesh = &self.whole.mesh
        work.units, work.n_units = &self.units[0], self.units.shape[0]
        newton(&work, scenarios, count, tol, max_iter)
