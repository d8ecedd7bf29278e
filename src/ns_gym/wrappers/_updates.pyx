"""The parts of a drifting step that run for every parameter."""

import numpy as np

cimport numpy as cnp
from libc.math cimport isfinite

from ns_gym._values cimport own_copy

from ns_gym.wrappers.tunable import Range

cnp.import_array()

cdef tuple FLOATS = (float, np.floating)


def propose(dict functions not None, dict tunables not None, dict answers not None, env, t):
    """Gives the updates that are allowed, and the names refused.

    Each update function is asked unless it is in ``answers``, where what it returns is added.
    """
    cdef dict values = {}, flags = {}, deltas = {}
    cdef list refused = []
    for name, function in functions.items():
        tunable = tunables[name]
        answer = answers.get(name)
        if answer is None:
            answer = answers[name] = function(tunable.get(env), t)
        value, updated, delta = answer
        if not updated:
            continue
        if not is_allowed(value, tunable.constraint):
            refused.append(name)
            continue
        if cnp.PyArray_Check(delta):
            delta = np.abs(delta).sum() if delta.ndim else delta.item()
        values[name], flags[name], deltas[name] = value, 1, delta
    return (values, flags, deltas), refused


cdef bint is_allowed(value, constraint) except -1:
    if type(value) is not list and isinstance(value, FLOATS):
        if not isfinite(value):
            return False
    elif cnp.PyArray_Check(value):
        if not np.isfinite(value).all():
            return False
        if isinstance(constraint, Range):
            return constraint(value.min()) and constraint(value.max())
    return constraint is None or constraint(value)


def assign(dict values not None, dict tunables not None, env):
    """Write the values that differ from the env's, all or none, and give those they replaced."""
    cdef dict replaced = {}
    try:
        for name, value in values.items():
            tunable = tunables[name]
            old = tunable.get(env)
            if (old == value) is not True:  # arrays compare by element, and are always written
                before = own_copy(old)
                tunable.set(env, own_copy(value))
                replaced[name] = before
    except BaseException:
        for name, value in replaced.items():
            tunables[name].set(env, value)
        raise
    return replaced
