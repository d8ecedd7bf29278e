"""Batteries. Their equations are in _storage.pxd, which vehicles share."""

from powerzoo._fleet cimport Fleet
from powerzoo._stage cimport Stage, Tile

cdef Rating blank_rating
cdef Cell blank_cell
RATING_FIELDS = tuple(<dict>blank_rating)
CELL_FIELDS = tuple(<dict>blank_cell)


cdef class Batteries(Fleet):
    """Ratings are RATING_FIELDS, and records CELL_FIELDS."""

    def __cinit__(self, ratings, columns, step_hours):
        self.enlist(ratings, columns, step_hours, len(RATING_FIELDS), len(CELL_FIELDS))

    cdef void reset_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        start(<Rating*>rating, <Cell*>record, clock)
        set_limits(<Rating*>rating, <Cell*>record, self.step_hours)

    cdef void step_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        exchange(<Rating*>rating, <Cell*>record, self.step_hours)
        set_limits(<Rating*>rating, <Cell*>record, self.step_hours)

    cdef void refresh_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        set_limits(<Rating*>rating, <Cell*>record, self.step_hours)


cdef class LostCharge(Stage):
    """What ``cells`` drew does not reach them in a blackout, nor in the share that went unserved.

    It runs after the clock has moved. The fleet's ratings and records start as a battery's do.
    """

    cdef Fleet cells
    cdef Py_ssize_t converged, unserved_mw, load_mw

    def __cinit__(self, Fleet cells not None, converged, unserved_mw, load_mw):
        if cells.ratings.shape[1] < len(RATING_FIELDS):
            raise ValueError("these devices have no cells")
        self.cells, self.converged = cells, self.claim(converged)
        self.unserved_mw, self.load_mw = self.claim(unserved_mw), self.claim(load_mw)
        self.claim(0, cells.row_width)
        self.claim_all(cells.columns, len(CELL_FIELDS))

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, device
        cdef const double* rating
        cdef double* row
        cdef double* record
        cdef double share
        for lane in range(tile.size):
            row = tile.rows[lane]
            if row[self.converged] and not row[self.unserved_mw]:
                continue
            share = row[self.unserved_mw] / row[self.load_mw] if row[self.converged] else 1
            for device in range(self.cells.columns.shape[0]):
                rating, record = &self.cells.ratings[device, 0], row + self.cells.columns[device]
                lose_charge(<Rating*>rating, <Cell*>record, clip(share, 0, 1))
                self.cells.refresh_one(rating, record, <Clock*>row)
