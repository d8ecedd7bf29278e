from powerzoo._clock cimport Clock
from powerzoo._stage cimport Stage


cdef class Fleet(Stage):
    cdef const double[:, ::1] ratings
    cdef const Py_ssize_t[::1] columns
    cdef double step_hours

    cdef int enlist(self, ratings, columns, double step_hours, n_ratings, n_columns) except -1
    cdef void reset_one(self, const double* rating, double* record, Clock* clock) noexcept nogil
    cdef void step_one(self, const double* rating, double* record, Clock* clock) noexcept nogil
    cdef void refresh_one(self, const double* rating, double* record, Clock* clock) noexcept nogil
