# A least-laxity scheduler without pre-emption. It runs from event to event in continuous time,
# so the length of a step decides only how often its orders change.

from libc.math cimport INFINITY, log
from libc.stdint cimport uint64_t

from powerzoo._clock cimport Clock, scramble
from powerzoo._simd cimport at_most, clip


cdef struct Workload:
    double jobs_per_hour, fewest_gpus, most_gpus, shortest_hours, longest_hours
    double deadline_slack, gpu_eta


cdef struct Cluster:
    double n_gpus, max_jobs, stream
    Workload kinds[2]  # training and fine-tuning


cdef struct Job:
    double due_hour  # the latest start while it is queued, and the end once it runs
    double gpus, hours, is_finetuning


cdef struct Ledger:
    # Slots for max_jobs jobs go with it: the queue from the front, and the running jobs from the
    # back, both in order of due_hour.
    double jobs_arrived, jobs_queued, jobs_running, jobs_finished, jobs_missed
    double train_gpus, finetune_gpus, queued_train_gpus, queued_finetune_gpus
    double backlog_gpu_hours  # queued or still to run, weighted by gpu_eta
    double next_arrival_hour, next_gpus, next_hours, next_is_finetuning, wait_after_next_hours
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


cdef inline double arrivals_per_hour(const Cluster* cluster) noexcept nogil:
    return cluster.kinds[0].jobs_per_hour + cluster.kinds[1].jobs_per_hour


cdef inline double draw_wait_hours(const Cluster* cluster, Ledger* ledger) noexcept nogil:
    return -log(1 - draw(ledger)) / arrivals_per_hour(cluster)


cdef inline void draw_next_job(const Cluster* cluster, Ledger* ledger) noexcept nogil:
    """An arrival ahead of its time, so that no branch of the scheduler waits for a draw."""
    cdef bint which = draw(ledger) * arrivals_per_hour(cluster) >= cluster.kinds[0].jobs_per_hour
    cdef const Workload* kind = &cluster.kinds[which]
    cdef double n_sizes = kind.most_gpus - kind.fewest_gpus + 1
    cdef double spread_hours = kind.longest_hours - kind.shortest_hours
    ledger.next_is_finetuning = which
    ledger.next_gpus = kind.fewest_gpus + <long long>(draw(ledger) * n_sizes)
    ledger.next_hours = kind.shortest_hours + draw(ledger) * spread_hours
    ledger.wait_after_next_hours = draw_wait_hours(cluster, ledger)


cdef inline void open_stream(
    const Cluster* cluster, Ledger* ledger, const Clock* clock, double hour
) noexcept nogil:
    """Poisson arrivals have no memory, so the next one can be drawn anew at any time."""
    ledger.stream_source = source_of(clock)
    cdef uint64_t key = scramble(<uint64_t><long long>ledger.stream_source)
    key = scramble(scramble(key + <uint64_t>clock.episode_seed) + <uint64_t>cluster.stream)
    ledger.stream_key = key >> 11
    ledger.next_arrival_hour = hour + draw_wait_hours(cluster, ledger)
    draw_next_job(cluster, ledger)


cdef inline double work_of(const Cluster* cluster, const Job* job) noexcept nogil:
    return job.gpus * job.hours * cluster.kinds[job.is_finetuning != 0].gpu_eta


cdef inline double free_gpus(
    const Cluster* cluster, const Ledger* ledger, const Shift* shift
) noexcept nogil:
    return cluster.n_gpus - shift.infer_demand_gpus - ledger.train_gpus - ledger.finetune_gpus


cdef inline void count_gpus(double* train, double* finetune, Job job, int sign) noexcept nogil:
    train[0] += sign * job.gpus * (1 - job.is_finetuning)
    finetune[0] += sign * job.gpus * job.is_finetuning


cdef inline bint fits(
    const Cluster* cluster, const Ledger* ledger, const Shift* shift, const Job* job
) noexcept nogil:
    """Within the free GPUs and its class's share. Classes come at random, so none is a branch."""
    cdef double room = (
        (shift.most_train_gpus - ledger.train_gpus) * (1 - job.is_finetuning)
        + (shift.most_finetune_gpus - ledger.finetune_gpus) * job.is_finetuning
    )
    return job.gpus <= at_most(room, free_gpus(cluster, ledger, shift))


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
    cdef Py_ssize_t place = <Py_ssize_t>(cluster.max_jobs - ledger.jobs_running)
    cdef Py_ssize_t last = <Py_ssize_t>cluster.max_jobs - 1
    while place < last and jobs[place + 1].due_hour < job.due_hour:
        jobs[place] = jobs[place + 1]
        place += 1
    jobs[place] = job
    count_gpus(&ledger.train_gpus, &ledger.finetune_gpus, job, 1)


cdef inline void drop(const Cluster* cluster, Ledger* ledger, Shift* shift, Job job) noexcept nogil:
    ledger.jobs_missed += 1
    ledger.backlog_gpu_hours -= work_of(cluster, &job)
    shift.dropped_gpu_hours += job.gpus * job.hours


cdef inline void arrive(
    const Cluster* cluster, Ledger* ledger, Job* jobs, Shift* shift, double hour
) noexcept nogil:
    cdef Job job = Job(0, ledger.next_gpus, ledger.next_hours, ledger.next_is_finetuning)
    job.due_hour = hour + (cluster.kinds[job.is_finetuning != 0].deadline_slack - 1) * job.hours
    ledger.jobs_arrived += 1
    ledger.backlog_gpu_hours += work_of(cluster, &job)
    ledger.next_arrival_hour = hour + ledger.wait_after_next_hours
    draw_next_job(cluster, ledger)
    if ledger.jobs_queued + ledger.jobs_running >= cluster.max_jobs:
        drop(cluster, ledger, shift, job)
        return
    if fits(cluster, ledger, shift, &job):  # no job in the queue does, or it would have started
        launch(cluster, ledger, jobs, job, hour)
        return
    cdef Py_ssize_t place = <Py_ssize_t>ledger.jobs_queued
    while place and jobs[place - 1].due_hour > job.due_hour:
        jobs[place] = jobs[place - 1]
        place -= 1
    jobs[place] = job
    ledger.jobs_queued += 1
    count_gpus(&ledger.queued_train_gpus, &ledger.queued_finetune_gpus, job, 1)


cdef inline double next_finish_hour(
    const Cluster* cluster, const Ledger* ledger, const Job* jobs
) noexcept nogil:
    if not ledger.jobs_running:
        return INFINITY
    return jobs[<Py_ssize_t>(cluster.max_jobs - ledger.jobs_running)].due_hour


cdef inline void finish(
    const Cluster* cluster, Ledger* ledger, Job* jobs, double hour
) noexcept nogil:
    cdef Job job
    while next_finish_hour(cluster, ledger, jobs) <= hour:
        job = jobs[<Py_ssize_t>(cluster.max_jobs - ledger.jobs_running)]
        count_gpus(&ledger.train_gpus, &ledger.finetune_gpus, job, -1)
        ledger.jobs_running -= 1
        ledger.jobs_finished += 1


cdef inline void admit(
    const Cluster* cluster, Ledger* ledger, Job* jobs, const Shift* shift, double hour
) noexcept nogil:
    """Start every queued job that fits, least laxity first."""
    cdef Py_ssize_t place = 0
    while place < ledger.jobs_queued:
        if fits(cluster, ledger, shift, &jobs[place]):
            launch(cluster, ledger, jobs, dequeue(ledger, jobs, place), hour)
        else:
            place += 1


cdef inline void work(
    const Cluster* cluster, Ledger* ledger, Shift* shift, double hours
) noexcept nogil:
    """Running jobs keep their GPUs, so inference that has grown since may have to go without."""
    cdef double job_gpus = ledger.train_gpus + ledger.finetune_gpus
    cdef double served_gpus = at_most(shift.infer_demand_gpus, cluster.n_gpus - job_gpus)
    cdef double worked = hours * (
        ledger.train_gpus * cluster.kinds[0].gpu_eta
        + ledger.finetune_gpus * cluster.kinds[1].gpu_eta
    )
    shift.job_gpu_hours += hours * job_gpus
    shift.worked_gpu_hours += worked
    shift.infer_gpu_hours += hours * served_gpus
    shift.dropped_gpu_hours += hours * (shift.infer_demand_gpus - served_gpus)
    ledger.backlog_gpu_hours -= worked


cdef inline void run_jobs(
    const Cluster* cluster, Ledger* ledger, Job* jobs, Shift* shift, double hour, double end_hour
) noexcept nogil:
    cdef double event_hour, finish_hour, last_chance_hour
    cdef Job job
    ledger.jobs_queued = clip(ledger.jobs_queued, 0, cluster.max_jobs)  # they index the slots
    ledger.jobs_running = clip(ledger.jobs_running, 0, cluster.max_jobs - ledger.jobs_queued)
    admit(cluster, ledger, jobs, shift, hour)
    while True:
        finish_hour = next_finish_hour(cluster, ledger, jobs)
        last_chance_hour = jobs[0].due_hour if ledger.jobs_queued else INFINITY
        event_hour = min(finish_hour, min(last_chance_hour, ledger.next_arrival_hour))
        if not event_hour < end_hour:
            work(cluster, ledger, shift, end_hour - hour)
            return
        work(cluster, ledger, shift, event_hour - hour)
        hour = event_hour
        if hour == finish_hour:
            finish(cluster, ledger, jobs, hour)
            admit(cluster, ledger, jobs, shift, hour)
        elif hour == last_chance_hour:
            job = dequeue(ledger, jobs, 0)
            if job.gpus <= free_gpus(cluster, ledger, shift):
                launch(cluster, ledger, jobs, job, hour)
            else:
                drop(cluster, ledger, shift, job)
        else:
            arrive(cluster, ledger, jobs, shift, hour)
