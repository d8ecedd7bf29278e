"""Solves small dense linear and quadratic programs with HiGHS.

Each thread keeps one solver, and hands it the whole program every time. That is as fast as editing
a loaded one, leaves no basis behind to tip a later tie, and keeps the solver, which can be neither
copied nor pickled, out of every object that uses it.
"""

import threading
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from powerzoo._types import Floats

_ROW_WISE, _MINIMISE, _TRIANGULAR = 2, 1, 1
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
    matrix: Floats
    row_low: Floats
    row_high: Floats


class Solution(NamedTuple):
    status: str  # HiGHS's own, in lower case; the rest means something only if it is "optimal"
    x: Floats
    row_duals: Floats  # what the optimum gains for each unit that a row's bounds rise
    objective: float


def minimise(program: Program) -> Solution:
    solution = _run(program)
    if program.quadratic is not None and solution.status not in ("optimal", "infeasible"):
        return _refine(program, program.quadratic)
    return solution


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
    matrix = np.hstack([program.matrix, program.matrix[:, chords]])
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
    highs = _kept.highs = getattr(_kept, "highs", None) or new_solver()
    price, quadratic, low, high, matrix, row_low, row_high = program
    n_rows, n_columns = matrix.shape
    starts, columns, continuous = _dense_pattern(n_rows, n_columns)
    linear = (price, low, high, row_low, row_high, starts, columns, matrix.ravel())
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
    status = run_solver(highs)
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
        highs.setOptionValue(name, value)
    return highs


def run_solver(highs: Any) -> str:
    """Solve the loaded program, and return HiGHS's status in lower case."""
    if int(highs.run()) < 0 and highs.getModelStatus().name == "kNotset":
        # Other code has fixed the size of this thread's pool, and HiGHS then runs with no other.
        highs.setOptionValue("threads", 0)
        highs.run()
    return str(highs.modelStatusToString(highs.getModelStatus()).lower())


@lru_cache(maxsize=16)
def _dense_pattern(n_rows: int, n_columns: int) -> tuple[NDArray[np.int32], ...]:
    starts = np.arange(n_rows + 1, dtype=np.int32) * np.int32(n_columns)
    columns = np.tile(np.arange(n_columns, dtype=np.int32), n_rows)
    return starts, columns, np.zeros(n_columns, np.int32)
