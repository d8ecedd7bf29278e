from libc.stdint cimport uint64_t

from ns_gym._random cimport Streams


cdef struct Outcome:
    double cumulative  # the probability of this and the action's earlier outcomes
    double reward
    Py_ssize_t state
    bint done


cdef class Simulator:
    cdef readonly Py_ssize_t n_actions

    cdef int restart(self) except -1
    cdef int step(self, Py_ssize_t action, bint identify, Outcome* result) except -1


cdef class TableSimulator(Simulator):
    cdef object table
    cdef dict numbers
    cdef list states
    cdef Py_ssize_t first_action, state, n_outcomes, room_for_outcomes, room_for_bounds
    cdef double horizon, steps_left
    cdef uint64_t bits
    cdef Outcome* outcomes
    cdef Py_ssize_t* bounds

    cdef Py_ssize_t number(self, state) except -1
    cdef int read_row(self, Py_ssize_t state) except -1


cdef class EnvSimulator(Simulator):
    cdef object env, twin, step_twin, unwrap
    cdef dict numbers
    cdef list actions
    cdef Streams streams
