from libc.stdint cimport uint64_t

from powerzoo._clock cimport scramble


cdef inline uint64_t next_bits(uint64_t* state) noexcept nogil:
    """SplitMix64."""
    state[0] += 0x9E3779B97F4A7C15ULL
    return scramble(state[0])


cdef inline double next_uniform(uint64_t* state) noexcept nogil:
    """In [0, 1)."""
    return (next_bits(state) >> 11) * (1.0 / 9007199254740992.0)


cdef class Streams:
    cdef uint64_t key, forks
    cdef long long forked_at

    cpdef uint64_t next_key(self) noexcept
    cpdef Streams fork(self, long long t)
    cpdef object generator(self)
