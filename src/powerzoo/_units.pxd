from powerzoo._opf cimport in_segment


cdef struct Segment:
    Py_ssize_t unit
    double start_mw, end_mw, price, quadratic


cdef inline double hourly_cost(const Segment* segment, double p_mw) noexcept nogil:
    """What a segment adds to the cost of its unit's output."""
    cdef double x = in_segment(p_mw, segment.start_mw, segment.end_mw)
    return x * (segment.price + segment.quadratic * x)
