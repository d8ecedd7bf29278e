"""Electric vehicles: batteries that leave on daily trips. Times are hours since day 0 began."""

from libc.stdint cimport int64_t, uint64_t

from powerzoo._clock cimport Clock, scramble
from powerzoo._fleet cimport Fleet
from powerzoo._simd cimport at_least, clip
from powerzoo._storage cimport Cell, Rating, exchange, set_limits, start

import numpy as np

from powerzoo._storage import CELL_FIELDS, RATING_FIELDS

cdef double ROUNDING = 1e-9


cdef struct Driver:
    double soc_departure_min, max_delay_hours, trip_energy_spread
    double first_trip, n_trips  # the driver's rows in the table of trips
    double stream  # tells the drivers' random numbers apart


cdef struct Trip:
    double departure_hour, duration_hours, energy_mwh


cdef struct Journey:
    double share_request  # of the rating in its direction, beside the cell's request in MW
    double trip  # the one under way or next, counted from the first of day 0
    double planned_hour  # of the next departure
    double arrival_hour, is_home, departure_ready, time_to_departure_h, time_to_arrival_h
    double trip_energy_mwh, cost_unmet_energy  # of the trips begun in this step


cdef struct Vehicle:
    Rating rating
    Driver driver


cdef struct Record:
    Cell cell
    Journey journey


cdef Driver blank_driver
cdef Journey blank_journey
DRIVER_FIELDS = tuple(<dict>blank_driver)
VEHICLE_FIELDS = CELL_FIELDS + tuple(<dict>blank_journey)


cdef inline double hour_of(const Clock* clock) noexcept nogil:
    return 24 * (clock.episode_day + clock.time_of_day)


cdef inline double luck(
    const Driver* driver, const Clock* clock, double trip, uint64_t which
) noexcept nogil:
    """A number in [0, 1) for one trip. It uses up no draw, so the step length cannot change it."""
    cdef uint64_t bits = scramble(<uint64_t>clock.seed) + <uint64_t>clock.episode_seed
    bits = scramble(scramble(bits) + <uint64_t>driver.stream) + 2 * <uint64_t><int64_t>trip + which
    return (scramble(bits * 0x9E3779B97F4A7C15ULL) >> 11) * 2.0**-53


cdef class Vehicles(Fleet):
    """Ratings are RATING_FIELDS then DRIVER_FIELDS, and records VEHICLE_FIELDS.

    ``trips`` has a row (departure hour, duration in hours, MWh) for each daily trip.
    """

    cdef const double[:, ::1] trips

    def __cinit__(self, ratings, columns, step_hours, trips):
        n_ratings = len(RATING_FIELDS) + len(DRIVER_FIELDS)
        self.enlist(ratings, columns, step_hours, n_ratings, len(VEHICLE_FIELDS))
        self.trips = np.array(trips, float).reshape(-1, 3)
        cdef const Driver* driver
        for device in range(len(columns)):
            driver = &(<Vehicle*>&self.ratings[device, 0]).driver
            if not (
                driver.first_trip >= 0 and 1 <= driver.n_trips <= len(trips) - driver.first_trip
            ):
                raise ValueError("each driver needs one or more rows of the table of trips")

    cdef inline Trip planned(self, const Driver* driver, double number) noexcept nogil:
        cdef double since = clip(number + driver.n_trips, 0, 2.0**40)  # yesterday's first trip
        cdef Py_ssize_t day = <Py_ssize_t>(since / driver.n_trips)
        cdef double row = driver.first_trip + since - day * driver.n_trips
        cdef Trip trip = (<Trip*>&self.trips[<Py_ssize_t>row, 0])[0]
        trip.departure_hour += 24 * (day - 1)
        return trip

    cdef void travel(
        self, const Vehicle* vehicle, Record* state, const Clock* clock, double until_hour,
        bint uses_energy,
    ) noexcept nogil:
        """Apply the departures and arrivals that come before ``until_hour``."""
        cdef const Driver* driver = &vehicle.driver
        cdef Journey* journey = &state.journey
        cdef Trip trip
        cdef Py_ssize_t _event
        until_hour -= ROUNDING
        for _event in range(8 * <Py_ssize_t>driver.n_trips):  # more than four days can hold
            if not journey.is_home:
                if journey.arrival_hour >= until_hour:
                    break
                journey.is_home = True
                journey.trip += 1
            trip = self.planned(driver, journey.trip)
            if trip.departure_hour >= until_hour:
                break
            trip.departure_hour += driver.max_delay_hours * luck(driver, clock, journey.trip, 0)
            trip.departure_hour = max(trip.departure_hour, journey.arrival_hour)
            if trip.departure_hour >= until_hour:
                break
            journey.is_home = False
            journey.arrival_hour = trip.departure_hour + trip.duration_hours
            if uses_energy:
                trip.energy_mwh *= 1 + driver.trip_energy_spread * (
                    2 * luck(driver, clock, journey.trip, 1) - 1
                )
                set_out(vehicle, state, trip.energy_mwh)
        trip = self.planned(driver, journey.trip + (not journey.is_home))
        journey.planned_hour = trip.departure_hour

    cdef inline void look_ahead(
        self, const Vehicle* vehicle, Record* state, double hour
    ) noexcept nogil:
        """What the agent knows at ``hour``: the plan for the next trip, and not its delay."""
        cdef Journey* journey = &state.journey
        journey.time_to_departure_h = at_least(journey.planned_hour - hour, 0)
        journey.time_to_arrival_h = (1 - journey.is_home) * at_least(journey.arrival_hour - hour, 0)
        journey.departure_ready = state.cell.soc >= vehicle.driver.soc_departure_min - ROUNDING
        set_plug_limits(vehicle, state, self.step_hours)

    cdef void reset_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        cdef const Vehicle* vehicle = <Vehicle*>rating
        cdef Record* state = <Record*>record
        start(&vehicle.rating, &state.cell, clock)
        # Yesterday's last trip may still be under way.
        state.journey = Journey(0, -vehicle.driver.n_trips, 0, -24, 1, 0, 0, 0, 0, 0)
        self.travel(vehicle, state, clock, hour_of(clock), False)
        self.look_ahead(vehicle, state, hour_of(clock))

    cdef void step_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        cdef const Vehicle* vehicle = <Vehicle*>rating
        cdef Record* state = <Record*>record
        cdef double end_hour = hour_of(clock) + self.step_hours
        cdef Journey* journey = &state.journey
        journey.trip_energy_mwh = journey.cost_unmet_energy = 0
        if (journey.planned_hour if journey.is_home else journey.arrival_hour) < end_hour:
            self.travel(vehicle, state, clock, end_hour, True)
            set_plug_limits(vehicle, state, self.step_hours)
        state.cell.p_request_mw += journey.share_request * (
            vehicle.rating.discharge_mw if journey.share_request > 0 else vehicle.rating.charge_mw
        )
        exchange(&vehicle.rating, &state.cell, self.step_hours)
        state.cell.p_request_mw = journey.share_request = 0  # the next action sets only one
        self.look_ahead(vehicle, state, end_hour)

    cdef void refresh_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        self.look_ahead(<Vehicle*>rating, <Record*>record, hour_of(clock))


cdef inline void set_plug_limits(
    const Vehicle* vehicle, Record* state, double step_hours
) noexcept nogil:
    if state.journey.is_home:
        set_limits(&vehicle.rating, &state.cell, step_hours)
    else:
        state.cell.p_charge_max_mw = state.cell.p_discharge_max_mw = 0


cdef inline void set_out(const Vehicle* vehicle, Record* state, double energy_mwh) noexcept nogil:
    """Take a whole trip's energy. What the battery lacks is bought on the road, so it is owed."""
    cdef double capacity_mwh = vehicle.rating.capacity_mwh * state.cell.capacity_scale
    cdef double used = energy_mwh / capacity_mwh
    cdef double needed = max(vehicle.driver.soc_departure_min, vehicle.rating.soc_min + used)
    if state.cell.soc < needed - ROUNDING:
        state.journey.cost_unmet_energy += (needed - state.cell.soc) * capacity_mwh
    state.cell.soc = max(state.cell.soc - used, vehicle.rating.soc_min)
    state.cell.stored_gain_mwh -= energy_mwh
    state.journey.trip_energy_mwh += energy_mwh
