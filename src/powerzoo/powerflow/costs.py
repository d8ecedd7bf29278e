"""What it costs to run the units: convex curves, cut into segments."""

from __future__ import annotations

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from powerzoo._arrays import as_float_array
from powerzoo._opf import fill_segments, first_above, first_beyond
from powerzoo._types import Floats, Indices
from powerzoo.case import Case
from powerzoo.powerflow.mesh import in_service

PIECEWISE_LINEAR, POLYNOMIAL = 1, 2  # the first column of MATPOWER's gencost
MAX_MAGNITUDE = 1e12  # HiGHS loses its way near its own infinity

_SLOPE_TOLERANCE = 1e-4  # relative; for points whose digits hide that they were rounded


@dataclass(frozen=True, eq=False)
class CostCurves:
    """A unit costs ``fixed`` an hour, and ``price x + quadratic x**2`` for each of its segments.

    ``x`` is the output that lies in the segment. A unit's segments are next to each other in the
    arrays, cheapest first. Its first one starts at minus infinity and counts ``x`` from 0 MW, and
    its last one never ends, so any limits can be laid over the curves.
    """

    fixed: Floats  # by unit
    unit: Indices  # the rest are by segment
    start_mw: Floats
    end_mw: Floats
    price: Floats
    quadratic: Floats
    unpriced: tuple[int, ...] = ()  # units that must stay out of service; their curves are 0

    @classmethod
    def of_case(cls, case: Case) -> CostCurves:
        """MATPOWER's ``gencost``: polynomials up to the square, and piecewise-linear curves.

        The row of a unit that is out of service may hold anything.
        """
        n_units = len(case.gen)
        if case.gencost.ndim != 2 or len(case.gencost) < n_units or case.gencost.shape[1] < 4:
            raise ValueError(f"{case.name} has no gencost row for each of its {n_units} units")
        curves, unpriced, running = [], [], in_service(case)
        for unit, row in enumerate(case.gencost[:n_units]):
            try:
                curves.append(_curve_of(row))
            except ValueError as error:
                if running[unit]:
                    raise ValueError(f"{case.name}: gencost row {unit + 1} {error}") from None
                curves.append((0.0, np.empty(0), np.zeros(1), 0.0))
                unpriced.append(unit)
        return replace(cls._joined(curves), unpriced=tuple(unpriced))

    @classmethod
    def for_case(cls, case: Case, given: CostCurves | None) -> CostCurves:
        """The curves that a caller has given, checked, or else the case's."""
        if given is None:
            return cls.of_case(case)
        if not isinstance(given, CostCurves) or len(given.fixed) != len(case.gen):
            raise ValueError(f"costs must be CostCurves for the {len(case.gen)} units of the case")
        if free := [unit for unit in given.unpriced if in_service(case)[unit]]:
            raise ValueError(f"costs has no curve for units {free}, which {case.name} runs")
        given.checked_prices(given.price)
        return given

    @classmethod
    def from_offers(cls, edges_mw: ArrayLike, prices: ArrayLike) -> CostCurves:
        """Offers at ``prices`` ``(n_units, k)`` between ``edges_mw`` ``(n_units, k + 1)``.

        Output below a unit's first edge is priced like its first segment.
        """
        edges, price = bounded(edges_mw, "edges_mw"), bounded(prices, "prices")
        if price.ndim != 2 or not price.size or edges.shape != (len(price), price.shape[1] + 1):
            raise ValueError(
                f"expected prices (n_units, k) and edges_mw (n_units, k + 1), got {price.shape} "
                f"and {edges.shape}"
            )
        if (np.diff(edges) < 0).any():
            raise ValueError("a unit's edges_mw must not fall")
        curves = cls._joined([(0, e[1:-1], p, 0) for e, p in zip(edges, price, strict=True)])
        curves.checked_prices(price)
        return curves

    @classmethod
    def _joined(cls, curves: list[tuple[float, Floats, Floats, float]]) -> CostCurves:
        fixed, knots, prices, quadratic = zip(*curves, strict=True)
        unit = np.repeat(np.arange(len(curves)), [len(price) for price in prices])
        return cls(
            fixed=np.array(fixed, float),
            unit=unit,
            start_mw=np.concatenate([[-np.inf, *inner] for inner in knots]),
            end_mw=np.concatenate([[*inner, np.inf] for inner in knots]),
            price=np.concatenate(prices),
            quadratic=np.array(quadratic, float)[unit],
        )

    @cached_property
    def has_squares(self) -> bool:
        return bool(self.quadratic.any())

    @cached_property
    def _neighbours(self) -> tuple[Indices, Indices]:
        """Each segment that its unit follows with another, and that other one."""
        followed = np.flatnonzero(np.diff(self.unit) == 0)
        return followed, followed + 1

    def fill(self, p_mw: Floats) -> Floats:
        """Each segment's ``x`` when the units produce ``p_mw``."""
        return fill_segments(p_mw, self.unit, self.start_mw, self.end_mw)

    def checked_prices(self, prices: ArrayLike) -> Floats:
        """Other prices for the same segments, flat or with a row for each unit."""
        price = bounded(prices, "prices")
        n_units, n_segments = len(self.fixed), len(self.unit)
        if price.shape not in ((n_segments,), (n_units, n_segments / n_units)):
            raise ValueError(f"prices has shape {price.shape}, but there are {n_segments} segments")
        price, (earlier, later) = price.ravel(), self._neighbours
        if (fall := first_above(price[earlier], price[later])) >= 0:
            unit = self.unit[earlier[fall]]
            raise ValueError(f"the prices of unit {unit} fall from one segment to the next")
        return price


def bounded(values: ArrayLike, name: str) -> Floats:
    """Numbers that a solver can be given: HiGHS calls a model with a NaN cost optimal."""
    array = as_float_array(values, name)
    if (position := first_beyond(array, MAX_MAGNITUDE)) >= 0:
        index = [int(i) for i in np.unravel_index(position, array.shape)]
        value = array.item(position)
        what = "NaN" if np.isnan(value) else f"beyond {MAX_MAGNITUDE:g} in size"
        raise ValueError(f"{name} is {what}" + (f" at index {index}" if index else ""))
    return array


def _curve_of(row: Floats) -> tuple[float, Floats, Floats, float]:
    """The fixed cost, the outputs where the price changes, the prices, and the quadratic term."""
    kind, count = row[0], row[3]
    size = count * (2 if kind == PIECEWISE_LINEAR else 1)
    if kind not in (PIECEWISE_LINEAR, POLYNOMIAL):
        raise ValueError(f"has the model {kind:g}, which is neither 1 nor 2")
    if not (0 <= size <= len(row) - 4 and count.is_integer()):
        raise ValueError(f"does not hold the {count:g} terms that it declares")
    terms = bounded(row[4 : 4 + int(size)], "has a term that")
    if kind == POLYNOMIAL:
        *higher, quadratic, price, fixed = [0.0, 0.0, 0.0, *terms]
        if any(higher) or quadratic < 0:
            raise ValueError("must be a convex polynomial of degree 2 at most")
        return fixed, np.empty(0), np.array([price]), quadratic
    p_mw, cost = terms.reshape(-1, 2).T
    if count < 2 or (np.diff(p_mw) <= 0).any():
        raise ValueError("needs two or more points, in order of rising output")
    prices = np.diff(cost) / np.diff(p_mw)
    if (np.diff(prices) < 0).any():
        prices = _convex_prices(p_mw, cost)
    return cost[0] - prices[0] * p_mw[0], p_mw[1:-1], prices, 0.0


def _convex_prices(p_mw: Floats, cost: Floats) -> Floats:
    """By segment, the slope of the points' lower hull. Only rounding may lift a point off it."""
    corners = _lower_hull(p_mw.tolist(), cost.tolist())
    slopes = np.diff(cost[corners]) / np.diff(p_mw[corners])
    prices: Floats = np.repeat(np.maximum.accumulate(slopes), np.diff(corners))

    steepness = np.abs(np.append(prices, prices[-1]))
    # The point may have been rounded one way, and the corners on either side of it the other.
    off_mw, off_cost = (
        error + np.interp(p_mw, p_mw[corners], error[corners])
        for error in (_rounding_error(p_mw), _rounding_error(cost))
    )
    to_corner_mw = np.minimum(
        p_mw - p_mw[np.repeat(corners, [*np.diff(corners), 1])],
        p_mw[np.repeat(corners, [1, *np.diff(corners)])] - p_mw,
    )
    allowed = off_cost + steepness * (off_mw + _SLOPE_TOLERANCE * to_corner_mw)
    excess = cost - np.interp(p_mw, p_mw[corners], cost[corners]) - allowed
    if excess.max() > 1e-14 * np.abs(cost).max():
        at_mw = p_mw[excess.argmax()]
        raise ValueError(f"is not convex: its price falls as its output rises past {at_mw:g} MW")
    return prices


def _lower_hull(x: list[float], y: list[float]) -> list[int]:
    corners: list[int] = []
    for new in range(len(x)):
        while len(corners) > 1:
            first, last = corners[-2:]
            if (y[last] - y[first]) * (x[new] - x[last]) < (y[new] - y[last]) * (
                x[last] - x[first]
            ):
                break
            corners.pop()
        corners.append(new)
    return corners


def _rounding_error(values: Floats) -> Floats:
    """Half of the last digit, whether a column was printed to so many decimals or so many digits.

    >>> _rounding_error(np.array([296, 297.3, 300])).tolist()
    [0.05, 0.05, 0.05]
    """
    singles = values.astype(np.float32)
    texts = map(str, singles) if (singles == values).all() else (f"{v:.12g}" for v in values)
    printed = [Decimal(text).normalize() for text in texts]
    n_digits = max(len(number.as_tuple().digits) for number in printed)
    last_place = min((int(number.as_tuple().exponent) for number in printed if number), default=0)
    places = np.maximum(
        [n.adjusted() + 1 - n_digits if n else last_place for n in printed], last_place
    )
    # Numbers such as 12, 150 and 0.5 were chosen, and their zeros are left out.
    is_round = last_place > 0 or all(n.scaleb(-last_place) % 5 == 0 for n in printed)
    is_round |= len(values) > 6 and bool(np.allclose(np.diff(values, 2), 0))
    if n_digits < 4 and (is_round or n_digits < (3 if last_place == 0 else 2)):
        places = np.minimum(places, -2)
    error: Floats = 10.0**places / 2
    return error
