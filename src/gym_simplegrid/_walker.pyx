"""The state of a single env, and its step."""

cimport cython
from cpython.number cimport PyNumber_Index
from libc.stdint cimport INT64_MAX, int64_t

from gym_simplegrid._board cimport Board
from gym_simplegrid._random cimport Stream, draw_unit, numpy_stream
from gym_simplegrid._rules cimport (
    N_MOVES,
    NOWHERE,
    STRAIGHT,
    Move,
    Route,
    direction_of,
    draw_route,
    move,
    out_of_steps,
    veer_of,
)

import reprlib

from gymnasium.error import ResetNeeded
from numpy.random import Generator, default_rng

NO_LIMIT = INT64_MAX


def freeze(generator):
    """What ``thaw`` needs to rebuild a Generator; far cheaper than a copy."""
    bits = generator.bit_generator
    return type(bits), bits.seed_seq, bits.state


def thaw(frozen):
    kind, seed_sequence, state = frozen
    bits = kind(seed_sequence)
    bits.state = state
    return Generator(bits)


cdef int as_action(action, int n_actions) except -1:
    if type(action) is not int:
        try:
            action = PyNumber_Index(action)
        except TypeError:
            raise TypeError(
                f"action must be one integer from 0 to {n_actions - 1}, got {reprlib.repr(action)}"
            ) from None
    if action < 0 or action >= n_actions:
        raise ValueError(f"action must be from 0 to {n_actions - 1}, got {reprlib.repr(action)}")
    return action


@cython.final
cdef class Walker:
    """One agent on one board. Cells are indices, and -1 until they are placed."""

    cdef Board board
    cdef readonly int cell, goal
    cdef public int start, last_action
    cdef public int64_t step_count, max_steps
    cdef public double reward, slip_probability
    cdef public bint done
    cdef Stream stream  # points into `bits`; unset while that is None
    cdef object bits
    cdef readonly object live_generator
    cdef object frozen  # a copy builds its Generator only once it needs one

    def __cinit__(self, Board board not None):
        self.board = board
        self.cell = self.start = self.goal = self.last_action = NOWHERE
        self.max_steps = INT64_MAX

    def step(self, action):
        """The whole of Gymnasium's ``step``, by the default rules."""
        cdef int chosen = self.accept(action, N_MOVES)
        cdef int direction
        cdef Move result
        result.reward = 0
        if not self.done:
            direction = direction_of(chosen, self.veer())
            result = move(
                self.board.exits[self.cell], self.board.ncol, self.cell, self.goal, direction
            )
            self.cell, self.done = result.cell, result.cell == self.goal
        truncated = self.record(chosen, result.reward)
        return self.cell, self.reward, self.done, truncated, self.info()

    cpdef int accept(self, action, int n_actions) except -1:
        """The action as an int, if a step can be taken with it."""
        if self.cell == NOWHERE or self.goal == NOWHERE:
            raise ResetNeeded("call reset() before step()")
        return as_action(action, n_actions)

    cpdef int veer(self) except -1:
        """Draw this step's slip: 0 for none, 1 or 2 for a side."""
        if self.slip_probability == 0:
            return STRAIGHT
        return veer_of(draw_unit(self.random()), self.slip_probability)

    cpdef bint record(self, int action, double reward) noexcept:
        """Count a step. Returns whether it truncates the episode."""
        self.last_action, self.reward = action, reward
        self.step_count += 1
        return out_of_steps(self.step_count, self.max_steps, self.done)

    cpdef dict info(self):
        return {"agent_xy": self.board.xy(self.cell), "step_count": self.step_count}

    def draw(self, int start, int goal):
        """The start and the goal, with those that are -1 drawn."""
        self.board.check_route(start, goal)
        cdef Route route = draw_route(&self.board.maze, start, goal, self.random())
        return route.start, route.goal

    def begin(self, int start, int goal):
        self.place(start, goal)
        self.start, self.step_count, self.reward, self.last_action = start, 0, 0.0, NOWHERE

    cdef Stream random(self) except *:
        if self.bits is None:
            self.generator = default_rng() if self.frozen is None else thaw(self.frozen)
        return self.stream

    @property
    def generator(self):
        if self.frozen is not None:
            self.random()
        return self.live_generator

    @generator.setter
    def generator(self, generator):
        bits = None
        if generator is not None:
            if not isinstance(generator, Generator):
                raise TypeError(
                    f"np_random must be a numpy.random.Generator, got {reprlib.repr(generator)}"
                )
            bits = generator.bit_generator
            self.stream = numpy_stream(bits)
        self.bits, self.live_generator, self.frozen = bits, generator, None

    cpdef place(self, int cell, int goal):
        """Move the agent and the goal. The episode is over if, and only if, they meet."""
        if cell != NOWHERE:
            self.board.check_cell(cell)
        if goal != NOWHERE:
            self.board.check_cell(goal)
        self.cell, self.goal, self.done = cell, goal, cell == goal != NOWHERE

    def copy(self):
        """An independent walker on the same board, with the same draws ahead of it."""
        cdef Walker twin = Walker.__new__(Walker, self.board)
        twin.__setstate__((self.episode(), None))
        twin.frozen = self.frozen if self.bits is None else freeze(self.live_generator)
        return twin

    def moved_to(self, Board board not None):
        """This walker on another board. The episode goes on only if its cells are still free."""
        cdef Walker twin = Walker.__new__(Walker, board)
        if (board.nrow, board.ncol) == (self.board.nrow, self.board.ncol) and all(
            [board.is_free(*board.xy(cell)) for cell in (self.cell, self.goal)]
        ):
            twin.__setstate__((self.episode(), None))
        twin.max_steps, twin.slip_probability = self.max_steps, self.slip_probability
        twin.generator = self.generator
        return twin

    cdef tuple episode(self):
        return (
            self.cell, self.goal, self.start, self.last_action, self.step_count,
            self.max_steps, self.reward, self.slip_probability, self.done,
        )

    def __reduce__(self):
        return Walker, (self.board,), (self.episode(), self.generator)

    def __setstate__(self, state):
        episode, self.generator = state
        self.place(episode[0], episode[1])
        (
            self.start, self.last_action, self.step_count,
            self.max_steps, self.reward, self.slip_probability, self.done,
        ) = episode[2:]
