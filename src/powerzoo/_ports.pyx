"""The stages that bring actions into the state table, and take observations and info out."""

from powerzoo._simd cimport LANES, FloatOut, In, Out, clip, dispatched, inlined
from powerzoo._stage cimport Stage, Tile

import numpy as np


cdef class Act(Stage):
    """Clips action ``sources[k]``, scales it and puts it in ``columns[k]``; zeroes ``idle``.

    ``maps`` has the rows scale, offset, low and high.
    """

    cdef const Py_ssize_t[::1] sources, columns, idle
    cdef const double[:, ::1] maps

    def __cinit__(self, width, sources, columns, maps, idle):
        if len(sources) != len(columns) or not all([0 <= source < width for source in sources]):
            raise ValueError(f"each column needs a source among the {width} actions")
        self.action_width = width
        self.sources = np.array(sources, np.intp)
        self.columns = self.claim_all(columns)
        self.idle = self.claim_all(idle)
        self.maps = np.array(maps, float, order="C").reshape(4, len(columns))

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef const double* action
        cdef double* row
        for lane in range(tile.size):
            row, action = tile.rows[lane], tile.actions + tile.envs[lane] * self.action_width
            for index in range(self.columns.shape[0]):
                row[self.columns[index]] = self.maps[1, index] + self.maps[0, index] * clip(
                    action[self.sources[index]], self.maps[2, index], self.maps[3, index]
                )
            for index in range(self.idle.shape[0]):
                row[self.idle[index]] = 0


cdef enum:
    SHORTEST_RUN = 8


cdef struct Run:
    # Either neighbouring columns with one scaling, or any columns, each with its own.
    Py_ssize_t length, is_uniform


cdef inline inlined move_run(
    In values, double scale, double offset, double low, double high, FloatOut out, Py_ssize_t length
) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(length):
        out[index] = <float>clip(values[index] * scale + offset, low, high)


cdef inline inlined move_each(
    In row, const Py_ssize_t* columns, In scale, In offset, In low, In high, FloatOut out,
    Py_ssize_t length,
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(length):
        out[k] = <float>clip(row[columns[k]] * scale[k] + offset[k], low[k], high[k])


cdef dispatched gather(
    const Tile* tile, const Run* runs, Py_ssize_t n_runs, const Py_ssize_t* columns,
    const double* maps, Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t lane, index, at
    cdef const double* row
    cdef const double* scale
    cdef float* out
    for lane in range(tile.size):
        row, out, at = tile.rows[lane], tile.observations + tile.envs[lane] * width, 0
        for index in range(n_runs):
            scale = maps + at
            if runs[index].is_uniform:
                move_run(
                    row + columns[at], scale[0], scale[width], scale[2 * width], scale[3 * width],
                    out + at, runs[index].length,
                )
            else:
                move_each(
                    row, columns + at, scale, scale + width, scale + 2 * width, scale + 3 * width,
                    out + at, runs[index].length,
                )
            at += runs[index].length


cdef class Observe(Stage):
    """Gathers ``columns``, scaled and then clipped by ``maps``, into float32 observations."""

    cdef const Py_ssize_t[:, ::1] runs
    cdef const Py_ssize_t[::1] columns
    cdef const double[:, ::1] maps

    def __cinit__(self, columns, maps):
        self.columns = columns = self.claim_all(columns)
        self.maps = maps = np.array(maps, float, order="C").reshape(4, len(columns))
        self.observation_width = len(columns)
        is_start = np.ones(len(columns), bool)
        is_start[1:] = (np.diff(columns) != 1) | (maps[:, 1:] != maps[:, :-1]).any(axis=0)
        starts = np.flatnonzero(is_start)
        is_long = np.diff(starts, append=len(columns)) >= SHORTEST_RUN
        is_kept = is_long | np.roll(is_long, 1) | (starts == 0)  # short runs in a row are merged
        lengths = np.diff(starts[is_kept], append=len(columns))
        self.runs = np.column_stack([lengths, is_long[is_kept]]).astype(np.intp)

    cdef void step(self, const Tile* tile) noexcept nogil:
        if self.observation_width:
            gather(
                tile, <Run*>&self.runs[0, 0], self.runs.shape[0], &self.columns[0],
                &self.maps[0, 0], self.observation_width,
            )


cdef inline inlined copy_column(In first, Py_ssize_t row_width, Out out) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(LANES):
        out[lane] = first[lane * row_width]


cdef class Report(Stage):
    """Copies ``columns`` out, each to a contiguous row of the batch's report."""

    cdef const Py_ssize_t[::1] columns

    def __cinit__(self, columns):
        self.columns = self.claim_all(columns)
        self.report_width = len(columns)

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index, column
        cdef double* out
        for index in range(self.columns.shape[0]):
            out, column = tile.report + index * tile.n_envs, self.columns[index]
            if tile.is_run:
                copy_column(tile.rows[0] + column, tile.rows[1] - tile.rows[0], out + tile.envs[0])
            else:
                for lane in range(tile.size):
                    out[tile.envs[lane]] = tile.rows[lane][column]
