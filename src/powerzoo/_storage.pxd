from libc.math cimport fabs, sqrt

from powerzoo._clock cimport Clock, draw_uniform
from powerzoo._simd cimport at_least, at_most, clip


cdef struct Rating:
    double capacity_mwh, charge_mw, discharge_mw, s_rated_mva
    double soc_min, soc_max, initial_soc, cycle_cost_per_mwh


cdef struct Cell:
    double p_request_mw, q_request_mvar
    double randomize_soc  # for the next reset only
    double capacity_scale, eta_charge, eta_discharge
    double soc, p_mw, p_discharge_max_mw, p_charge_max_mw, q_mvar
    double stored_gain_mwh  # since the episode began
    double charged_mwh, discharged_mwh  # into and out of the store, in the last step
    double operating_cost, cost_clipped_power


cdef inline void set_limits(const Rating* rating, Cell* cell, double step_hours) noexcept nogil:
    """The most that the cell can give and take for one whole step."""
    cdef double full_swing_mw = rating.capacity_mwh * cell.capacity_scale / step_hours
    cell.p_discharge_max_mw = clip(
        (cell.soc - rating.soc_min) * full_swing_mw * cell.eta_discharge, 0, rating.discharge_mw
    )
    cell.p_charge_max_mw = clip(
        (rating.soc_max - cell.soc) * full_swing_mw / cell.eta_charge, 0, rating.charge_mw
    )


cdef inline double reactive_mvar(double asked_mvar, double p_mw, double s_mva) noexcept nogil:
    """An inverter's reactive power gets what the active power leaves of its rating."""
    if asked_mvar == 0:
        return 0
    cdef double most_mvar = sqrt(at_least(s_mva * s_mva - p_mw * p_mw, 0))
    return clip(asked_mvar, -most_mvar, most_mvar)


cdef inline void store(const Rating* rating, Cell* cell, double gain_mwh) noexcept nogil:
    cell.soc += gain_mwh / (rating.capacity_mwh * cell.capacity_scale)
    cell.soc = clip(cell.soc, rating.soc_min, rating.soc_max)  # rounding only
    cell.stored_gain_mwh += gain_mwh


cdef inline void exchange(const Rating* rating, Cell* cell, double step_hours) noexcept nogil:
    """Deliver as much of the request as the limits allow."""
    cdef double asked_mw = clip(cell.p_request_mw, -rating.charge_mw, rating.discharge_mw)
    cdef double p_mw = clip(asked_mw, -cell.p_charge_max_mw, cell.p_discharge_max_mw)
    cdef double charged_mwh = -at_most(p_mw, 0) * step_hours * cell.eta_charge
    cdef double discharged_mwh = at_least(p_mw, 0) * step_hours * (1 / cell.eta_discharge)
    cell.charged_mwh, cell.discharged_mwh = charged_mwh, discharged_mwh
    store(rating, cell, charged_mwh - discharged_mwh)
    cell.p_mw = p_mw
    cell.q_mvar = reactive_mvar(cell.q_request_mvar, p_mw, rating.s_rated_mva)
    cell.operating_cost = rating.cycle_cost_per_mwh * fabs(p_mw) * step_hours
    cell.cost_clipped_power = fabs(asked_mw - p_mw)


cdef inline void start(const Rating* rating, Cell* cell, Clock* clock) noexcept nogil:
    cell.soc = rating.initial_soc
    if cell.randomize_soc:
        cell.soc = rating.soc_min + draw_uniform(clock) * (rating.soc_max - rating.soc_min)
    cell.randomize_soc = cell.p_mw = cell.q_mvar = 0
    cell.stored_gain_mwh = cell.charged_mwh = cell.discharged_mwh = 0
    cell.operating_cost = cell.cost_clipped_power = 0
