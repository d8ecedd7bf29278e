"""The cheapest dispatch that a DC network can carry, and its nodal prices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from powerzoo._arrays import as_float_array
from powerzoo._opf import first_above, first_beyond, product
from powerzoo._sharing import Shared
from powerzoo._types import Floats, Indices
from powerzoo._validate import positive
from powerzoo.case import Case, CaseLike, load_case
from powerzoo.case.columns import Branch, Bus, Gen
from powerzoo.powerflow.angles import minimise_over_angles
from powerzoo.powerflow.costs import MAX_MAGNITUDE, CostCurves, bounded
from powerzoo.powerflow.highs import LARGE, Program, Solution, minimise
from powerzoo.powerflow.mesh import dc_network, in_service, is_live, mesh_of, undispatched
from powerzoo.powerflow.network import once_per_case

MAX_MATRIX_ENTRIES = 50_000_000

_ALWAYS_WATCHED = 8  # so few limits cost less to carry than a second solve would
_NEW_LINES_PER_ROUND = 50
_TIE_PRICE = 1e-4  # per MWh and turn; the solver tells prices apart to about 1e-5
_TOLERANCE_MW = 1e-6
_ANGLE_LIMITS = slice(len(Branch), len(Branch) + 2)  # optional columns of MATPOWER's


@dataclass(frozen=True, eq=False)
class Dispatch:
    """The result of a DC optimal power flow. Unless it ``converged``, every number is NaN.

    Attributes:
        status: ``"optimal"``, ``"infeasible"``, ``"unbounded"``, or whatever else stopped the
            solver.
        cost: an hour of the units' cost curves, with any priced overload and imbalance.
        p_gen_mw: by unit. p_from_mw: by line. lmp: by bus, the cost of one more MWh there.
        unserved_mw: by bus, the demand that is shed; negative where a surplus is spilled.
        overload_mw: the flows beyond the lines' limits, summed.
    """

    status: str
    cost: float
    p_gen_mw: Floats
    p_from_mw: Floats
    lmp: Floats
    unserved_mw: Floats
    overload_mw: float

    @property
    def converged(self) -> bool:
        return self.status == "optimal"


class _Rows(NamedTuple):
    """The balance of each slack bus, and then the flow on each of the ``watched`` lines."""

    watched: Indices
    per_mw: Floats  # (n_rows, n_bus): how an injection at each bus moves each row
    at_rest_mw: Floats  # the rows' values with no demand and no generation
    limits_mw: Floats  # (2, n_rows), at the case's own ratings
    matrix: Floats
    columns: Floats  # price, low, high and square; a solve fills in those of the injections


class Dispatcher(Shared):
    """A DC optimal power flow, worked out once and solved for many demands, limits and offers.

    It never changes, so no solve depends on an earlier one, and it can be shared, copied and
    pickled. A large network's line limits enter the program only when a dispatch breaks them.

    Args:
        costs: by default the case's.
        overload_price: if given, a line may exceed its limit at this price per MWh.
        imbalance_price: if given, any bus may shed its demand, or spill what it cannot help
            injecting, at this price per MWh.
        imbalance_turns: a whole number for each bus. Among dispatches that cost the same, buses
            with lower numbers shed and spill first.

    >>> market = Dispatcher("Case5", imbalance_price=1000)
    >>> short = market.solve(p_max_mw=[40, 170, 520, 200, 0])
    >>> round(float(short.unserved_mw.sum())), float(short.lmp.max())
    (70, 1000.0)
    """

    def __init__(
        self,
        case: CaseLike,
        costs: CostCurves | None = None,
        *,
        overload_price: float | None = None,
        imbalance_price: float | None = None,
        imbalance_turns: ArrayLike | None = None,
    ) -> None:
        case = load_case(case)
        self._name, self._n_units = case.name, len(case.gen)
        self._n_bus, self._n_line = case.n_bus, case.n_line
        self._network, self._mesh = dc_network(undispatched(case)), mesh_of(undispatched(case))
        self.costs = costs = CostCurves.for_case(case, costs)
        self.overload_price = _optional_price(overload_price, "overload_price")
        self.imbalance_price = _optional_price(imbalance_price, "imbalance_price")

        self._in_service, self._is_live = in_service(case), is_live(case)
        self._all_in_service = self._in_service.all()
        self._limits_mw = [
            np.where(self._in_service, case.gen[:, limit], 0) for limit in (Gen.p_min, Gen.p_max)
        ]
        bounded(np.clip(0, *self._limits_mw), f"the least output of a unit of {case.name}")
        self._segment_limits_mw = self._checked_limits(*self._limits_mw)
        self._fixed_cost = float(costs.fixed[self._in_service].sum())
        # The columns: the segments, then the imbalance at each bus, then the lines' overloads.
        self._column_bus = case.bus_rows(case.gen[:, Gen.bus_id])[costs.unit]
        if imbalance_price is not None:
            self._column_bus = np.concatenate([self._column_bus, *[np.arange(case.n_bus)] * 2])
            self._firm = Dispatcher(case, costs, overload_price=overload_price)
            turns = np.zeros(case.n_bus) if imbalance_turns is None else imbalance_turns
            self._tie_prices = _TIE_PRICE * _vector(turns, "imbalance_turns", case.n_bus)

        self._line_rows: Indices = self._mesh.lines["row"]
        ratings = case.branch[self._line_rows, Branch.rateA]
        self._ratings_mw = np.where(ratings > 0, ratings, np.inf)
        self._angle_limits_mw = _angle_limits_mw(case)
        # One array serves both programs, so that each knows the usual limits when it sees them.
        self._line_limits_mw: Floats = (
            self._line_limits(1.0) if imbalance_price is None else self._firm._line_limits_mw
        )
        self._at_rest_mw = self._flows(np.zeros(case.n_bus))[self._line_rows]
        self._balance = self._balance_rows(case)
        limited = np.flatnonzero(np.isfinite(self._line_limits_mw).any(axis=0))
        self._watches_all = len(limited) <= _ALWAYS_WATCHED
        self._first_rows = self._rows(limited if self._watches_all else limited[:0])

    def solve(
        self,
        p_mw: ArrayLike | None = None,
        *,
        p_min_mw: ArrayLike | None = None,
        p_max_mw: ArrayLike | None = None,
        prices: ArrayLike | None = None,
        rating_scale: ArrayLike = 1.0,
    ) -> Dispatch:
        """Dispatch the units; whatever is left out is the case's.

        Args:
            p_mw: the demand at each bus.
            p_min_mw, p_max_mw: by unit; infinite for no limit. A unit that is out of service
                stays at 0 MW.
            prices: for the segments of ``costs``; within a unit they must not fall.
            rating_scale: multiplies the ratings; one number, or one for each line.
        """
        costs = self.costs
        demand = self._network.p_mw if p_mw is None else _vector(p_mw, "p_mw", self._n_bus)
        price = costs.price if prices is None else costs.checked_prices(prices)
        low, high = self._segment_limits_mw
        if p_min_mw is not None or p_max_mw is not None:
            low, high = self._checked_limits(
                self._unit_limit(p_min_mw, "p_min_mw", 0), self._unit_limit(p_max_mw, "p_max_mw", 1)
            )
        line_limits = self._line_limits_mw
        if type(rating_scale) is not float or rating_scale != 1:
            line_limits = self._line_limits(self._checked_scale(rating_scale))
        if self.imbalance_price is None:
            return self._solve([price, low, high], demand, line_limits)
        # Imbalance takes two columns a bus, and is of use only where a price would exceed its own.
        firm = self._firm._solve([price, low, high], demand, line_limits)
        if first_beyond(firm.lmp, self.imbalance_price) < 0:
            return firm
        return self._solve(self._with_imbalance(demand, price, low, high), demand, line_limits)

    def _solve(self, columns: list[Floats], demand: Floats, line_limits: Floats) -> Dispatch:
        """``columns`` has the prices, lows and highs of the injections."""
        rows = self._first_rows
        while True:
            solution = minimise(self._program(rows, columns, demand, line_limits))
            if solution.status == "infeasible":
                return self._failure(solution.status)
            if solution.status != "optimal" or first_beyond(solution.x, LARGE) >= 0:
                # Units with no limits run away while the lines that stop them are not watched.
                return self._solve_with_every_line(columns, demand, line_limits)
            flows = self._flows_of(solution, demand)
            broken = () if self._watches_all else self._broken(flows, line_limits, rows.watched)
            if not len(broken):
                lmp = product(rows.per_mw, solution.row_duals, True)
                return self._dispatch(solution, lmp, flows)
            rows = self._rows(np.concatenate([rows.watched, broken]))

    def _solve_with_every_line(
        self, columns: list[Floats], demand: Floats, line_limits: Floats
    ) -> Dispatch:
        net_demand = demand.copy()
        net_demand[self._mesh.slack_buses] -= self._balance[1]
        solution = minimise_over_angles(
            self._mesh,
            self._column_bus,
            np.array([*columns, self._first_rows.columns[3, : len(self._column_bus)]]),
            net_demand,
            line_limits - self._at_rest_mw,
            self.overload_price,
        )
        if solution.status != "optimal":
            return self._failure(solution.status)
        return self._dispatch(solution, solution.row_duals, self._flows_of(solution, demand))

    def _flows_of(self, solution: Solution, demand: Floats) -> Floats:
        injected = solution.x[: len(self._column_bus)]
        return self._flows(demand - np.bincount(self._column_bus, injected, self._n_bus))

    def _unit_limit(self, given: ArrayLike | None, name: str, side: int) -> Floats:
        if given is None:
            return self._limits_mw[side]
        limit_mw = _shaped(as_float_array(given, name), name, self._n_units)
        if not self._all_in_service:
            limit_mw = np.where(self._in_service, limit_mw, 0)
        if first_beyond(limit_mw, MAX_MAGNITUDE) >= 0:
            bounded(np.where(limit_mw == (-np.inf, np.inf)[side], 0, limit_mw), name)
        return limit_mw

    def _checked_limits(self, p_min_mw: Floats, p_max_mw: Floats) -> tuple[Floats, Floats]:
        if (crossed := first_above(p_min_mw, p_max_mw)) >= 0:
            raise ValueError(f"unit {crossed} of {self._name} has p_min above p_max")
        return self.costs.fill(p_min_mw), self.costs.fill(p_max_mw)

    def _checked_scale(self, rating_scale: ArrayLike) -> Floats | float:
        if np.ndim(rating_scale) == 0:
            return positive(rating_scale, "rating_scale", MAX_MAGNITUDE)
        scale: Floats = _vector(rating_scale, "rating_scale", self._n_line)
        positive(scale.min(initial=1), "rating_scale")
        return np.take(scale, self._line_rows)

    def _line_limits(self, rating_scale: Floats | float) -> Floats:
        low, high = self._angle_limits_mw
        ratings = rating_scale * self._ratings_mw
        return np.array([np.maximum(-ratings, low), np.minimum(ratings, high)])

    def _flows(self, demand: Floats) -> Floats:
        network = self._network
        results = np.empty(network.solver.result_width)
        network.solver.solve(demand, demand, 1.0, 1.0, 0.0, 1, results, 0, 1)
        return results[network.spans["p_from_mw"]]

    def _balance_rows(self, case: Case) -> tuple[Floats, Floats]:
        """What is left over at each slack bus, which must be nothing."""
        mesh = self._mesh
        self._refuse_size(len(mesh.slack_buses))
        per_mw = np.zeros((len(mesh.slack_buses), case.n_bus))
        at_rest_mw = -case.bus[mesh.slack_buses, Bus.Gs]
        for row, bus in enumerate(mesh.slack_buses):
            node = mesh.n_free + row
            inward = (mesh.lines["end"] == node) * 1.0 - (mesh.lines["start"] == node)
            lines = np.flatnonzero(inward)
            factors = self._network.solver.shift_factors(lines)
            # With one slack bus to an island the sum is 1, and the solver should see exactly that.
            per_mw[row] = np.round((inward[lines, None] * factors).sum(axis=0), 10)
            per_mw[row, bus] = 1
            at_rest_mw[row] += (inward * self._at_rest_mw).sum()
        return per_mw, at_rest_mw

    def _rows(self, watched: Indices) -> _Rows:
        n_rows = len(self._balance[0]) + len(watched)
        self._refuse_size(n_rows)
        per_mw = np.vstack([self._balance[0], self._network.solver.shift_factors(watched)])
        matrix = per_mw[:, self._column_bus]
        if self.overload_price is not None:
            relief = np.eye(n_rows)[:, len(self._balance[0]) :]
            matrix = np.hstack([matrix, relief, -relief])
        at_rest_mw = np.concatenate([self._balance[1], self._at_rest_mw[watched]])
        limits_mw = self._row_limits(watched, self._line_limits_mw)
        columns = np.tile([[self.overload_price or 0], [0], [np.inf], [0]], matrix.shape[1])
        columns[3, : len(self.costs.unit)] = self.costs.quadratic
        return _Rows(watched, per_mw, at_rest_mw, limits_mw, np.ascontiguousarray(matrix), columns)

    def _row_limits(self, watched: Indices, line_limits: Floats) -> Floats:
        return np.hstack([np.zeros((2, len(self._balance[0]))), line_limits[:, watched]])

    def _refuse_size(self, n_rows: int) -> None:
        if n_rows * max(self._n_bus, len(self._column_bus)) > MAX_MATRIX_ENTRIES:
            raise ValueError(
                f"{self._name} is too large to dispatch: its {n_rows:,} balances and binding lines "
                f"need a matrix of over {MAX_MATRIX_ENTRIES:,} entries"
            )

    def _with_imbalance(
        self, demand: Floats, price: Floats, low: Floats, high: Floats
    ) -> list[Floats]:
        """Each bus may go as far as to draw and inject nothing."""
        buses, none = self._column_bus[: len(low)], np.zeros(self._n_bus)
        shed = np.maximum(demand, 0) * self._is_live
        spilled = np.minimum(demand - np.bincount(buses, low, self._n_bus), 0) * self._is_live
        penalty = self._tie_prices + (self.imbalance_price or 0)
        parts = [price, penalty, -penalty], [low, none, spilled], [high, shed, none]
        return [np.concatenate(part) for part in parts]

    def _program(
        self, rows: _Rows, columns: list[Floats], demand: Floats, line_limits: Floats
    ) -> Program:
        limits_mw = rows.limits_mw
        if line_limits is not self._line_limits_mw:
            limits_mw = self._row_limits(rows.watched, line_limits)
        bounds = limits_mw + (product(rows.per_mw, demand) - rows.at_rest_mw)
        table, given = rows.columns.copy(), slice(len(self._column_bus))
        table[0, given], table[1, given], table[2, given] = columns
        quadratic = table[3] if self.costs.has_squares else None
        return Program(table[0], quadratic, table[1], table[2], rows.matrix, bounds[0], bounds[1])

    def _broken(self, flows: Floats, line_limits: Floats, watched: Indices) -> Indices:
        """The worst of the lines that are over a limit which the program does not yet have."""
        closed = flows[self._line_rows]
        excess_mw = np.maximum(line_limits[0] - closed, closed - line_limits[1])
        excess_mw[watched] = 0
        broken = np.flatnonzero(excess_mw > _TOLERANCE_MW)
        share = excess_mw[broken] / (np.abs(closed[broken]) + 1)
        return broken[np.argsort(-share, kind="stable")[:_NEW_LINES_PER_ROUND]]

    def _dispatch(self, solution: Solution, lmp: Floats, flows: Floats) -> Dispatch:
        n_segments, n_injections, x = len(self.costs.unit), len(self._column_bus), solution.x
        cost = solution.objective + self._fixed_cost
        if self.imbalance_price is None:
            unserved_mw = np.zeros(self._n_bus)
        else:
            shed_mw, spilled_mw = x[n_segments:n_injections].reshape(2, -1)
            unserved_mw = shed_mw + spilled_mw
            cost -= float((self._tie_prices * (shed_mw - spilled_mw)).sum())
            is_limited = np.abs(lmp) >= self.imbalance_price - self._tie_prices.max()
            lmp = np.where(is_limited, np.copysign(self.imbalance_price, lmp), lmp)
        return Dispatch(
            status=solution.status,
            cost=cost,
            p_gen_mw=np.asarray(np.bincount(self.costs.unit, x[:n_segments]), float),
            p_from_mw=flows,
            lmp=lmp,
            unserved_mw=unserved_mw,
            overload_mw=sum(x[n_injections:].tolist(), 0.0),
        )

    def _failure(self, status: str) -> Dispatch:
        sizes = self._n_units, self._n_line, self._n_bus, self._n_bus
        p_gen_mw, p_from_mw, lmp, unserved_mw = (np.full(size, np.nan) for size in sizes)
        return Dispatch(status, np.nan, p_gen_mw, p_from_mw, lmp, unserved_mw, np.nan)


_dispatcher_of = once_per_case(Dispatcher)


def dc_opf(case: CaseLike, p_mw: ArrayLike | None = None) -> Dispatch:
    """The cheapest dispatch within the limits of the case's units and lines.

    Args:
        p_mw: the demand at each bus, ``(n_bus,)``; by default the case's.

    If there is no such dispatch, ``converged`` is False and every number is NaN.

    >>> result = dc_opf("Case5")
    >>> round(result.cost, 2), result.lmp.round(2).tolist()
    (17479.9, [16.98, 26.38, 30.0, 39.94, 10.0])
    """
    return _dispatcher_of(load_case(case)).solve(p_mw)


def _optional_price(price: float | None, name: str) -> float | None:
    return None if price is None else positive(price, name, MAX_MAGNITUDE)


def _vector(values: ArrayLike, name: str, size: int) -> Floats:
    if isinstance(values, np.ndarray):
        _shaped(values, name, size)  # before a large one is copied
    return _shaped(bounded(values, name), name, size)


def _shaped(array: Floats, name: str, size: int) -> Floats:
    if array.shape != (size,):
        raise ValueError(f"{name} has shape {array.shape}, expected ({size},)")
    return array


def _angle_limits_mw(case: Case) -> Floats:
    """The flows at which each closed line reaches its limits of angle; 0 and 360 mean none."""
    lines = mesh_of(undispatched(case)).lines
    limits_deg = np.zeros((2, len(lines)))
    if case.branch.shape[1] >= _ANGLE_LIMITS.stop:
        limits_deg = case.branch[lines["row"], _ANGLE_LIMITS].T
    if np.isnan(limits_deg).any():
        raise ValueError(f"{case.name} has a line whose limit of angle is NaN")
    applies = (np.abs(limits_deg) < 360) & limits_deg.any(axis=0)
    limits_rad = np.where(applies, np.radians(limits_deg), [[-np.inf], [np.inf]])
    mw_per_rad = case.base_mva / (lines["x"] * lines["tap"])
    return np.sort((limits_rad - lines["shift_rad"]) * mw_per_rad, axis=0)
