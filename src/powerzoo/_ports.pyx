"""The stages that bring actions into the state table, and take observations and info out."""

from libc.string cimport memcpy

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


cdef struct Patch:
    Py_ssize_t place, column
    double scale, offset, low, high

cdef Patch blank_patch
PATCH = np.asarray(<Patch[:1]>&blank_patch).dtype


cdef inline inlined repeat_view(float* out, Py_ssize_t view, Py_ssize_t width) noexcept nogil:
    """Copies of a fixed size need no call. The last of each view overlaps the one before it."""
    cdef Py_ssize_t start = view, at, last = view - SHORTEST_RUN
    while start < width:
        at = 0
        while at < last:
            memcpy(out + start + at, out + at, SHORTEST_RUN * sizeof(float))
            at += SHORTEST_RUN
        memcpy(out + start + last, out + last, SHORTEST_RUN * sizeof(float))
        start += view


cdef dispatched repeat_and_patch(
    const Tile* tile, Py_ssize_t view, const Patch* patches, Py_ssize_t n_patches, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t lane, index
    cdef const Patch* patch
    cdef const double* row
    cdef float* out
    for lane in range(tile.size):
        row, out = tile.rows[lane], tile.observations + tile.envs[lane] * width
        repeat_view(out, view, width)
        for index in range(n_patches):
            patch = &patches[index]
            out[patch.place] = <float>clip(
                row[patch.column] * patch.scale + patch.offset, patch.low, patch.high
            )


cdef class Observe(Stage):
    """Gathers ``columns``, scaled and then clipped by ``maps``, into float32 observations.

    If they are ``n_views`` that mostly agree, as agents' do, the later ones are patched copies of
    the first.
    """

    cdef const Py_ssize_t[:, ::1] runs
    cdef const Py_ssize_t[::1] columns
    cdef const double[:, ::1] maps
    cdef const Patch[::1] patches
    cdef Py_ssize_t gathered

    def __cinit__(self, columns, maps, Py_ssize_t n_views=1):
        if n_views < 1 or len(columns) % n_views:
            raise ValueError(f"{len(columns)} columns do not make {n_views} views of one size")
        self.columns = columns = self.claim_all(columns)
        self.maps = maps = np.array(maps, float, order="C").reshape(4, len(columns))
        self.observation_width = self.gathered = len(columns)
        view = len(columns) // n_views
        views = np.vstack([columns, maps]).reshape(5, n_views, view)
        own = np.flatnonzero((views != views[:, :1]).any(axis=0))
        if view >= SHORTEST_RUN and 2 * len(own) < len(columns) - view:
            self.patches = np.rec.fromarrays([own, columns[own], *maps[:, own]], dtype=PATCH)
            self.gathered = view
        self.runs = runs_of(columns[:self.gathered], maps[:, :self.gathered])

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t width = self.observation_width, n_patches
        if width:
            gather(
                tile, <Run*>&self.runs[0, 0], self.runs.shape[0], &self.columns[0],
                &self.maps[0, 0], width,
            )
        if self.gathered < width:
            n_patches = self.patches.shape[0]
            repeat_and_patch(
                tile, self.gathered, &self.patches[0] if n_patches else NULL, n_patches, width
            )


cdef object runs_of(columns, maps):
    is_start = np.ones(len(columns), bool)
    is_start[1:] = (np.diff(columns) != 1) | (maps[:, 1:] != maps[:, :-1]).any(axis=0)
    starts = np.flatnonzero(is_start)
    is_long = np.diff(starts, append=len(columns)) >= SHORTEST_RUN
    is_kept = is_long | np.roll(is_long, 1) | (starts == 0)  # short runs in a row are merged
    lengths = np.diff(starts[is_kept], append=len(columns))
    return np.column_stack([lengths, is_long[is_kept]]).astype(np.intp)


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
