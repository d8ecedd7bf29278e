"""The oracle of the commitment tasks: a mixed-integer program of the whole episode.

Line limits and the tangents of curved costs are added as solutions break them. A small system is
solved exactly. A large one keeps the switches that its linear relaxation has settled and searches
over the rest, and the relaxation is then the bound.
"""

from typing import Any

import numpy as np

from powerzoo._types import Floats, Indices
from powerzoo.benchmarks.oracles.budgets import Budgets
from powerzoo.benchmarks.oracles.errors import PROVED_EXCESS, OracleError
from powerzoo.benchmarks.oracles.future import Future, Plan
from powerzoo.benchmarks.oracles.program import LinearProgram, Total
from powerzoo.benchmarks.rules.dispatch import ask_units
from powerzoo.case.columns import Branch
from powerzoo.envs.grid.trans_system import Transmission
from powerzoo.powerflow import solve
from powerzoo.powerflow.mesh import mesh_of, undispatched

MARGIN_MW = 1e-3  # kept from each limit, since actions are float32
MAX_EXACT_SWITCHES = 600
MAX_ROUNDS = 40
COST_GAP = 2e-5  # of the cost; what the tangents may leave out
_OVERSHOOT_FACTOR = 100  # times the price of lost load: what a plan does only if it must


def true_loads_mw(future: Future) -> Floats:
    """Each bus's load at each step, which no action changes."""
    grid: Any = future.scene.grid
    if grid.system.band_pu:
        raise ValueError("there is no oracle for physics='ac', as there is no AC-OPF")
    return future.read("bus_load_mw", future.play(future.idle()))


def unmatched_mw(system: Transmission, loads_mw: Floats) -> Floats:
    """By step, the shortfall with every unit at its maximum, and the surplus at its minimum."""
    units, totals_mw = system.units.table, loads_mw.sum(axis=1) + system.shunt_mw
    beyond_mw = totals_mw - units["p_max_mw"].sum(), units["p_min_mw"].sum() - totals_mw
    return np.column_stack(beyond_mw).clip(0)


def plan_commitment(future: Future) -> Plan:
    """The env leaves load unmatched only when the units are at their limits, which is not linear.

    So the first program may do it freely, as a bound must allow; and if the env then departs from
    its plan, a second one does it only where it must.
    """
    plan, is_followed = _plan(future, avoids_mismatch=False)
    if is_followed:
        return plan
    options = plan.actions, _plan(future, avoids_mismatch=True)[0].actions
    return Plan(max(options, key=lambda actions: future.merit(future.play(actions))), plan.bound)


def _plan(future: Future, avoids_mismatch: bool) -> tuple[Plan, bool]:
    model = _CommitmentProgram(future, avoids_mismatch)
    program, on = model.program, model.on
    is_exact = on.size <= MAX_EXACT_SWITCHES
    program.limit(model.caution, 0, 0)
    x = model.solve(is_relaxed=True)
    if is_exact and model.has_switches:
        program.make_whole(on)
        x = model.solve(is_relaxed=True)
    bound = model.earned(program.bound, x)

    program.limit(model.caution, 1, 1)
    if not is_exact:
        model.round_up(x)
    x = model.solve()
    actions = future.idle()
    ask_units(future.scene, actions, x[model.p_mw], x[on] > 0.5)
    delivered_mw = future.read("unit_power_mw", future.play(actions))
    return Plan(actions, bound), np.allclose(delivered_mw, x[model.p_mw], rtol=0, atol=MARGIN_MW)


class _CommitmentProgram:
    """Maximises minus the cost in dollars. Variables are by step and unit."""

    def __init__(self, future: Future, avoids_mismatch: bool) -> None:
        grid: Any = future.scene.grid
        self._future, self._reward_scale = future, grid._objective.reward_scale
        self._system: Transmission = grid.system
        self.has_switches = self._system.commits
        self._units = self._system.units.table
        self._loads_mw = true_loads_mw(future)
        self._shape = future.n_steps, len(self._units)
        self._penalty = _OVERSHOOT_FACTOR * self._system.lost_load_price
        self.program = LinearProgram(mip_rel_gap=1e-5)
        self.caution = self.program.variables(1)
        self._budgets = Budgets(self.program, future.budgets, self._penalty)
        self._add_units()
        self._add_costs()
        self._add_demand(avoids_mismatch)

    def _add_units(self) -> None:
        program, units, hours = self.program, self._units, self._future.step_hours
        read, shape, steps = self._future.read, self._shape, np.arange(self._shape[0])
        # Every unit is on at the start, and some may not stop yet.
        self._must_run = (steps[:, None] * hours < read("unit_locked_hours") - 1e-7) | (
            not self.has_switches
        )
        standing = hours * (units["no_load_cost"] + units["fixed_cost"])
        self.on = on = program.variables(shape, self._must_run, 1, -standing)
        self.p_mw = p_mw = program.variables(shape, -np.inf)
        starts = program.variables(shape, 0, 1, -units["startup_cost"])
        stops = program.variables(shape, 0, 1, -units["shutdown_cost"])
        was_on, was_mw = (
            np.vstack([program.variables(shape[1], read(name), read(name)), now[:-1]])
            for name, now in (("committed", on), ("unit_power_mw", p_mw))
        )
        program.equate((1, on), (-1, was_on), (-1, starts), (1, stops))

        for switches, name, sign in ((starts, "min_up_hours", -1), (stops, "min_down_hours", 1)):
            held_steps = np.maximum(np.ceil(units[name] / hours - 1e-7), 1)
            lags = np.arange(min(int(held_steps.max()), len(steps)))
            recent = switches[np.maximum(steps[:, None] - lags, 0)].transpose(0, 2, 1)
            counts = (lags < held_steps[:, None]) & (lags <= steps[:, None, None])
            program.constrain(Total(counts, recent), (sign, on), high=sign > 0)

        low, high = units["p_min_mw"], units["p_max_mw"]
        reach = np.minimum(units["ramp_mw_per_hour"] * hours, np.maximum(high - low, high))
        first = np.clip(reach, low, high)  # the most that a unit gives as it starts
        program.constrain((1, p_mw), (-low, on), low=0)
        program.constrain((1, p_mw), (-high, on), (high - first, starts), high=0)
        rise = (1, p_mw), (-1, was_mw), (-reach, on)
        program.constrain(*rise, (reach - first, starts), (low, stops), high=0)
        fall = (1, was_mw), (-1, p_mw), (-reach, on)
        program.constrain(*fall, (reach + low, starts), (-high, stops), high=0)

    def _add_costs(self) -> None:
        self._running = self.program.variables(self._shape, -np.inf, gain=-self._future.step_hours)
        everywhere = np.ones(self._shape, bool)
        self._add_cost_tangents(self._units["p_min_mw"] * everywhere, everywhere)

    def _curves(self, p_mw: Floats) -> tuple[Floats, Floats]:
        """Each unit's cost for an hour at these outputs, less the fixed part; and its slope."""
        costs = self._system.units.costs
        x = np.array([costs.fill(row) for row in p_mw])
        at_mw = p_mw[:, costs.unit]
        is_marginal = (costs.start_mw <= at_mw) & (at_mw < costs.end_mw)
        firsts = np.searchsorted(costs.unit, np.arange(len(self._units)))
        values = x * (costs.price + costs.quadratic * x)
        slopes = is_marginal * (costs.price + 2 * costs.quadratic * x)
        return np.add.reduceat(values, firsts, axis=1), np.add.reduceat(slopes, firsts, axis=1)

    def _add_cost_tangents(self, p_mw: Floats, where: Any) -> None:
        # The offset is scaled by the switch, which makes the relaxation far tighter.
        values, slopes = self._curves(p_mw)
        self.program.constrain(
            (1, self._running[where]),
            (-slopes[where], self.p_mw[where]),
            ((slopes * p_mw - values)[where], self.on[where]),
            low=0,
        )

    def _add_demand(self, avoids_mismatch: bool) -> None:
        program, system, units = self.program, self._system, self._units
        case, n_steps = undispatched(system.case), self._shape[0]
        totals_mw = self._loads_mw.sum(axis=1) + system.shunt_mw
        # A shortfall and a surplus, each spread over the loads pro rata.
        prices = np.array([system.lost_load_price * self._future.step_hours, 0])
        gain = -prices - avoids_mismatch * self._penalty
        most_mw = np.full((n_steps, 2), np.inf)
        if system.scored and not (
            self.has_switches or system.units.has_ramps(self._future.step_hours)
        ):
            most_mw = unmatched_mw(system, self._loads_mw)  # no score can shed load
        self._mismatch_mw = program.variables((n_steps, 2), high=most_mw, gain=gain)
        self._spend("power_balance", self._mismatch_mw.ravel(), MARGIN_MW * n_steps)
        program.equate(Total(1, self.p_mw), Total([1, -1], self._mismatch_mw), to=totals_mw)
        if "reserve_shortfall" in self._future.budgets and system.reserve_margin is not None:
            short_mw = program.variables(n_steps)
            needed_mw = (1 + system.reserve_margin) * totals_mw
            program.constrain(Total(units["p_max_mw"], self.on), (1, short_mw), low=needed_mw)
            self._spend("reserve_shortfall", short_mw)

        lines = mesh_of(case).lines["row"]
        ratings_mw = case.branch[lines, Branch.rateA] * self._future.read("line_rating_scale")
        rated = np.flatnonzero((ratings_mw > 0) & np.isfinite(ratings_mw))
        network: Any = system.network
        self._ratings_mw = ratings_mw[rated]
        self._per_mw = network.solver.shift_factors(rated)[:, units["bus"]]
        self._load_flows_mw = solve(case, self._loads_mw, method="dc").p_from_mw[:, lines[rated]]
        self._per_short_mw = -self._load_flows_mw / np.maximum(totals_mw, MARGIN_MW)[:, None]
        self._overloads_mw = np.full((2, *self._load_flows_mw.shape), -1)  # made when needed

    def _spend(self, name: str, costs: Indices, margin_mw: float = 0) -> None:
        budget = self._future.budgets.get(name, 0)
        spare = Total(min(1e-6 * budget + margin_mw, budget), self.caution)
        self._budgets.spend(name, Total(1, costs), spare)

    def solve(self, is_relaxed: bool = False) -> Floats:
        """If the program allows every safe plan, a budget that it cannot keep is an error."""
        for _ in range(MAX_ROUNDS):
            x = self.program.solve()
            if is_relaxed and self._budgets.overshoot(x) > PROVED_EXCESS:
                self._budgets.refute(x)
                x = self.program.solve()
            if not (self._limit_lines(x) | self._follow_costs(x)):
                return x
        raise OracleError(f"no safe plan was found in {MAX_ROUNDS} rounds of the oracle's program")

    def _limit_lines(self, x: Floats) -> bool:
        flows_mw = self._load_flows_mw + np.einsum("lu,tu->tl", self._per_mw, x[self.p_mw])
        flows_mw += self._per_short_mw * -np.diff(x[self._mismatch_mw])
        is_over = np.array([flows_mw, -flows_mw]) > self._ratings_mw - MARGIN_MW
        if not (new := is_over & (self._overloads_mw < 0)).any():
            return False
        way, step, line = np.nonzero(new)
        sign = 1 - 2 * way
        self._overloads_mw[new] = self.program.variables(len(step))
        self.program.constrain(
            Total(sign[:, None] * self._per_mw[line], self.p_mw[step]),
            Total(
                np.outer(sign * self._per_short_mw[step, line], [1, -1]), self._mismatch_mw[step]
            ),
            (-1, self._overloads_mw[new]),
            Total(MARGIN_MW, self.caution),
            high=self._ratings_mw[line] - sign * self._load_flows_mw[step, line],
        )
        known = self._overloads_mw[self._overloads_mw >= 0]
        self._spend("thermal_overload", known)
        return True

    def _follow_costs(self, x: Floats) -> bool:
        on = x[self.on]
        when_on_mw = x[self.p_mw] / np.maximum(on, 1e-6)
        missed = on * self._curves(when_on_mw)[0] - x[self._running]
        allowed = COST_GAP * np.abs(x[self._running]).sum() + 1e-3
        if missed.sum() <= allowed:
            return False
        self._add_cost_tangents(when_on_mw, missed > allowed / missed.size)
        return True

    def round_up(self, x: Floats) -> None:
        """Switch on, a few at a time, the units that the relaxation runs the most.

        Where their minimum outputs would pass the load, the one that it runs the least goes off.
        """
        low, high = self._must_run.astype(float), np.ones(self._shape)
        while (undecided := np.abs(x[self.on] - 0.5) < 0.5 - 1e-6).any():
            shares = np.where(undecided, x[self.on], 0)
            raised = np.maximum(low, shares >= 0.8 * shares.max())
            self.program.limit(self.on, raised, high)
            tried = self.program.solve()
            added_mw = tried[self._mismatch_mw[:, 1]] - x[self._mismatch_mw[:, 1]]
            crowded = undecided & (added_mw > MARGIN_MW)[:, None]
            if crowded.any() and self._budgets.overshoot(tried) > PROVED_EXCESS:
                high.flat[np.where(crowded, shares, 1).argmin()] = 0
                self.program.limit(self.on, low, high)
                x = self.program.solve()
            else:
                low, x = raised, tried
            self._limit_lines(x)
        self.program.limit(self.on, x[self.on].round(), x[self.on].round())

    def earned(self, objective: float, x: Floats) -> float:
        """The objective in the task's units, without the penalties that only steer the program."""
        return float(self._reward_scale * (objective + self._budgets.penalty(x)))
