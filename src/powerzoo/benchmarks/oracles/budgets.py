"""A task's thresholds as rows of a program, and the proof that they cannot be kept."""

from collections.abc import Mapping

import numpy as np

from powerzoo._types import Floats
from powerzoo.benchmarks.oracles.errors import PROVED_EXCESS, OracleError, refute
from powerzoo.benchmarks.oracles.program import LinearProgram, Term


class Budgets:
    """Each may be overshot at a high ``price``, so that the program always has a solution.

    Attributes:
        overshoots: a variable for each threshold, by its name.
    """

    def __init__(self, program: LinearProgram, limits: Mapping[str, float], price: float) -> None:
        self._program, self._price, self.limits = program, price, limits
        self._all = program.variables(len(limits), gain=-price)
        self.overshoots = dict(zip(limits, self._all, strict=True))

    def spend(self, name: str, *terms: Term) -> None:
        """Keep the sum of the terms within a cost's threshold, if the task has one for it."""
        if name in self.limits:
            overshoot = -1, self.overshoots[name]
            self._program.constrain(*terms, overshoot, high=self.limits[name])

    def overshoot(self, x: Floats) -> float:
        return float(x[self._all].sum())

    def penalty(self, x: Floats) -> float:
        """What the overshoots take off the objective."""
        return self._price * self.overshoot(x)

    def refute(self, x: Floats) -> None:
        """Raise if no solution keeps the budgets. The program must allow every safe plan.

        ``x`` is a solution that may have overshot them only because that paid.
        """
        over = [name for name, at in self.overshoots.items() if x[at] > PROVED_EXCESS]
        if not over or self._program.least(self._all) <= PROVED_EXCESS:
            return
        excesses = {name: self._program.least(np.array([self.overshoots[name]])) for name in over}
        refute({name: self.limits[name] + excess for name, excess in excesses.items()}, self.limits)
        raise OracleError(
            f"infeasible: no plan keeps the threshold of {' and '.join(over)} along with the others"
        )
