"""``copy.deepcopy`` for envs, with the same outcome and none of its slow general machinery."""

cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.object cimport PyObject

import copy

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict

cnp.import_array()

cdef extern from "Python.h":
    int Py_EnterRecursiveCall(const char* where) except -1
    void Py_LeaveRecursiveCall()

cdef object new_object = object.__new__
cdef object Generator = np.random.Generator
cdef object PCG64 = np.random.PCG64


def copy_attributes(original, dict memo not None):
    """A deep copy of an object that is nothing but its ``__dict__``."""
    twin = memo[<size_t><PyObject*>original] = new_object(type(original))
    cdef dict attributes = original.__dict__.copy()
    copy_values(attributes, memo)
    twin.__dict__ = attributes
    return twin


cdef inline bint is_atom(value) noexcept:
    kind = type(value)
    return kind is float or kind is str or value is None or kind is int or kind is bool


cdef int copy_values(dict values, dict memo) except -1:
    cdef Py_ssize_t position = 0
    cdef PyObject* key
    cdef PyObject* value
    while PyDict_Next(values, &position, &key, &value):
        if not is_atom(<object>value):
            held = <object>value
            values[<object>key] = copy_value(held, memo)
    return 0


cdef object copy_value(value, dict memo):
    key = <size_t><PyObject*>value
    if key in memo:
        return memo[key]
    Py_EnterRecursiveCall(" while copying an env")
    try:
        twin = memo[key] = copy_new(value, key, memo)
    finally:
        Py_LeaveRecursiveCall()
    return twin


cdef object copy_new(value, key, dict memo):
    kind = type(value)
    if kind is EnvSpec or is_constant(value, 2):
        return value
    if kind is cnp.ndarray and cnp.PyArray_TYPE(value) == cnp.NPY_DOUBLE:
        return cnp.PyArray_NewCopy(value, cnp.NPY_KEEPORDER)
    if kind is dict and all([is_atom(name) for name in <dict>value]):
        twin = memo[key] = (<dict>value).copy()
        copy_values(twin, memo)
    elif kind is list:
        twin = memo[key] = []
        twin += [item if is_atom(item) else copy_value(item, memo) for item in <list>value]
    elif kind is Box:
        # Its bounds are constants; its sampler is state.
        twin = new_object(Box)
        twin.__dict__ = value.__dict__.copy()
        if value._np_random is not None:
            twin._np_random = copy_value(value._np_random, memo)
    elif kind is Dict:
        twin = copy_attributes(value, memo)
    elif kind is Generator and type(value.bit_generator) is PCG64:
        twin = Generator(PCG64(value.bit_generator.seed_seq))
        twin.bit_generator.state = value.bit_generator.state
    elif (own_way := getattr(kind, "__deepcopy__", None)) is not None:
        twin = own_way(value, memo)
    else:
        twin = copy.deepcopy(value, memo)
    return twin


cdef bint is_constant(value, int depth) except -1:
    """Whether it is a tuple, or a named tuple, of numbers, text and tuples like that."""
    if not depth or not isinstance(value, tuple) or type(value).__dictoffset__:
        return False
    for item in value:
        if not (is_atom(item) or is_constant(item, depth - 1)):
            return False
    return True
