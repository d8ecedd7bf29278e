"""Controllers that commit and dispatch generating units, for the forecast load."""

from functools import lru_cache
from typing import Any

import numpy as np

from powerzoo._stage import Pipeline
from powerzoo._types import Floats
from powerzoo._units import Commit
from powerzoo.benchmarks.scene import Scene
from powerzoo.envs.grid.trans_system import Transmission
from powerzoo.powerflow import CostCurves, Dispatch, Dispatcher, solve
from powerzoo.powerflow.mesh import undispatched

RATING_SHARE = 0.97  # of each line; the rest is for the error of the forecast
RAMPED_RATING_SHARE = 0.94  # where units need time to follow a jump of the load
HEADROOM = 0.05  # capacity kept on above the forecast peak and its reserve, for the same
_SLIGHT_MW = 0.5  # an overload that the share held back absorbs
_NO_LIMIT = 1e6


def merit_order(scene: Scene) -> Floats:
    """The cheapest units first, as if lines had no limits and no reserve were needed."""
    return _commit_and_dispatch(scene, secure=False)


def secure_dispatch(scene: Scene) -> Floats:
    """The DC-optimal dispatch, of the units that the coming hours' peak needs on this network."""
    return _commit_and_dispatch(scene, secure=True)


def _commit_and_dispatch(scene: Scene, secure: bool) -> Floats:
    grid: Any = scene.grid
    system: Transmission = grid.system
    units = system.units.table
    growth = _load_growth(scene, hours=units["min_down_hours"].max())
    loads_mw = scene.read("bus_load_mw")
    ratings = _usable_ratings(scene, system) if secure else [_NO_LIMIT] * len(loads_mw)

    # From lean to ample. The later ones are for when ramps keep a lean one from being secure.
    commitments = [np.ones(scene.read("committed").shape, bool)]
    if system.commits:
        is_on = scene.read("committed") != 0
        available = is_on | (scene.read("unit_locked_hours") <= 1e-7)
        peaks_mw = loads_mw * growth.max(axis=1, keepdims=True)
        plans = zip(peaks_mw, available, ratings, strict=True)
        wanted = np.array([_units_for(system, *plan, secure) for plan in plans])
        commitments = [wanted, wanted | is_on, available] if secure else [wanted]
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


def _usable_ratings(scene: Scene, system: Transmission) -> Floats:
    """As shares of the case's, less what reactive power and losses took in the last step."""
    share = RAMPED_RATING_SHARE if system.commits else RATING_SHARE
    shares = share * scene.read("line_rating_scale") * np.ones(system.case.n_line)
    if system.band_pu:
        dc_mw = solve(undispatched(system.case), scene.read("bus_p_mw"), method="dc").p_from_mw
        added = (np.abs(scene.read("p_from_mw")) - np.abs(dc_mw)) / system.ratings_mva
        reactive = scene.read("q_from_mvar") / system.ratings_mva
        active = np.sqrt(np.maximum(shares**2 - reactive**2, 0)) - np.maximum(added, 0)
        shares = np.maximum(active, 0.1 * shares)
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
