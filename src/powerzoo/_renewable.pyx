"""Solar and wind plants, which can be curtailed."""

from powerzoo._clock cimport Clock
from powerzoo._fleet cimport Cycle, Fleet, check_cycle, row_now
from powerzoo._simd cimport clip
from powerzoo._storage cimport reactive_mvar


cdef struct Plant:
    double capacity_mw, s_rated_mva, curtailment_penalty_per_mwh
    double scale_column
    Cycle series


cdef struct Output:
    double curtailment_request, q_request_norm
    double available_cf, p_mw, q_mvar, curtailment, curtailed_mw, operating_cost


cdef Output blank_output
OUTPUT_FIELDS = tuple(<dict>blank_output)


cdef class Renewables(Fleet):
    """Ratings are a Plant, and records OUTPUT_FIELDS. The series are capacity factors."""

    cdef const double[::1] actual, forecast
    cdef double steps_per_day

    def __cinit__(self, ratings, columns, step_hours, actual, forecast):
        n_ratings = sizeof(Plant) // sizeof(double)
        self.enlist(ratings, columns, step_hours, n_ratings, len(OUTPUT_FIELDS))
        self.steps_per_day = round(24 / step_hours)
        self.actual, self.forecast = actual, forecast
        cdef const Plant* plant
        for device in range(len(columns)):
            plant = <Plant*>&self.ratings[device, 0]
            self.claim(<Py_ssize_t>plant.scale_column)
            check_cycle(&plant.series, min(len(actual), len(forecast)))

    cdef void reset_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        cdef Output* output = <Output*>record
        output.curtailment_request = output.q_request_norm = 0
        self.step_one(rating, record, clock)

    cdef void step_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        cdef const Plant* plant = <Plant*>rating
        cdef Output* output = <Output*>record
        cdef Py_ssize_t at = row_now(&plant.series, clock, self.steps_per_day)
        cdef double cf = self.forecast[at] if clock.use_forecast else self.actual[at]
        output.available_cf = clip(cf * (<double*>clock)[<Py_ssize_t>plant.scale_column], 0, 1)
        output.curtailment = clip(output.curtailment_request, 0, 1)
        cdef double available_mw = output.available_cf * plant.capacity_mw
        output.p_mw = available_mw * (1 - output.curtailment)
        output.q_mvar = reactive_mvar(
            output.q_request_norm * plant.s_rated_mva, output.p_mw, plant.s_rated_mva
        )
        output.curtailed_mw = available_mw - output.p_mw
        output.operating_cost = (
            plant.curtailment_penalty_per_mwh * output.curtailed_mw * self.step_hours
        )
