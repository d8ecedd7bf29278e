"""One bus with no network behind it: what is missing goes unserved, and a surplus is spilled."""

from libc.math cimport copysign, fabs

from powerzoo._simd cimport clip
from powerzoo._stage cimport Stage, Tile
from powerzoo._storage cimport Cell, Rating, store

import numpy as np

from powerzoo._storage import CELL_FIELDS, RATING_FIELDS

cdef double ROUNDING_MW = 1e-10
cdef double ROOM = 1 + 1e-12  # for the rounding of a power that is worked back from its energy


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


cdef class CutBack(Bus):
    """Undoes what cells have charged into a deficit or discharged into a spill, by equal shares.

    It is for those whose exchange is known only once they have stepped.
    """

    cdef const double[:, ::1] ratings
    cdef const Py_ssize_t[::1] cells
    cdef double step_hours

    def __cinit__(self, *, ratings, cells, step_hours, **_bus):
        self.ratings = np.array(ratings, float).reshape(len(cells), len(RATING_FIELDS))
        self.cells = self.claim_all(cells, len(CELL_FIELDS))
        self.step_hours = step_hours

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef double* row
        cdef Cell* cell
        cdef double short_mw, harmful_mw, own_mw, share
        cdef double* moved_mwh
        for lane in range(tile.size):
            row = tile.rows[lane]
            short_mw, harmful_mw = self.shortfall_mw(row), 0
            if fabs(short_mw) <= ROUNDING_MW:
                continue
            for index in range(self.cells.shape[0]):
                harmful_mw += self.harmful_mw(<Cell*>(row + self.cells[index]), short_mw)
            for index in range(self.cells.shape[0]):
                cell = <Cell*>(row + self.cells[index])
                own_mw = self.harmful_mw(cell, short_mw)
                if not own_mw:
                    continue
                share = min(fabs(short_mw) / harmful_mw, 1.0)
                moved_mwh = &cell.charged_mwh if short_mw > 0 else &cell.discharged_mwh
                store(
                    <Rating*>&self.ratings[index, 0], cell,
                    copysign(share * moved_mwh[0], -short_mw),
                )
                moved_mwh[0] *= 1 - share
                cell.operating_cost *= 1 - share * own_mw / fabs(cell.p_mw)
                cell.p_mw += copysign(share * own_mw, short_mw)

    cdef inline double harmful_mw(self, const Cell* cell, double short_mw) noexcept nogil:
        """Only what passed through the store can be undone; a subclass may draw or give more."""
        if short_mw > 0:
            return clip(-cell.p_mw, 0, ROOM * cell.charged_mwh / cell.eta_charge / self.step_hours)
        return clip(cell.p_mw, 0, ROOM * cell.discharged_mwh * cell.eta_discharge / self.step_hours)


cdef class Draws(Stage):
    """The island's load: its own, less what ``relief`` drops, and what ``consumers`` draw."""

    cdef const Py_ssize_t[::1] relief, consumers
    cdef Py_ssize_t load_ratio, out
    cdef double load_mw

    def __cinit__(self, *, load_mw, load_ratio, relief, consumers, out):
        self.relief, self.consumers = self.claim_all(relief), self.claim_all(consumers)
        self.load_mw, self.load_ratio, self.out = load_mw, self.claim(load_ratio), self.claim(out)

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef double* row
        cdef double total_mw
        for lane in range(tile.size):
            row = tile.rows[lane]
            total_mw = self.load_mw * row[self.load_ratio]
            for index in range(self.relief.shape[0]):
                total_mw -= row[self.relief[index]]
            for index in range(self.consumers.shape[0]):
                total_mw -= min(row[self.consumers[index]], 0.0)
            row[self.out] = total_mw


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
