"""Random maps whose free cells all connect.

A random spanning tree is grown over the grid, and walls replace its leaves one at a time.
A tree that loses a leaf is still a tree, so no wall ever cuts a cell off.
"""

from libc.stdint cimport uint8_t

from gym_simplegrid._board cimport Board
from gym_simplegrid._random cimport Stream, draw_below, numpy_stream
from gym_simplegrid._rules cimport N_MOVES, Maze, offset_of

import numpy as np


cdef enum:
    # The tree grows from its newest cells: 1 gives long corridors, many give straight rays.
    GROWING_TIPS = 16
    # A node is one byte: the direction from its parent, whether it is in the tree, its children.
    DIRECTION_BITS = 3
    IN_TREE = 4
    ONE_CHILD = 8


cdef void grow_tree(const Maze* maze, Stream stream, uint8_t* nodes, int* tips) noexcept nogil:
    cdef int n_tips = 1, pick, cell, direction, neighbour
    tips[0], nodes[0] = 0, IN_TREE
    while n_tips:
        pick = n_tips - 1 - draw_below(stream, min(n_tips, <int>GROWING_TIPS))
        n_tips -= 1
        cell, tips[pick] = tips[pick], tips[n_tips]
        for direction in range(N_MOVES):
            neighbour = cell + offset_of(direction, maze.ncol)
            if maze.exits[cell] >> direction & 1 and not nodes[neighbour]:
                nodes[neighbour] = IN_TREE | direction
                nodes[cell] += ONE_CHILD
                tips[n_tips] = neighbour
                n_tips += 1


def carve(Board board not None, Py_ssize_t n_walls, rng):
    """Up to ``n_walls`` walls on an empty board, as a flat 0/1 array. Two corners stay free."""
    board.check_cell(0)
    bit_generator = rng.bit_generator
    cdef Stream stream = numpy_stream(bit_generator)
    wall_array = np.zeros(board.n_cells, np.uint8)
    cdef uint8_t[::1] walls = wall_array, nodes = np.zeros(board.n_cells, np.uint8)
    cdef int[::1] leaves = np.empty(board.n_cells, np.intc)
    cdef int n_leaves = 0, cell, pick, parent
    with bit_generator.lock, nogil:
        grow_tree(&board.maze, stream, &nodes[0], &leaves[0])
        nodes[0] += ONE_CHILD  # a child that is never pruned keeps each corner
        nodes[board.n_cells - 1] += ONE_CHILD
        for cell in range(board.n_cells):
            leaves[n_leaves] = cell
            n_leaves += nodes[cell] < ONE_CHILD
        while n_walls > 0 and n_leaves:
            pick = draw_below(stream, n_leaves)
            cell = leaves[pick]
            walls[cell] = 1
            n_walls -= 1
            parent = cell - offset_of(nodes[cell] & DIRECTION_BITS, board.ncol)
            nodes[parent] -= ONE_CHILD
            if nodes[parent] < ONE_CHILD:
                leaves[pick] = parent
            else:
                n_leaves -= 1
                leaves[pick] = leaves[n_leaves]
    return wall_array
