"""Net demand at each bus: its load, less what the devices on it inject."""

from powerzoo._simd cimport In, Out, dispatched
from powerzoo._stage cimport Stage, Tile

import numpy as np


cdef dispatched shape_loads(
    In shapes, const Py_ssize_t* shape_of_bus, In peak_mw, In peak_mvar,
    Out p_mw, Out q_mvar, Py_ssize_t n_bus,
) noexcept nogil:
    cdef Py_ssize_t bus
    for bus in range(n_bus):
        p_mw[bus] = peak_mw[bus] * shapes[shape_of_bus[bus]]
        q_mvar[bus] = peak_mvar[bus] * shapes[shape_of_bus[bus]]


cdef class BusDemand(Stage):
    """A bus draws its peak load times the value in its column of ``shape_of_bus``."""

    cdef const double[::1] peak_mw, peak_mvar
    cdef const Py_ssize_t[::1] shape_of_bus, device_bus, device_p_mw, device_q_mvar
    cdef Py_ssize_t p_mw, q_mvar

    def __cinit__(
        self, peak_mw, peak_mvar, *, shape_of_bus, device_bus, device_p_mw, device_q_mvar,
        p_mw, q_mvar,
    ):
        n_bus = len(peak_mw)
        if not (
            0 < n_bus == len(peak_mvar) == len(shape_of_bus)
            and len(device_bus) == len(device_p_mw) == len(device_q_mvar)
            and all([0 <= bus < n_bus for bus in device_bus])
        ):
            raise ValueError("the tables of buses and devices do not agree")
        self.peak_mw = np.array(peak_mw, float)
        self.peak_mvar = np.array(peak_mvar, float)
        self.shape_of_bus = self.claim_all(shape_of_bus)
        self.device_bus = np.array(device_bus, np.intp)
        self.device_p_mw = self.claim_all(device_p_mw)
        self.device_q_mvar = self.claim_all(device_q_mvar)
        self.p_mw = self.claim(p_mw, n_bus)
        self.q_mvar = self.claim(q_mvar, n_bus)

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, device
        cdef double* row
        for lane in range(tile.size):
            row = tile.rows[lane]
            shape_loads(
                row, &self.shape_of_bus[0], &self.peak_mw[0], &self.peak_mvar[0],
                row + self.p_mw, row + self.q_mvar, self.peak_mw.shape[0],
            )
            for device in range(self.device_bus.shape[0]):
                row[self.p_mw + self.device_bus[device]] -= row[self.device_p_mw[device]]
                row[self.q_mvar + self.device_bus[device]] -= row[self.device_q_mvar[device]]
