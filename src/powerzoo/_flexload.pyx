"""Demand that can be dropped, or put off and made up for."""

from libc.string cimport memset

from powerzoo._clock cimport Clock
from powerzoo._fleet cimport Fleet
from powerzoo._simd cimport at_least, at_most, clip


cdef struct Contract:
    double curtail_cap_mw, shift_cap_mw, shift_horizon, baseline_mw
    double curtail_cost_per_mwh, shift_cost_per_mwh


cdef struct Response:
    # The MW that fall due in each of the next shift_horizon steps follow this record.
    double peak_share_mw  # of the network's load at a load ratio of 1; the most that it can drop
    double curtail_request_mw, shift_request_mw
    double curtail_mw, shift_out_mw, shift_in_mw, p_mw, q_mvar
    double deferred_mwh, buffer_fill_ratio, operating_cost, cost_clipped_power


cdef Contract blank_contract
cdef Response blank_response
CONTRACT_FIELDS = tuple(<dict>blank_contract)
RESPONSE_FIELDS = tuple(<dict>blank_response)


cdef class FlexLoads(Fleet):
    """Ratings are CONTRACT_FIELDS, and records RESPONSE_FIELDS and the slots that are due."""

    cdef Py_ssize_t load_ratio

    def __cinit__(self, ratings, columns, step_hours, load_ratio):
        self.load_ratio = self.claim(load_ratio)
        self.enlist(ratings, columns, step_hours, len(CONTRACT_FIELDS), len(RESPONSE_FIELDS))
        cdef Py_ssize_t device
        for device, column in enumerate(columns):
            n_slots = int((<Contract*>&self.ratings[device, 0]).shift_horizon)
            if n_slots < 1:
                raise ValueError("shift_horizon must be at least 1")
            self.claim(column + len(RESPONSE_FIELDS), n_slots)

    cdef void reset_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        cdef size_t n_slots = <size_t>(<Contract*>rating).shift_horizon
        cdef double peak_share_mw = (<Response*>record).peak_share_mw
        memset(record, 0, sizeof(Response) + n_slots * sizeof(double))
        (<Response*>record).peak_share_mw = peak_share_mw

    cdef void step_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        cdef const Contract* contract = <Contract*>rating
        cdef Response* load = <Response*>record
        cdef double* due_mw = <double*>(load + 1)
        cdef Py_ssize_t slot, n_slots = <Py_ssize_t>contract.shift_horizon
        # Near the end fewer steps are left to repay in, so that no debt outlives the episode.
        cdef Py_ssize_t n_open = <Py_ssize_t>clip(clock.steps_left - 1, 0, n_slots)
        cdef double there_mw = at_least(load.peak_share_mw * (<double*>clock)[self.load_ratio], 0)
        cdef double curtail_mw = clip(load.curtail_request_mw, 0, contract.curtail_cap_mw)
        curtail_mw = at_most(curtail_mw, there_mw)
        cdef double shift_mw = clip(load.shift_request_mw, 0, contract.shift_cap_mw)
        shift_mw = at_most(shift_mw, there_mw - curtail_mw)
        load.curtail_mw = min(curtail_mw, contract.baseline_mw)
        load.shift_out_mw = min(shift_mw, contract.baseline_mw - load.curtail_mw) if n_open else 0
        load.cost_clipped_power = (curtail_mw - load.curtail_mw) + (shift_mw - load.shift_out_mw)
        load.shift_in_mw = due_mw[0]
        load.p_mw = load.curtail_mw + load.shift_out_mw - load.shift_in_mw

        cdef double share_mw = load.shift_out_mw / n_open if n_open else 0
        cdef double total_mw = 0, n_filled = 0
        for slot in range(n_slots):
            due_mw[slot] = due_mw[slot + 1] if slot + 1 < n_slots else 0
            due_mw[slot] += share_mw if slot < n_open else 0
            total_mw += due_mw[slot]
            n_filled += due_mw[slot] > 0
        load.deferred_mwh = total_mw * self.step_hours
        load.buffer_fill_ratio = n_filled / n_slots
        load.operating_cost = self.step_hours * (
            contract.curtail_cost_per_mwh * load.curtail_mw
            + contract.shift_cost_per_mwh * load.shift_out_mw
        )
