"""One bus with no network behind it: what is missing goes unserved, and a surplus is spilled."""

from powerzoo._simd cimport clip
from powerzoo._stage cimport Stage, Tile

import numpy as np


cdef struct Imbalance:
    double power_deficit_mw, power_spill_mw, cost_power_deficit


cdef Imbalance blank_imbalance
IMBALANCE_FIELDS = tuple(<dict>blank_imbalance)


cdef class Bus(Stage):
    """The parent of the stages that net ``load_mw`` times ``load_ratio`` with ``injections``."""

    cdef const Py_ssize_t[::1] injections
    cdef Py_ssize_t load_ratio
    cdef double load_mw

    def __cinit__(self, *, injections, load_ratio, load_mw, **_others):
        self.injections = self.claim_all(injections)
        self.load_ratio = self.claim(load_ratio)
        self.load_mw = load_mw

    cdef inline double shortfall_mw(self, const double* row) noexcept nogil:
        cdef Py_ssize_t index
        cdef double total = self.load_mw * row[self.load_ratio]
        for index in range(self.injections.shape[0]):
            total -= row[self.injections[index]]
        return total


cdef class StorageRoom(Bus):
    """Cuts the batteries' ``requests`` to what the bus can take or give.

    So none charges with power that the load lacks, and none discharges into a spill. If together
    they still offer too much, each gives up the same share.
    """

    cdef const Py_ssize_t[::1] requests, most_charge, most_discharge

    def __cinit__(self, *, requests, most_charge, most_discharge, **_bus):
        self.requests = self.claim_all(requests)
        self.most_charge = self.claim_all(np.reshape(most_charge, len(requests)))
        self.most_discharge = self.claim_all(np.reshape(most_discharge, len(requests)))

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef double* row
        cdef double needed_mw, offered_mw, p_mw
        for lane in range(tile.size):
            row = tile.rows[lane]
            needed_mw, offered_mw = self.shortfall_mw(row), 0
            for index in range(self.requests.shape[0]):
                row[self.requests[index]] = clip(
                    row[self.requests[index]], min(needed_mw, 0.0), max(needed_mw, 0.0)
                )
                offered_mw += self.within_limits(row, index)
            if offered_mw * needed_mw > needed_mw * needed_mw:
                for index in range(self.requests.shape[0]):
                    p_mw = self.within_limits(row, index)
                    row[self.requests[index]] = needed_mw * (p_mw / offered_mw)

    cdef inline double within_limits(self, const double* row, Py_ssize_t index) noexcept nogil:
        return clip(
            row[self.requests[index]],
            -row[self.most_charge[index]],
            row[self.most_discharge[index]],
        )


cdef class LoadRoom(Bus):
    """Cuts ``requests`` to drop load, in turn, to the load that there is."""

    cdef const Py_ssize_t[::1] requests

    def __cinit__(self, *, requests, **_bus):
        self.requests = self.claim_all(requests)

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef double* row
        cdef double left_mw
        for lane in range(tile.size):
            row = tile.rows[lane]
            left_mw = max(self.shortfall_mw(row), 0.0)
            for index in range(self.requests.shape[0]):
                row[self.requests[index]] = clip(row[self.requests[index]], 0, left_mw)
                left_mw -= row[self.requests[index]]


cdef class Balance(Bus):
    """Writes the net demand to ``net_mw``, and IMBALANCE_FIELDS to ``out``. A reset is free."""

    cdef Py_ssize_t net_mw, out
    cdef double step_hours

    def __cinit__(self, *, step_hours, net_mw, out, **_bus):
        self.step_hours = step_hours
        self.net_mw = self.claim(net_mw)
        self.out = self.claim(out, len(IMBALANCE_FIELDS))

    cdef void reset(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane
        for lane in range(tile.size):
            tile.rows[lane][self.net_mw] = self.shortfall_mw(tile.rows[lane])
            (<Imbalance*>(tile.rows[lane] + self.out))[0] = Imbalance(0, 0, 0)

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double net_mw, deficit_mw
        for lane in range(tile.size):
            net_mw = tile.rows[lane][self.net_mw] = self.shortfall_mw(tile.rows[lane])
            deficit_mw = max(net_mw, 0.0)
            (<Imbalance*>(tile.rows[lane] + self.out))[0] = Imbalance(
                deficit_mw, deficit_mw - net_mw, deficit_mw * self.step_hours
            )
