from libc.math cimport NAN

from powerzoo._simd cimport In, Out, inlined


cdef struct Summary:
    double p_loss_mw, q_loss_mvar, p_slack_mw, q_slack_mvar
    double converged, is_diverged, voltage_collapse, iterations, residual


cdef struct Scenario:
    const double* p_mw
    const double* q_mvar
    const double* units_on  # 0 or 1 for each unit of the case; NULL if all are on
    double v_slack_pu, resistance_scale
    double* result  # a Summary, and then the solver's arrays


cdef enum:
    SUMMARY_WIDTH = 9
    SCALAR_BELOW = 3  # so few scenarios are faster one by one than in a padded block


cdef class Solver:
    cdef tuple arguments
    cdef readonly Py_ssize_t n_bus, result_width
    cdef readonly Py_ssize_t n_units  # 0 unless a scenario can switch them off

    cdef Py_ssize_t scratch_size(self, Py_ssize_t count) noexcept
    cdef void solve_tile(
        self, const Scenario* scenarios, Py_ssize_t count,
        double tol, Py_ssize_t max_iter, double* scratch,
    ) noexcept nogil


cdef inline inlined fill(Out values, double value, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(width):
        values[lane] = value


cdef inline inlined add(Out total, In values, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(width):
        total[lane] += values[lane]


cdef inline inlined copy(Out target, In values, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(width):
        target[lane] = values[lane]


cdef inline void report_failure(Summary* summary, Py_ssize_t width, bint collapsed) noexcept nogil:
    """Leave no number in a failed result that could pass for a solution."""
    fill(<double*>summary, NAN, width)
    summary.converged, summary.is_diverged = False, not collapsed
    summary.voltage_collapse = collapsed
