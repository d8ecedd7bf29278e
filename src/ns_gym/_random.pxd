from libc.stdint cimport uint64_t


cdef inline uint64_t next_bits(uint64_t* state) noexcept nogil:
    """SplitMix64."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = state[0]
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline double next_uniform(uint64_t* state) noexcept nogil:
    """In [0, 1)."""
    return (next_bits(state) >> 11) * (1.0 / 9007199254740992.0)


cdef class Streams:
    cdef uint64_t key, forks
    cdef long long forked_at

    cpdef uint64_t next_key(self) noexcept
    cpdef Streams fork(self, long long t)
    cpdef object generator(self)
