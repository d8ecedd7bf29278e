cdef extern from "_simd.h":
    ctypedef void dispatched "POWERZOO_DISPATCHED void"
    ctypedef void inlined "POWERZOO_INLINED void"
    # Unaliased pointers let the compiler vectorise a loop with no run-time overlap test.
    ctypedef double* Out "double* __restrict"
    ctypedef const double* In "const double* __restrict"
    ctypedef float* FloatOut "float* __restrict"
    void prefetch "POWERZOO_PREFETCH"(const double* start, Py_ssize_t offset) noexcept nogil
    void hide_constant "POWERZOO_HIDE_CONSTANT"(double value) noexcept nogil

cdef enum:
    LANES = 16  # scenarios that go through a kernel together
    CACHE_LINE = 8  # in numbers


cdef inline double at_least(double value, double low) noexcept nogil:
    hide_constant(low)
    return value if value > low else low


cdef inline double at_most(double value, double high) noexcept nogil:
    hide_constant(high)
    return value if value < high else high


cdef inline double clip(double value, double low, double high) noexcept nogil:
    """NaN comes out as ``low``."""
    return at_most(at_least(value, low), high)
