from powerzoo._clock cimport Clock
from powerzoo._simd cimport clip
from powerzoo._stage cimport Stage


cdef class Fleet(Stage):
    cdef const double[:, ::1] ratings
    cdef const Py_ssize_t[::1] columns
    cdef double step_hours

    cdef int enlist(self, ratings, columns, double step_hours, n_ratings, n_columns) except -1
    cdef void reset_one(self, const double* rating, double* record, Clock* clock) noexcept nogil
    cdef void step_one(self, const double* rating, double* record, Clock* clock) noexcept nogil
    cdef void refresh_one(self, const double* rating, double* record, Clock* clock) noexcept nogil


cdef struct Cycle:
    # A device's part of a table of series, which repeats.
    double first, length
    double is_dated  # it counts from the data's first midnight, and otherwise from the episode's


cdef inline Py_ssize_t row_now(const Cycle* cycle, const Clock* clock, double day) noexcept nogil:
    """The coming step's row of the table, where a ``day`` has so many steps."""
    cdef double step = clock.episode_day * day + clock.step_within_day
    step = clip(clock.series_row if cycle.is_dated else step, 0, 2.0**53)
    cdef long long at = <long long>step, length = <long long>cycle.length
    return <Py_ssize_t>cycle.first + <Py_ssize_t>(at if at < length else at % length)


cdef inline int check_cycle(const Cycle* cycle, Py_ssize_t n_rows) except -1:
    if not (cycle.first >= 0 and 1 <= cycle.length <= n_rows - cycle.first):
        raise ValueError("each device needs one or more rows of its series")
    return 0
