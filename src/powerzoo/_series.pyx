"""Reads the shared time series at each env's own place in them."""

from powerzoo._clock cimport Clock
from powerzoo._simd cimport clip
from powerzoo._stage cimport Stage, Tile

import numpy as np


cdef class SeriesRow(Stage):
    """Copies the coming step's row of a series, times the column ``scale``, to ``out``."""

    cdef const double[:, ::1] actual, forecast
    cdef Py_ssize_t scale, out

    def __cinit__(self, actual, forecast, *, scale, out):
        if actual.shape != forecast.shape or not actual.size:
            raise ValueError("a series and its forecast need the same, non-empty shape")
        self.claim(0, sizeof(Clock) // sizeof(double))
        self.actual = actual
        self.forecast = forecast
        self.scale = self.claim(scale)
        self.out = self.claim(out, actual.shape[1])

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, at, index
        cdef const Clock* clock
        cdef const double* values
        cdef double* row
        cdef double scale
        for lane in range(tile.size):
            row = tile.rows[lane]
            clock, scale = <Clock*>row, row[self.scale]
            at = <Py_ssize_t>clip(clock.series_row, 0, self.actual.shape[0] - 1)
            values = &self.forecast[at, 0] if clock.use_forecast else &self.actual[at, 0]
            for index in range(self.actual.shape[1]):
                row[self.out + index] = scale * values[index]


cdef class Lookahead(Stage):
    """Copies the values ``offsets`` steps after the coming one, times ``scale``, to ``out``.

    It never looks past the episode. There it repeats the last value, or with ``relative_to``, a
    column that is subtracted from every value, it gives zero. With ``by_episode`` the values start
    anew in each episode.
    """

    cdef const double[::1] values
    cdef const Py_ssize_t[::1] offsets
    cdef Py_ssize_t scale, out, relative_to
    cdef bint by_episode

    def __cinit__(self, values, offsets, *, scale, out, relative_to=None, by_episode=False):
        self.by_episode = by_episode
        self.claim(0, sizeof(Clock) // sizeof(double))
        self.values = values
        self.offsets = np.array(offsets, np.intp)
        if not len(values) or min(offsets) < 0:
            raise ValueError("a lookahead needs values, and offsets that are not negative")
        self.scale = self.claim(scale)
        self.out = self.claim(out, len(offsets))
        self.relative_to = -1 if relative_to is None else self.claim(relative_to)

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index, at, now, last, n_rows = self.values.shape[0]
        cdef const Clock* clock
        cdef double* row
        cdef double scale, reference, step
        for lane in range(tile.size):
            row = tile.rows[lane]
            clock, scale = <Clock*>row, row[self.scale]
            step = clock.episode_step if self.by_episode else clock.series_row
            now = <Py_ssize_t>clip(step, 0, n_rows)
            last = <Py_ssize_t>clip(step + clock.steps_left - 1, 0, n_rows - 1)
            if self.relative_to < 0:
                for index in range(self.offsets.shape[0]):
                    at = min(now + self.offsets[index], last)
                    row[self.out + index] = scale * self.values[at]
            else:
                reference = row[self.relative_to]
                for index in range(self.offsets.shape[0]):
                    at = now + self.offsets[index]
                    row[self.out + index] = scale * self.values[at] - reference if at <= last else 0
