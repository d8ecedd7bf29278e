"""Checks an action before anything is changed on its account."""

import operator
import reprlib

from gymnasium.spaces import Box, Discrete

cimport numpy as cnp
from libc.math cimport isfinite

cnp.import_array()


def checked_action(space, action):
    """The action, once it is known to suit the space. A Box's bounds are left to the env."""
    if isinstance(space, Discrete):
        try:
            action = operator.index(action)
        except TypeError:
            raise TypeError(f"the action must be an integer, got {reprlib.repr(action)}") from None
        if not 0 <= action - operator.index(space.start) < operator.index(space.n):
            raise ValueError(f"the action {reprlib.repr(action)} is not in {space}")
    elif isinstance(space, Box):
        check_numbers(action, space.shape)
    return action


cdef int check_numbers(action, tuple shape) except -1:
    cdef cnp.ndarray numbers
    try:
        numbers = cnp.PyArray_FROM_OTF(action, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
    except (TypeError, ValueError, OverflowError):
        raise TypeError(f"the action must be numbers, got {reprlib.repr(action)}") from None
    cdef tuple given = (<object> numbers).shape
    if given != shape and given + (1,) != shape:  # some envs do without a last axis of one
        raise ValueError(f"the action must have shape {shape}, got {given}")
    cdef Py_ssize_t index
    for index in range(cnp.PyArray_SIZE(numbers)):
        if not isfinite((<double*> cnp.PyArray_DATA(numbers))[index]):
            raise ValueError(f"the action must be finite, got {reprlib.repr(action)}")
    return 0
