"""Batteries. Their equations are in _storage.pxd, which vehicles share."""

from powerzoo._delivery cimport unserved_share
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

    ``unserved_mw`` has a column for each, or is None where only a blackout can cut them off. It
    runs after the clock has moved. The fleet's ratings and records start as a battery's do.
    """

    cdef Fleet cells
    cdef const Py_ssize_t[::1] unserved_mw
    cdef Py_ssize_t converged
    cdef bint may_be_short

    def __cinit__(self, Fleet cells not None, converged, unserved_mw):
        if cells.ratings.shape[1] < len(RATING_FIELDS):
            raise ValueError("these devices have no cells")
        self.cells, self.converged = cells, self.claim(converged)
        self.may_be_short = unserved_mw is not None
        if self.may_be_short:
            self.unserved_mw = self.claim_all(unserved_mw).reshape(cells.columns.shape[0])
        self.claim(0, cells.row_width)
        self.claim_all(cells.columns, len(CELL_FIELDS))

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, device
        cdef const double* rating
        cdef double* row
        cdef Cell* cell
        cdef double unserved_mw, share
        for lane in range(tile.size):
            row = tile.rows[lane]
            if row[self.converged] and not self.may_be_short:
                continue
            for device in range(self.cells.columns.shape[0]):
                rating = &self.cells.ratings[device, 0]
                cell = <Cell*>(row + self.cells.columns[device])
                unserved_mw = row[self.unserved_mw[device]] if self.may_be_short else 0
                if unserved_mw or not row[self.converged]:
                    share = unserved_share(cell.p_mw, unserved_mw, row[self.converged])
                    store(<Rating*>rating, cell, -share * cell.charged_mwh)
                # An island may have cut the exchange back as well.
                self.cells.refresh_one(rating, <double*>cell, <Clock*>row)
