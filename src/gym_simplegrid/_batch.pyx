"""The state of many envs on one board, and their step."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from gym_simplegrid._board cimport Board
from gym_simplegrid._random cimport Pcg, pcg_seed, pcg_stream
from gym_simplegrid._rules cimport (
    N_MOVES,
    NOWHERE,
    Maze,
    Move,
    Route,
    direction_of,
    draw_route,
    draw_veer,
    move,
    out_of_steps,
)

import reprlib

import numpy as np
from gymnasium.error import ResetNeeded

cnp.import_array()


cdef inline cnp.ndarray empty(cnp.npy_intp n, int dtype):
    return cnp.PyArray_EMPTY(1, &n, dtype, 0)


cdef cnp.ndarray as_actions(actions, Py_ssize_t n):
    """``n`` valid actions as contiguous int64, copied only if they are not that already."""
    cdef cnp.ndarray given = actions if cnp.PyArray_CheckExact(actions) else np.asarray(actions)
    if not cnp.PyArray_ISINTEGER(given):
        raise TypeError(f"actions must be integers from 0 to 3, got {reprlib.repr(actions)}")
    if cnp.PyArray_NDIM(given) != 1 or cnp.PyArray_DIM(given, 0) != n:
        raise ValueError(f"actions have shape {np.shape(given)}, expected ({n},)")
    cdef cnp.ndarray checked = cnp.PyArray_FROM_OTF(
        given, cnp.NPY_INT64, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST
    )
    cdef const uint64_t* values = <const uint64_t*>cnp.PyArray_DATA(checked)
    cdef uint64_t any_bits = 0
    cdef Py_ssize_t env
    for env in range(n):
        any_bits |= values[env]
    if any_bits >= N_MOVES:
        env = np.flatnonzero((given < 0) | (given > 3))[0]
        raise ValueError(f"action must be from 0 to 3, got {given[env]} for env {env}")
    return checked


@cython.final
cdef class Batch:
    """Agents on one board, each with its own goal, slip and random stream.

    ``start`` and ``goal`` are where an autoreset puts them; -1 draws a cell.
    """

    cdef Board board
    cdef Py_ssize_t n
    cdef Route respawn
    cdef int64_t time_limit, max_steps
    cdef bint next_step, same_step, begun, slippery
    cdef int[::1] cells, starts, goals
    cdef int64_t[::1] step_counts
    cdef uint8_t[::1] ended
    cdef double[::1] slips
    cdef uint64_t[:, ::1] streams

    def __cinit__(
        self, Board board not None, Py_ssize_t n, int start, int goal,
        int64_t time_limit, int64_t max_steps, bint next_step, bint same_step,
    ):
        if next_step or same_step:
            board.check_route(start, goal)
        self.board, self.n = board, n
        self.respawn.start, self.respawn.goal = start, goal
        self.time_limit, self.max_steps = time_limit, max_steps
        self.next_step, self.same_step = next_step, same_step
        self.cells, self.starts, self.goals = np.zeros((3, n), np.intc)
        self.step_counts = np.zeros(n, np.int64)
        self.ended = np.zeros(n, np.uint8)
        self.slips = np.zeros(n)
        self.streams = np.zeros((n, sizeof(Pcg) // sizeof(uint64_t)), np.uint64)

    def step(self, actions):
        """The whole of Gymnasium's vector ``step``."""
        if not self.begun:
            raise ResetNeeded("call reset() before step()")
        cdef cnp.ndarray chosen = as_actions(actions, self.n)
        cdef cnp.ndarray rewards = empty(self.n, cnp.NPY_DOUBLE)
        cdef cnp.ndarray terminated = empty(self.n, cnp.NPY_BOOL)
        cdef cnp.ndarray truncated = empty(self.n, cnp.NPY_BOOL)
        cdef bint any_ended
        with nogil:
            any_ended = self.advance(
                <const int64_t*>cnp.PyArray_DATA(chosen),
                <double*>cnp.PyArray_DATA(rewards),
                <uint8_t*>cnp.PyArray_DATA(terminated),
                <uint8_t*>cnp.PyArray_DATA(truncated),
            )
        cdef dict finals = self.finish() if self.same_step and any_ended else None
        cdef dict info = self.info()
        if finals is not None:
            info.update(finals)
        return self.observations(), rewards, terminated, truncated, info

    cdef bint advance(
        self, const int64_t* actions, double* rewards, uint8_t* terminated, uint8_t* truncated
    ) noexcept nogil:
        # Locals, because a store through a byte pointer makes the compiler reload every field.
        cdef Maze maze = self.board.maze
        cdef int* cells = &self.cells[0]
        cdef const int* goals = &self.goals[0]
        cdef int64_t* step_counts = &self.step_counts[0]
        cdef uint8_t* ended = &self.ended[0]
        cdef int64_t time_limit = self.time_limit, max_steps = self.max_steps, steps
        cdef bint next_step = self.next_step, slippery = self.slippery
        cdef bint done, cut, any_ended = False
        cdef Py_ssize_t env, n = self.n
        cdef int direction
        cdef Move result
        for env in range(n):
            if ended[env] & next_step:
                self.restart(env, self.respawn.start, self.respawn.goal)
                rewards[env], terminated[env], truncated[env] = 0.0, False, False
                continue
            result.cell, result.reward = cells[env], 0.0
            if result.cell != goals[env]:
                # The mask keeps this safe if another thread rewrites the checked actions.
                direction = actions[env] & (N_MOVES - 1)
                if slippery and self.slips[env] > 0:
                    direction = direction_of(
                        direction, draw_veer(pcg_stream(self.pcg(env)), self.slips[env])
                    )
                result = move(&maze, result.cell, goals[env], direction)
            steps = step_counts[env] + 1
            done = result.cell == goals[env]
            cut = (steps >= time_limit) | out_of_steps(steps, max_steps, done)
            cells[env], step_counts[env], rewards[env] = result.cell, steps, result.reward
            terminated[env], truncated[env], ended[env] = done, cut, done | cut
            any_ended |= done | cut
        return any_ended

    cdef inline Pcg* pcg(self, Py_ssize_t env) noexcept nogil:
        return <Pcg*>&self.streams[env, 0]

    cdef void restart(self, Py_ssize_t env, int start, int goal) noexcept nogil:
        cdef Route route = draw_route(&self.board.maze, start, goal, pcg_stream(self.pcg(env)))
        self.cells[env] = self.starts[env] = route.start
        self.goals[env], self.step_counts[env], self.ended[env] = route.goal, 0, False

    cdef dict finish(self):
        """Report the episodes that have just ended, and restart them."""
        cdef cnp.ndarray mask = empty(self.n, cnp.NPY_BOOL)
        memcpy(cnp.PyArray_DATA(mask), &self.ended[0], self.n)
        cdef const uint8_t* ended = <const uint8_t*>cnp.PyArray_DATA(mask)
        cdef dict final_info = self.masked_info(mask)
        cdef cnp.ndarray final_obs = empty(self.n, cnp.NPY_OBJECT)
        cdef Py_ssize_t env
        for env in range(self.n):
            if ended[env]:
                cnp.PyArray_SETITEM(
                    final_obs, <char*>cnp.PyArray_GETPTR1(final_obs, env), self.cells[env]
                )
                self.restart(env, self.respawn.start, self.respawn.goal)
        return {
            "final_obs": final_obs,
            "_final_obs": mask,
            "final_info": final_info,
            "_final_info": mask.copy(),
        }

    cdef cnp.ndarray observations(self):
        cdef cnp.ndarray observations = empty(self.n, cnp.NPY_INT64)
        cdef int64_t* out = <int64_t*>cnp.PyArray_DATA(observations)
        cdef const int* cells = &self.cells[0]
        cdef Py_ssize_t env
        for env in range(self.n):
            out[env] = cells[env]
        return observations

    cdef dict info(self):
        cdef cnp.npy_intp[2] shape = [self.n, 2]
        cdef cnp.ndarray agent_xy = cnp.PyArray_EMPTY(2, shape, cnp.NPY_INT64, 0)
        cdef cnp.ndarray step_count = empty(self.n, cnp.NPY_INT64)
        split_cells(&self.cells[0], self.n, self.board.ncol, <int64_t*>cnp.PyArray_DATA(agent_xy))
        memcpy(cnp.PyArray_DATA(step_count), &self.step_counts[0], self.n * sizeof(int64_t))
        return packed(agent_xy, step_count, all_true(self.n), all_true(self.n))

    cdef dict masked_info(self, cnp.ndarray mask):
        """The info of some envs, with zeros for the rest."""
        cdef cnp.npy_intp[2] shape = [self.n, 2]
        cdef cnp.ndarray agent_xy = cnp.PyArray_ZEROS(2, shape, cnp.NPY_INT64, 0)
        cdef cnp.ndarray step_count = cnp.PyArray_ZEROS(1, shape, cnp.NPY_INT64, 0)
        cdef const uint8_t* wanted = <const uint8_t*>cnp.PyArray_DATA(mask)
        cdef int64_t* xy = <int64_t*>cnp.PyArray_DATA(agent_xy)
        cdef int64_t* steps = <int64_t*>cnp.PyArray_DATA(step_count)
        cdef Py_ssize_t env
        for env in range(self.n):
            if wanted[env]:
                split_cells(&self.cells[env], 1, self.board.ncol, &xy[2 * env])
                steps[env] = self.step_counts[env]
        return packed(agent_xy, step_count, mask.copy(), mask.copy())

    def first_unreachable(
        self, const uint8_t[::1] mask, const int[::1] starts, const int[::1] goals
    ):
        """The first masked env with no path, or -1. Raises if ``reset`` would."""
        self.check_lengths((mask.shape[0], starts.shape[0], goals.shape[0]))
        cdef Py_ssize_t env, first = NOWHERE
        for env in range(self.n - 1, -1, -1):
            if not mask[env]:
                if not self.begun:
                    raise ResetNeeded("the first reset() must include every env")
            elif not Board.check_route(self.board, starts[env], goals[env]):
                first = env
        return first

    def reset(self, mask, const int[::1] starts, const int[::1] goals):
        cdef cnp.ndarray own_mask = np.array(mask, np.bool_)
        cdef const uint8_t[::1] wanted = own_mask
        self.first_unreachable(wanted, starts, goals)
        cdef Py_ssize_t env
        for env in range(self.n):
            if wanted[env]:
                self.restart(env, starts[env], goals[env])
        self.begun = True
        return self.observations(), self.masked_info(own_mask)

    def seed(self, const uint8_t[::1] mask, const uint64_t[::1] seeds):
        self.check_lengths((mask.shape[0], seeds.shape[0]))
        cdef Py_ssize_t env
        for env in range(self.n):
            if mask[env]:
                pcg_seed(self.pcg(env), seeds[env])

    def set_slips(self, slips):
        np.asarray(self.slips)[:] = slips
        self.slippery = np.any(slips)

    def positions(self):
        """Copies of the agents' cells, the starts, the goals and the step counts."""
        if not self.begun:
            raise ResetNeeded("call reset() first: no episode has begun")
        return [np.array(field, np.int64) for field in self.fields()[:4]]

    cdef check_lengths(self, tuple lengths):
        if lengths.count(self.n) != len(lengths):
            raise ValueError(f"expected arrays of length {self.n}, got {lengths}")

    cdef list fields(self):
        cdef list views = [
            self.cells, self.starts, self.goals, self.step_counts,
            self.ended, self.slips, self.streams,
        ]
        return [np.asarray(view) for view in views]

    def __reduce__(self):
        arguments = (
            self.board, self.n, self.respawn.start, self.respawn.goal,
            self.time_limit, self.max_steps, self.next_step, self.same_step,
        )
        state = [field.copy() for field in self.fields()]
        return Batch, arguments, (state, self.begun, self.slippery)

    def __setstate__(self, state):
        saved, self.begun, self.slippery = state
        self.board.check_cell(saved[0].min())
        self.board.check_cell(saved[0].max())
        for field, values in zip(self.fields(), saved, strict=True):
            field[...] = values


cdef inline void split_cells(const int* cells, Py_ssize_t n, int ncol, int64_t* xy) noexcept nogil:
    """Rows and columns. Unlike a division this vectorises, and the half keeps it exact."""
    cdef double per_col = 1.0 / ncol
    cdef Py_ssize_t env
    cdef int row
    for env in range(n):
        row = <int>((cells[env] + 0.5) * per_col)
        xy[2 * env] = row
        xy[2 * env + 1] = cells[env] - row * ncol


cdef inline cnp.ndarray all_true(Py_ssize_t n):
    cdef cnp.ndarray mask = empty(n, cnp.NPY_BOOL)
    memset(cnp.PyArray_DATA(mask), True, n)
    return mask


cdef inline dict packed(agent_xy, step_count, has_agent_xy, has_step_count):
    return {
        "agent_xy": agent_xy,
        "_agent_xy": has_agent_xy,
        "step_count": step_count,
        "_step_count": has_step_count,
    }
