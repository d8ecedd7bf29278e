"""The oracle of the dispatch tasks: a DC-OPF for each step, with one price on all overloads.

Only the budget of overload ties the steps together, so the search is for the price that spends it.
"""

from typing import Any, NamedTuple

import numpy as np

from powerzoo._types import Floats
from powerzoo.benchmarks.oracles.commitment import (
    MARGIN_MW,
    plan_commitment,
    true_loads_mw,
    unmatched_mw,
)
from powerzoo.benchmarks.oracles.errors import OracleError
from powerzoo.benchmarks.oracles.future import Future, Plan
from powerzoo.benchmarks.rules.dispatch import ask_units
from powerzoo.envs.grid.trans_system import Transmission
from powerzoo.powerflow import Dispatcher

GAP = 1e-6  # of the cost
MAX_ROUNDS = 30
_SLIGHT_PRICE = 1e-3


class _Schedule(NamedTuple):
    p_mw: Floats  # by step and unit
    costs: Floats  # by step, for an hour
    overloads_mw: Floats

    def priced(self, overload_price: float, budget_mw: float) -> float:
        return float(self.costs.sum() + overload_price * (self.overloads_mw.sum() - budget_mw))


def plan_dispatch(future: Future) -> Plan:
    grid: Any = future.scene.grid
    system: Transmission = grid.system
    units, loads_mw = system.units.table, true_loads_mw(future)
    budget_mw = future.budgets.get("thermal_overload", np.inf)
    spendable_mw = budget_mw - MARGIN_MW * future.n_steps
    is_tied = system.commits or system.units.has_ramps(future.step_hours)
    if is_tied or unmatched_mw(system, loads_mw).any() or not 0 < spendable_mw < np.inf:
        return plan_commitment(future)

    def schedule(price: float, known: _Schedule, most_mw: float = np.inf) -> _Schedule:
        """A step with no overload at a lower price stays as it is, as do all past ``most_mw``."""
        dispatcher = Dispatcher(system.case, system.units.costs, overload_price=price)
        found = _Schedule(*(part.copy() for part in known))
        scale = future.read("line_rating_scale").item()
        for step in np.flatnonzero(known.overloads_mw):
            best = dispatcher.solve(loads_mw[step], rating_scale=scale)
            if not best.converged:
                raise OracleError(f"no safe plan was found: a dispatch ended as {best.status!r}")
            found.p_mw[step], found.overloads_mw[step] = best.p_gen_mw, best.overload_mw
            found.costs[step] = best.cost - price * best.overload_mw
            if (most_mw := most_mw - best.overload_mw) < 0:
                break
        return found

    unknown = _Schedule(np.empty((future.n_steps, len(units))), *np.ones((2, future.n_steps)))
    over = under = schedule(_SLIGHT_PRICE, unknown)
    least_cost = over.priced(_SLIGHT_PRICE, budget_mw)  # any price gives a bound
    if over.overloads_mw.sum() > spendable_mw:
        under = schedule(100 * system.lost_load_price, over, spendable_mw)
    if under.overloads_mw.sum() > spendable_mw:
        return plan_commitment(future)  # which sheds load if it may, or else proves the failure
    for _ in range(MAX_ROUNDS):
        if not under.overloads_mw.sum() <= spendable_mw < over.overloads_mw.sum():
            break
        # The price at which the two schedules around the budget are equally good.
        spread_mw = over.overloads_mw.sum() - under.overloads_mw.sum()
        price = max((under.costs.sum() - over.costs.sum()) / spread_mw, _SLIGHT_PRICE)
        between = schedule(price, over)
        least_cost = max(least_cost, between.priced(price, budget_mw))
        if over.priced(price, 0) - between.priced(price, 0) <= GAP * abs(least_cost):
            break
        is_over = between.overloads_mw.sum() > spendable_mw
        over, under = (between, under) if is_over else (over, between)

    # Cost and overload are convex, so a blend is at least as good as its parts' mean.
    room_mw, spread_mw = (
        np.array([spendable_mw, over.overloads_mw.sum()]) - under.overloads_mw.sum()
    )
    share = np.clip(room_mw / spread_mw, 0, 1) if spread_mw > 0 else 0
    actions = future.idle()
    ask_units(future.scene, actions, under.p_mw + share * (over.p_mw - under.p_mw))
    hourly = least_cost + future.n_steps * units["no_load_cost"].sum()
    return Plan(actions, -float(hourly) * future.step_hours * grid._objective.reward_scale)
