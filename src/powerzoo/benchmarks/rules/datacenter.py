"""Controllers for a data center, on a feeder or on an island."""

from typing import Any

import numpy as np

from powerzoo._types import Floats
from powerzoo.benchmarks.rules.support import first_within_limits
from powerzoo.benchmarks.scene import Scene
from powerzoo.envs.outlook import day_prices
from powerzoo.envs.resource.datacenter import MIDDLE

SITE, BATTERY, DIESEL = "dc_0", "battery_0", "diesel_0"
MARGIN_K = 1.0
RESERVE_HOURS = 0.6  # of the battery's full power, kept for loads that the diesel did not expect
SURPRISE = 0.3  # the share by which the load may rise, and the sun fall, from step to step
# More can happen in a longer step. By its minutes: the share of the GPUs that may set to work,
# and the share of the sun that may go if the forecast says so.
STEP_MINUTES = (5, 10, 30, 60)
GPU_RISE = (0, 0.45, 0.55, 0.55)
SUN_FALL = (SURPRISE, 0.4, 1, 1)


def cool_when_cheap(scene: Scene) -> Floats:
    """Run every job at once; cool hard in the day's cheapest third, and otherwise not at all."""
    return _run_jobs(scene, _setpoint_by_price(scene))


def cool_when_cheap_within_limits(scene: Scene) -> Floats:
    """The same, but never overheat; for the voltage, first ease the cooling and then hold jobs."""
    highest = _highest_safe_share(scene)
    candidates = [
        _run_jobs(scene, np.minimum(_setpoint_by_price(scene), highest)),
        _run_jobs(scene, highest),
        _run_jobs(scene, highest, gpu_share=0),
    ]
    return first_within_limits(scene, np.array(candidates))


def burn_least_fuel(scene: Scene) -> Floats:
    """Run every job at once, cool hard only with spare sun, and use the battery before diesel."""
    return _supply(scene, _run_jobs(scene, 1.0 * ~_has_spare_sun(scene)))


def burn_least_fuel_and_keep_cool(scene: Scene) -> Floats:
    """The same, but never at a set point from which the hall would overheat."""
    return _supply(scene, _run_jobs(scene, _highest_safe_share(scene) * ~_has_spare_sun(scene)))


def ask_diesel(scene: Scene, actions: Floats, p_mw: Floats) -> None:
    """Ask for at least ``p_mw``, which an engine with a minimum load might round down to none."""
    diesel: Any = scene.grid.sub_resources[DIESEL]
    least_mw = diesel.p_min_norm * diesel.p_dg_max_mw
    scene.ask(actions, [DIESEL], "p_request_mw", np.maximum(p_mw, least_mw) * (p_mw > 1e-6))


def _run_jobs(scene: Scene, setpoint_share: Floats, gpu_share: float = 1) -> Floats:
    actions = scene.idle()
    shares: dict[str, Any] = {"train": gpu_share, "finetune": gpu_share, "setpoint": setpoint_share}
    for request, share in shares.items():
        scene.ask(actions, [SITE], f"{request}_request", share - MIDDLE)
    return actions


def _setpoint_by_price(scene: Scene) -> Floats:
    prices = day_prices(scene.grid.data, scene.grid.delta_t_minutes)
    rows = np.minimum(scene.read("series_row").astype(int), len(prices.third) - 1)
    return np.where(prices.third[rows] < 0, 0.0, 1.0)


def _highest_safe_share(scene: Scene) -> Floats:
    """The set point, as a share of its range, at which the hall settles just under its limit."""
    site: Any = scene.grid.sub_resources[SITE]
    limit = site.t_critical - MARGIN_K
    heat_kw = 1000 * site.air_heat_fraction * scene.read(f"{SITE}/p_it_mw")
    heat_kw = heat_kw + site.h_wall * (scene.read(f"{SITE}/t_outdoor") - limit)
    # While the hall is still cool, its air can take up part of the heat.
    spare_k = limit - scene.read(f"{SITE}/t_zone")
    setpoint = limit - heat_kw / site.ua_cooling + spare_k
    span_k = max(site.t_set_max - site.t_set_min, 1e-9)
    share: Floats = np.clip((setpoint - site.t_set_min) / span_k, 0, 1)
    return share


def _has_spare_sun(scene: Scene) -> Any:
    site: Any = scene.grid.sub_resources[SITE]
    most_cooling_mw = 1e-3 * site.ua_cooling * (scene.read(f"{SITE}/t_zone") - site.t_set_min)
    load_mw = (1 + site.p_aux_frac) * scene.read(f"{SITE}/p_it_mw")
    return scene.read("p_pv_mw") > load_mw + most_cooling_mw / scene.read(f"{SITE}/cop")


def _worst_net_load_mw(scene: Scene, actions: Floats) -> Floats:
    """The most that the coming step is likely to need beyond the sun."""
    load_mw, sun_mw = scene.read("p_load_mw"), scene.read("p_pv_mw")
    most_mw, least_sun_mw = (1 + SURPRISE) * load_mw, (1 - SURPRISE) * sun_mw
    if (minutes := scene.grid.delta_t_minutes) > STEP_MINUTES[0]:
        site: Any = scene.grid.sub_resources[SITE]
        rise, fall = (np.interp(minutes, STEP_MINUTES, shares) for shares in (GPU_RISE, SUN_FALL))
        all_gpus_mw = 1e-6 * site.n_gpus * (site.gpu_active_w - site.gpu_idle_w)
        most_mw = np.maximum(most_mw, load_mw + rise * all_gpus_mw)
        forecast_mw = scene.read("p_pv_mw", scene.try_out(actions[None])[0])
        least_sun_mw = np.clip((1 - SURPRISE) * forecast_mw, (1 - fall) * sun_mw, least_sun_mw)
    return most_mw - least_sun_mw


def _supply(scene: Scene, actions: Floats) -> Floats:
    """Expect the last step again, with room for a worse one.

    The room is the battery's power if it may discharge, and otherwise the surplus that charges it.
    """
    battery: Any = scene.grid.sub_resources[BATTERY]
    diesel: Any = scene.grid.sub_resources[DIESEL]
    load_mw, sun_mw = scene.read("p_load_mw"), scene.read("p_pv_mw")
    worst_mw = _worst_net_load_mw(scene, actions)
    capacity_mwh = battery.capacity_mwh * scene.read(f"{BATTERY}/capacity_scale")
    spare_mwh = (scene.read(f"{BATTERY}/soc") - battery.soc_min) * capacity_mwh
    spare_mwh -= RESERVE_HOURS * battery.power_mw

    charges = (worst_mw < 0) | ((spare_mwh < 0) & (worst_mw <= diesel.p_dg_max_mw))
    beside_battery_mw = np.maximum(
        load_mw - sun_mw - np.maximum(spare_mwh, 0) / scene.model.step_hours,
        worst_mw - scene.read(f"{BATTERY}/p_discharge_max_mw"),
    )
    ask_diesel(scene, actions, np.where(charges, worst_mw, beside_battery_mw))
    scene.ask(actions, [BATTERY], "p_request_mw", np.where(charges, -1, 1) * battery.power_mw)
    return actions
