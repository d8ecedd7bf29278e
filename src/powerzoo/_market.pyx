"""The two ends of a market's clearing: the units' offers, and who pays whom."""

from libc.math cimport M_PI, cos, fabs, log, sqrt

from powerzoo._clock cimport Clock, draw_uniform
from powerzoo._stage cimport Stage, Tile
from powerzoo._units cimport Segment, hourly_cost

import numpy as np

from powerzoo._units import SEGMENT


cdef struct Ledger:
    # The units' profits follow, and then the mean prices of the last steps, the newest last.
    double consumer_payment, generator_revenue, congestion_rent


cdef Ledger blank_ledger
LEDGER_FIELDS = tuple(<dict>blank_ledger)


cdef class Offers(Stage):
    """Prices each segment at its cost plus a markup, as a share of that cost.

    ``costs`` is ``(n_units, k)``. From the column ``first`` on, a row has that many markups that
    are asked for, as many that are drawn at a reset, as many prices, and then the prices' mean.
    A unit's markups are sorted, so that its prices rise.
    """

    cdef const double[:, ::1] costs
    cdef Py_ssize_t first, count
    cdef double markup_std

    def __cinit__(self, costs, markup_std, first):
        self.costs = np.array(costs, float, order="C")
        self.count = self.costs.size
        if not self.count:
            raise ValueError("a market needs a unit with a segment")
        self.claim(0, sizeof(Clock) // sizeof(double))
        self.first = self.claim(first, 3 * self.count + 1)
        self.markup_std = markup_std

    cdef void reset(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef Clock* clock
        cdef double* asked
        cdef double radius
        for lane in range(tile.size):
            clock, asked = <Clock*>tile.rows[lane], tile.rows[lane] + self.first
            for index in range(self.count):
                asked[index] = asked[self.count + index] = 0
                if self.markup_std:
                    radius = self.markup_std * sqrt(-2 * log(1 - draw_uniform(clock)))
                    asked[self.count + index] = radius * cos(M_PI / 2 * draw_uniform(clock))
        self.step(tile)

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, unit, index, at, k = self.costs.shape[1]
        cdef const double* asked
        cdef double* price
        cdef double markup, total
        for lane in range(tile.size):
            total = 0
            for unit in range(self.costs.shape[0]):
                asked = tile.rows[lane] + self.first + unit * k
                price = tile.rows[lane] + self.first + 2 * self.count + unit * k
                for index in range(k):
                    markup, at = asked[index] + asked[self.count + index], index
                    while at and price[at - 1] > markup:
                        price[at] = price[at - 1]
                        at -= 1
                    price[at] = markup
                for index in range(k):
                    markup = price[index]
                    price[index] = self.costs[unit, index] + fabs(self.costs[unit, index]) * markup
                    if index:  # a markup on a negative cost could undo the order
                        price[index] = max(price[index], price[index - 1])
                    total += price[index]
            tile.rows[lane][self.first + 3 * self.count] = total / self.count


cdef class Payments(Stage):
    """Settles a step at the nodal prices. A reset settles nothing, and fills the history."""

    cdef const Segment[::1] segments
    cdef const double[::1] fixed_cost, shunt_mw
    cdef const Py_ssize_t[::1] unit_bus
    cdef const Py_ssize_t[:, ::1] line_ends
    cdef Py_ssize_t lmp, served_mw, power_mw, p_from_mw, out, n_history
    cdef double step_hours

    def __cinit__(
        self, *, segments, fixed_cost, unit_bus, shunt_mw, line_ends, step_hours, n_history,
        lmp, served_mw, power_mw, p_from_mw, out,
    ):
        n_bus, n_units = len(shunt_mw), len(unit_bus)
        if not (
            n_bus and n_history >= 1 and len(fixed_cost) == n_units
            and np.isin(segments["unit"], np.arange(n_units)).all()
            and np.isin(np.append(line_ends, unit_bus), np.arange(n_bus)).all()
        ):
            raise ValueError("the tables of segments, units, lines and buses do not agree")
        self.segments = np.array(segments, SEGMENT)
        self.fixed_cost, self.shunt_mw = np.array(fixed_cost, float), np.array(shunt_mw, float)
        self.unit_bus = np.array(unit_bus, np.intp)
        self.line_ends = np.array(line_ends, np.intp, order="C").reshape(-1, 2)
        self.step_hours, self.n_history = step_hours, n_history
        self.lmp, self.served_mw = self.claim(lmp, n_bus), self.claim(served_mw, n_bus)
        self.power_mw = self.claim(power_mw, n_units)
        self.p_from_mw = self.claim(p_from_mw, len(self.line_ends))
        self.out = self.claim(out, len(LEDGER_FIELDS) + n_units + n_history)

    cdef void reset(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef double* history
        for lane in range(tile.size):
            history = self.settle(tile.rows[lane], 0)
            for index in range(self.n_history):
                history[index] = history[self.n_history - 1]

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane
        for lane in range(tile.size):
            self.settle(tile.rows[lane], self.step_hours)

    cdef double* settle(self, double* row, double hours) noexcept nogil:
        """Returns the history of mean prices."""
        cdef const double* lmp = row + self.lmp
        cdef const double* power_mw = row + self.power_mw
        cdef double* profit = <double*>(<Ledger*>(row + self.out) + 1)
        cdef double* history = profit + self.unit_bus.shape[0]
        cdef const Segment* segment
        cdef Py_ssize_t index, n_bus = self.shunt_mw.shape[0]
        cdef double paid = 0, earned = 0, rent = 0, mean_lmp = 0
        for index in range(n_bus):
            paid += lmp[index] * (row[self.served_mw + index] + self.shunt_mw[index])
            mean_lmp += lmp[index] / n_bus
        for index in range(self.unit_bus.shape[0]):
            earned += lmp[self.unit_bus[index]] * power_mw[index]
            profit[index] = hours * (
                lmp[self.unit_bus[index]] * power_mw[index] - self.fixed_cost[index]
            )
        for index in range(self.segments.shape[0]):
            segment = &self.segments[index]
            profit[segment.unit] -= hours * hourly_cost(segment, power_mw[segment.unit])
        for index in range(self.line_ends.shape[0]):
            rent += row[self.p_from_mw + index] * (
                lmp[self.line_ends[index, 1]] - lmp[self.line_ends[index, 0]]
            )
        (<Ledger*>(row + self.out))[0] = Ledger(hours * paid, hours * earned, hours * rent)
        for index in range(self.n_history - 1):
            history[index] = history[index + 1]
        history[self.n_history - 1] = mean_lmp
        return history
