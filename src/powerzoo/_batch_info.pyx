"""Cuts a batch's report, which has a row for each quantity, into the arrays of Gymnasium's info."""

cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memset

from powerzoo._arrays cimport data_of
from powerzoo._simd cimport In, dispatched

import numpy as np

cnp.import_array()


cdef object view_of(cnp.ndarray owner, Py_ssize_t row, Py_ssize_t n_rows=-1):
    """``owner[row]``, or ``owner[row : row + n_rows].T``, in a third of NumPy's time."""
    cdef cnp.npy_intp[2] shape = [owner.shape[1], n_rows]
    view = cnp.PyArray_New(
        cnp.ndarray, 1 if n_rows < 0 else 2, shape, cnp.PyArray_TYPE(owner), NULL,
        owner.data + row * owner.shape[1] * cnp.PyArray_ITEMSIZE(owner), 0, cnp.NPY_ARRAY_FARRAY,
        None,
    )
    cnp.set_array_base(view, owner)
    return view


cdef inline cnp.ndarray new_rows(Py_ssize_t n_rows, Py_ssize_t n_envs, int dtype):
    cdef cnp.npy_intp[2] shape = [n_rows, n_envs]
    return cnp.PyArray_EMPTY(2, shape, dtype, 0)


cdef class BatchInfo:
    """The report has ``first`` other rows, and then those of ``layout.report_columns``."""

    cdef tuple arguments, floats, flags, counts, vectors, masks
    cdef dict template
    cdef Py_ssize_t first, n_rows, n_envs

    def __cinit__(self, layout, size_t first, size_t n_envs):
        self.arguments = layout, first, n_envs
        self.floats, self.flags = tuple(layout.floats), tuple(layout.flags)
        self.counts = tuple(layout.counts)
        self.vectors = tuple([(key, len(columns)) for key, columns in layout.vectors.items()])
        self.first, self.n_envs = first, n_envs
        self.n_rows = first + len(self.floats + self.flags + self.counts)
        self.n_rows += sum([width for _, width in self.vectors])
        self.template = dict.fromkeys([*self.floats, *self.flags, *self.counts, *layout.vectors])
        self.masks = tuple([f"_{key}" for key in self.template])
        self.template |= dict.fromkeys(self.masks)

    def __reduce__(self):
        return BatchInfo, self.arguments

    def read(self, cnp.ndarray report not None, present=None):
        """The info, with values for the envs ``present`` (by default all)."""
        cdef Py_ssize_t index, width, n_envs = self.n_envs, row = self.first
        cdef cnp.ndarray flags = new_rows(len(self.flags), n_envs, cnp.NPY_BOOL)
        cdef cnp.ndarray counts = new_rows(len(self.counts), n_envs, cnp.NPY_INT64)
        cdef cnp.ndarray masks = new_rows(len(self.masks), n_envs, cnp.NPY_BOOL)
        if present is None:
            memset(masks.data, True, len(self.masks) * n_envs)
        else:
            masks[:] = present
            report = np.where(present, report, 0)
        cdef const double* values = <double*>data_of(
            report, "report", cnp.NPY_DOUBLE, self.n_rows * n_envs
        )
        if report.ndim != 2 or report.shape[1] != n_envs:
            raise ValueError(f"the report needs a column for each of {n_envs} envs")

        cdef dict info = self.template.copy()
        for key in self.floats:
            info[key] = view_of(report, row)
            row += 1
        to_flags(values + row * n_envs, <cnp.npy_bool*>flags.data, len(self.flags) * n_envs)
        row += len(self.flags)
        to_counts(values + row * n_envs, <int64_t*>counts.data, len(self.counts) * n_envs)
        row += len(self.counts)
        for key, width in self.vectors:
            info[key] = view_of(report, row, width)
            row += width
        for keys, rows in ((self.flags, flags), (self.counts, counts), (self.masks, masks)):
            for index in range(len(<tuple>keys)):
                info[(<tuple>keys)[index]] = view_of(rows, index)
        return info


cdef dispatched to_flags(In values, cnp.npy_bool* flags, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        flags[index] = values[index] != 0


cdef void to_counts(In values, int64_t* counts, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count):
        counts[index] = <int64_t>values[index]
