# A least-laxity scheduler without pre-emption. It runs from event to event in continuous time,
# so the length of a step decides only how often its orders change.

from libc.math cimport INFINITY, floor, log
from libc.stdint cimport uint64_t

from powerzoo._clock cimport Clock, scramble
from powerzoo._simd cimport clip


cdef struct Workload:
    double jobs_per_hour, fewest_gpus, most_gpus, shortest_hours, longest_hours
    double deadline_slack, gpu_eta


cdef struct Cluster:
    double n_gpus, max_jobs, stream
    Workload training, finetuning


cdef struct Job:
    double due_hour  # the latest start while it is queued, and the end once it runs
    double gpus, hours, is_finetuning


cdef struct Ledger:
    # Slots for max_jobs jobs go with it: the queue from the front, in order of laxity, and the
    # running jobs from the back.
    double jobs_arrived, jobs_queued, jobs_running, jobs_finished, jobs_missed
    double train_gpus, finetune_gpus, queued_train_gpus, queued_finetune_gpus
    double backlog_gpu_hours  # queued or still to run, weighted by gpu_eta
    double next_arrival_hour, next_finish_hour
    double stream_source, stream_key, stream_draws


cdef struct Shift:
    # One step's orders, and what came of them.
    double most_train_gpus, most_finetune_gpus, infer_demand_gpus
    double job_gpu_hours, worked_gpu_hours, infer_gpu_hours, dropped_gpu_hours


cdef inline double source_of(const Clock* clock) noexcept nogil:
    """A copy that runs on forecasts gets arrivals of its own, as one with another seed does."""
    return -1 - clock.seed if clock.use_forecast else clock.seed


cdef inline double draw(Ledger* ledger) noexcept nogil:
    ledger.stream_draws += 1
    cdef uint64_t count = <uint64_t>ledger.stream_draws
    return (scramble(<uint64_t>ledger.stream_key ^ scramble(count)) >> 11) * 2.0**-53


cdef inline void await_arrival(const Cluster* cluster, Ledger* ledger, double hour) noexcept nogil:
    cdef double rate = cluster.training.jobs_per_hour + cluster.finetuning.jobs_per_hour
    ledger.next_arrival_hour = hour - log(1 - draw(ledger)) / rate


cdef inline void open_stream(
    const Cluster* cluster, Ledger* ledger, const Clock* clock, double hour
) noexcept nogil:
    """Poisson arrivals have no memory, so the next one can be drawn anew at any time."""
    ledger.stream_source = source_of(clock)
    cdef uint64_t key = scramble(<uint64_t><long long>ledger.stream_source)
    key = scramble(scramble(key + <uint64_t>clock.episode_seed) + <uint64_t>cluster.stream)
    ledger.stream_key = key >> 11
    await_arrival(cluster, ledger, hour)


cdef inline double work_of(const Cluster* cluster, const Job* job) noexcept nogil:
    return job.gpus * job.hours * (
        cluster.finetuning.gpu_eta if job.is_finetuning else cluster.training.gpu_eta
    )


cdef inline double free_gpus(
    const Cluster* cluster, const Ledger* ledger, const Shift* shift
) noexcept nogil:
    return cluster.n_gpus - shift.infer_demand_gpus - ledger.train_gpus - ledger.finetune_gpus


cdef inline void count_gpus(double* train, double* finetune, Job job, int sign) noexcept nogil:
    (finetune if job.is_finetuning else train)[0] += sign * job.gpus


cdef inline Job dequeue(Ledger* ledger, Job* jobs, Py_ssize_t place) noexcept nogil:
    cdef Job job = jobs[place]
    cdef Py_ssize_t later
    ledger.jobs_queued -= 1
    for later in range(place, <Py_ssize_t>ledger.jobs_queued):
        jobs[later] = jobs[later + 1]
    count_gpus(&ledger.queued_train_gpus, &ledger.queued_finetune_gpus, job, -1)
    return job


cdef inline void launch(
    const Cluster* cluster, Ledger* ledger, Job* jobs, Job job, double hour
) noexcept nogil:
    job.due_hour = hour + job.hours
    ledger.jobs_running += 1
    jobs[<Py_ssize_t>(cluster.max_jobs - ledger.jobs_running)] = job
    ledger.next_finish_hour = min(ledger.next_finish_hour, job.due_hour)
    count_gpus(&ledger.train_gpus, &ledger.finetune_gpus, job, 1)


cdef inline void drop(const Cluster* cluster, Ledger* ledger, Shift* shift, Job job) noexcept nogil:
    ledger.jobs_missed += 1
    ledger.backlog_gpu_hours -= work_of(cluster, &job)
    shift.dropped_gpu_hours += job.gpus * job.hours


cdef inline void arrive(
    const Cluster* cluster, Ledger* ledger, Job* jobs, Shift* shift, double hour
) noexcept nogil:
    cdef Job job
    cdef double rate = cluster.training.jobs_per_hour + cluster.finetuning.jobs_per_hour
    job.is_finetuning = draw(ledger) * rate >= cluster.training.jobs_per_hour
    cdef const Workload* kind = &cluster.finetuning if job.is_finetuning else &cluster.training
    job.gpus = kind.fewest_gpus + floor(draw(ledger) * (kind.most_gpus - kind.fewest_gpus + 1))
    job.hours = kind.shortest_hours + draw(ledger) * (kind.longest_hours - kind.shortest_hours)
    job.due_hour = hour + (kind.deadline_slack - 1) * job.hours
    ledger.jobs_arrived += 1
    ledger.backlog_gpu_hours += work_of(cluster, &job)
    await_arrival(cluster, ledger, hour)
    if ledger.jobs_queued + ledger.jobs_running >= cluster.max_jobs:
        drop(cluster, ledger, shift, job)
        return
    cdef Py_ssize_t place = <Py_ssize_t>ledger.jobs_queued
    while place and jobs[place - 1].due_hour > job.due_hour:
        jobs[place] = jobs[place - 1]
        place -= 1
    jobs[place] = job
    ledger.jobs_queued += 1
    count_gpus(&ledger.queued_train_gpus, &ledger.queued_finetune_gpus, job, 1)


cdef inline void finish(
    const Cluster* cluster, Ledger* ledger, Job* jobs, double hour
) noexcept nogil:
    cdef Py_ssize_t place, first = <Py_ssize_t>(cluster.max_jobs - ledger.jobs_running)
    cdef Py_ssize_t n_slots = <Py_ssize_t>cluster.max_jobs
    cdef double soonest = INFINITY
    for place in range(first, n_slots):
        if jobs[place].due_hour > hour:
            soonest = min(soonest, jobs[place].due_hour)
        else:
            count_gpus(&ledger.train_gpus, &ledger.finetune_gpus, jobs[place], -1)
            jobs[place] = jobs[n_slots - <Py_ssize_t>ledger.jobs_running]
            ledger.jobs_running -= 1
            ledger.jobs_finished += 1
    ledger.next_finish_hour = soonest


cdef inline void admit(
    const Cluster* cluster, Ledger* ledger, Job* jobs, const Shift* shift, double hour
) noexcept nogil:
    """Start every queued job that fits the free GPUs and its class's share, least laxity first."""
    cdef Py_ssize_t place = 0
    cdef double room
    while place < ledger.jobs_queued:
        room = (
            shift.most_finetune_gpus - ledger.finetune_gpus if jobs[place].is_finetuning
            else shift.most_train_gpus - ledger.train_gpus
        )
        if jobs[place].gpus <= min(room, free_gpus(cluster, ledger, shift)):
            launch(cluster, ledger, jobs, dequeue(ledger, jobs, place), hour)
        else:
            place += 1


cdef inline void work(
    const Cluster* cluster, Ledger* ledger, Shift* shift, double hours
) noexcept nogil:
    """Running jobs keep their GPUs, so inference that has grown since may have to go without."""
    cdef double job_gpus = ledger.train_gpus + ledger.finetune_gpus
    cdef double served_gpus = min(shift.infer_demand_gpus, cluster.n_gpus - job_gpus)
    cdef double worked = hours * (
        ledger.train_gpus * cluster.training.gpu_eta
        + ledger.finetune_gpus * cluster.finetuning.gpu_eta
    )
    shift.job_gpu_hours += hours * job_gpus
    shift.worked_gpu_hours += worked
    shift.infer_gpu_hours += hours * served_gpus
    shift.dropped_gpu_hours += hours * (shift.infer_demand_gpus - served_gpus)
    ledger.backlog_gpu_hours -= worked


cdef inline void run_jobs(
    const Cluster* cluster, Ledger* ledger, Job* jobs, Shift* shift, double hour, double end_hour
) noexcept nogil:
    cdef double event_hour, last_chance_hour
    cdef Job job
    ledger.jobs_queued = clip(ledger.jobs_queued, 0, cluster.max_jobs)  # they index the slots
    ledger.jobs_running = clip(ledger.jobs_running, 0, cluster.max_jobs - ledger.jobs_queued)
    while True:
        admit(cluster, ledger, jobs, shift, hour)
        last_chance_hour = jobs[0].due_hour if ledger.jobs_queued else INFINITY
        event_hour = min(ledger.next_finish_hour, min(last_chance_hour, ledger.next_arrival_hour))
        if not event_hour < end_hour:
            work(cluster, ledger, shift, end_hour - hour)
            return
        work(cluster, ledger, shift, event_hour - hour)
        hour = event_hour
        if hour == ledger.next_finish_hour:
            finish(cluster, ledger, jobs, hour)
        elif hour == last_chance_hour:
            job = dequeue(ledger, jobs, 0)
            if job.gpus <= free_gpus(cluster, ledger, shift):
                launch(cluster, ledger, jobs, job, hour)
            else:
                drop(cluster, ledger, shift, job)
        else:
            arrive(cluster, ledger, jobs, shift, hour)
