"""What the power-flow kernels share: the batch call, and the stage that solves an env's row."""

cimport numpy as cnp

from powerzoo._arrays cimport is_plain
from powerzoo._simd cimport CACHE_LINE, LANES
from powerzoo._stage cimport Stage, Tile

cnp.import_array()

cdef Summary blank_summary
SUMMARY_FIELDS = tuple(<dict>blank_summary)


cdef inline double* on_cache_line(double* scratch) noexcept nogil:
    return <double*>((<size_t>scratch + 63) & ~<size_t>63)


cdef Py_ssize_t stride_of(cnp.ndarray rows, str name, Py_ssize_t width, Py_ssize_t stop) except -1:
    """The distance between scenarios; 0 for a single row that they all share."""
    if not (
        is_plain(rows, cnp.NPY_DOUBLE)
        and 1 <= rows.ndim <= 2 and rows.shape[rows.ndim - 1] == width
        and (rows.ndim == 1 or rows.shape[0] >= stop)
    ):
        raise ValueError(f"{name} must be contiguous float64 with {width} columns")
    return width if rows.ndim == 2 else 0


cdef class Solver:
    """A network, ready to solve. A subclass sets ``arguments`` to what rebuilds it."""

    def __reduce__(self):
        return type(self), self.arguments

    cdef Py_ssize_t scratch_size(self, Py_ssize_t count) noexcept:
        return 0

    cdef void solve_tile(
        self, const Scenario* scenarios, Py_ssize_t count,
        double tol, Py_ssize_t max_iter, double* scratch,
    ) noexcept nogil:
        """Solve up to LANES scenarios, each to the same bits as it would get alone."""

    def solve(
        self, cnp.ndarray p_mw not None, cnp.ndarray q_mvar not None,
        double v_slack_pu, double resistance_scale, double tol, Py_ssize_t max_iter,
        cnp.ndarray results not None, Py_ssize_t start, Py_ssize_t stop,
        cnp.ndarray units_on=None,
    ):
        """Fill the rows ``start:stop`` of ``results``, and return how many of them failed."""
        cdef Py_ssize_t p_stride = stride_of(p_mw, "demand", self.n_bus, stop)
        cdef Py_ssize_t q_stride = stride_of(q_mvar, "demand", self.n_bus, stop)
        cdef Py_ssize_t on_stride = 0
        cdef const double* on = NULL
        if units_on is not None:
            on_stride = stride_of(units_on, "units_on", self.n_units, stop)
            on = <const double*>cnp.PyArray_DATA(units_on)
        if not (
            is_plain(results, cnp.NPY_DOUBLE) and cnp.PyArray_ISWRITEABLE(results)
            and self.result_width
            and 0 <= start <= stop <= cnp.PyArray_SIZE(results) // self.result_width
        ):
            raise ValueError(f"results must be contiguous float64 with {stop} rows")
        cdef cnp.npy_intp scratch_size = self.scratch_size(stop - start) + CACHE_LINE
        cdef cnp.ndarray scratch = cnp.PyArray_EMPTY(1, &scratch_size, cnp.NPY_DOUBLE, 0)
        cdef Scenario[LANES] scenarios
        cdef Py_ssize_t count, lane, row, failed = 0
        with nogil:
            while start < stop:
                count = min(<Py_ssize_t>LANES, stop - start)
                for lane in range(count):
                    row = start + lane
                    scenarios[lane] = Scenario(
                        <const double*>cnp.PyArray_DATA(p_mw) + row * p_stride,
                        <const double*>cnp.PyArray_DATA(q_mvar) + row * q_stride,
                        on + row * on_stride,
                        v_slack_pu,
                        resistance_scale,
                        <double*>cnp.PyArray_DATA(results) + row * self.result_width,
                    )
                self.solve_tile(
                    scenarios, count, tol, max_iter,
                    on_cache_line(<double*>cnp.PyArray_DATA(scratch)),
                )
                for lane in range(count):
                    failed += not (<Summary*>scenarios[lane].result).converged
                start += count
        return failed


cdef class NetworkFlow(Stage):
    """Solves each env's network for the demand in its row."""

    cdef Solver solver
    cdef Py_ssize_t p_mw, q_mvar, v_slack_pu, resistance_scale, result, max_iter
    cdef Py_ssize_t units_on  # -1 if all are on
    cdef double tol

    def __cinit__(
        self, Solver solver not None, *, p_mw, q_mvar, v_slack_pu, resistance_scale, result,
        tol, max_iter, units_on=None,
    ):
        if units_on is not None and not solver.n_units:
            raise ValueError("units_on needs a solver that can switch units off")
        self.solver = solver
        self.p_mw = self.claim(p_mw, solver.n_bus)
        self.q_mvar = self.claim(q_mvar, solver.n_bus)
        self.v_slack_pu = self.claim(v_slack_pu)
        self.resistance_scale = self.claim(resistance_scale)
        self.result = self.claim(result, solver.result_width)
        self.units_on = -1 if units_on is None else self.claim(units_on, solver.n_units)
        self.tol = tol
        self.max_iter = max_iter
        self.scratch_size = solver.scratch_size(LANES) + CACHE_LINE

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Scenario[LANES] scenarios
        cdef Py_ssize_t lane
        cdef double* row
        cdef const double* units_on = NULL
        for lane in range(tile.size):
            row = tile.rows[lane]
            if self.units_on >= 0:
                units_on = row + self.units_on
            scenarios[lane] = Scenario(
                row + self.p_mw, row + self.q_mvar, units_on,
                row[self.v_slack_pu], row[self.resistance_scale], row + self.result,
            )
        self.solver.solve_tile(
            scenarios, tile.size, self.tol, self.max_iter, on_cache_line(tile.scratch)
        )
