"""The transition table by the default rules, and Bellman sweeps over any table."""

from libc.math cimport INFINITY, fabs

from gym_simplegrid._board cimport Board
from gym_simplegrid._rules cimport N_MOVES, WALL, Move, move

import numpy as np


cdef inline bint is_terminal(Board board, int cell, int goal) noexcept nogil:
    return cell == goal or board.exits[cell] >= WALL


def outcomes(Board board not None, int cell, int goal):
    """(next cell, reward, terminated) for each direction; None on a wall or the goal."""
    board.check_cell(cell)
    if is_terminal(board, cell, goal):
        return None
    cdef list found = []
    cdef int direction
    cdef Move result
    for direction in range(N_MOVES):
        result = move(board.exits[cell], board.ncol, cell, goal, direction)
        found.append((result.cell, <double>result.reward, result.cell == goal))
    return found


def table_row(list found, list fans, int cell):
    """``P[cell]``, from its ``outcomes`` and each action's (probability, direction) pairs."""
    cdef dict row = {}
    cdef list entries
    for action, fan in enumerate(fans):
        row[action] = entries = []
        if found is None:
            entries.append((1.0, cell, 0.0, True))
            continue
        for probability, direction in fan:
            next_cell, reward, terminated = found[direction]
            entries.append((probability, next_cell, reward, terminated))
    return row


def all_outcomes(Board board not None, int goal):
    """``outcomes`` as two arrays (n_cells, 4). Walls and the goal lead to themselves for 0."""
    next_array = np.empty((board.n_cells, N_MOVES), np.intc)
    reward_array = np.empty((board.n_cells, N_MOVES))
    cdef int[:, ::1] next_cells = next_array
    cdef double[:, ::1] rewards = reward_array
    cdef int cell, direction
    cdef Move result
    with nogil:
        for cell in range(board.n_cells):
            for direction in range(N_MOVES):
                result.cell, result.reward = cell, 0
                if not is_terminal(board, cell, goal):
                    result = move(board.exits[cell], board.ncol, cell, goal, direction)
                next_cells[cell, direction], rewards[cell, direction] = result.cell, result.reward
    return next_array, reward_array


def sweep(
    const int[::1] order,
    const int[:, ::1] next_cells,  # (n_cells, n_directions)
    const double[:, ::1] rewards,  # (n_cells, n_directions)
    const double[:, ::1] chances,  # (n_actions, n_directions)
    const double[:, ::1] policy,  # (n_cells, n_actions), or None for the best action
    double gamma,
    double[::1] values,
    double[:, ::1] q_values,
):
    """Back up each cell in place, in the given order. Returns the largest change."""
    cdef bint greedy = policy is None
    cdef double[::1] returns = np.empty(chances.shape[1])
    cdef double value, q_value, largest_change = 0
    cdef Py_ssize_t position, cell, action, direction
    with nogil:
        for position in range(order.shape[0]):
            cell = order[position]
            for direction in range(chances.shape[1]):
                returns[direction] = (
                    rewards[cell, direction] + gamma * values[next_cells[cell, direction]]
                )
            value = -INFINITY if greedy else 0
            for action in range(chances.shape[0]):
                q_value = 0
                for direction in range(chances.shape[1]):
                    q_value += chances[action, direction] * returns[direction]
                q_values[cell, action] = q_value
                value = max(value, q_value) if greedy else value + policy[cell, action] * q_value
            largest_change = max(largest_change, fabs(value - values[cell]))
            values[cell] = value
    return largest_change
