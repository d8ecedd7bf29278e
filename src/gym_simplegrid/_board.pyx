"""A map in the form that the kernels read: exits, connected regions and distances."""

from libc.stdint cimport uint8_t

from gym_simplegrid._random cimport draw_below, numpy_stream
from gym_simplegrid._rules cimport (
    DOWN,
    LEFT,
    N_MOVES,
    NOWHERE,
    RIGHT,
    UP,
    WALL,
    Maze,
    offset_of,
    reward_of,
)

import numpy as np

MAX_CELLS = 8192 * 8192


def default_reward(bint is_open, bint is_goal):
    return <double>reward_of(is_open, is_goal)


cdef int flood(
    const Maze* maze, int source, int label, int label_step, int* labels, int* queue
) noexcept nogil:
    """Label all that ``source`` reaches, nearest first. Returns how many cells were queued."""
    cdef int head = 0, tail = 1, cell, direction, neighbour
    queue[0] = source
    labels[source] = label
    while head < tail:
        cell = queue[head]
        head += 1
        for direction in range(N_MOVES):
            neighbour = cell + offset_of(direction, maze.ncol)
            if maze.exits[cell] >> direction & 1 and labels[neighbour] == NOWHERE:
                labels[neighbour] = labels[cell] + label_step
                queue[tail] = neighbour
                tail += 1
    return tail


cdef class Board:
    """Its tables are out of Python's reach and never change, so kernels can trust them."""

    def __init__(self, const signed char[:, ::1] walls not None):
        if self.n_cells:
            raise TypeError("a map cannot be changed; build a new one")
        if not 0 < walls.shape[0] * walls.shape[1] <= MAX_CELLS:
            raise ValueError(f"a map must have from 1 to {MAX_CELLS:,} cells")
        cdef int nrow = walls.shape[0], ncol = walls.shape[1]
        self.exits = np.empty(nrow * ncol, np.uint8)
        self.region = np.full(nrow * ncol, NOWHERE, np.intc)
        self.members = np.empty(nrow * ncol, np.intc)
        self.first_member = np.empty(nrow * ncol // 2 + 1, np.intc)
        self.nrow, self.ncol, self.n_cells = nrow, ncol, nrow * ncol
        self.maze.exits = &self.exits[0]
        self.maze.region = &self.region[0]
        self.maze.members = &self.members[0]
        self.maze.first_member = &self.first_member[0]
        self.maze.ncol = ncol
        with nogil:
            self.find_exits(walls)
            self.find_regions()

    cdef void find_exits(self, const signed char[:, ::1] walls) noexcept nogil:
        cdef int row, col, nrow = self.nrow, ncol = self.ncol
        cdef uint8_t* exits
        for row in range(nrow):
            exits = &self.exits[row * ncol]
            for col in range(ncol):
                exits[col] = WALL * (walls[row, col] != 0)
            for col in range(ncol if row > 0 else 0):
                exits[col] |= (walls[row - 1, col] == 0) << UP
            for col in range(ncol if row < nrow - 1 else 0):
                exits[col] |= (walls[row + 1, col] == 0) << DOWN
            for col in range(1, ncol):
                exits[col] |= (walls[row, col - 1] == 0) << LEFT
            for col in range(ncol - 1):
                exits[col] |= (walls[row, col + 1] == 0) << RIGHT

    cdef void find_regions(self) noexcept nogil:
        cdef int cell, n_regions = 0, found = 0
        for cell in range(self.n_cells):
            if 0 < self.exits[cell] < WALL and self.region[cell] == NOWHERE:
                self.first_member[n_regions] = found
                found += flood(
                    &self.maze, cell, n_regions, 0, &self.region[0], &self.members[found]
                )
                n_regions += 1
        self.first_member[n_regions] = self.maze.n_linked = found
        self.maze.n_regions = n_regions
        for cell in range(self.n_cells):
            if self.exits[cell] == 0:
                self.members[found] = cell
                found += 1
        self.n_free = found

    cdef int check_cell(self, int cell) except -1:
        if not 0 <= cell < self.n_cells:
            raise ValueError(f"cell {cell} is outside the {self.nrow} x {self.ncol} map")
        return 0

    cdef tuple xy(self, int cell):
        return cell // self.ncol, cell % self.ncol

    def is_in_bounds(self, Py_ssize_t row, Py_ssize_t col):
        """Whether (row, col) lies on the map."""
        return 0 <= row < self.nrow and 0 <= col < self.ncol

    def is_free(self, Py_ssize_t row, Py_ssize_t col):
        """Whether (row, col) lies on the map and is not a wall."""
        return (
            0 <= row < self.nrow
            and 0 <= col < self.ncol
            and self.exits[row * self.ncol + col] < WALL
        )

    def sample_valid_xy(self, rng):
        """A free cell, drawn uniformly with the NumPy ``Generator``."""
        self.check_cell(0)
        bit_generator = rng.bit_generator
        return self.xy(self.members[draw_below(numpy_stream(bit_generator), self.n_free)])

    cpdef bint check_route(self, int start, int goal) except -1:
        """Whether a path joins two cells. An end of -1 is to be drawn: raises if it cannot be."""
        if start != NOWHERE and goal != NOWHERE:
            self.check_cell(start)
            self.check_cell(goal)
            return start == goal or self.region[start] == self.region[goal] != NOWHERE
        if start == NOWHERE and goal == NOWHERE:
            if not self.maze.n_linked:
                raise ValueError("cannot draw a start and a goal: no two free cells are adjacent")
            return True
        cdef int given = goal if start == NOWHERE else start
        self.check_cell(given)
        if self.region[given] == NOWHERE:
            known, wanted = ("goal", "start") if start == NOWHERE else ("start", "goal")
            raise ValueError(
                f"cannot draw a {wanted}: the {known} at {self.xy(given)} is walled in"
            )
        return True

    def spread(self, int goal):
        """Each cell's moves to ``goal`` or -1, and the cells that reach it, nearest first."""
        self.check_cell(goal)
        distances = np.full(self.n_cells, NOWHERE, np.intc)
        order = np.empty(self.n_cells, np.intc)
        cdef int[::1] labels = distances, queue = order
        cdef int found
        with nogil:
            found = flood(&self.maze, goal, 0, 1, &labels[0], &queue[0])
        return distances, order[:found]

    def descend(self, int start, int goal):
        """The actions of a shortest path."""
        if start == NOWHERE or not self.check_route(start, goal):
            raise ValueError(f"no path leads from {self.xy(start)} to {self.xy(goal)}")
        cdef const int[::1] distance = self.spread(goal)[0]
        cdef int direction, neighbour
        cdef list actions = []
        while start != goal:
            for direction in range(N_MOVES):
                neighbour = start + offset_of(direction, self.ncol)
                if self.exits[start] >> direction & 1 and distance[neighbour] < distance[start]:
                    actions.append(direction)
                    start = neighbour
                    break
        return actions
