"""Backward/forward sweep power flow on radial networks, in the exact DistFlow form.

Nodes come breadth first from node 0, a root above all sources. Powers are in MW and MVAr, ``w``
is a squared voltage, and taps are already folded into the impedances (see powerflow.feeder).
"""

cimport numpy as cnp
from libc.math cimport INFINITY, atan2, fabs, isfinite, sqrt

from powerzoo._flow cimport (
    SCALAR_BELOW, SUMMARY_WIDTH, Scenario, Solver, Summary, add, copy, fill, report_failure,
)
from powerzoo._simd cimport CACHE_LINE, LANES, In, Out, at_most, dispatched, inlined, prefetch

import numpy as np

cnp.import_array()

# An iterate under 0.1 pu has left every operating point behind.
cdef double COLLAPSED_W = 0.01


cdef struct Node:
    Py_ssize_t parent, first_child, n_children
    Py_ssize_t bus, line  # rows in the case; the line is the one from the parent
    Py_ssize_t has_fixed_draw
    double r, x
    double g, b  # shunt: draws g w and -b w
    double p_fixed, q_fixed


cdef struct LineEnd:
    # A line whose "from" flow is not simply what enters its impedance on the parent's side.
    Py_ssize_t node, starts_at_child
    double charging


cdef struct Network:
    Py_ssize_t n_bus, n_line, n_sources, n_line_ends, n_open_lines
    const Node* nodes
    const double* w_gain  # by bus: squared voltage in pu over w
    const LineEnd* line_ends
    const Py_ssize_t* open_lines


# Scratch is [node][quantity][lane], and then one such group for each of the three rows below.
cdef enum:
    P_LOAD, Q_LOAD, P_SENT, Q_SENT, W, W_DROP, N_QUANTITIES

cdef enum:
    NOTHING, BELOW, WHOLE_FEEDER, N_EXTRA_GROUPS


cdef Node blank_node
cdef LineEnd blank_line_end
NODE = np.asarray(<Node[:1]>&blank_node).dtype
LINE_END = np.asarray(<LineEnd[:1]>&blank_line_end).dtype


cdef inline inlined draw_fixed(
    Node node, In w, Out p, Out q, Py_ssize_t width
) noexcept nogil:
    """Add what a bus's shunt and its fixed generation draw."""
    cdef Py_ssize_t lane
    for lane in range(width):
        p[lane] += node.p_fixed + node.g * w[lane]
        q[lane] += node.q_fixed - node.b * w[lane]


cdef inline inlined send(
    double nominal_r, double x, In resistance_scale, In w,
    In p_load, In q_load, In p_below, In q_below,
    Out p_sent, Out q_sent, Out w_drop, Py_ssize_t width,
) noexcept nogil:
    """Backward: a line sends all that is drawn at and below its bus, and its own losses."""
    cdef Py_ssize_t lane
    cdef double p, q, r, current_squared
    for lane in range(width):
        p = p_load[lane] + p_below[lane]
        q = q_load[lane] + q_below[lane]
        r = nominal_r * resistance_scale[lane]
        # The reciprocal does not wait for the buses below, so it overlaps with them.
        current_squared = (p * p + q * q) * (1.0 / w[lane])
        p_sent[lane] = p + r * current_squared
        q_sent[lane] = q + x * current_squared
        w_drop[lane] = r * (p + p_sent[lane]) + x * (q + q_sent[lane])


cdef inline inlined descend(
    In w_parent, In w_drop, Out w, Out change, Out lowest, Py_ssize_t width
) noexcept nogil:
    """Forward: a bus lies one drop below its parent."""
    cdef Py_ssize_t lane
    cdef double updated, moved
    for lane in range(width):
        updated = w_parent[lane] - w_drop[lane]
        moved = fabs(updated - w[lane])
        w[lane] = updated
        change[lane] = change[lane] if change[lane] > moved else moved
        lowest[lane] = lowest[lane] if lowest[lane] < updated else updated


cdef inline inlined to_magnitudes(Out w, In w_gain, Py_ssize_t n_bus) noexcept nogil:
    cdef Py_ssize_t bus
    for bus in range(n_bus):
        w[bus] = sqrt(w[bus] * w_gain[bus])


cdef inline inlined write_solution(
    const Network* net, const Scenario* scenario, const double* lane, Py_ssize_t width
) noexcept nogil:
    """Move one lane of the scratch into the case's order, with its voltages still squared."""
    cdef Py_ssize_t stride = N_QUANTITIES * width, index
    cdef Summary* summary = <Summary*>scenario.result
    cdef double* vm_pu = scenario.result + <Py_ssize_t>SUMMARY_WIDTH
    cdef double* p_from = vm_pu + net.n_bus
    cdef double* q_from = p_from + net.n_line
    cdef const double* drawn = lane + (net.n_bus + 1 + WHOLE_FEEDER) * stride
    cdef const double* own
    cdef const Node* node
    cdef LineEnd end
    cdef double p, q, w_parent, current_squared

    summary.p_slack_mw = summary.q_slack_mvar = 0
    for index in range(1, net.n_sources + 1):
        own = lane + index * stride
        vm_pu[net.nodes[index].bus] = own[W * width]
        summary.p_slack_mw += own[P_SENT * width]
        summary.q_slack_mvar += own[Q_SENT * width]
    summary.p_loss_mw = summary.p_slack_mw - drawn[P_SENT * width]
    summary.q_loss_mvar = summary.q_slack_mvar - drawn[Q_SENT * width]

    for index in range(net.n_sources + 1, net.n_bus + 1):
        own, node = lane + index * stride, &net.nodes[index]
        vm_pu[node.bus] = own[W * width]
        p_from[node.line] = own[P_SENT * width]
        q_from[node.line] = own[Q_SENT * width]
    for index in range(net.n_open_lines):
        p_from[net.open_lines[index]] = q_from[net.open_lines[index]] = 0
    for index in range(net.n_line_ends):
        end = net.line_ends[index]
        node = &net.nodes[end.node]
        w_parent = lane[node.parent * stride + W * width]
        if end.starts_at_child:
            p, q = p_from[node.line], q_from[node.line]
            current_squared = (p * p + q * q) / w_parent
            p_from[node.line] = node.r * scenario.resistance_scale * current_squared - p
            q_from[node.line] = node.x * current_squared - q - end.charging * vm_pu[node.bus]
        else:
            q_from[node.line] -= end.charging * w_parent


cdef inline inlined fetch_ahead(
    const Scenario* scenarios, const Scenario* scenario, Py_ssize_t line
) noexcept nogil:
    """Call in a cache line of the next block's demand, and three of this block's results."""
    cdef Py_ssize_t at = line * CACHE_LINE
    prefetch(scenario.p_mw, at + LANES * (scenarios[1].p_mw - scenarios[0].p_mw))
    prefetch(scenario.q_mvar, at + LANES * (scenarios[1].q_mvar - scenarios[0].q_mvar))
    prefetch(scenario.result, 3 * at)
    prefetch(scenario.result, 3 * at + CACHE_LINE)
    prefetch(scenario.result, 3 * at + 2 * CACHE_LINE)


cdef inline inlined sweep_block(
    const Network* net, const Scenario* scenarios, Py_ssize_t count,
    double tol, Py_ssize_t max_iter, double* scratch, Py_ssize_t width,
) noexcept nogil:
    """Solve ``count`` scenarios side by side, in ``width`` lanes.

    Each is written out at its own last iteration, so its neighbours cannot change its result.
    """
    cdef Py_ssize_t stride = N_QUANTITIES * width, unfinished = count
    cdef Py_ssize_t index, child, lane, bus, iteration
    cdef double* nothing = scratch + (net.n_bus + 1 + NOTHING) * stride
    cdef double* below = scratch + (net.n_bus + 1 + BELOW) * stride
    cdef double* whole = scratch + (net.n_bus + 1 + WHOLE_FEEDER) * stride
    cdef double* own
    cdef const double* children
    cdef const Node* node
    cdef const Scenario* scenario
    cdef Summary* summary
    cdef const double* p_mw[LANES]
    cdef const double* q_mvar[LANES]
    cdef double[LANES] resistance_scale, change, lowest
    cdef bint[LANES] finished
    cdef bint collapsed
    cdef size_t visits = 0

    # P and Q lie next to each other, so one loop of twice the width serves both.
    fill(nothing + P_SENT * width, 0, 2 * width)
    fill(whole + P_LOAD * width, 0, 2 * width)
    for lane in range(width):
        scenario = &scenarios[min(lane, count - 1)]
        p_mw[lane], q_mvar[lane] = scenario.p_mw, scenario.q_mvar
        resistance_scale[lane] = scenario.resistance_scale
        scratch[W * width + lane] = scenario.v_slack_pu * scenario.v_slack_pu
        finished[lane] = False
    for index in range(1, net.n_bus + 1):
        own, bus = scratch + index * stride, net.nodes[index].bus
        for lane in range(width):
            own[P_LOAD * width + lane] = p_mw[lane][bus]
            own[Q_LOAD * width + lane] = q_mvar[lane][bus]
    # A vector load of numbers that have only just been stored one by one would wait for them.
    for index in range(1, net.n_bus + 1):
        own = scratch + index * stride
        copy(own + W * width, scratch + W * width, width)
        add(whole + P_LOAD * width, own + P_LOAD * width, 2 * width)

    for iteration in range(1, max_iter + 1):
        copy(whole + P_SENT * width, whole + P_LOAD * width, 2 * width)
        for index in range(net.n_bus, 0, -1):
            own, node = scratch + index * stride, &net.nodes[index]
            # Memory is idle while the first two iterations compute, which is time enough.
            if width == LANES and count == LANES and iteration <= 2:
                fetch_ahead(scenarios, &scenarios[visits % LANES], visits // LANES)
                visits += 1
            children = scratch + node.first_child * stride if node.n_children else nothing
            if node.n_children > 1 or node.has_fixed_draw:
                copy(below + P_SENT * width, children + P_SENT * width, 2 * width)
                for child in range(1, node.n_children):
                    add(
                        below + P_SENT * width, children + child * stride + P_SENT * width,
                        2 * width,
                    )
                if node.has_fixed_draw:
                    draw_fixed(
                        node[0], own + W * width,
                        below + P_SENT * width, below + Q_SENT * width, width,
                    )
                    draw_fixed(
                        node[0], own + W * width,
                        whole + P_SENT * width, whole + Q_SENT * width, width,
                    )
                children = below
            send(
                node.r, node.x, resistance_scale, own + W * width,
                own + P_LOAD * width, own + Q_LOAD * width,
                children + P_SENT * width, children + Q_SENT * width,
                own + P_SENT * width, own + Q_SENT * width, own + W_DROP * width, width,
            )

        fill(change, 0, width)
        fill(lowest, INFINITY, width)
        for index in range(1, net.n_bus + 1):
            own = scratch + index * stride
            descend(
                scratch + net.nodes[index].parent * stride + W * width, own + W_DROP * width,
                own + W * width, change, lowest, width,
            )
        # An overflow or a NaN anywhere reaches a source, as its drop of 0 times that number.
        for index in range(1, net.n_sources + 1):
            add(change, scratch + index * stride + W_DROP * width, width)

        for lane in range(count):
            if finished[lane]:
                continue
            collapsed = not (lowest[lane] > COLLAPSED_W and isfinite(change[lane]))
            if not (collapsed or 0.5 * change[lane] <= tol or iteration == max_iter):
                continue
            summary = <Summary*>scenarios[lane].result
            if collapsed or 0.5 * change[lane] > tol:
                report_failure(summary, SUMMARY_WIDTH + net.n_bus + 2 * net.n_line, collapsed)
            else:
                write_solution(net, &scenarios[lane], scratch + lane, width)
                summary.converged = True
                summary.is_diverged = summary.voltage_collapse = False
            summary.iterations = iteration
            summary.residual = 0.5 * change[lane]
            if collapsed:  # the iterate may have overflowed, but a bus can only lose what it had
                summary.residual = at_most(summary.residual, scenarios[lane].v_slack_pu)
            finished[lane] = True
            unfinished -= 1
        if not unfinished:
            break

    for lane in range(count):  # a failed lane's NaN stays NaN
        to_magnitudes(scenarios[lane].result + <Py_ssize_t>SUMMARY_WIDTH, net.w_gain, net.n_bus)


cdef dispatched sweep(
    const Network* net, const Scenario* scenarios, Py_ssize_t count,
    double tol, Py_ssize_t max_iter, double* scratch,
) noexcept nogil:
    """Solve up to LANES scenarios. The constant widths give a SIMD and a scalar copy."""
    cdef Py_ssize_t index
    if count >= SCALAR_BELOW:
        sweep_block(net, scenarios, count, tol, max_iter, scratch, LANES)
    else:
        for index in range(count):
            sweep_block(net, &scenarios[index], 1, tol, max_iter, scratch, 1)


cdef class Sweep(Solver):
    """A radial network, ready to solve. It trusts the tables that powerflow.feeder makes."""

    cdef Network net

    def __cinit__(self, nodes, w_gain, line_ends, open_lines):
        self.arguments = (
            np.array(nodes, NODE),
            np.array(w_gain, np.float64),
            np.array(line_ends, LINE_END),
            np.array(open_lines, np.intp),
        )
        self.net.nodes = <const Node*>cnp.PyArray_DATA(self.arguments[0])
        self.net.w_gain = <const double*>cnp.PyArray_DATA(self.arguments[1])
        self.net.line_ends = <const LineEnd*>cnp.PyArray_DATA(self.arguments[2])
        self.net.open_lines = <const Py_ssize_t*>cnp.PyArray_DATA(self.arguments[3])
        self.n_bus = self.net.n_bus = len(w_gain)
        self.net.n_sources = self.net.nodes[0].n_children
        self.net.n_line_ends = len(line_ends)
        self.net.n_open_lines = len(open_lines)
        self.net.n_line = self.net.n_bus - self.net.n_sources + self.net.n_open_lines
        self.result_width = SUMMARY_WIDTH + self.net.n_bus + 2 * self.net.n_line

    cdef Py_ssize_t scratch_size(self, Py_ssize_t count) noexcept:
        cdef Py_ssize_t width = LANES if count >= SCALAR_BELOW else 1
        return (self.net.n_bus + 1 + N_EXTRA_GROUPS) * N_QUANTITIES * width

    cdef void solve_tile(
        self, const Scenario* scenarios, Py_ssize_t count,
        double tol, Py_ssize_t max_iter, double* scratch,
    ) noexcept nogil:
        sweep(&self.net, scenarios, count, tol, max_iter, scratch)

    def angles_rad(self, const double[:, ::1] results, double resistance_scale):
        """Each bus's angle behind its source, less phase shifts, from solved results."""
        if results.shape[1] != self.result_width:
            raise ValueError(f"results must have {self.result_width} columns")
        angles = np.zeros((results.shape[0], self.net.n_bus))
        cdef double[:, ::1] angle = angles
        cdef LineEnd[::1] ends = np.zeros(self.net.n_bus + 1, LINE_END)
        cdef Py_ssize_t row, index, above, known
        cdef const Node* node
        cdef const double* vm_pu
        cdef double w, p, q, r, across
        for index in range(self.net.n_line_ends):
            ends[self.net.line_ends[index].node] = self.net.line_ends[index]
        for row in range(results.shape[0]):
            vm_pu = &results[row, <Py_ssize_t>SUMMARY_WIDTH]
            for index in range(self.net.n_sources + 1, self.net.n_bus + 1):
                node = &self.net.nodes[index]
                above = self.net.nodes[node.parent].bus
                known = node.bus if ends[index].starts_at_child else above
                w = vm_pu[known] * vm_pu[known] / self.net.w_gain[known]
                p = vm_pu[self.net.n_bus + node.line]
                q = vm_pu[self.net.n_bus + self.net.n_line + node.line] + ends[index].charging * w
                r = node.r * resistance_scale
                across = atan2(node.x * p - r * q, w - r * p - node.x * q)
                angle[row, node.bus] = angle[row, above] + (
                    across if ends[index].starts_at_child else -across
                )
        return angles
