from powerzoo._simd cimport LANES


cdef struct Tile:
    # The envs that pass through every stage together, while their rows are in cache.
    Py_ssize_t size
    double* rows[LANES]
    Py_ssize_t envs[LANES]
    bint is_run  # LANES envs that follow each other
    double* scratch
    # The arrays of the whole batch.
    Py_ssize_t n_envs
    const double* actions  # [env][action_width]
    float* observations  # [env][observation_width]
    double* report  # [report_width][env]


cdef class Stage:
    cdef tuple arguments
    cdef dict keywords
    # What the stage touches; a pipeline refuses smaller arrays.
    cdef Py_ssize_t row_width, scratch_size, action_width, observation_width, report_width

    cdef Py_ssize_t claim(self, Py_ssize_t column, Py_ssize_t count=*) except -1
    cdef object claim_all(self, columns, Py_ssize_t count=*)
    cdef void reset(self, const Tile* tile) noexcept nogil
    cdef void step(self, const Tile* tile) noexcept nogil
    cdef void refresh(self, const Tile* tile) noexcept nogil
