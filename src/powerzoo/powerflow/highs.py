"""Solves linear and quadratic programs with HiGHS, most of them small and dense.

Each thread keeps one solver, and hands it the whole program every time. That is as fast as editing
a loaded one, leaves no basis behind to tip a later tie, and keeps the solver, which can be neither
copied nor pickled, out of every object that uses it.

HiGHS also gives each thread a pool of workers. The first solve fixes the pool's size, and a model
that asks for another size then fails. So a solve here leaves the pool as it found it.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from powerzoo._opf import first_above, first_beyond
from powerzoo._types import Floats

LARGE = 1e7  # beyond this, rounding errors come near the solver's tolerances

_ROW_WISE, _MINIMISE, _TRIANGULAR, _PRIMAL_SIMPLEX = 2, 1, 1, 4
_OPTIONS: dict[str, Any] = {
    "output_flag": False,
    "presolve": "off",
    "threads": 1,
    "small_matrix_value": 1e-12,
    "qp_regularization_value": 1e-11,  # the default adds 1e-7 of each output to its price
}

# Where chords meet, in steps from the best point; a step is a change of the marginal price.
_KNOTS = np.array([-np.inf, -16, -4, -1, 0, 1, 4, 16, np.inf])
_PRICE_STEP = 1e-6
_MAX_REFINEMENTS = 200
_FAR = 1e9

_kept = threading.local()


class Program(NamedTuple):
    """Minimise ``price x + quadratic x**2`` with ``row_low <= matrix @ x <= row_high``."""

    price: Floats
    quadratic: Floats | None
    low: Floats
    high: Floats
    matrix: Any  # an array, or one of SciPy's CSR matrices
    row_low: Floats
    row_high: Floats


class Solution(NamedTuple):
    status: str  # HiGHS's own, in lower case; the rest means something only if it is "optimal"
    x: Floats
    row_duals: Floats  # what the optimum gains for each unit that a row's bounds rise
    objective: float


def minimise(program: Program) -> Solution:
    if program.quadratic is None and isinstance(program.matrix, np.ndarray):
        return _run(program)
    # A bound such as 1e15 stands for none, and a visit to it would drown every other number.
    low = np.where(program.low < -LARGE, -np.inf, program.low)
    high = np.where(program.high > LARGE, np.inf, program.high)
    if _is_outside(low, high, program):
        found = _minimise(program._replace(low=low, high=high))
        if found.status == "optimal" and not _is_outside(found.x, found.x, program):
            return found
    return _minimise(program)


def _is_outside(low: Floats, high: Floats, program: Program) -> bool:
    """Whether ``low`` or ``high`` passes one of the program's large bounds."""
    return (
        first_above(np.minimum(program.low, -LARGE), low) >= 0
        or first_above(high, np.maximum(program.high, LARGE)) >= 0
    )


def _minimise(program: Program) -> Solution:
    solution = _run(program)
    if program.quadratic is None or solution.status == "infeasible":
        return solution
    # The square that HiGHS adds to every column gives an unbounded program a distant optimum.
    if solution.status == "optimal" and first_beyond(solution.x, _FAR) < 0:
        return solution
    return _refine(program, program.quadratic)


def _refine(program: Program, quadratic: Floats) -> Solution:
    """HiGHS's active-set method can cycle on a degenerate program, and its simplex does not.

    So replace each square by chords, which get ever shorter around the best point so far.
    """
    curved = np.flatnonzero(quadratic)
    square, price = quadratic[curved, None], program.price[curved, None]
    low, high = (np.clip(side[curved, None], -_FAR, _FAR) for side in (program.low, program.high))
    # A curved column stays at its lower bound, and its chords add to it.
    fixed_high = program.high.copy()
    fixed_high[curved] = low[:, 0]
    chords = np.repeat(curved, len(_KNOTS) - 1)
    matrix = program.matrix[:, np.concatenate([np.arange(len(quadratic)), chords])]
    lows = np.concatenate([program.low, np.zeros(len(chords))])
    lows[curved] = low[:, 0]
    centre, step = (low + high) / 2, float((square * (high - low)).max()) / 8 + _PRICE_STEP
    for _ in range(_MAX_REFINEMENTS):
        knots = np.clip(centre + _KNOTS * step / square, low, high)
        slopes = price + square * (knots[:, 1:] + knots[:, :-1])
        prices = np.concatenate([program.price, slopes.ravel()])
        highs = np.concatenate([fixed_high, np.diff(knots).ravel()])
        found = _run(Program(prices, None, lows, highs, matrix, program.row_low, program.row_high))
        if found.status != "optimal":
            return found
        x = found.x[: len(quadratic)]
        x[curved] += found.x[len(quadratic) :].reshape(len(curved), -1).sum(axis=1)
        if (square * np.abs(x[curved, None] - centre)).max() < 2 * step:
            if step < _PRICE_STEP:
                objective = float(((program.price + quadratic * x) * x).sum())
                return found._replace(x=x, objective=objective)
            step /= 4
        centre = x[curved, None]
    return found._replace(status="iteration limit reached")


def _run(program: Program) -> Solution:
    price, quadratic, low, high, matrix, row_low, row_high = program
    n_rows, n_columns = matrix.shape
    if isinstance(matrix, np.ndarray):
        highs = _kept.highs = getattr(_kept, "highs", None) or new_solver()
        starts, columns, continuous = _dense_pattern(n_rows, n_columns)
        entries = matrix.ravel()
    else:
        # With many free columns the dual simplex, which is the default, is far slower.
        highs = new_solver(presolve="choose", simplex_strategy=_PRIMAL_SIMPLEX)
        starts, columns, entries = matrix.indptr, matrix.indices, matrix.data
        continuous = np.zeros(n_columns, np.int32)
    linear = (price, low, high, row_low, row_high, starts, columns, entries)
    if quadratic is None:
        loaded = highs.passModel(
            n_columns, n_rows, matrix.size, _ROW_WISE, _MINIMISE, 0.0, *linear, continuous
        )
    else:
        highs.setOptionValue("qp_iteration_limit", 100 + 10 * (n_rows + n_columns))
        diagonal = np.arange(n_columns + 1, dtype=np.int32)
        sizes = (n_columns, n_rows, matrix.size, n_columns, _ROW_WISE, _TRIANGULAR, _MINIMISE, 0.0)
        loaded = highs.passModel(
            *sizes, *linear, diagonal, diagonal[:-1], 2 * quadratic, continuous
        )
    if int(loaded) < 0:
        raise RuntimeError("HiGHS refused the program")
    status = _run_in_this_thread(highs)
    solution = highs.getSolution()
    return Solution(
        status,
        np.array(solution.col_value),
        np.array(solution.row_dual),
        highs.getObjectiveValue(),
    )


def new_solver(**options: Any) -> Any:
    import highspy

    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    for name, value in (_OPTIONS | options).items():
        if int(highs.setOptionValue(name, value)) < 0:
            raise RuntimeError(f"HiGHS {highs.version()} refuses the option {name}={value!r}")
    return highs


def run_solver(highs: Any) -> str:
    """Solve the loaded program, and return HiGHS's status in lower case."""
    if highs.getThreadSchedulerNumThreads() <= 1:
        return _run_in_this_thread(highs)
    # A search for whole numbers would use other code's workers, and after a fork wait for ever.
    with ThreadPoolExecutor(1) as aside:
        return aside.submit(_run_in_this_thread, highs).result()


def _run_in_this_thread(highs: Any) -> str:
    if pool_size := highs.getThreadSchedulerNumThreads():
        # The pool must stay: its owner may be in mid-solve, and calling us from a callback.
        try:
            highs.setOptionValue("threads", pool_size)
            highs.run()
        finally:
            highs.setOptionValue("threads", 1)
    else:
        try:
            highs.run()
        finally:
            highs.resetThreadScheduler(False)
    return str(highs.modelStatusToString(highs.getModelStatus()).lower())


@lru_cache(maxsize=16)
def _dense_pattern(n_rows: int, n_columns: int) -> tuple[NDArray[np.int32], ...]:
    starts = np.arange(n_rows + 1, dtype=np.int32) * np.int32(n_columns)
    columns = np.tile(np.arange(n_columns, dtype=np.int32), n_rows)
    return starts, columns, np.zeros(n_columns, np.int32)
