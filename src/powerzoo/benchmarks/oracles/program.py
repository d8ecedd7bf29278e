"""A sparse linear or mixed-integer program on HiGHS, written in arrays and grown between solves."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from powerzoo._types import Floats, Indices
from powerzoo.benchmarks.oracles.errors import OracleError
from powerzoo.powerflow.highs import new_solver, run_solver


class Total(NamedTuple):
    """A term that is summed over its last axis."""

    weights: ArrayLike
    variables: Indices


Term: TypeAlias = tuple[ArrayLike, Indices]


class LinearProgram:
    """Maximises. Variables and rows are arrays of their numbers, and broadcast as arrays do.

    >>> program = LinearProgram()
    >>> x = program.variables(2, high=[1, 5], gain=[3, 1])
    >>> _ = program.constrain(Total(1, x), high=4)
    >>> program.solve()[x].tolist(), program.objective
    ([1.0, 3.0], 6.0)
    """

    def __init__(self, interior: bool = False, **options: Any) -> None:
        """With ``interior``, which is for no whole variables, each solve starts from scratch."""
        options["solver"] = "ipm" if interior else "choose"
        self._highs = new_solver(presolve="choose", small_matrix_value=1e-9, **options)
        self._has_integers = False
        self._gains: Floats = np.empty(0)
        self._rows: Indices = np.empty(0, np.intp)  # the numbers of those that HiGHS holds
        self._n_rows = 0

    def variables(
        self,
        shape: int | tuple[int, ...],
        low: ArrayLike = 0.0,
        high: ArrayLike = np.inf,
        gain: ArrayLike = 0.0,
        within: Indices | None = None,
    ) -> Indices:
        """New variables. Each is added to the sum of its row of ``within``, if that is given."""
        count, first = int(np.prod(shape)), self._highs.getNumCol()
        gain, low, high = (_flat(values, shape) for values in (gain, low, high))
        rows = self._places(np.empty(0, np.intp) if within is None else within)
        entries = len(rows), np.arange(len(rows), dtype=np.int32), rows, np.ones(len(rows))
        _check(self._highs.addCols(count, -gain, low, high, *entries))
        self._gains = np.concatenate([self._gains, gain])
        return np.arange(first, first + count).reshape(shape)

    def constrain(
        self, *terms: Term, low: ArrayLike = -np.inf, high: ArrayLike = np.inf
    ) -> Indices:
        """Keep the sum of ``(weights, variables)`` terms between ``low`` and ``high``."""
        from scipy.sparse import csr_array

        parts = [
            [side if isinstance(term, Total) else side[..., None] for side in pair]
            for term in terms
            for pair in [np.broadcast_arrays(*term)]
        ]
        shape = np.broadcast_shapes(*(weights.shape[:-1] for weights, _ in parts))
        weights, columns = (
            np.concatenate([np.broadcast_to(a, (*shape, a.shape[-1])) for a in side], axis=-1)
            for side in zip(*parts, strict=True)
        )
        count, first = math.prod(shape), self._n_rows
        starts = np.arange(count + 1) * weights.shape[-1]
        size = count, self._highs.getNumCol()
        matrix = csr_array((weights.astype(float).ravel(), columns.ravel(), starts), size)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        entries = matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
        _check(self._highs.addRows(count, _flat(low, shape), _flat(high, shape), *entries))
        self._n_rows += count
        rows = np.arange(first, self._n_rows)
        self._rows = np.concatenate([self._rows, rows])
        return rows.reshape(shape)

    def equate(self, *terms: Term, to: ArrayLike = 0.0) -> Indices:
        return self.constrain(*terms, low=to, high=to)

    def release(self, rows: Indices) -> None:
        """Stop enforcing some rows."""
        for row in self._places(rows).tolist():
            _check(self._highs.changeRowBounds(row, -np.inf, np.inf))

    def remove(self, rows: Indices) -> None:
        """Delete rows. The next solve starts from the last one only if none of them bound it."""
        places = np.sort(self._places(rows))
        _check(self._highs.deleteRows(len(places), places))
        self._rows = np.delete(self._rows, places)

    def sums(self, rows: Indices) -> Floats:
        """What the rows add up to in the last solution."""
        return np.take(self._highs.getSolution().row_value, self._places(rows))

    def _places(self, rows: Indices) -> NDArray[np.int32]:
        return np.searchsorted(self._rows, rows.ravel()).astype(np.int32)

    def reprice(self, variables: Indices, gain: ArrayLike) -> None:
        at = variables.ravel()
        self._gains[at] = _flat(gain, variables.shape)
        _check(self._highs.changeColsCost(at.size, at, -self._gains[at]))

    def limit(self, variables: Indices, low: ArrayLike, high: ArrayLike) -> None:
        bounds = (_flat(side, variables.shape) for side in (low, high))
        _check(self._highs.changeColsBounds(variables.size, variables.ravel(), *bounds))

    def make_whole(self, variables: Indices, whole: bool = True) -> None:
        """Allow only whole values, or with ``whole=False`` any values again."""
        kinds = np.full(variables.size, whole, np.uint8)
        _check(self._highs.changeColsIntegrality(variables.size, variables.ravel(), kinds))
        self._has_integers = whole and (self._has_integers or variables.size > 0)

    def solve(self) -> Floats:
        """Every variable's value. A search that stops at its limit of nodes gives its best."""
        status = run_solver(self._highs)
        if status != "optimal" and not self._has_integers:
            self._highs.clearSolver()  # a basis that many cuts have worn can lead it astray
            status = run_solver(self._highs)
        solution = self._highs.getSolution()
        if status != "optimal" and not (self._has_integers and solution.value_valid):
            raise OracleError(f"no safe plan was found: HiGHS ended with the status {status!r}")
        return np.array(solution.col_value)

    def least(self, variables: Indices) -> float:
        """What the sum of these variables cannot go below, whatever that costs."""
        gains, every = self._gains.copy(), np.arange(len(self._gains))
        self.reprice(every, -1.0 * np.isin(every, variables))
        self.solve()
        least = -self.bound
        self.reprice(every, gains)
        return least

    @property
    def objective(self) -> float:
        return -float(self._highs.getObjectiveValue())

    @property
    def bound(self) -> float:
        """What no solution of the last solve's program can exceed."""
        return -self._highs.getInfo().mip_dual_bound if self._has_integers else self.objective


def _flat(values: ArrayLike, shape: int | tuple[int, ...]) -> Floats:
    return np.full(shape, values, float).ravel()


def _check(status: Any) -> None:
    if int(status) < 0:
        raise OracleError("HiGHS refused a part of the oracle's program")
