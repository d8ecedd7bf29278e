from ns_gym._random cimport Streams


cdef struct Outcome:
    double cumulative  # in a table: the probability of this and the action's earlier outcomes
    double reward
    Py_ssize_t state
    bint done


cdef class Simulator:
    cdef Py_ssize_t first_action, n_actions, state
    cdef double horizon, steps_left
    cdef Streams streams

    cdef int restart(self) except -1
    cdef int step(self, Py_ssize_t action, bint in_tree, Outcome* result) except -1
    cdef int play(self, Py_ssize_t action, bint in_tree, Outcome* result) except -1
