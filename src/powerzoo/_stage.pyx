"""Stages, the compiled pieces of a step, and the pipeline that runs them over a state table.

The table has one row of float64 for each env. A stage holds no state, only its part of the
model and the columns that it works on, so any number of tables can share it.
"""

cimport numpy as cnp
from cpython.ref cimport PyObject

from powerzoo._arrays cimport data_of
from powerzoo._simd cimport CACHE_LINE, prefetch

import numpy as np

cnp.import_array()

cdef extern from "Python.h":
    PyObject* PyTuple_GET_ITEM(PyObject* items, Py_ssize_t index) noexcept nogil

PHASES = ("step", "reset", "refresh")

cdef enum:
    STEP, RESET

cdef enum:
    CACHED_TABLE = 300_000  # in numbers
    CACHED_TILE = 32_768


def _rebuild(kind, arguments, keywords):
    return kind(*arguments, **keywords)


cdef class Stage:
    """One job of a step. ``reset`` does the same as ``step`` unless a subclass says otherwise."""

    def __cinit__(self, *arguments, **keywords):
        self.arguments = arguments
        self.keywords = keywords

    def __reduce__(self):
        return _rebuild, (type(self), self.arguments, self.keywords)

    cdef Py_ssize_t claim(self, Py_ssize_t column, Py_ssize_t count=1) except -1:
        """Note that the stage uses ``count`` columns from ``column`` on."""
        if column < 0:
            raise ValueError(f"column {column} is negative")
        self.row_width = max(self.row_width, column + count)
        return column

    cdef object claim_all(self, columns, Py_ssize_t count=1):
        columns = np.array(columns, dtype=np.intp)
        if columns.size:
            self.claim(columns.min(), count)
            self.claim(columns.max(), count)
        return columns

    cdef void reset(self, const Tile* tile) noexcept nogil:
        self.step(tile)

    cdef void step(self, const Tile* tile) noexcept nogil:
        pass

    cdef void refresh(self, const Tile* tile) noexcept nogil:
        """Bring what is derived from the state up to date, after a user has changed the state."""


cdef void* needed_data(array, str name, int dtype, Py_ssize_t size) except? NULL:
    return data_of(array, name, dtype, size) if size else NULL


cdef class Pipeline:
    """Runs one phase of some stages in order, a tile of envs at a time, without the GIL."""

    cdef tuple stages
    cdef int phase
    cdef Py_ssize_t row_width, scratch_size, action_width, observation_width, report_width

    def __cinit__(self, stages, str phase="step"):
        cdef Stage stage
        self.stages = tuple(stages)
        self.phase = PHASES.index(phase)
        for stage in self.stages:
            self.row_width = max(self.row_width, stage.row_width)
            self.scratch_size = max(self.scratch_size, stage.scratch_size)
            self.action_width = max(self.action_width, stage.action_width)
            self.observation_width = max(self.observation_width, stage.observation_width)
            self.report_width = max(self.report_width, stage.report_width)

    def __reduce__(self):
        return Pipeline, (self.stages, PHASES[self.phase])

    def run(
        self, cnp.ndarray table not None, envs, actions, observations, report,
        Py_ssize_t start, Py_ssize_t stop,
    ):
        """Advance the envs ``envs[start:stop]``, or ``range(start, stop)`` if ``envs`` is None."""
        if table.ndim != 2 or table.shape[1] < self.row_width or not cnp.PyArray_ISWRITEABLE(table):
            raise ValueError(f"the state table needs {self.row_width} writable columns")
        cdef Py_ssize_t n_envs = table.shape[0], width = table.shape[1]
        cdef Py_ssize_t n_chosen = n_envs if envs is None else len(envs)
        cdef Py_ssize_t n_stages = len(self.stages), position, lane
        cdef double* rows = <double*>needed_data(table, "table", cnp.NPY_DOUBLE, n_envs * width)
        cdef const Py_ssize_t* chosen = NULL
        cdef PyObject* stages = <PyObject*>self.stages
        cdef PyObject* stage
        cdef Tile tile
        cdef const double* ahead
        cdef Py_ssize_t fetched, share = 0
        if n_stages and envs is None and n_envs * width > CACHED_TABLE:
            share = min(LANES * width, <Py_ssize_t>CACHED_TILE) // n_stages
        if not 0 <= start <= stop <= n_chosen:
            raise IndexError(f"{start}:{stop} is outside the {n_chosen} envs")
        if envs is not None:
            chosen = <const Py_ssize_t*>needed_data(envs, "envs", cnp.NPY_INTP, n_chosen)
            for position in range(start, stop):
                if not 0 <= chosen[position] < n_envs:
                    raise IndexError(f"env {chosen[position]} is outside the batch of {n_envs}")
        tile.n_envs = n_envs
        tile.actions = <const double*>needed_data(
            actions, "actions", cnp.NPY_DOUBLE, n_envs * self.action_width
        )
        tile.observations = <float*>needed_data(
            observations, "observations", cnp.NPY_FLOAT, n_envs * self.observation_width
        )
        tile.report = <double*>needed_data(
            report, "report", cnp.NPY_DOUBLE, n_envs * self.report_width
        )
        cdef cnp.npy_intp scratch_size = self.scratch_size
        scratch = cnp.PyArray_EMPTY(1, &scratch_size, cnp.NPY_DOUBLE, 0)
        tile.scratch = <double*>cnp.PyArray_DATA(scratch)

        with nogil:
            while start < stop:
                tile.size = min(<Py_ssize_t>LANES, stop - start)
                tile.is_run = chosen == NULL and tile.size == LANES
                for lane in range(tile.size):
                    tile.envs[lane] = start + lane if chosen == NULL else chosen[start + lane]
                    tile.rows[lane] = rows + tile.envs[lane] * width
                ahead, fetched = tile.rows[tile.size - 1] + width, 0
                for position in range(n_stages):
                    # A large table is not in cache, so each stage calls in part of the next tile.
                    while fetched < (position + 1) * share:
                        prefetch(ahead, fetched)
                        fetched += CACHE_LINE
                    stage = PyTuple_GET_ITEM(stages, position)
                    if self.phase == STEP:
                        (<Stage>stage).step(&tile)
                    elif self.phase == RESET:
                        (<Stage>stage).reset(&tile)
                    else:
                        (<Stage>stage).refresh(&tile)
                start += tile.size
