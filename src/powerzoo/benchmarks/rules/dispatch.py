"""Controllers that commit and dispatch generating units, for the forecast load."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from powerzoo._stage import Pipeline
from powerzoo._types import Floats
from powerzoo._units import Commit
from powerzoo.benchmarks.scene import Scene
from powerzoo.case.columns import Branch
from powerzoo.envs.grid.limits import line_models
from powerzoo.envs.grid.trans_system import Transmission
from powerzoo.powerflow import CostCurves, Dispatch, Dispatcher, solve
from powerzoo.powerflow.mesh import undispatched

RATING_SHARE = 0.97  # of each line; the rest is for the error of the forecast
RAMPED_RATING_SHARE = 0.94  # where units need time to follow a jump of the load
HEADROOM = 0.05  # capacity kept on above the forecast peak and its reserve, for the same
_SLIGHT_MW = 0.5  # an overload that the share held back absorbs
MARGIN_PU = 0.015  # a unit that has stopped cannot come back at once
_NO_LIMIT = 1e6
_AC_ROUNDS = 12


def merit_order(scene: Scene) -> Floats:
    """The cheapest units first, as if lines had no limits and no reserve were needed."""
    return _commit_and_dispatch(scene, [_NO_LIMIT] * len(scene.simulator.table), None)


def secure_dispatch(scene: Scene) -> Floats:
    """The DC-optimal dispatch, of the units that the coming hours' peak needs on this network.

    With AC physics it tries each plan on the forecast. Where a limit is near, it leaves more room
    on that line, and keeps the nearest unit on to hold the voltage.
    """
    grid: Any = scene.grid
    system: Transmission = grid.system
    ratings, needed = _usable_ratings(scene, system), np.zeros(scene.read("committed").shape, int)
    best = actions = _commit_and_dispatch(scene, ratings, needed)
    least_harm = np.full((len(actions), 1), np.inf)
    for _ in range(_AC_ROUNDS if system.band_pu and not scene.model.runs_python else 0):
        [after] = scene.try_out(actions[None])
        is_over = np.abs(scene.read("line_loading", after)) > (1 + _rating_share(system)) / 2
        harm = scene.read("cost", after)
        best, least_harm = np.where(harm <= least_harm, actions, best), np.minimum(harm, least_harm)
        helpers = _nearest_idle_units(scene, system, after, is_over)
        if not (is_over.any() or helpers.any()):
            break
        # An env whose plan is good keeps it, so that its neighbours in a batch do not change it.
        ratings = np.where(is_over, _usable_ratings(scene, system, after), ratings)
        needed += helpers
        actions = _commit_and_dispatch(scene, ratings, needed)
    return best


def _commit_and_dispatch(scene: Scene, ratings: Any, needed: Any) -> Floats:
    """``needed`` ranks the units that should run; with None only the load is provided for."""
    grid: Any = scene.grid
    system: Transmission = grid.system
    units, secure = system.units.table, needed is not None
    growth = _load_growth(scene, hours=units["min_down_hours"].max())
    loads_mw = scene.read("bus_load_mw")

    # From lean to ample. The later ones are for when ramps keep a lean one from being secure.
    commitments = [np.ones(scene.read("committed").shape, bool)]
    if system.commits:
        is_on, available = scene.read("committed") != 0, _available(scene)
        peaks_mw = loads_mw * growth.max(axis=1, keepdims=True)
        plans = zip(peaks_mw, available, ratings, strict=True)
        wanted = np.array([_units_for(system, *plan, secure) for plan in plans])
        commitments = [wanted, wanted | is_on]
        if secure:
            wanted |= needed > 0
            totals_mw = loads_mw.sum(axis=1, keepdims=True) * growth
            commitments = [
                _without_surplus(scene, system, option, wanted + needed, totals_mw)
                for option in (wanted, wanted | is_on, available)
            ]
    off_requests = np.where(commitments, -1.0, 1.0)
    reaches_mw = np.array([_reach_mw(scene, requests) for requests in off_requests])

    chosen, p_mw = np.empty_like(off_requests[0]), np.empty_like(off_requests[0])
    for env, load_mw in enumerate(loads_mw * growth[:, :1]):
        for option, (low_mw, high_mw) in enumerate(reaches_mw[:, :, env]):
            best = _dispatch(system, load_mw, low_mw, high_mw, ratings[env])
            chosen[env], p_mw[env] = off_requests[option, env], best.p_gen_mw
            if best.overload_mw < _SLIGHT_MW and high_mw.sum() >= load_mw.sum():
                break

    actions = scene.idle()
    ask_units(scene, actions, p_mw, chosen < 0)
    return actions


def _without_surplus(
    scene: Scene, system: Transmission, is_on: Any, priority: Any, totals_mw: Floats
) -> Any:
    """Less the dearest units, if the minimum outputs would be more than the coming hours' load."""
    units = system.units.table
    is_locked = (scene.read("committed") != 0) & (scene.read("unit_locked_hours") > 1e-7)
    prices = np.broadcast_to(_planner(system).costs.price, is_on.shape)
    order = np.lexsort([prices, -priority, ~is_locked])
    in_order = np.take_along_axis(is_on | is_locked, order, axis=1)
    least_mw, most_mw = (np.cumsum(in_order * units[k][order], 1) for k in ("p_min_mw", "p_max_mw"))
    reserved_mw = (1 + HEADROOM + (system.reserve_margin or 0)) * totals_mw[:, :1]
    stays = least_mw <= (1 - HEADROOM) * totals_mw.min(axis=1, keepdims=True)
    stays |= most_mw - units["p_max_mw"][order] < reserved_mw
    return is_on & np.take_along_axis(stays, np.argsort(order), axis=1)


def _available(scene: Scene) -> Any:
    return (scene.read("committed") != 0) | (scene.read("unit_locked_hours") <= 1e-7)


def _nearest_idle_units(scene: Scene, system: Transmission, after: Floats, is_over: Any) -> Any:
    """For each bus whose voltage sags or swells, and for each end of an overloaded line."""
    band: Any = system.band_pu
    vm_pu, is_on = scene.read("vm_pu", after), scene.read("committed", after) != 0
    is_weak = (vm_pu < band.low_pu + MARGIN_PU) | (vm_pu > band.high_pu - MARGIN_PU)
    lines, helpers = line_models(system.case), np.zeros(is_on.shape, bool)
    for env, can_start in enumerate(_available(scene) & ~is_on):
        is_weak[env, system.units.table["bus"][is_on[env]]] = False  # these hold their set points
        buses = [*np.flatnonzero(is_weak[env]), *lines["start"][is_over[env]]]
        buses += [*lines["end"][is_over[env]]]
        if can_start.any():
            distances = _distances_pu(system)[can_start][:, buses]
            helpers[env, np.flatnonzero(can_start)[distances.argmin(axis=0)]] = True
    return helpers


@lru_cache(maxsize=8)
def _distances_pu(system: Transmission) -> Floats:
    """The least reactance on the way from each unit to each bus."""
    from scipy.sparse import csgraph, csr_matrix

    lines = line_models(system.case)[system.case.branch[:, Branch.status] != 0]
    shape = (system.case.n_bus,) * 2
    graph = csr_matrix((np.abs(lines["x"]) + 1e-12, (lines["start"], lines["end"])), shape)
    distances: Floats = csgraph.dijkstra(graph, directed=False, indices=system.units.table["bus"])
    return distances


def ask_units(scene: Scene, actions: Floats, p_mw: Floats, is_on: Any = True) -> None:
    """Put the scores that give these outputs into flat ``actions``, and any switches."""
    grid: Any = scene.grid
    units = grid.system.units.table
    range_mw = np.maximum(units["p_max_mw"] - units["p_min_mw"], 1e-9)
    _ask(scene, actions, "unit_request", 1 + (p_mw - units["p_min_mw"]) / range_mw)
    if grid.system.commits:
        _ask(scene, actions, "unit_off_request", np.where(is_on, -1.0, 1.0))


def _dispatch(
    system: Transmission, load_mw: Floats, low_mw: Floats, high_mw: Floats, ratings: Any
) -> Dispatch:
    if (total_mw := load_mw.sum()) > 0:  # the env spreads what the units cannot match pro rata
        matched_mw = np.clip(total_mw + system.shunt_mw, low_mw.sum(), high_mw.sum())
        load_mw = load_mw * ((matched_mw - system.shunt_mw) / total_mw)
    best = _dispatcher(system).solve(
        load_mw, p_min_mw=low_mw, p_max_mw=high_mw, rating_scale=ratings
    )
    if not best.converged:
        raise RuntimeError(f"the baseline's dispatch failed: {best.status}")
    return best


def _load_growth(scene: Scene, hours: float) -> Floats:
    """The forecast load of the coming step and the hours after it, over the last step's."""
    grid: Any = scene.grid
    forecast = grid._system_loads.forecast[:, -1]
    now = scene.read("series_row").astype(int)
    final = now + scene.read("steps_left").astype(int) - 1
    last = forecast[now - (scene.read("episode_step") > 0)]
    ahead = forecast[np.minimum(now + np.arange(1 + round(hours / scene.model.step_hours)), final)]
    growth: Floats = np.divide(ahead, last, out=np.ones(ahead.shape), where=last > 0)
    return growth


def _rating_share(system: Transmission) -> float:
    return RAMPED_RATING_SHARE if system.commits else RATING_SHARE


def _usable_ratings(scene: Scene, system: Transmission, table: Floats | None = None) -> Floats:
    """As shares of the case's, less what reactive power and losses took in a step."""
    read = partial(scene.read, table=table)
    shares = _rating_share(system) * read("line_rating_scale") * np.ones(system.case.n_line)
    if system.band_pu:
        dc_mw = solve(undispatched(system.case), read("bus_p_mw"), method="dc").p_from_mw
        active = np.abs(read("p_from_mw")) / system.ratings_mva
        added = np.maximum(active - np.abs(dc_mw) / system.ratings_mva, 0)
        reactive_squared = (read("line_loading") * read("line_rating_scale")) ** 2 - active**2
        usable = np.sqrt(np.maximum(shares**2 - reactive_squared, 0)) - added
        shares = np.maximum(usable, 0.1 * shares)
    return shares


def _never_shedding(system: Transmission, costs: CostCurves) -> Dispatcher:
    """Scores cannot shed load at a chosen bus, so the plan must take the least overload instead."""
    price = system.lost_load_price
    return Dispatcher(system.case, costs, overload_price=10 * price, imbalance_price=1000 * price)


@lru_cache(maxsize=8)
def _dispatcher(system: Transmission) -> Dispatcher:
    return _never_shedding(system, system.units.costs)


@lru_cache(maxsize=8)
def _planner(system: Transmission) -> Dispatcher:
    """Each unit offers all its output at its mean cost when fully loaded."""
    units = system.units.table
    standing = (units["fixed_cost"] + units["no_load_cost"]) / np.maximum(units["p_max_mw"], 1e-3)
    prices = np.mean(system.units.marginal_costs(), axis=0) + standing
    edges_mw = np.column_stack([units["p_min_mw"], units["p_max_mw"]])
    return _never_shedding(system, CostCurves.from_offers(edges_mw, prices[:, None]))


def _units_for(
    system: Transmission, peak_mw: Floats, available: Any, ratings: Any, secure: bool
) -> Any:
    """The cheapest units that cover the peak, and any others that congestion calls for."""
    units, planner = system.units.table, _planner(system)
    p_max_mw = units["p_max_mw"] * available
    order = np.argsort(planner.costs.price, kind="stable")
    margin = HEADROOM + (system.reserve_margin or 0) if secure else 0
    wanted = np.zeros(len(units), bool)
    wanted[order] = np.cumsum(p_max_mw[order]) - p_max_mw[order] < (1 + margin) * peak_mw.sum()
    if secure:
        relief = planner.solve(
            (1 + HEADROOM) * peak_mw,
            p_min_mw=np.minimum(units["p_min_mw"], 0) * available,
            p_max_mw=p_max_mw,
            prices=planner.costs.price + system.lost_load_price * ~wanted,
            rating_scale=ratings,
        )
        wanted |= relief.p_gen_mw > 1e-3
    return wanted & available


def _ask(scene: Scene, actions: Floats, request: str, values: Floats) -> None:
    places = [k for k, f in enumerate(scene.interface.commanded) if f.source.endswith(request)]
    scene.ask_at(actions, places, values)


def _reach_mw(scene: Scene, off_requests: Floats) -> tuple[Floats, Floats]:
    """What each unit can give in the coming step, once the switches have acted."""
    table = scene.simulator.table.copy()
    scene.read("unit_off_request", table)[:] = off_requests
    scene.read("unit_request", table)[:] = 0
    commit = next(stage for stage in scene.model.step_stages if isinstance(stage, Commit))
    Pipeline([commit]).run(table, None, None, None, None, 0, len(table))
    return scene.read("unit_low_mw", table), scene.read("unit_high_mw", table)
