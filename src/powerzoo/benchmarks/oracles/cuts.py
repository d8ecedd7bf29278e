"""A feeder's tangents as rows of a linear program: which are added, and which are dropped."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from powerzoo._types import Floats, Indices
from powerzoo.benchmarks.oracles.limits import NAMES, Tangents
from powerzoo.benchmarks.oracles.program import LinearProgram, Total

MARGIN = 3e-7  # kept from each limit, for the tolerance of the env's power flow
_SLIGHT = MARGIN / 10
_MOST_CUTS = 12  # for a step and a cost in a round; one more then holds the sum of all
_MOST_IDLE_ROUNDS = 4  # for which a cut that binds nothing is kept

_CUT = np.dtype(
    [
        ("row", np.intp),
        ("step", np.intp),
        ("limit", np.intp),
        ("offset", float),
        ("is_under", bool),
        ("is_released", bool),
        ("idle_rounds", np.intp),
    ]
)


class Cuts:
    """Holds the losses, and each limit's excess, above their tangents.

    Args:
        injections: the variables, by step and port.
        kinds: the place of each limit's cost in ``NAMES``.
        loss_worth: what a MW of losses adds to each step's reward.
        caution: a variable that is 1 to keep a margin from each limit.

    Attributes:
        costs: the variables that sum the excesses, by step and kind.
    """

    def __init__(
        self,
        program: LinearProgram,
        injections: Indices,
        kinds: Indices,
        loss_worth: Floats,
        caution: Indices,
    ) -> None:
        self._program, self._injections, self._kinds = program, injections, kinds
        self._loss_worth, self._caution, n_steps = loss_worth, caution, len(injections)
        self._loss_mw = program.variables(
            n_steps, np.where(loss_worth > 0, -np.inf, 0), gain=loss_worth
        )
        self._pinned_losses: Indices = np.empty(0, np.intp)
        self._doubt = program.variables(1, 0, 0)  # lifts the tangents that may lie too high
        self.costs = program.variables((n_steps, len(NAMES)))
        self._sums = program.constrain((-1, self.costs), high=0)
        self._excess = np.full((n_steps, len(kinds)), -1)  # variables, made when needed
        self._cuts: Any = np.empty(0, _CUT)

    def renew(self, tangents: Tangents, x: Floats) -> None:
        """Add the tangents at the last solution, ``x``, and drop those that have served."""
        program, cuts = self._program, self._cuts
        sums = program.sums(cuts["row"])
        binds = sums - cuts["offset"] < MARGIN
        cuts["idle_rounds"] = np.where(binds, 0, cuts["idle_rounds"] + 1)
        is_spent = np.where(cuts["is_released"], sums != 0, cuts["idle_rounds"] > _MOST_IDLE_ROUNDS)
        program.remove(cuts["row"][is_spent])

        at = cuts["step"], cuts["limit"]
        allowed = np.where(self._excess >= 0, x[self._excess], 0)
        too_strict = tangents.excess[at] + MARGIN < allowed[at] - (sums - cuts["offset"]) - _SLIGHT
        is_stale = binds & too_strict & ~cuts["is_under"] & ~cuts["is_released"]
        program.release(cuts["row"][is_stale])
        cuts["is_released"] |= is_stale
        replaced = np.zeros(allowed.shape, bool)
        replaced[at[0][is_stale], at[1][is_stale]] = True
        self._cuts = cuts[~is_spent]
        self.add(tangents, allowed, replaced)

    def add(self, tangents: Tangents, allowed: Floats | float = 0, also: Any = False) -> None:
        """The tangents of the losses, of the limits whose excess is over ``allowed``, and more."""
        self.add_losses(tangents)
        self._pin_losses(tangents)
        program, is_over = self._program, tangents.excess + MARGIN > allowed + _SLIGHT
        wanted = np.zeros(is_over.shape, bool) | also
        for kind in range(len(NAMES)):
            is_kind = is_over & (self._kinds == kind)
            counts = is_kind.sum(axis=1)
            wanted[counts <= _MOST_CUTS] |= is_kind[counts <= _MOST_CUTS]
            if (steps := np.flatnonzero(counts > _MOST_CUTS)).size:
                # Neighbours have nearly the same tangent, so take some from the worst to the least.
                missed = np.where(is_kind, tangents.excess - allowed, -np.inf)[steps]
                ranks = counts[steps, None] * np.arange(_MOST_CUTS) // _MOST_CUTS
                order = np.argsort(-missed, axis=1, kind="stable")
                wanted[steps[:, None], np.take_along_axis(order, ranks, 1)] = True
                self._add_sums(tangents, steps, kind)

        step, limit = np.nonzero(wanted & (self._excess < 0))
        within = self._sums[step, self._kinds[limit]]
        self._excess[step, limit] = program.variables(len(step), within=within)
        step, limit = np.nonzero(wanted)
        rows = program.constrain(
            (1, self._excess[wanted]),
            Total(-tangents.slopes[wanted], self._injections[step]),
            Total(-MARGIN, self._caution),
            (~tangents.is_under[wanted], self._doubt),
            low=tangents.offsets[wanted],
        )
        self._note(rows, step, limit, tangents.offsets[wanted], tangents.is_under[wanted])

    def _add_sums(self, tangents: Tangents, steps: Indices, kind: int) -> None:
        counted = ((tangents.excess > 0) & tangents.is_under & (self._kinds == kind))[steps]
        slopes = np.einsum("tl,tlk->tk", counted, tangents.slopes[steps])
        offsets = (counted * tangents.offsets[steps]).sum(axis=1)
        rows = self._program.constrain(
            (1, self.costs[steps, kind]), Total(-slopes, self._injections[steps]), low=offsets
        )
        self._note(rows, steps, 0, offsets, True)

    def add_losses(self, tangents: Tangents) -> None:
        self._hold_losses(tangents, np.flatnonzero(self._loss_worth < 0), np.inf)

    def _pin_losses(self, tangents: Tangents) -> None:
        """At a negative price the program would want endless losses, so there they are pinned."""
        self._program.release(self._pinned_losses)
        self._pinned_losses = self._hold_losses(tangents, np.flatnonzero(self._loss_worth > 0), 0)

    def _hold_losses(self, tangents: Tangents, steps: Indices, most_above: float) -> Indices:
        if not steps.size:
            return steps
        return self._program.constrain(
            (1, self._loss_mw[steps]),
            Total(-tangents.loss_slopes[steps], self._injections[steps]),
            low=tangents.loss_offsets[steps],
            high=tangents.loss_offsets[steps] + most_above,
        )

    def _note(self, rows: Indices, *fields: Any) -> None:
        new = np.zeros(len(rows), _CUT)
        for name, values in zip(
            ("row", "step", "limit", "offset", "is_under"), (rows, *fields), strict=True
        ):
            new[name] = values
        self._cuts = np.concatenate([self._cuts, new])

    @contextmanager
    def only_the_valid(self) -> Iterator[None]:
        """For a while, lift every cut that might bar a safe plan."""
        self._program.limit(self._doubt, 0, np.inf)
        yield
        self._program.limit(self._doubt, 0, 0)
