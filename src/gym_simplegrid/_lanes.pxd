"""The batch's inner loops. Each is small and branch-free, so the compiler vectorises it."""

from libc.stdint cimport int64_t, uint8_t

from gym_simplegrid._rules cimport Move, direction_of, move, out_of_steps, veer_of
from powerzoo._simd cimport inlined


cdef enum:
    BLOCK = 256  # envs that go through the loops together, staying in the first-level cache


# A block works on its own copy of the cells, so they always match its `exits`.
cdef struct Block:
    int[BLOCK] cells, goals, exits, directions, rewards
    uint8_t[BLOCK] fresh  # restarted in this step, so it does not move
    uint8_t[BLOCK] done
    double[BLOCK] draws


cdef inline inlined veer_lanes(Block* block, int n, const double* slips) noexcept nogil:
    cdef int lane
    for lane in range(n):
        block.directions[lane] = direction_of(
            block.directions[lane], veer_of(block.draws[lane], slips[lane])
        )


cdef inline inlined move_lanes(Block* block, int n, int ncol) noexcept nogil:
    cdef int lane, cell, goal, running, moving
    cdef Move result
    for lane in range(n):
        cell, goal, running = block.cells[lane], block.goals[lane], block.fresh[lane] ^ 1
        moving = -(running & (cell != goal))  # all bits or none
        result = move(block.exits[lane] & moving, ncol, cell, goal, block.directions[lane])
        block.cells[lane], block.rewards[lane] = result.cell, result.reward & moving
        block.done[lane] = running & (result.cell == goal)


cdef inline inlined count_lanes(
    const Block* block, int n, int64_t time_limit, int64_t max_steps,
    int64_t* step_counts, uint8_t* truncated,
) noexcept nogil:
    cdef int lane
    cdef int64_t steps
    for lane in range(n):
        steps = step_counts[lane] + (block.fresh[lane] ^ 1)
        step_counts[lane] = steps
        truncated[lane] = (steps >= time_limit) | out_of_steps(steps, max_steps, block.done[lane])


cdef inline inlined split_lanes(const int* cells, int n, int ncol, int64_t* xy) noexcept nogil:
    """Rows and columns. Unlike a division this vectorises, and the half keeps it exact."""
    cdef double per_col = 1.0 / ncol
    cdef Py_ssize_t lane
    cdef int row
    for lane in range(n):
        row = <int>((cells[lane] + 0.5) * per_col)
        xy[2 * lane] = row
        xy[2 * lane + 1] = cells[lane] - row * ncol
