from libc.stdint cimport int32_t

from powerzoo._flow cimport Solver


cdef struct Node:
    # Nodes come in the order of elimination, and after them those whose voltage is given.
    Py_ssize_t bus  # its row in the case
    Py_ssize_t first_link, n_links  # to the later nodes that it touches once it is eliminated
    double frees_voltage  # 1 at a PQ bus, else 0
    double vm_pu, va_rad  # given, or where the iterations start
    double g, b  # shunt, with the charging of the lines
    double p_fixed, q_fixed  # drawn besides the demand


cdef struct Line:
    Py_ssize_t row, start, end  # its row in the case, and its nodes
    Py_ssize_t forward, backward  # the matrix entries (start, end) and (end, start)
    double r, x, charging  # half of the charging is at each end
    double tap, shift_rad


cdef struct Mesh:
    # Matrix entries are numbered: the diagonal by node, then for each link the entry above the
    # diagonal and the one below it, and last a spare for the terms that have no equation.
    Py_ssize_t n_bus, n_free, n_live  # nodes from n_free are slack; from n_live, isolated
    Py_ssize_t n_line, n_closed, n_entries
    double base_mva
    const Node* nodes
    const Line* lines  # the closed ones
    const int32_t* links  # the later node of each
    const int32_t* updates  # for each node, the entry of each pair of its links


cdef class MeshSolver(Solver):
    cdef Mesh mesh
