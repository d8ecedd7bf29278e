from libc.stdint cimport uint64_t


cdef struct Clock:
    # Every state row starts with this record.
    double seed, draws  # the random stream
    double episode_seed  # for resources written in Python
    double requested_day  # for the next reset only; negative to draw one
    double start_day_id, start_row, series_row  # series_row is that of the step to come
    double episode_step, steps_left, episode_day, step_within_day
    double time_sin, time_cos, time_of_day, episode_progress
    double running, terminated, truncated
    double use_forecast
    double zero, one  # operands for the stages that take columns


cdef inline uint64_t scramble(uint64_t bits) noexcept nogil:
    """The output function of SplitMix64."""
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline double draw_uniform(Clock* clock) noexcept nogil:
    """The env's next number in [0, 1), a function of its seed and its count of draws alone."""
    clock.draws += 1
    cdef uint64_t key = scramble(<uint64_t>clock.seed)
    return (scramble(key + <uint64_t>clock.draws * 0x9E3779B97F4A7C15ULL) >> 11) * 2.0**-53
