"""Batteries. Their equations are in _storage.pxd, which vehicles share."""

from powerzoo._fleet cimport Fleet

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
