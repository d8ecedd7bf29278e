"""Turns what users pass into the arrays that kernels read."""

cimport numpy as cnp

import reprlib
from collections.abc import Sequence

import numpy as np

cnp.import_array()


def as_float_array(value, str name):
    """``value`` as a C-contiguous float64 array, copied only if it is not one already."""
    cdef cnp.ndarray array
    if cnp.PyArray_CheckExact(value):
        array = value
    else:
        try:
            array = np.asarray(value)
        except ValueError as error:
            raise ValueError(f"{name} has rows of unequal shape: {reprlib.repr(value)}") from error
    if not (cnp.PyArray_ISFLOAT(array) or cnp.PyArray_ISINTEGER(array)):
        raise TypeError(
            f"{name} must hold real numbers, got dtype {array.dtype}: {reprlib.repr(value)}"
        )
    if cnp.PyArray_SIZE(array) > 2147483648:  # a view or a file can stand for far more than fits
        raise ValueError(f"{name} would be over the 16 GiB limit")
    return cnp.PyArray_FROM_OTF(
        array, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST
    )


def shape_of(value, str name):
    """The shape that ``value`` would have as an array, found without making that array.

    Nested sequences are measured by their first items.
    """
    if cnp.PyArray_Check(value):
        return value.shape
    cdef tuple outer = ()
    while (
        isinstance(value, Sequence) and not isinstance(value, (str, memoryview))
        and len(value) and len(outer) < 64  # a list may hold itself
    ):
        outer, value = (*outer, len(value)), value[0]
    shape = (*outer, *np.shape(value))
    return shape or as_float_array(value, name).shape  # which says so if it is no number at all


def as_action(value, tuple shape, str name):
    """An action of the given shape with no NaN. A last axis of length one may be left out."""
    cdef cnp.ndarray array = as_float_array(value, name)
    cdef const double* numbers = <const double*>cnp.PyArray_DATA(array)
    cdef Py_ssize_t position
    cdef tuple given = (<object>array).shape
    if given != shape:
        if given + (1,) != shape:
            raise ValueError(f"{name} has shape {given}, expected {shape}")
        array = array.reshape(shape)
    for position in range(cnp.PyArray_SIZE(array)):
        if numbers[position] != numbers[position]:
            index = [int(i) for i in np.unravel_index(position, shape)]
            raise ValueError(f"{name} has NaN at index {index}")
    return array
