"""Picks each episode's start, and counts its steps."""

from libc.math cimport floor

from powerzoo._stage cimport Stage, Tile

import numpy as np

cdef Clock blank_clock
CLOCK_FIELDS = tuple(<dict>blank_clock)


cdef class Calendar(Stage):
    """An episode starts on one of ``first_rows``, delayed by up to that day's ``max_delays``."""

    cdef const Py_ssize_t[::1] first_rows, max_delays
    cdef const double[::1] time_sin, time_cos
    cdef Py_ssize_t steps_per_day
    cdef double horizon
    cdef bint terminates

    def __cinit__(self, first_rows, max_delays, *, steps_per_day, horizon, terminates):
        self.claim(0, len(CLOCK_FIELDS))
        self.first_rows = np.array(first_rows, np.intp)
        self.max_delays = np.array(max_delays, np.intp)
        if not 0 < len(first_rows) == len(max_delays) or steps_per_day < 1:
            raise ValueError("a calendar needs at least one day, of at least one step")
        self.steps_per_day = steps_per_day
        self.horizon = horizon
        self.terminates = terminates
        angle = 2 * np.pi * np.arange(steps_per_day) / steps_per_day
        self.time_sin = np.sin(angle)
        self.time_cos = np.cos(angle)

    cdef void reset(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, day, n_days = self.first_rows.shape[0]
        cdef Clock* clock
        for lane in range(tile.size):
            clock = <Clock*>tile.rows[lane]
            day = <Py_ssize_t>(draw_uniform(clock) * n_days)
            if 0 <= clock.requested_day < n_days:
                day = <Py_ssize_t>clock.requested_day
            clock.requested_day = -1
            clock.start_day_id = day
            clock.step_within_day = floor(draw_uniform(clock) * (self.max_delays[day] + 1))
            clock.start_row = self.first_rows[day] + clock.step_within_day
            clock.episode_seed = floor(draw_uniform(clock) * 2.0**52)
            clock.episode_step = clock.episode_day = 0
            self.tell_time(clock)

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane
        cdef Clock* clock
        for lane in range(tile.size):
            clock = <Clock*>tile.rows[lane]
            clock.episode_step += 1
            clock.step_within_day += 1
            if not 0 <= clock.step_within_day < self.steps_per_day:
                clock.step_within_day = 0
                clock.episode_day += 1
            self.tell_time(clock)

    cdef void tell_time(self, Clock* clock) noexcept nogil:
        clock.series_row = clock.start_row + clock.episode_step
        clock.steps_left = self.horizon - clock.episode_step
        clock.episode_progress = clock.episode_step / self.horizon
        clock.time_of_day = clock.step_within_day / self.steps_per_day
        clock.time_sin = self.time_sin[<Py_ssize_t>clock.step_within_day]
        clock.time_cos = self.time_cos[<Py_ssize_t>clock.step_within_day]
        clock.running = clock.steps_left > 0
        clock.terminated = self.terminates and clock.steps_left <= 0
        clock.truncated = not self.terminates and clock.steps_left <= 0
