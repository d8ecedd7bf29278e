"""Columns that are worked out from others, for observations and info."""

from libc.math cimport fabs

from powerzoo._stage cimport Stage, Tile


cdef struct Summary:
    double lowest, mean, highest, mean_deviation, max_deviation  # deviations are from 1


cdef Summary blank_summary
VOLTAGE_SUMMARY_FIELDS = tuple(<dict>blank_summary)


cdef class Sum(Stage):
    """``weight`` times the sum of ``columns``."""

    cdef const Py_ssize_t[::1] columns
    cdef Py_ssize_t out
    cdef double weight

    def __cinit__(self, columns, out, weight=1.0):
        self.columns = self.claim_all(columns)
        self.out = self.claim(out)
        self.weight = weight

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef double total
        for lane in range(tile.size):
            total = 0
            for index in range(self.columns.shape[0]):
                total += tile.rows[lane][self.columns[index]]
            tile.rows[lane][self.out] = self.weight * total


cdef class Tally(Stage):
    """Each of ``columns`` summed over the episode so far."""

    cdef const Py_ssize_t[::1] columns
    cdef Py_ssize_t out

    def __cinit__(self, columns, out):
        self.columns = self.claim_all(columns)
        self.out = self.claim(out, len(columns))

    cdef void reset(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        for lane in range(tile.size):
            for index in range(self.columns.shape[0]):
                tile.rows[lane][self.out + index] = 0

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        for lane in range(tile.size):
            for index in range(self.columns.shape[0]):
                tile.rows[lane][self.out + index] += tile.rows[lane][self.columns[index]]


cdef class VoltageSummary(Stage):
    """The VOLTAGE_SUMMARY_FIELDS of the voltages in ``columns``."""

    cdef const Py_ssize_t[::1] columns
    cdef Py_ssize_t out

    def __cinit__(self, columns, out):
        if not len(columns):
            raise ValueError("a summary needs at least one voltage")
        self.columns = self.claim_all(columns)
        self.out = self.claim(out, len(VOLTAGE_SUMMARY_FIELDS))

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index, count = self.columns.shape[0]
        cdef double vm_pu, lowest, highest, total, deviation
        for lane in range(tile.size):
            lowest = highest = tile.rows[lane][self.columns[0]]
            total = deviation = 0
            for index in range(count):
                vm_pu = tile.rows[lane][self.columns[index]]
                lowest, highest = min(lowest, vm_pu), max(highest, vm_pu)
                total += vm_pu
                deviation += fabs(vm_pu - 1)
            (<Summary*>(tile.rows[lane] + self.out))[0] = Summary(
                lowest, total / count, highest, deviation / count, max(1 - lowest, highest - 1)
            )
