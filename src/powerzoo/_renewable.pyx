"""Solar and wind plants, which can be curtailed."""

from powerzoo._clock cimport Clock
from powerzoo._fleet cimport Fleet
from powerzoo._simd cimport clip
from powerzoo._storage cimport reactive_mvar


cdef struct Plant:
    double capacity_mw, s_rated_mva, curtailment_penalty_per_mwh
    double first_row, n_rows  # the plant's part of the series, which it cycles through
    double follows_calendar  # or else starts the series anew in each episode
    double scale_column


cdef struct Output:
    double curtailment_request, q_request_norm
    double available_cf, p_mw, q_mvar, curtailment, operating_cost


cdef Plant blank_plant
cdef Output blank_output
PLANT_FIELDS = tuple(<dict>blank_plant)
OUTPUT_FIELDS = tuple(<dict>blank_output)


cdef class Renewables(Fleet):
    """Ratings are PLANT_FIELDS, and records OUTPUT_FIELDS. The series are capacity factors."""

    cdef const double[::1] actual, forecast

    def __cinit__(self, ratings, columns, step_hours, actual, forecast):
        self.enlist(ratings, columns, step_hours, len(PLANT_FIELDS), len(OUTPUT_FIELDS))
        self.actual, self.forecast = actual, forecast
        cdef const Plant* plant
        for device in range(len(columns)):
            plant = <Plant*>&self.ratings[device, 0]
            self.claim(<Py_ssize_t>plant.scale_column)
            if not (
                len(actual) == len(forecast)
                and plant.first_row >= 0 and 1 <= plant.n_rows <= len(actual) - plant.first_row
            ):
                raise ValueError("each plant needs one or more rows of both series")

    cdef void reset_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        cdef Output* output = <Output*>record
        output.curtailment_request = output.q_request_norm = 0
        self.step_one(rating, record, clock)

    cdef void step_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        cdef const Plant* plant = <Plant*>rating
        cdef Output* output = <Output*>record
        cdef double step = clock.series_row if plant.follows_calendar else clock.episode_step
        cdef Py_ssize_t at = <Py_ssize_t>clip(step, 0, 2.0**53), n_rows = <Py_ssize_t>plant.n_rows
        at = <Py_ssize_t>plant.first_row + (at if at < n_rows else at % n_rows)
        cdef double cf = self.forecast[at] if clock.use_forecast else self.actual[at]
        output.available_cf = clip(cf * (<double*>clock)[<Py_ssize_t>plant.scale_column], 0, 1)
        output.curtailment = clip(output.curtailment_request, 0, 1)
        cdef double available_mw = output.available_cf * plant.capacity_mw
        output.p_mw = available_mw * (1 - output.curtailment)
        output.q_mvar = reactive_mvar(
            output.q_request_norm * plant.s_rated_mva, output.p_mw, plant.s_rated_mva
        )
        output.operating_cost = (
            plant.curtailment_penalty_per_mwh * (available_mw - output.p_mw) * self.step_hours
        )
