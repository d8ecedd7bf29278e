"""Diesel generators."""

from libc.string cimport memset

from powerzoo._clock cimport Clock
from powerzoo._fleet cimport Fleet
from powerzoo._simd cimport clip


cdef struct Engine:
    double p_dg_max_mw, p_min_norm, fuel_cost_per_mwh, emission_factor


cdef struct Running:
    double p_request_mw
    double p_mw, q_mvar, operating_cost, carbon_kg


cdef Engine blank_engine
cdef Running blank_running
ENGINE_FIELDS = tuple(<dict>blank_engine)
RUNNING_FIELDS = tuple(<dict>blank_running)


cdef class Diesels(Fleet):
    """Ratings are ENGINE_FIELDS, and records RUNNING_FIELDS."""

    def __cinit__(self, ratings, columns, step_hours):
        self.enlist(ratings, columns, step_hours, len(ENGINE_FIELDS), len(RUNNING_FIELDS))

    cdef void reset_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        memset(record, 0, sizeof(Running))

    cdef void step_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        cdef const Engine* engine = <Engine*>rating
        cdef Running* running = <Running*>record
        cdef double least_mw = engine.p_min_norm * engine.p_dg_max_mw
        running.p_mw = 0
        if running.p_request_mw > least_mw / 2:
            running.p_mw = clip(running.p_request_mw, least_mw, engine.p_dg_max_mw)
        running.operating_cost = engine.fuel_cost_per_mwh * running.p_mw * self.step_hours
        running.carbon_kg = 1000 * engine.emission_factor * running.p_mw * self.step_hours
