"""Array arithmetic around a small program, where NumPy's overhead would outlast the solver.

Sums run in index order, so unlike those of BLAS they do not depend on the number of threads.
"""

cimport numpy as cnp
from libc.math cimport fabs

from powerzoo._arrays cimport data_of

cnp.import_array()


cdef inline double* numbers_of(cnp.ndarray array, Py_ssize_t size) except NULL:
    return <double*>data_of(array, "an operand", cnp.NPY_DOUBLE, size)


cdef inline cnp.ndarray zeros(cnp.npy_intp size):
    return cnp.PyArray_ZEROS(1, &size, cnp.NPY_DOUBLE, 0)


def first_beyond(cnp.ndarray array not None, double limit):
    """The flat index of the first number that is NaN or larger in size than ``limit``, or -1."""
    cdef Py_ssize_t index, size = cnp.PyArray_SIZE(array)
    cdef const double* numbers = numbers_of(array, size)
    for index in range(size):
        if not fabs(numbers[index]) <= limit:
            return index
    return -1


def first_above(cnp.ndarray low not None, cnp.ndarray high not None):
    """The first index at which ``low`` exceeds ``high``, or -1."""
    cdef Py_ssize_t index, size = cnp.PyArray_SIZE(low)
    cdef const double* lows = numbers_of(low, size)
    cdef const double* highs = numbers_of(high, size)
    for index in range(size):
        if lows[index] > highs[index]:
            return index
    return -1


def product(cnp.ndarray matrix not None, cnp.ndarray vector not None, bint transposed=False):
    """``matrix @ vector``, or ``matrix.T @ vector``."""
    if matrix.ndim != 2:
        raise ValueError("expected a matrix")
    cdef Py_ssize_t row, column, n_rows = matrix.shape[0], n_columns = matrix.shape[1]
    cdef const double* cells = numbers_of(matrix, n_rows * n_columns)
    cdef const double* values = numbers_of(vector, n_rows if transposed else n_columns)
    cdef cnp.ndarray result = zeros(n_columns if transposed else n_rows)
    cdef double* sums = <double*>cnp.PyArray_DATA(result)
    for row in range(n_rows):
        for column in range(n_columns):
            if transposed:
                sums[column] += cells[row * n_columns + column] * values[row]
            else:
                sums[row] += cells[row * n_columns + column] * values[column]
    return result


def fill_segments(
    cnp.ndarray p_mw not None, cnp.ndarray unit not None, cnp.ndarray start_mw, cnp.ndarray end_mw
):
    """How much of its unit's output lies in each segment (see ``CostCurves``)."""
    cdef Py_ssize_t index, size = cnp.PyArray_SIZE(unit), n_units = cnp.PyArray_SIZE(p_mw)
    cdef const Py_ssize_t* units = <const Py_ssize_t*>data_of(unit, "unit", cnp.NPY_INTP, size)
    cdef const double* outputs = numbers_of(p_mw, n_units)
    cdef const double* starts = numbers_of(start_mw, size)
    cdef const double* ends = numbers_of(end_mw, size)
    cdef cnp.ndarray result = zeros(size)
    cdef double* filled = <double*>cnp.PyArray_DATA(result)
    for index in range(size):
        if not 0 <= units[index] < n_units:
            raise IndexError(f"there is no output for unit {units[index]}")
        filled[index] = in_segment(outputs[units[index]], starts[index], ends[index])
    return result
