"""Data centers: jobs (_jobs.pxd) draw power, which becomes heat (_zone.pxd) to be removed."""

from libc.string cimport memset

from powerzoo._clock cimport Clock
from powerzoo._fleet cimport Cycle, Fleet, check_cycle, row_now
from powerzoo._jobs cimport Cluster, Job, Ledger, Shift, Workload, open_stream, run_jobs, source_of
from powerzoo._simd cimport at_least, at_most, clip
from powerzoo._zone cimport Zone, condition, relaxed_hours

import numpy as np


cdef struct Hardware:
    double gpu_idle_w, gpu_active_w, p_base_mw, infer_gpu_peak, infer_gpu_eta, p_aux_frac
    double cop_ref, cop_decay, t_ref, air_heat_fraction, p_cool_min_mw
    double t_set_min, t_set_max, t_critical, t_initial, dropped_cost_per_gpu_hour


cdef struct Site:
    Hardware hardware
    Zone zone
    Cluster cluster
    Cycle inference, weather
    double steps_per_day
    double relaxed[2]


cdef struct Hall:
    # The requests count from a half, so that zero, which is idle, asks for the middle.
    double train_request, finetune_request, setpoint_request
    double p_mw, q_mvar, p_dc_mw, p_it_mw, p_cool_mw, pue, cop
    double t_zone, t_outdoor, t_setpoint, gpu_util, infer_gpus, queue_urgency
    double dropped_gpu_hours, stored_gain_mwh, operating_cost, cost_overtemp, cost_sla


cdef struct Record:
    # The slots of the jobs follow it.
    Hall hall
    Ledger ledger


cdef Hardware blank_hardware
cdef Zone blank_zone
cdef Workload blank_workload
cdef Hall blank_hall
cdef Ledger blank_ledger
HARDWARE_FIELDS = (*<dict>blank_hardware, *<dict>blank_zone)
WORKLOAD_FIELDS = tuple(<dict>blank_workload)
HALL_FIELDS = (*<dict>blank_hall, *<dict>blank_ledger)
JOB_WIDTH = sizeof(Job) // sizeof(double)

cdef double LOWEST_COP_SHARE = 0.4
cdef double EASY_LAXITY = 5  # in a job's durations


cdef class DataCenters(Fleet):
    """Records are HALL_FIELDS, and then JOB_WIDTH numbers for each of ``max_jobs`` slots.

    Ratings are HARDWARE_FIELDS; n_gpus, max_jobs and the number of the random stream;
    WORKLOAD_FIELDS for training and for fine-tuning; and a Cycle in ``profiles`` for
    the share of the peak inference, and for the outdoor temperature.
    """

    cdef const double[::1] profiles

    def __cinit__(self, ratings, columns, step_hours, profiles):
        cdef Site* site
        cdef Py_ssize_t device
        cdef double[:, ::1] sites = np.pad(np.array(ratings, float), [(0, 0), (0, 3)])
        self.enlist(sites, columns, step_hours, sizeof(Site) // sizeof(double), len(HALL_FIELDS))
        self.profiles = np.array(profiles, float)
        for device, column in enumerate(columns):
            site = <Site*>&sites[device, 0]
            check_cycle(&site.inference, len(profiles))
            check_cycle(&site.weather, len(profiles))
            if not site.cluster.max_jobs >= 1:
                raise ValueError("max_jobs must be at least 1")
            self.claim(column + len(HALL_FIELDS), JOB_WIDTH * int(site.cluster.max_jobs))
            site.steps_per_day = round(24 / step_hours)
            site.relaxed[0] = relaxed_hours(&site.zone, False, step_hours)
            site.relaxed[1] = relaxed_hours(&site.zone, True, step_hours)
        self.ratings = sites

    cdef inline Shift begin_shift(
        self, const Site* site, Hall* hall, const Clock* clock
    ) noexcept nogil:
        cdef const Hardware* hardware = &site.hardware
        cdef double inference = self.profiles[row_now(&site.inference, clock, site.steps_per_day)]
        hall.t_outdoor = self.profiles[row_now(&site.weather, clock, site.steps_per_day)]
        hall.cop = hardware.cop_ref * clip(
            1 - hardware.cop_decay * (hall.t_outdoor - hardware.t_ref), LOWEST_COP_SHARE, 1
        )
        hall.t_setpoint = hardware.t_set_min + share(hall.setpoint_request) * (
            hardware.t_set_max - hardware.t_set_min
        )
        return Shift(
            share(hall.train_request) * site.cluster.n_gpus,
            share(hall.finetune_request) * site.cluster.n_gpus,
            hardware.infer_gpu_peak * inference,
            0, 0, 0, 0,
        )

    cdef void reset_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        cdef const Site* site = <Site*>rating
        cdef Record* state = <Record*>record
        memset(state, 0, sizeof(Record))
        open_stream(&site.cluster, &state.ledger, clock, 0)
        cdef Shift shift = self.begin_shift(site, &state.hall, clock)
        shift.infer_gpu_hours = shift.infer_demand_gpus
        power_servers(site, &state.hall, &shift, 1)
        power_site(&site.hardware, &state.hall, 0)
        state.hall.t_zone = site.hardware.t_initial
        state.hall.queue_urgency = 1

    cdef void step_one(self, const double* rating, double* record, Clock* clock) noexcept nogil:
        cdef const Site* site = <Site*>rating
        cdef const Hardware* hardware = &site.hardware
        cdef Hall* hall = &(<Record*>record).hall
        cdef Ledger* ledger = &(<Record*>record).ledger
        cdef Job* jobs = <Job*>(ledger + 1)
        cdef double hours = self.step_hours, per_hour = 1 / hours, missed = ledger.jobs_missed
        cdef double hour = clock.episode_step * hours, end_hour = (clock.episode_step + 1) * hours
        cdef Shift shift = self.begin_shift(site, hall, clock)
        if ledger.stream_source != source_of(clock):
            open_stream(&site.cluster, ledger, clock, hour)
        run_jobs(&site.cluster, ledger, jobs, &shift, hour, end_hour)
        power_servers(site, hall, &shift, per_hour)

        cdef double excess_k = hall.t_zone - hall.t_setpoint
        cdef double surplus_kw = (
            1000 * hall.p_it_mw * hardware.air_heat_fraction
            + site.zone.h_wall * (hall.t_outdoor - hall.t_setpoint)
        )
        cdef double removed_kwh = condition(&site.zone, &excess_k, surplus_kw, hours, site.relaxed)
        hall.t_zone = hall.t_setpoint + excess_k
        power_site(hardware, hall, 1e-3 * removed_kwh * per_hour)

        hall.queue_urgency = 1
        if ledger.jobs_queued:
            hall.queue_urgency = at_most(
                (jobs[0].due_hour - end_hour) / (EASY_LAXITY * jobs[0].hours), 1
            )
        hall.dropped_gpu_hours = shift.dropped_gpu_hours
        hall.operating_cost = hardware.dropped_cost_per_gpu_hour * shift.dropped_gpu_hours
        hall.stored_gain_mwh = -owed_mwh(site, hall, ledger)
        hall.cost_sla = ledger.jobs_missed - missed
        hall.cost_overtemp = at_least(hall.t_zone - hardware.t_critical, 0) * hours


cdef inline double share(double request) noexcept nogil:
    return clip(request + 0.5, 0, 1)


cdef inline double working_mw(const Hardware* hardware, double gpus) noexcept nogil:
    """What GPUs at full load draw beyond their idle power."""
    return 1e-6 * gpus * (hardware.gpu_active_w - hardware.gpu_idle_w)


cdef inline void power_servers(
    const Site* site, Hall* hall, const Shift* shift, double per_hour
) noexcept nogil:
    cdef const Hardware* hardware = &site.hardware
    hall.infer_gpus = shift.infer_gpu_hours * per_hour
    hall.gpu_util = (hall.infer_gpus + shift.job_gpu_hours * per_hour) / site.cluster.n_gpus
    hall.p_it_mw = hardware.p_base_mw + working_mw(hardware, shift.worked_gpu_hours * per_hour) + (
        1e-6 * hall.infer_gpus * hardware.gpu_active_w * hardware.infer_gpu_eta
        + 1e-6 * (site.cluster.n_gpus - hall.infer_gpus) * hardware.gpu_idle_w
    )


cdef inline void power_site(const Hardware* hardware, Hall* hall, double heat_mw) noexcept nogil:
    hall.p_cool_mw = max(heat_mw / hall.cop, hardware.p_cool_min_mw)
    hall.p_dc_mw = (1 + hardware.p_aux_frac) * hall.p_it_mw + hall.p_cool_mw
    hall.pue = hall.p_dc_mw / hall.p_it_mw if hall.p_it_mw > 1e-9 else 1
    hall.p_mw = -hall.p_dc_mw


cdef inline double owed_mwh(
    const Site* site, const Hall* hall, const Ledger* ledger
) noexcept nogil:
    """The energy that would finish the jobs in hand, and cool the zone to where it began."""
    cdef const Hardware* hardware = &site.hardware
    cdef double work_mwh = working_mw(hardware, ledger.backlog_gpu_hours)
    cdef double heat_mwh = (
        work_mwh * hardware.air_heat_fraction
        + 1e-3 * site.zone.c_thermal * (hall.t_zone - hardware.t_initial)
    )
    return (1 + hardware.p_aux_frac) * work_mwh + heat_mwh / hardware.cop_ref
