"""Random streams for copies, made in a tenth of the time that NumPy's own seeding takes."""

from random import Random

import numpy as np
from numpy.random import PCG64, Generator, RandomState, SeedSequence
from numpy.random.bit_generator import ISpawnableSeedSequence

cimport numpy as cnp

cnp.import_array()

# Update functions take the children 0, 1, ... of a seed, so this one is never theirs.
cdef tuple COPIES_BRANCH = (2**32 - 1,)

GENERATORS = (Generator, RandomState, Random)


cdef class Streams:
    """A source of unrelated generators. It is also the seed sequence of each one."""

    def __init__(self, uint64_t key):
        self.key = key

    @staticmethod
    def from_seed(seed):
        """Streams that share nothing with ``default_rng(seed)``; None takes fresh entropy."""
        return Streams(SeedSequence(seed, spawn_key=COPIES_BRANCH).generate_state(1, np.uint64)[0])

    cpdef uint64_t next_key(self) noexcept:
        self.forks = 0
        return next_bits(&self.key)

    cpdef Streams fork(self, long long t):
        """Streams for a copy made at step ``t``. Copies made at other steps do not affect them."""
        if t != self.forked_at:
            self.forked_at, self.forks = t, 0
        self.forks += 1
        cdef uint64_t state = self.key ^ <uint64_t> t
        state = next_bits(&state) ^ self.forks
        return keyed(next_bits(&state))

    cpdef object generator(self):
        return Generator(PCG64(keyed(self.next_key())))

    def generate_state(self, Py_ssize_t n_words, dtype=np.uint32):
        cdef cnp.npy_intp word, size = n_words
        cdef cnp.ndarray words = cnp.PyArray_EMPTY(1, &size, cnp.NPY_UINT64, 0)
        cdef uint64_t state = self.key
        for word in range(size):
            (<uint64_t*> cnp.PyArray_DATA(words))[word] = next_bits(&state)
        return words if dtype is np.uint64 else words.astype(dtype)

    def spawn(self, n_children):
        return [self.fork(0) for _ in range(n_children)]


cdef inline Streams keyed(uint64_t key):
    cdef Streams streams = Streams.__new__(Streams)
    streams.key = key
    return streams


ISpawnableSeedSequence.register(Streams)


def is_unseeded(generator):
    """Whether this is ``default_rng()`` as it was made: at the start of 128 bits of entropy."""
    bits = generator.bit_generator
    sequence = bits.seed_seq
    entropy = getattr(sequence, "entropy", None)
    if type(bits) is not PCG64 or type(entropy) is not int or sequence.spawn_key:
        return False
    return entropy.bit_length() > 96 and bits.state == PCG64(sequence).state


def assigned_generator(env):
    """The base env's generator if it came from no seed, which Gymnasium marks with -1."""
    return env._np_random if env._np_random_seed == -1 else None


def reseed(source, sequence):
    """Restart a generator or a space in place, so that all who hold it draw the new numbers."""
    if isinstance(source, Generator):
        source.bit_generator.state = type(source.bit_generator)(sequence).state
    else:
        source.seed(int(sequence.generate_state(1)[0]))
