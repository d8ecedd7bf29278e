# A server hall's air as one heat capacity: c dT/dt = heat - ua max(T - set, 0) + h (outdoor - T).
# Each side of the set point is linear, and is solved exactly, so that no step is too long.

from libc.math cimport expm1, log1p

from powerzoo._simd cimport clip


cdef struct Zone:
    double c_thermal, ua_cooling, h_wall  # kWh/K, kW/K and kW/K


cdef inline double relaxed_hours(const Zone* zone, bint is_cooled, double hours) noexcept nogil:
    """The time in which the first heat flow, if it lasted, would do what it does in ``hours``."""
    cdef double rate = (zone.h_wall + is_cooled * zone.ua_cooling) / zone.c_thermal
    return -expm1(-rate * hours) / rate if rate else hours


cdef inline double condition(
    const Zone* zone, double* excess_k, double surplus_kw, double hours, const double* relaxed
) noexcept nogil:
    """Move ``excess_k``, the temperature above the set point, on. Returns the kWh removed.

    ``surplus_kw`` is the heat that would flow in at the set point, and ``relaxed`` holds the
    ``relaxed_hours`` of the whole step without and with cooling.
    """
    cdef double start_k = excess_k[0], cooled_hours = hours, cooled_rise_k, rate, until
    cdef bint is_cooled = start_k > 0
    cdef double conductance = zone.h_wall + is_cooled * zone.ua_cooling
    cdef double k_per_hour = (surplus_kw - conductance * start_k) / zone.c_thermal
    excess_k[0] = start_k + k_per_hour * relaxed[is_cooled]
    cooled_rise_k = excess_k[0] - start_k
    if (excess_k[0] > 0) != is_cooled:  # it passes the set point, which it can do only once
        rate, until = conductance / zone.c_thermal, -start_k / k_per_hour
        until = clip(-log1p(-min(rate * until, 1.0)) / rate if rate else until, 0, hours)
        excess_k[0] = (
            surplus_kw / zone.c_thermal * relaxed_hours(zone, not is_cooled, hours - until)
        )
        cooled_hours = until if is_cooled else hours - until
        cooled_rise_k = -start_k if is_cooled else excess_k[0]
    elif not is_cooled:
        return 0
    # What came in and was not stored has left through the cooling and the walls, in proportion.
    return max(surplus_kw * cooled_hours - zone.c_thermal * cooled_rise_k, 0.0) * (
        zone.ua_cooling / (zone.ua_cooling + zone.h_wall)
    )
