"""What a tree search can play on: a transition table, or copies of an env."""

import numpy as np

from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.math cimport fabs, isfinite
from libc.stdint cimport uint64_t

from ns_gym._random cimport next_uniform

from ns_gym._copying import clone


cdef class Simulator:
    """Replays from one state. It numbers the states that it meets, and the actions from 0."""

    def __cinit__(self, actions, double horizon, Streams streams not None, *_):
        self.first_action, self.n_actions = actions.start, len(actions)
        self.horizon, self.streams = horizon, streams

    cdef int restart(self) except -1:
        self.state, self.steps_left = 0, self.horizon
        return 0

    cdef int step(self, Py_ssize_t action, bint in_tree, Outcome* result) except -1:
        """Fill in the result's reward and done, and its state if the step is ``in_tree``."""
        self.play(action, in_tree, result)
        self.state = result.state
        self.steps_left -= 1
        result.done |= self.steps_left <= 0
        return 0

    cdef int play(self, Py_ssize_t action, bint in_tree, Outcome* result) except -1:
        raise NotImplementedError


cdef void* resized(void* memory, Py_ssize_t n_bytes) except NULL:
    memory = PyMem_Realloc(memory, n_bytes)
    if memory == NULL:
        raise MemoryError
    return memory


cdef class TableSimulator(Simulator):
    """Reads a state's row when it first gets there, so the size of the table does not matter."""

    cdef object table
    cdef dict numbers
    cdef list states
    cdef uint64_t bits
    cdef Outcome* outcomes
    cdef Py_ssize_t* bounds
    cdef Py_ssize_t n_outcomes, room_for_outcomes, room_for_bounds

    def __cinit__(self, _actions, _horizon, Streams streams, table, state):
        self.table, self.bits = table, streams.next_key()
        self.numbers, self.states = {}, []
        self.number(state)

    def __dealloc__(self):
        PyMem_Free(self.outcomes)
        PyMem_Free(self.bounds)

    cdef Py_ssize_t number(self, state) except -1:
        known = self.numbers.get(state)
        if known is not None:
            return known
        cdef Py_ssize_t number = len(self.states), width = self.n_actions + 1
        if number == self.room_for_bounds:
            self.bounds = <Py_ssize_t*> resized(
                self.bounds, (2 * number + 16) * width * sizeof(Py_ssize_t)
            )
            self.room_for_bounds = 2 * number + 16
        self.bounds[number * width] = -1  # the row is unread
        self.numbers[state] = number
        self.states.append(state)
        return number

    cdef int read_row(self, Py_ssize_t state) except -1:
        """Append the row's outcomes; action a's lie from the row's bound a to its bound a + 1."""
        cdef Py_ssize_t action, start = self.n_outcomes, at = state * (self.n_actions + 1)
        cdef double probability, reward, total
        cdef Outcome outcome
        label = self.states[state]
        row = self.table[label]
        for action in range(self.n_actions):
            total = 0
            for probability, entered, reward, done in row[self.first_action + action]:
                if not (probability >= 0 and isfinite(reward)):
                    raise ValueError(f"P[{label}] has a negative probability or no finite reward")
                if probability == 0:
                    continue
                total += probability
                outcome = Outcome(total, reward, self.number(entered), bool(done))
                if self.n_outcomes == self.room_for_outcomes:
                    self.outcomes = <Outcome*> resized(
                        self.outcomes, (2 * self.n_outcomes + 256) * sizeof(Outcome)
                    )
                    self.room_for_outcomes = 2 * self.n_outcomes + 256
                self.outcomes[self.n_outcomes] = outcome
                self.n_outcomes += 1
            if not fabs(total - 1) <= 1e-6:
                raise ValueError(
                    f"the probabilities of P[{label}][{self.first_action + action}] sum to {total}"
                )
            self.bounds[at + action + 1] = self.n_outcomes
        self.bounds[at] = start
        return 0

    cdef int play(self, Py_ssize_t action, bint in_tree, Outcome* result) except -1:
        cdef Py_ssize_t at = self.state * (self.n_actions + 1)
        if self.bounds[at] < 0:
            self.read_row(self.state)
        cdef Py_ssize_t chosen = self.bounds[at + action], last = self.bounds[at + action + 1] - 1
        cdef double uniform = next_uniform(&self.bits)
        while chosen < last and self.outcomes[chosen].cumulative <= uniform:
            chosen += 1
        result[0] = self.outcomes[chosen]
        return 0


cdef class EnvSimulator(Simulator):
    """Plays on a new copy of the env each time."""

    cdef object env, twin
    cdef dict numbers

    def __cinit__(self, _actions, _horizon, _streams, env):
        self.env, self.numbers = env, {}

    cdef int restart(self) except -1:
        self.twin = None
        return Simulator.restart(self)

    cdef object step_twin(self, source, Py_ssize_t action, Outcome* result):
        if self.twin is None:
            self.twin = clone(source, self.streams, {})
        observation, reward, terminated, truncated, _ = self.twin.step(self.first_action + action)
        result[0] = Outcome(1, reward, self.state, bool(terminated or truncated))
        if not isfinite(result.reward):
            raise ValueError(f"the env paid a reward of {reward}")
        return observation

    cdef int play(self, Py_ssize_t action, bint in_tree, Outcome* result) except -1:
        observation = self.step_twin(self.env, action, result)
        if in_tree:
            result.state = self.numbers.setdefault(hashable(observation, 0), len(self.numbers))
        return 0


cdef class DeterministicSimulator(EnvSimulator):
    """Keeps a copy of the env at each node of the tree, so that no step in it is taken twice."""

    cdef list snapshots
    cdef dict known

    def __cinit__(self, _actions, _horizon, _streams, env):
        self.snapshots, self.known = [env], {}

    cdef int play(self, Py_ssize_t action, bint in_tree, Outcome* result) except -1:
        if in_tree and (self.state, action) in self.known:
            result.reward, result.state, result.done = self.known[self.state, action]
            return 0
        self.step_twin(self.snapshots[self.state], action, result)
        if in_tree:
            result.state = len(self.snapshots)
            self.known[self.state, action] = result.reward, result.state, result.done
            self.snapshots.append(self.twin)
            self.twin = None
        return 0


cdef object hashable(observation, int depth):
    if depth > 100:
        raise ValueError("the observation is nested more than 100 deep")
    if isinstance(observation, np.ndarray):
        return observation.tobytes()
    if isinstance(observation, dict):
        return tuple([hashable(part, depth + 1) for part in observation.values()])
    if isinstance(observation, (list, tuple)):
        return tuple([hashable(part, depth + 1) for part in observation])
    return observation
