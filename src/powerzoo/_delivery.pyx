"""What became of each device's power where supply and demand did not meet.

A bus that was served less than it asked leaves the same share of every draw there unserved. One
that was served more has spilled: every injection there loses the same share.
"""

from powerzoo._simd cimport at_least, at_most
from powerzoo._stage cimport Stage, Tile

import numpy as np

cdef double ROUNDING_MW = 1e-10


cdef struct Node:
    Py_ssize_t asked_mw, served_mw  # columns of its net demand
    Py_ssize_t surplus_mw  # a column of what is spilled within its reach, or -1 for its own spill
    Py_ssize_t first, stop  # its devices


cdef struct Device:
    Py_ssize_t p_mw, outcome  # columns
    Py_ssize_t is_relief  # what it "injects" is load that it drops


cdef struct Outcome:
    double delivered_mw  # with the sign of p_mw
    double unserved_mw


cdef Node blank_node
cdef Device blank_device
cdef Outcome blank_outcome
NODE = np.asarray(<Node[:1]>&blank_node).dtype
DEVICE = np.asarray(<Device[:1]>&blank_device).dtype
OUTCOME_FIELDS = tuple(<dict>blank_outcome)


cdef class Surplus(Stage):
    """Gives each bus all that is spilled anywhere, unless its ``lmp`` shows congestion between."""

    cdef Py_ssize_t asked_mw, served_mw, n_bus, lmp, out

    def __cinit__(self, asked_mw, served_mw, n_bus, lmp, out):
        self.asked_mw, self.served_mw = self.claim(asked_mw, n_bus), self.claim(served_mw, n_bus)
        self.lmp = -1 if lmp is None else self.claim(lmp, n_bus)
        self.n_bus, self.out = n_bus, self.claim(out, n_bus)

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, bus
        cdef double* row
        cdef double spilled_mw
        for lane in range(tile.size):
            row, spilled_mw = tile.rows[lane], 0
            for bus in range(self.n_bus):
                spilled_mw += at_least(row[self.served_mw + bus] - row[self.asked_mw + bus], 0)
            for bus in range(self.n_bus):
                row[self.out + bus] = spilled_mw if self.lmp < 0 or row[self.lmp + bus] < 0 else 0


cdef inline double surplus_at(const double* row, const Node* node) noexcept nogil:
    if node.surplus_mw < 0:
        return row[node.served_mw] - row[node.asked_mw]
    return row[node.surplus_mw]


cdef class Delivery(Stage):
    """Writes each device's OUTCOME_FIELDS."""

    cdef const Node[::1] nodes
    cdef const Device[::1] devices
    cdef bint has_relief

    def __cinit__(self, nodes, devices):
        self.nodes = nodes = np.array(nodes, NODE)
        self.devices = devices = np.array(devices, DEVICE)
        if ((nodes["first"] < 0) | (nodes["stop"] > len(devices))).any():
            raise ValueError(f"a bus has a device that is not among the {len(devices)}")
        self.claim_all(np.concatenate([nodes["asked_mw"], nodes["served_mw"], devices["p_mw"]]))
        self.claim_all(devices["outcome"], len(OUTCOME_FIELDS))
        self.claim_all(nodes["surplus_mw"][nodes["surplus_mw"] >= 0])
        self.has_relief = devices["is_relief"].any()

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef double* row
        cdef const Device* device
        cdef const Node* node
        for lane in range(tile.size):
            row = tile.rows[lane]
            for index in range(self.devices.shape[0]):
                device = &self.devices[index]
                (<Outcome*>(row + device.outcome))[0] = Outcome(row[device.p_mw], 0)
            for index in range(self.nodes.shape[0]):
                node = &self.nodes[index]
                if row[node.asked_mw] - row[node.served_mw] > ROUNDING_MW:
                    self.leave_unserved(row, node)
                elif row[node.served_mw] - row[node.asked_mw] > ROUNDING_MW:
                    self.spill(row, node)
            if self.has_relief:
                self.void_relief(row)

    cdef inline void leave_unserved(self, double* row, const Node* node) noexcept nogil:
        cdef Py_ssize_t index
        cdef const Device* device
        cdef Outcome* outcome
        cdef double drawn_mw = 0, load_mw = row[node.asked_mw], share
        for index in range(node.first, node.stop):
            device = &self.devices[index]
            drawn_mw -= at_most(row[device.p_mw], 0)
            load_mw += at_most(row[device.p_mw], 0) if device.is_relief else row[device.p_mw]
        if not drawn_mw:
            return
        share = (row[node.asked_mw] - row[node.served_mw]) / (drawn_mw + at_least(load_mw, 0))
        for index in range(node.first, node.stop):
            outcome = <Outcome*>(row + self.devices[index].outcome)
            outcome.unserved_mw = at_most(share, 1) * at_least(-outcome.delivered_mw, 0)
            outcome.delivered_mw += outcome.unserved_mw

    cdef inline void spill(self, double* row, const Node* node) noexcept nogil:
        cdef Py_ssize_t index
        cdef const Device* device
        cdef double spilled_mw = row[node.served_mw] - row[node.asked_mw], given_mw = 0
        for index in range(node.first, node.stop):
            device = &self.devices[index]
            given_mw += 0 if device.is_relief else at_least(row[device.p_mw], 0)
        for index in range(node.first, node.stop):
            device = &self.devices[index]
            if row[device.p_mw] > 0 and not device.is_relief:
                row[device.outcome] *= at_least(1 - spilled_mw / given_mw, 0)

    cdef inline void void_relief(self, double* row) noexcept nogil:
        """Load that is dropped into a surplus only adds to it, so it counts for nothing."""
        cdef Py_ssize_t is_summed, at, index
        cdef const Device* device
        cdef double surplus_mw, dropped_mw = 0
        for is_summed in range(2):
            for at in range(self.nodes.shape[0]):
                surplus_mw = surplus_at(row, &self.nodes[at])
                for index in range(self.nodes[at].first, self.nodes[at].stop):
                    device = &self.devices[index]
                    if not (device.is_relief and surplus_mw > ROUNDING_MW and row[device.p_mw] > 0):
                        continue
                    if is_summed:
                        row[device.outcome] *= at_least(1 - surplus_mw / dropped_mw, 0)
                    else:
                        dropped_mw += row[device.p_mw]


cdef struct Tally:
    double stored_gain_mwh, charged_mwh, lost_gain_mwh


cdef Tally blank_tally
STORE_FIELDS = tuple(<dict>blank_tally)


cdef class LostGain(Stage):
    """For stores that keep their own books: what they gained from unserved power is not settled.

    Each has STORE_FIELDS at its column of ``tallies``.
    """

    cdef const Py_ssize_t[::1] tallies, p_mw, unserved_mw
    cdef Py_ssize_t converged

    def __cinit__(self, *, tallies, p_mw, unserved_mw, converged):
        self.tallies = self.claim_all(tallies, len(STORE_FIELDS))
        self.p_mw = self.claim_all(np.reshape(p_mw, len(tallies)))
        self.unserved_mw = self.claim_all(np.reshape(unserved_mw, len(tallies)))
        self.converged = self.claim(converged)

    cdef void reset(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        for lane in range(tile.size):
            for index in range(self.tallies.shape[0]):
                (<Tally*>(tile.rows[lane] + self.tallies[index]))[0] = Tally(0, 0, 0)

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef double* row
        cdef Tally* tally
        cdef double lost_mwh
        for lane in range(tile.size):
            row = tile.rows[lane]
            for index in range(self.tallies.shape[0]):
                tally = <Tally*>(row + self.tallies[index])
                lost_mwh = tally.charged_mwh * unserved_share(
                    row[self.p_mw[index]], row[self.unserved_mw[index]], row[self.converged]
                )
                tally.lost_gain_mwh += lost_mwh
                tally.stored_gain_mwh -= lost_mwh
