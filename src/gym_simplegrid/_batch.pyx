"""The state of many envs on one board, and their step."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy, memset

from gym_simplegrid._board cimport Board
from gym_simplegrid._lanes cimport BLOCK, Block, count_lanes, move_lanes, split_lanes, veer_lanes
from gym_simplegrid._random cimport Pcg, draw_unit, pcg_seed, pcg_stream
from gym_simplegrid._rules cimport N_MOVES, NOWHERE, Route, draw_route
from powerzoo._simd cimport dispatched

import reprlib

import numpy as np
from gymnasium.error import ResetNeeded

cnp.import_array()


class FinalObservations(np.ndarray):
    """Cells as objects, with None for the envs that run on. As a tensor, those are 0."""

    __slots__ = ()

    def __dlpack__(self, **options):
        cells = np.asarray(self)
        if cells.dtype == object:
            cells = np.where(np.equal(cells, None), 0, cells).astype(np.int64)
        return cells.__dlpack__(**options)


cdef inline cnp.ndarray empty(cnp.npy_intp n, int dtype):
    return cnp.PyArray_EMPTY(1, &n, dtype, 0)


cdef inline Py_ssize_t next_set(
    const uint8_t* flags, Py_ssize_t first, Py_ssize_t n
) noexcept nogil:
    """The first true flag from ``first`` on, or ``n``."""
    cdef const uint8_t* found = <const uint8_t*>memchr(flags + first, True, n - first)
    return found - flags if found else n


cdef dispatched merge_bits(const uint64_t* values, Py_ssize_t n, uint64_t* merged) noexcept nogil:
    cdef uint64_t bits = 0
    cdef Py_ssize_t env
    for env in range(n):
        bits |= values[env]
    merged[0] = bits


cdef dispatched widen(const int* cells, Py_ssize_t n, int64_t* wide) noexcept nogil:
    cdef Py_ssize_t env
    for env in range(n):
        wide[env] = cells[env]


cdef dispatched split_cells(const int* cells, Py_ssize_t n, int ncol, int64_t* xy) noexcept nogil:
    split_lanes(cells, n, ncol, xy)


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
    cdef uint64_t any_bits
    merge_bits(<const uint64_t*>cnp.PyArray_DATA(checked), n, &any_bits)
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
        cdef Py_ssize_t index, first
        with nogil:
            for index in range((self.n + BLOCK - 1) // BLOCK):
                first = index * BLOCK
                advance(
                    self,
                    first,
                    <const int64_t*>cnp.PyArray_DATA(chosen) + first,
                    <double*>cnp.PyArray_DATA(rewards) + first,
                    <uint8_t*>cnp.PyArray_DATA(terminated) + first,
                    <uint8_t*>cnp.PyArray_DATA(truncated) + first,
                )
        cdef dict finals = None
        if self.same_step and next_set(&self.ended[0], 0, self.n) < self.n:
            finals = self.finish()
        cdef dict info = self.info()
        if finals is not None:
            info.update(finals)
        return self.observations(), rewards, terminated, truncated, info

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
        cdef Py_ssize_t env = next_set(ended, 0, self.n)
        while env < self.n:
            cnp.PyArray_SETITEM(
                final_obs, <char*>cnp.PyArray_GETPTR1(final_obs, env), self.cells[env]
            )
            self.restart(env, self.respawn.start, self.respawn.goal)
            env = next_set(ended, env + 1, self.n)
        return {
            "final_obs": final_obs.view(FinalObservations),
            "_final_obs": mask,
            "final_info": final_info,
            "_final_info": mask.copy(),
        }

    cdef cnp.ndarray observations(self):
        cdef cnp.ndarray observations = empty(self.n, cnp.NPY_INT64)
        widen(&self.cells[0], self.n, <int64_t*>cnp.PyArray_DATA(observations))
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
        cdef Py_ssize_t env = next_set(wanted, 0, self.n)
        while env < self.n:
            split_lanes(&self.cells[env], 1, self.board.ncol, &xy[2 * env])
            steps[env] = self.step_counts[env]
            env = next_set(wanted, env + 1, self.n)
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
        cdef cnp.ndarray own_mask = np.not_equal(mask, 0)
        cdef const uint8_t[::1] wanted = own_mask
        self.first_unreachable(wanted, starts, goals)
        cdef Py_ssize_t env
        for env in range(self.n):
            if wanted[env]:
                self.restart(env, starts[env], goals[env])
        self.begun = True
        return self.observations(), self.info() if own_mask.all() else self.masked_info(own_mask)

    def seed(self, const uint8_t[::1] mask, const uint64_t[::1] highs, const uint64_t[::1] lows):
        """Each seed comes as its upper and its lower 64 bits."""
        self.check_lengths((mask.shape[0], highs.shape[0], lows.shape[0]))
        cdef Py_ssize_t env
        for env in range(self.n):
            if mask[env]:
                pcg_seed(self.pcg(env), highs[env], lows[env])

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


cdef dispatched advance(
    Batch batch, Py_ssize_t first, const int64_t* actions,
    double* rewards, uint8_t* terminated, uint8_t* truncated,
) noexcept nogil:
    """Step the block of envs that begins at ``first``."""
    cdef int lane, n = min(batch.n - first, <Py_ssize_t>BLOCK)
    cdef const uint8_t* exits = batch.board.maze.exits
    cdef const double* slips = &batch.slips[first]
    cdef uint8_t* ended = &batch.ended[first]
    cdef Pcg* streams = batch.pcg(first)
    cdef Block block

    if batch.next_step:
        memcpy(block.fresh, ended, n)
    else:
        memset(block.fresh, False, n)
    lane = next_set(block.fresh, 0, n)
    while lane < n:
        batch.restart(first + lane, batch.respawn.start, batch.respawn.goal)
        lane = next_set(block.fresh, lane + 1, n)

    memcpy(block.cells, &batch.cells[first], n * sizeof(int))
    memcpy(block.goals, &batch.goals[first], n * sizeof(int))
    for lane in range(n):
        block.exits[lane] = exits[block.cells[lane]]
    for lane in range(n):
        # The mask keeps this safe if another thread rewrites the checked actions.
        block.directions[lane] = actions[lane] & (N_MOVES - 1)
    if batch.slippery:
        for lane in range(n):
            # Draw exactly when a single env would.
            if slips[lane] > 0 and not block.fresh[lane] and block.cells[lane] != block.goals[lane]:
                block.draws[lane] = draw_unit(pcg_stream(&streams[lane]))
            else:
                block.draws[lane] = 1
        veer_lanes(&block, n, slips)
    move_lanes(&block, n, batch.board.ncol)
    count_lanes(&block, n, batch.time_limit, batch.max_steps, &batch.step_counts[first], truncated)

    memcpy(&batch.cells[first], block.cells, n * sizeof(int))
    memcpy(terminated, block.done, n)
    for lane in range(n):
        rewards[lane] = block.rewards[lane]
    for lane in range(n):
        ended[lane] = block.done[lane] | truncated[lane]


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
