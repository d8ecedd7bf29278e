cdef inline double unserved_share(double p_mw, double unserved_mw, double converged) noexcept nogil:
    """Of what a device drew. In a blackout it is all."""
    if not p_mw < 0:
        return 0
    return unserved_mw / -p_mw if converged else 1
