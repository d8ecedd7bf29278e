"""Proves that a data center cannot keep its thresholds, if it cannot even without any job."""

import math
from typing import Any

import numpy as np

from powerzoo._types import Floats
from powerzoo.benchmarks.oracles.errors import refute
from powerzoo.benchmarks.oracles.future import Future
from powerzoo.benchmarks.oracles.limits import FeederLimits
from powerzoo.benchmarks.rules.datacenter import BATTERY, DIESEL, SITE
from powerzoo.envs import IslandGridEnv


def refute_at_least_load(future: Future, rows: Floats) -> None:
    """Raise if the servers' least power is already too much. ``rows`` are of any plan."""
    grid: Any = future.scene.grid
    site = grid.sub_resources[SITE]
    least_it_mw, most_it_mw = _it_range_mw(site, future.read(f"{SITE}/infer_gpus", rows)[:, 0])
    outdoors = future.read(f"{SITE}/t_outdoor", rows)[:, 0]
    costs = {"overtemp": _least_overtemp(site, least_it_mw, outdoors, future.step_hours)}
    # By step, the most that the site could draw less than it does in the rows.
    drawn_mw = future.read(f"{SITE}/p_dc_mw", rows)
    relief_mw = drawn_mw - (1 + site.p_aux_frac) * least_it_mw[:, None] - site.p_cool_min_mw
    if isinstance(grid, IslandGridEnv):
        net_mw = future.read("p_load_mw", rows) - relief_mw - future.read("p_pv_mw", rows)
        costs["power_deficit"] = _least_deficit_mwh(future, net_mw[:, 0])
    else:
        hottest = max(site.t_initial, outdoors.max(), site.t_set_max)
        heat_mw = most_it_mw + 1e-3 * site.ua_cooling * (hottest - site.t_set_min)
        cooling_mw = np.maximum(heat_mw / future.read(f"{SITE}/cop", rows), site.p_cool_min_mw)
        most_mw = (1 + site.p_aux_frac) * most_it_mw + cooling_mw
        limits = FeederLimits(future, rows, grid.case.bus_rows([site.bus_id]))
        limits.refute(limits.tangents(relief_mw), drawn_mw - most_mw, relief_mw)
    refute(costs, future.budgets)


def _it_range_mw(site: Any, infer_gpus: Floats) -> tuple[Floats, float]:
    """The servers' least power by step, and their most. Only a job keeps a GPU from inference."""
    infer_w = site.gpu_active_w * site.infer_gpu_eta
    job_share = min(site.train_cfg.gpu_eta, site.finetune_cfg.gpu_eta)
    job_w = site.gpu_idle_w + job_share * (site.gpu_active_w - site.gpu_idle_w)
    least_w = infer_gpus * min(infer_w, job_w)
    least_w += (site.n_gpus - infer_gpus) * min(infer_w, site.gpu_idle_w)
    return site.p_base_mw + 1e-6 * least_w, site.p_base_mw + 1e-6 * site.n_gpus * site.gpu_active_w


def _least_overtemp(site: Any, it_mw: Floats, outdoors: Floats, hours: float) -> float:
    """In kelvin hours, at the lowest set point."""
    conductance = site.ua_cooling + site.h_wall
    kept = math.exp(-conductance * hours / site.c_thermal)
    inflows_kw = 1000 * site.air_heat_fraction * it_mw + site.h_wall * outdoors
    zone, total = site.t_initial, 0.0
    for inflow_kw in inflows_kw.tolist():
        settled = (inflow_kw + site.ua_cooling * site.t_set_min) / conductance
        if min(zone, settled) < site.t_set_min:
            # The cooling stops there, so take a set point that the zone is sure to stay above.
            floor = min(zone, outdoors.min(), site.t_set_min)
            settled = (inflow_kw + site.ua_cooling * floor) / conductance
        zone = settled + kept * (zone - settled)
        total += max(zone - site.t_critical, 0) * hours
    return total


def _least_deficit_mwh(future: Future, net_mw: Floats) -> float:
    """With the diesel at its rating, and a battery that takes every surplus and fills every gap."""
    hours, devices = future.step_hours, future.scene.grid.sub_resources
    battery: Any = devices[BATTERY]
    diesel: Any = devices[DIESEL]
    eta_in, eta_out, scale, soc = (
        future.read(f"{BATTERY}/{name}").item()
        for name in ("eta_charge", "eta_discharge", "capacity_scale", "soc")
    )
    spare_mwh, room_mwh = (
        battery.capacity_mwh * scale * (np.array([soc, battery.soc_max]) - battery.soc_min)
    )
    total = 0.0
    for short_mwh in (hours * (net_mw - diesel.p_dg_max_mw)).tolist():
        if short_mwh < 0:
            taken_mwh = min(-short_mwh, hours * battery.charge_mw)
            spare_mwh = min(spare_mwh + eta_in * taken_mwh, room_mwh)
        else:
            given_mwh = min(short_mwh, hours * battery.discharge_mw, eta_out * spare_mwh)
            spare_mwh -= given_mwh / eta_out
            total += short_mwh - given_mwh
    return float(total)
