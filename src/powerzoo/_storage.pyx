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
    """Nothing that ``cells`` drew in a blackout reaches them. It runs after the clock has moved.

    The fleet's ratings and records must start as a battery's do.
    """

    cdef Fleet cells
    cdef Py_ssize_t converged

    def __cinit__(self, Fleet cells not None, converged):
        if cells.ratings.shape[1] < len(RATING_FIELDS):
            raise ValueError("these devices have no cells")
        self.cells, self.converged = cells, self.claim(converged)
        self.claim(0, cells.row_width)
        self.claim_all(cells.columns, len(CELL_FIELDS))

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, device
        cdef const double* rating
        cdef double* record
        for lane in range(tile.size):
            if not tile.rows[lane][self.converged]:
                for device in range(self.cells.columns.shape[0]):
                    rating = &self.cells.ratings[device, 0]
                    record = tile.rows[lane] + self.cells.columns[device]
                    lose_charge(<Rating*>rating, <Cell*>record)
                    self.cells.refresh_one(rating, record, <Clock*>tile.rows[lane])
