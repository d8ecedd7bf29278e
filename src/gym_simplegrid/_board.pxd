from libc.stdint cimport uint8_t

from gym_simplegrid._rules cimport Maze


cdef class Board:
    cdef readonly int nrow, ncol, n_cells, n_free
    cdef Maze maze
    cdef uint8_t[::1] exits
    cdef int[::1] region, members, first_member

    cdef void find_exits(self, const signed char[:, ::1] walls) noexcept nogil
    cdef void find_regions(self) noexcept nogil
    cdef int check_cell(self, int cell) except -1
    cdef tuple xy(self, int cell)
    cpdef bint check_route(self, int start, int goal) except -1
