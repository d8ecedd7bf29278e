"""Random draws, from a NumPy bit generator or from a batch's own copy of PCG64."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport uint32_t, uint64_t
from numpy.random cimport bitgen_t


cdef extern from *:
    """
    #include <stdint.h>
    #if defined(_MSC_VER) && (defined(_M_X64) || defined(_M_ARM64))
    #include <intrin.h>
    #define simplegrid_high_product __umulh
    #elif defined(__SIZEOF_INT128__) && !defined(POWERZOO_NO_DISPATCH)
    #define simplegrid_high_product(a, b) ((uint64_t)(((unsigned __int128)(a) * (b)) >> 64))
    #else
    /* Long multiplication in 32-bit digits. The checked build takes this path too. */
    static inline uint64_t simplegrid_high_product(uint64_t a, uint64_t b) {
        uint64_t a_low = (uint32_t)a, a_high = a >> 32, b_low = (uint32_t)b, b_high = b >> 32;
        uint64_t first = a_high * b_low + (a_low * b_low >> 32);
        uint64_t second = a_low * b_high + (uint32_t)first;
        return a_high * b_high + (first >> 32) + (second >> 32);
    }
    #endif
    """
    uint64_t high_product "simplegrid_high_product"(uint64_t a, uint64_t b) noexcept nogil


cdef struct Stream:
    void* state
    uint64_t (*next)(void* state) noexcept nogil


cdef struct Pcg:
    uint64_t high, low, increment_high, increment_low


cdef inline double draw_unit(Stream stream) noexcept nogil:
    """Uniform on [0, 1)."""
    return <long long>(stream.next(stream.state) >> 11) * (1.0 / 9007199254740992.0)


cdef inline int draw_below(Stream stream, int count) noexcept nogil:
    return <int>high_product(stream.next(stream.state), <uint64_t>count)


cdef inline Stream numpy_stream(bit_generator) except *:
    """Valid for as long as the caller keeps ``bit_generator`` alive."""
    cdef bitgen_t* bits = <bitgen_t*>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")
    cdef Stream stream
    stream.state = bits.state
    stream.next = <uint64_t (*)(void*) noexcept nogil>bits.next_uint64
    return stream


cdef inline Stream pcg_stream(Pcg* pcg) noexcept nogil:
    cdef Stream stream
    stream.state = pcg
    stream.next = pcg_next
    return stream


cdef inline void pcg_add(Pcg* pcg, uint64_t high, uint64_t low) noexcept nogil:
    pcg.low += low
    pcg.high += high + (pcg.low < low)


cdef inline uint64_t pcg_next(void* state) noexcept nogil:
    """O'Neill's PCG XSL RR 128/64, which is NumPy's PCG64."""
    cdef Pcg* pcg = <Pcg*>state
    cdef uint64_t times_high = 0x2360ED051FC65DA4ULL, times_low = 0x4385DF649FCCF645ULL
    pcg.high = high_product(pcg.low, times_low) + pcg.low * times_high + pcg.high * times_low
    pcg.low *= times_low
    pcg_add(pcg, pcg.increment_high, pcg.increment_low)
    cdef uint64_t folded = pcg.high ^ pcg.low, turn = pcg.high >> 58
    return (folded >> turn) | (folded << ((64 - turn) & 63))


cdef inline uint32_t scramble(uint32_t word, uint32_t* key, uint32_t key_step) noexcept nogil:
    word ^= key[0]
    key[0] *= key_step
    word *= key[0]
    return word ^ (word >> 16)


cdef inline void pcg_seed(Pcg* pcg, uint64_t high, uint64_t low) noexcept nogil:
    """The state of ``PCG64(SeedSequence(seed))``, without the microseconds that those take.

    It is what lets env i of a batch replay the single env with the same seed, of 128 bits.
    """
    cdef uint32_t[4] pool = [
        <uint32_t>low, <uint32_t>(low >> 32), <uint32_t>high, <uint32_t>(high >> 32)
    ]
    cdef uint64_t[4] words
    cdef uint32_t mixed, key = 0x43B0D7E5U, pool_step = 0x931E8875U, output_step = 0x58F38DEDU
    cdef int source, target
    for target in range(4):
        pool[target] = scramble(pool[target], &key, pool_step)
    for source in range(4):
        for target in range(4):
            if source != target:
                mixed = scramble(pool[source], &key, pool_step)
                mixed = 0xCA01F9DDU * pool[target] - 0x4973F715U * mixed
                pool[target] = mixed ^ (mixed >> 16)
    key = 0x8B51F9DDU
    for target in range(4):
        words[target] = scramble(pool[2 * target & 3], &key, output_step)
        words[target] |= <uint64_t>scramble(pool[2 * target + 1 & 3], &key, output_step) << 32
    pcg.increment_high = words[2] << 1 | words[3] >> 63
    pcg.increment_low = words[3] << 1 | 1
    pcg.high, pcg.low = pcg.increment_high, pcg.increment_low
    pcg_add(pcg, words[0], words[1])
    pcg_next(pcg)
