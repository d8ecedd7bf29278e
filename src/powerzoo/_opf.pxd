from libc.math cimport INFINITY


cdef inline double in_segment(double p_mw, double start_mw, double end_mw) noexcept nogil:
    """The part of an output that lies in a segment of its cost curve."""
    return min(max(p_mw, start_mw), end_mw) - (start_mw if start_mw > -INFINITY else 0)
