"""Batteries. Power is positive when it flows into the grid."""

from libc.math cimport fabs, sqrt

from powerzoo._clock cimport Clock, draw_uniform
from powerzoo._simd cimport clip
from powerzoo._stage cimport Stage, Tile

import numpy as np


cdef struct Rating:
    double capacity_mwh, power_mw, s_rated_mva
    double soc_min, soc_max, initial_soc, cycle_cost_per_mwh


cdef struct Cell:
    double p_request_mw, q_request_mvar
    double randomize_soc  # for the next reset only
    double capacity_scale, eta_charge, eta_discharge
    double soc, p_mw, p_discharge_max_mw, p_charge_max_mw, q_mvar
    double stored_gain_mwh  # since the episode began
    double operating_cost, cost_clipped_power


cdef Rating blank_rating
cdef Cell blank_cell
RATING_FIELDS = tuple(<dict>blank_rating)
CELL_FIELDS = tuple(<dict>blank_cell)


cdef inline void set_limits(const Rating* rating, Cell* cell, double step_hours) noexcept nogil:
    """The most that the cell can give and take for one whole step."""
    cdef double full_swing_mw = rating.capacity_mwh * cell.capacity_scale / step_hours
    cell.p_discharge_max_mw = clip(
        (cell.soc - rating.soc_min) * full_swing_mw * cell.eta_discharge, 0, rating.power_mw
    )
    cell.p_charge_max_mw = clip(
        (rating.soc_max - cell.soc) * full_swing_mw / cell.eta_charge, 0, rating.power_mw
    )


cdef inline void exchange(const Rating* rating, Cell* cell, double step_hours) noexcept nogil:
    """Deliver as much of the request as the limits allow."""
    cdef double asked_mw = clip(cell.p_request_mw, -rating.power_mw, rating.power_mw)
    cdef double p_mw = clip(asked_mw, -cell.p_charge_max_mw, cell.p_discharge_max_mw)
    cdef double gain_mwh = -p_mw * step_hours * (
        1 / cell.eta_discharge if p_mw > 0 else cell.eta_charge
    )
    cdef double q_max_mvar = 0
    if cell.q_request_mvar != 0:
        q_max_mvar = sqrt(rating.s_rated_mva * rating.s_rated_mva - p_mw * p_mw)
    cell.soc += gain_mwh / (rating.capacity_mwh * cell.capacity_scale)
    cell.soc = clip(cell.soc, rating.soc_min, rating.soc_max)  # rounding only
    cell.stored_gain_mwh += gain_mwh
    cell.p_mw = p_mw
    cell.q_mvar = clip(cell.q_request_mvar, -q_max_mvar, q_max_mvar)
    cell.operating_cost = rating.cycle_cost_per_mwh * fabs(p_mw) * step_hours
    cell.cost_clipped_power = fabs(asked_mw - p_mw)


cdef inline void start(const Rating* rating, Cell* cell, Clock* clock) noexcept nogil:
    cell.soc = rating.initial_soc
    if cell.randomize_soc:
        cell.soc = rating.soc_min + draw_uniform(clock) * (rating.soc_max - rating.soc_min)
    cell.randomize_soc = cell.p_mw = cell.q_mvar = 0
    cell.stored_gain_mwh = cell.operating_cost = cell.cost_clipped_power = 0


cdef class Batteries(Stage):
    """One row of RATING_FIELDS for each battery, whose CELL_FIELDS start at its ``columns``."""

    cdef const double[:, ::1] ratings
    cdef const Py_ssize_t[::1] columns
    cdef double step_hours

    def __cinit__(self, ratings, columns, step_hours):
        self.ratings = np.array(ratings, float).reshape(len(columns), len(RATING_FIELDS))
        self.columns = self.claim_all(columns, len(CELL_FIELDS))
        self.claim(0, sizeof(Clock) // sizeof(double))
        self.step_hours = step_hours

    cdef void reset(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, device
        for lane in range(tile.size):
            for device in range(self.columns.shape[0]):
                start(
                    <Rating*>&self.ratings[device, 0],
                    <Cell*>(tile.rows[lane] + self.columns[device]),
                    <Clock*>tile.rows[lane],
                )
        self.refresh(tile)

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, device
        self.refresh(tile)  # capacity and efficiency may have drifted since the last step
        for lane in range(tile.size):
            for device in range(self.columns.shape[0]):
                exchange(
                    <Rating*>&self.ratings[device, 0],
                    <Cell*>(tile.rows[lane] + self.columns[device]),
                    self.step_hours,
                )
        self.refresh(tile)

    cdef void refresh(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, device
        for lane in range(tile.size):
            for device in range(self.columns.shape[0]):
                set_limits(
                    <Rating*>&self.ratings[device, 0],
                    <Cell*>(tile.rows[lane] + self.columns[device]),
                    self.step_hours,
                )
