"""Generating units: which may run, how they share the load, and what that costs."""

from libc.math cimport INFINITY, fabs

from powerzoo._flow cimport copy
from powerzoo._simd cimport In, Out, clip
from powerzoo._stage cimport Stage, Tile

import numpy as np

# A score of zero still counts for this much, so that those units go last but do go.
cdef double LEAST_SCORE = 1e-9
# Less than this is rounding, in a balance in MW or in a time in hours.
cdef double ROUNDING = 1e-7
cdef Py_ssize_t HALVINGS = 20  # of the range of prices


cdef struct Unit:
    Py_ssize_t bus
    double p_min_mw, p_max_mw, ramp_mw_per_hour, min_up_hours, min_down_hours
    double initial_up_hours  # for how long it has run when an episode starts
    double startup_cost, shutdown_cost, no_load_cost, fixed_cost  # the last two for an hour


cdef struct Account:
    double total_load_mw, unserved_mw, cost_power_balance, cost_reserve_shortfall
    double gen_cost, startup_cost, shutdown_cost, no_load_cost, lost_load_cost, loss_cost
    double total_cost


# After its Account, a row has each of these arrays, with one number for each unit.
cdef enum:
    REQUEST, OFF_REQUEST, COMMITTED, LOCKED_HOURS, LOW_MW, HIGH_MW, POWER_MW

UNIT_ARRAYS = (
    "unit_request",  # 0 for none, and otherwise 1 + the share of its range
    "unit_off_request",  # above 0 to be off
    "committed",
    "unit_locked_hours",  # until it may switch again
    "unit_low_mw",  # what it can do in this step
    "unit_high_mw",
    "unit_power_mw",
)

cdef Unit blank_unit
cdef Segment blank_segment
cdef Account blank_account
UNIT = np.asarray(<Unit[:1]>&blank_unit).dtype
SEGMENT = np.asarray(<Segment[:1]>&blank_segment).dtype
ACCOUNT_FIELDS = tuple(<dict>blank_account)


cdef class UnitStage(Stage):
    """Works on the Account and the UNIT_ARRAYS that start at the column ``account``."""

    cdef const Unit[::1] units
    cdef Py_ssize_t n_units, account
    cdef double step_hours

    def __cinit__(self, units, account, step_hours, **others):
        if not len(units):
            raise ValueError("there must be at least one unit")
        self.units = np.array(units, UNIT)
        self.n_units = len(units)
        self.account = self.claim(account, len(ACCOUNT_FIELDS) + len(UNIT_ARRAYS) * len(units))
        self.step_hours = step_hours

    cdef inline double* array(self, double* row, Py_ssize_t which) noexcept nogil:
        return row + self.account + sizeof(Account) // sizeof(double) + which * self.n_units


cdef class Commit(UnitStage):
    """Switches the units that ask to and may, and sets the range that each can reach.

    Unless ``scored``, a request is an output, and pins the range to it. A reset turns all on.
    """

    cdef bint scored

    def __cinit__(self, units, account, step_hours, *, scored):
        self.scored = scored

    cdef void reset(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef double* row
        cdef Account* account
        for lane in range(tile.size):
            row = tile.rows[lane]
            account = <Account*>(row + self.account)
            account.startup_cost = account.shutdown_cost = 0
            for index in range(self.n_units):
                self.array(row, REQUEST)[index] = self.array(row, OFF_REQUEST)[index] = 0
                self.array(row, COMMITTED)[index] = True
                self.array(row, LOCKED_HOURS)[index] = max(
                    self.units[index].min_up_hours - self.units[index].initial_up_hours, 0.0
                )
                self.array(row, LOW_MW)[index] = self.units[index].p_min_mw
                self.array(row, HIGH_MW)[index] = self.units[index].p_max_mw

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index, n = self.n_units
        cdef double* own
        cdef const Unit* unit
        cdef Account* account
        cdef double on, switches, locked, reach, low, high, wanted, startups, shutdowns
        for lane in range(tile.size):
            startups = shutdowns = 0
            for index in range(n):
                unit, own = &self.units[index], self.array(tile.rows[lane], 0) + index
                # Random actions would mispredict every branch here, so the flags are factors.
                on, locked = own[COMMITTED * n], own[LOCKED_HOURS * n]
                switches = (locked <= ROUNDING) & ((own[OFF_REQUEST * n] > 0) == (on != 0))
                on = fabs(on - switches)
                startups += switches * on * unit.startup_cost
                shutdowns += switches * (1 - on) * unit.shutdown_cost
                locked += switches * (on * unit.min_up_hours + (1 - on) * unit.min_down_hours)
                own[COMMITTED * n] = on
                own[LOCKED_HOURS * n] = clip(locked - self.step_hours, 0, locked)

                reach = unit.ramp_mw_per_hour * self.step_hours
                low = on * clip(own[POWER_MW * n] - reach, unit.p_min_mw, unit.p_max_mw)
                high = on * clip(own[POWER_MW * n] + reach, unit.p_min_mw, unit.p_max_mw)
                if not self.scored and own[REQUEST * n]:
                    wanted = (own[REQUEST * n] - 1) * (unit.p_max_mw - unit.p_min_mw)
                    low = high = clip(unit.p_min_mw + wanted, low, high)
                own[LOW_MW * n], own[HIGH_MW * n] = low, high
            account = <Account*>(tile.rows[lane] + self.account)
            account.startup_cost, account.shutdown_cost = startups, shutdowns


cdef inline void fill_up(
    double load_mw, In base, In low, In high, Out weight, Out power, Py_ssize_t n_units
) noexcept nogil:
    """power = clip(base + level * weight, low, high), at the level where it adds up to the load.

    If clipping takes more off than it adds, the level must rise, so the units at their upper
    limits stay there; and the other way round. So each round settles at least one unit.
    """
    cdef Py_ssize_t index
    cdef double weights, rest, level, wanted, clipped_off
    for _ in range(n_units):
        weights, rest = 0, load_mw
        for index in range(n_units):
            weights += weight[index]
            rest -= base[index] if weight[index] else power[index]
        if not weights:
            return
        level, clipped_off = rest / weights, 0
        for index in range(n_units):
            if weight[index]:
                wanted = base[index] + level * weight[index]
                power[index] = clip(wanted, low[index], high[index])
                clipped_off += wanted - power[index]
        if fabs(clipped_off) <= 1e-3 * ROUNDING:
            return
        for index in range(n_units):
            weight[index] *= power[index] != (high[index] if clipped_off > 0 else low[index])


cdef class Share(UnitStage):
    """Shares the load among the units within their ranges, and leaves the net demand in ``p_mw``.

    Above its minimum, a unit gives in proportion to its score times its size. A surplus is spilled
    from the devices' injections, pro rata. What is left of it, or a shortfall, falls on the buses
    that draw power, pro rata. ``served_mw``, if it is given, gets the loads as they then are.
    """

    cdef const double[::1] base_mw
    cdef const Py_ssize_t[::1] device_bus, device_p_mw
    cdef Py_ssize_t n_bus, load_mw, served_mw, p_mw, q_mvar
    cdef double shunt_mw

    def __cinit__(
        self, units, account, step_hours, *,
        n_bus, load_mw, served_mw, p_mw, q_mvar, shunt_mw, device_bus, device_p_mw,
    ):
        if not all([0 <= bus < n_bus for bus in [*units["bus"].tolist(), *device_bus]]):
            raise ValueError(f"every unit and device must be on one of the {n_bus} buses")
        self.device_bus = np.array(device_bus, np.intp)
        self.device_p_mw = self.claim_all(device_p_mw).reshape(len(device_bus))
        self.served_mw = -1 if served_mw is None else self.claim(served_mw, n_bus)
        self.base_mw = np.array(units["p_min_mw"])
        self.n_bus, self.shunt_mw = n_bus, shunt_mw
        self.load_mw = self.claim(load_mw, n_bus)
        self.p_mw, self.q_mvar = self.claim(p_mw, n_bus), self.claim(q_mvar, n_bus)
        self.scratch_size = self.n_units

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef double* row
        cdef double* power
        cdef const double* low
        cdef const double* high
        cdef double load_mw, short_mw
        for lane in range(tile.size):
            row = tile.rows[lane]
            low, high = self.array(row, LOW_MW), self.array(row, HIGH_MW)
            power = self.array(row, POWER_MW)
            short_mw = load_mw = self.shunt_mw + total(row + self.load_mw, self.n_bus)
            copy(row + self.p_mw, row + self.load_mw, self.n_bus)
            for index in range(self.n_units):
                power[index] = low[index]
                tile.scratch[index] = (
                    (high[index] > low[index])
                    * clip(self.array(row, REQUEST)[index] - 1, LEAST_SCORE, 1)
                    * (self.units[index].p_max_mw - self.units[index].p_min_mw)
                )
            fill_up(load_mw, &self.base_mw[0], low, high, tile.scratch, power, self.n_units)
            short_mw -= total(power, self.n_units)
            if short_mw < -ROUNDING:
                short_mw += self.spill(row, -short_mw)
            if fabs(short_mw) > ROUNDING:
                shed(short_mw, row + self.p_mw, row + self.q_mvar, self.n_bus)
            if self.served_mw >= 0:
                copy(row + self.served_mw, row + self.p_mw, self.n_bus)
            for index in range(self.n_units):
                row[self.p_mw + self.units[index].bus] -= power[index]

    cdef double spill(self, double* row, double surplus_mw) noexcept nogil:
        """Returns the MW that the devices have spilled."""
        cdef Py_ssize_t index
        cdef double injected_mw = 0
        for index in range(self.device_bus.shape[0]):
            injected_mw += max(row[self.device_p_mw[index]], 0.0)
        for index in range(self.device_bus.shape[0] if injected_mw else 0):
            row[self.p_mw + self.device_bus[index]] += (
                min(surplus_mw / injected_mw, 1.0) * max(row[self.device_p_mw[index]], 0.0)
            )
        return min(surplus_mw, injected_mw)


cdef inline double total(In values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t index
    cdef double result = 0
    for index in range(count):
        result += values[index]
    return result


cdef inline double drawn(In p_mw, Py_ssize_t n_bus) noexcept nogil:
    cdef Py_ssize_t bus
    cdef double drawn_mw = 0
    for bus in range(n_bus):
        drawn_mw += max(p_mw[bus], 0.0)
    return drawn_mw


cdef inline void shed(double short_mw, Out p_mw, Out q_mvar, Py_ssize_t n_bus) noexcept nogil:
    cdef Py_ssize_t bus
    cdef double drawn_mw = drawn(p_mw, n_bus), served
    if drawn_mw:
        served = max(1 - short_mw / drawn_mw, 0.0)
        for bus in range(n_bus):
            if p_mw[bus] > 0:
                p_mw[bus] *= served
                q_mvar[bus] *= min(served, 1.0)


cdef object checked_segments(segments, Py_ssize_t n_units):
    if not all([0 <= unit < n_units for unit in segments["unit"].tolist()]):
        raise ValueError("every segment must belong to a unit")
    return np.array(segments, SEGMENT)


cdef class Settle(UnitStage):
    """Fills in the step's Account. Losses are bought at the mean running cost of the step's MWh.

    That mean is kept between the units' ``cheapest`` and ``dearest`` MWh. Where the flow has not
    ``converged``, all the load is lost.

    ``served_mw`` is given where one bus can be short while another spills, and otherwise None.
    """

    cdef const Segment[::1] segments
    cdef Py_ssize_t n_bus, load_mw, served_mw, p_loss_mw, converged
    cdef double shunt_mw, lost_load_price, surplus_price, reserve_factor, cheapest, dearest

    def __cinit__(
        self, units, account, step_hours, *,
        segments, n_bus, load_mw, served_mw, p_loss_mw, shunt_mw, lost_load_price, reserve_factor,
        converged, cheapest, dearest,
    ):
        self.converged, self.cheapest, self.dearest = self.claim(converged), cheapest, dearest
        self.segments = checked_segments(segments, self.n_units)
        self.served_mw = -1 if served_mw is None else self.claim(served_mw, n_bus)
        self.n_bus, self.shunt_mw = n_bus, shunt_mw
        self.load_mw, self.p_loss_mw = self.claim(load_mw, n_bus), self.claim(p_loss_mw)
        self.lost_load_price, self.reserve_factor = lost_load_price, reserve_factor
        # A unit with a negative cost must not gain by making what nobody takes.
        self.surplus_price = -segments["price"].min(initial=0)

    cdef void reset(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane
        cdef double* row
        for lane in range(tile.size):
            row = tile.rows[lane]
            (<Account*>(row + self.account))[0] = Account(
                self.shunt_mw + total(row + self.load_mw, self.n_bus), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0
            )

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef double* row
        cdef const double* power
        cdef const double* committed
        cdef const Segment* segment
        cdef Account* account
        cdef double running, fixed, no_load, capacity_mw, generated_mw
        cdef double short_mw, surplus_mw, shed_mw, loss_mw, price
        for lane in range(tile.size):
            row = tile.rows[lane]
            account = <Account*>(row + self.account)
            power, committed = self.array(row, POWER_MW), self.array(row, COMMITTED)
            running = no_load = capacity_mw = generated_mw = 0
            for index in range(self.n_units):
                running += committed[index] * self.units[index].fixed_cost
                no_load += committed[index] * self.units[index].no_load_cost
                capacity_mw += committed[index] * self.units[index].p_max_mw
                generated_mw += power[index]
            fixed = running
            for index in range(self.segments.shape[0]):
                segment = &self.segments[index]
                running += committed[segment.unit] * hourly_cost(segment, power[segment.unit])

            account.total_load_mw = self.shunt_mw + total(row + self.load_mw, self.n_bus)
            short_mw = account.total_load_mw - generated_mw
            shed_mw = 0
            for index in range(self.n_bus if self.served_mw >= 0 else 0):
                shed_mw += max(row[self.load_mw + index] - row[self.served_mw + index], 0.0)
            shed_mw = max(shed_mw, short_mw)
            account.unserved_mw = shed_mw if shed_mw > ROUNDING else 0
            surplus_mw = shed_mw - short_mw if shed_mw - short_mw > ROUNDING else 0
            account.cost_power_balance = account.unserved_mw + surplus_mw
            account.cost_reserve_shortfall = max(
                self.reserve_factor * account.total_load_mw - capacity_mw, 0.0
            )
            loss_mw, account.loss_cost = row[self.p_loss_mw], 0
            if not row[self.converged]:
                account.unserved_mw = drawn(row + self.load_mw, self.n_bus)
            elif loss_mw:
                price = (running - fixed) / max(generated_mw, ROUNDING)
                price = fabs(clip(price, self.cheapest, self.dearest))
                account.loss_cost = self.step_hours * price * loss_mw
                if generated_mw + loss_mw > capacity_mw + ROUNDING:
                    account.cost_power_balance += generated_mw + loss_mw - capacity_mw
            account.gen_cost = self.step_hours * running
            account.no_load_cost = self.step_hours * no_load
            account.lost_load_cost = self.step_hours * self.lost_load_price * account.unserved_mw
            account.lost_load_cost += self.step_hours * self.surplus_price * surplus_mw
            account.total_cost = (
                account.gen_cost + account.no_load_cost + account.startup_cost
                + account.shutdown_cost + account.lost_load_cost + account.loss_cost
            )


cdef class MarginalPrices(UnitStage):
    """Sums over the episode what one more MWh would cost, and how much more one less would save.

    The first is the cheapest MWh that a unit has left, and the second the dearest that one makes,
    or the highest of the prices ``lmp``. They meet in an optimal dispatch with no congestion. A
    wasteful dispatch only moves them apart, so it cannot raise what stored energy is settled at.
    Nor can the ``stores`` themselves: the MWh that their outputs displace or call up count too.
    """

    cdef const Segment[::1] segments
    cdef const Py_ssize_t[::1] lmp, stores
    cdef Py_ssize_t out
    cdef double cheapest, dearest

    def __cinit__(
        self, units, account, step_hours, *, segments, cheapest, dearest, lmp, stores, out
    ):
        self.stores = self.claim_all(stores)
        self.segments = checked_segments(segments, self.n_units)
        self.cheapest, self.dearest = cheapest, dearest
        self.lmp, self.out = self.claim_all(lmp), self.claim(out, 2)

    cdef void reset(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane
        for lane in range(tile.size):
            tile.rows[lane][self.out] = tile.rows[lane][self.out + 1] = 0

    cdef void step(self, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t lane, index
        cdef double* row
        cdef const Segment* segment
        cdef const Unit* unit
        cdef double more, less, p_mw, price, stores_mw
        for lane in range(tile.size):
            row, more, less = tile.rows[lane], self.dearest, self.cheapest
            for index in range(self.segments.shape[0]):
                segment = &self.segments[index]
                unit = &self.units[segment.unit]
                p_mw = max(self.array(row, POWER_MW)[segment.unit], unit.p_min_mw)
                price = segment.price + 2 * segment.quadratic * in_segment(
                    p_mw, segment.start_mw, segment.end_mw
                )
                if p_mw + ROUNDING < min(segment.end_mw, unit.p_max_mw):
                    more = min(more, price)
                if p_mw - ROUNDING > max(segment.start_mw, unit.p_min_mw):
                    less = max(less, price)
            for index in range(self.lmp.shape[0]):
                less = max(less, min(row[self.lmp[index]], self.dearest))
            stores_mw = 0
            for index in range(self.stores.shape[0]):
                stores_mw += row[self.stores[index]]
            if stores_mw > ROUNDING:
                price = self.price_after(row, stores_mw - ROUNDING, more, self.dearest)
                less = max(less, price)
            elif stores_mw < -ROUNDING:
                price = self.price_after(row, stores_mw + ROUNDING, self.cheapest, less)
                more = min(more, price)
            row[self.out] += min(more, less)
            row[self.out + 1] += max(less - more, 0.0)

    cdef double price_after(
        self, double* row, double added_mw, double low, double high
    ) noexcept nogil:
        """Of the last MWh, if the units moved by so much in their order of merit."""
        cdef double price = low if added_mw > 0 else high - ROUNDING
        if fabs(self.moved_mw(row, price, added_mw)) >= fabs(added_mw):
            return price
        for _ in range(HALVINGS):
            price = (low + high) / 2
            if self.moved_mw(row, price, added_mw) < added_mw:
                low = price
            else:
                high = price
        return (low + high) / 2

    cdef inline double moved_mw(self, double* row, double price, double way) noexcept nogil:
        """How far the units would move at this price, in the direction of ``way`` alone."""
        cdef Py_ssize_t index
        cdef const Segment* segment
        cdef const Unit* unit
        cdef double at_mw, now_mw, change_mw, total_mw = 0
        for index in range(self.segments.shape[0]):
            segment = &self.segments[index]
            unit = &self.units[segment.unit]
            at_mw = INFINITY if price >= segment.price else -INFINITY
            if segment.quadratic:
                at_mw = (price - segment.price) / (2 * segment.quadratic)
            at_mw = clip(at_mw, unit.p_min_mw, unit.p_max_mw)
            now_mw = max(self.array(row, POWER_MW)[segment.unit], unit.p_min_mw)
            change_mw = in_segment(at_mw, segment.start_mw, segment.end_mw)
            change_mw -= in_segment(now_mw, segment.start_mw, segment.end_mw)
            if change_mw * way > 0:
                total_mw += change_mw
        return total_mw
