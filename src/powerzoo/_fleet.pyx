"""The parent of the stages that advance every device of one kind."""

from powerzoo._stage cimport Tile

import numpy as np


cdef class Fleet(Stage):
    """Each device has a row of ``ratings`` in the model, and a record at its ``columns``.

    A subclass calls ``enlist``, and writes what happens to one device of one env.
    """

    cdef int enlist(self, ratings, columns, double step_hours, n_ratings, n_columns) except -1:
        self.ratings = np.array(ratings, float).reshape(len(columns), n_ratings)
        self.columns = self.claim_all(columns, n_columns)
        self.claim(0, sizeof(Clock) // sizeof(double))
        self.step_hours = step_hours
        return 0

    cdef void reset_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        pass

    cdef void step_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        pass

    cdef void refresh_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        pass

    cdef void reset(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, device
        cdef double* row
        for lane in range(tile.size):
            row = tile.rows[lane]
            for device in range(self.columns.shape[0]):
                self.reset_one(&self.ratings[device, 0], row + self.columns[device], <Clock*>row)

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, device
        cdef double* row
        for lane in range(tile.size):
            row = tile.rows[lane]
            for device in range(self.columns.shape[0]):
                self.step_one(&self.ratings[device, 0], row + self.columns[device], <Clock*>row)

    cdef void refresh(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, device
        cdef double* row
        for lane in range(tile.size):
            row = tile.rows[lane]
            for device in range(self.columns.shape[0]):
                self.refresh_one(&self.ratings[device, 0], row + self.columns[device], <Clock*>row)
