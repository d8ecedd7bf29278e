"""The tables of a meshed network, as the DC and Newton kernels read them."""

cimport numpy as cnp

import numpy as np

cnp.import_array()

cdef Node blank_node
cdef Line blank_line
NODE = np.asarray(<Node[:1]>&blank_node).dtype
LINE = np.asarray(<Line[:1]>&blank_line).dtype


cdef class MeshSolver(Solver):
    """It trusts the tables that powerflow.mesh makes. Powers in them are in pu."""

    def __cinit__(self, nodes, lines, links, updates, n_free, n_live, n_line, base_mva):
        self.arguments = (
            np.ascontiguousarray(nodes, NODE),
            np.ascontiguousarray(lines, LINE),
            np.ascontiguousarray(links, np.int32),
            np.ascontiguousarray(updates, np.int32),
            n_free, n_live, n_line, base_mva,
        )
        self.n_bus = len(nodes)
        self.mesh = Mesh(
            self.n_bus, n_free, n_live, n_line, len(lines), self.n_bus + 2 * len(links) + 1,
            base_mva,
            <const Node*>cnp.PyArray_DATA(self.arguments[0]),
            <const Line*>cnp.PyArray_DATA(self.arguments[1]),
            <const int32_t*>cnp.PyArray_DATA(self.arguments[2]),
            <const int32_t*>cnp.PyArray_DATA(self.arguments[3]),
        )
