"""The microgrid's equipment and stress scenarios, as the sections of a scenario config."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from powerzoo._validate import choice, number, positive, refuse, section
from powerzoo.envs.config import keywords
from powerzoo.envs.flatten import FlattenWrapper
from powerzoo.envs.power_env import PowerEnv
from powerzoo.envs.resource import DataCenterEnv, workload
from powerzoo.envs.resource.compiled import checked_profile
from powerzoo.envs.resource.datacenter import CELSIUS

DATACENTER_KEYWORDS = tuple(
    name
    for name in keywords(DataCenterEnv)
    if name not in ("bus_id", "delta_t_minutes", "normalize_actions")
)
_SERVERS = {"gpu_active_w": 580.0, "p_base_mw": 0.4, "p_cool_min_mw": 0.0, "ua_cooling": 70.0}
# For each keyword of the plant: the part that takes it, its name there, and its default.
_EQUIPMENT: dict[str, tuple[str, str, Any]] = {
    "battery_capacity_mwh": ("battery", "capacity_mwh", 2.0),
    "battery_power_mw": ("battery", "power_mw", 0.5),
    "battery_eta_charge": ("battery", "eta_charge", 0.95),
    "battery_eta_discharge": ("battery", "eta_discharge", 0.95),
    "battery_soc_min": ("battery", "soc_min", 0.1),
    "battery_soc_max": ("battery", "soc_max", 0.9),
    "battery_soc_init": ("battery", "initial_soc", 0.5),
    "battery_deg_cost_per_mwh": ("battery", "cycle_cost_per_mwh", 5.0),
    "pv_capacity_mw": ("solar", "capacity_mw", 3.0),
    "solar_profile": ("solar", "cf_array", None),
    "dg_max_mw": ("diesel", "p_dg_max_mw", 1.15),
    "dg_fuel_cost_per_mwh": ("diesel", "fuel_cost_per_mwh", 300.0),
    "dg_emission_factor": ("diesel", "emission_factor", 0.8),
    "dg_p_min_norm": ("diesel", "p_min_norm", 0.0),
    "unserved_cost_per_mwh": ("grid", "unserved_cost_per_mwh", 3000.0),
    "w_cost": ("grid", "w_cost", 1.0),
    "w_carbon": ("grid", "w_carbon", 0.08),
}
_STRESS = {
    "dg_derating_factor": 1.0,
    "sla_tighten_factor": 1.0,
    "ood_scenario": None,
    "workload_source": "synthetic",
    "strict_workload": False,
}
PLANT_KEYWORDS = (*DATACENTER_KEYWORDS, *_EQUIPMENT, *_STRESS)
OOD_SCENARIOS = (
    "workload_swap",
    "workload_shock",
    "renewable_drought",
    "cooling_stress",
    "dg_derating",
    "sla_tighten",
)


def plant_config(settings: Mapping[str, Any], step_minutes: int) -> dict[str, Any]:
    """The ``grid``, ``resources`` and ``reward`` of a microgrid with some ``PLANT_KEYWORDS``."""
    given = _STRESS | section(settings, "the microgrid", PLANT_KEYWORDS)
    site = _SERVERS | {key: given[key] for key in DATACENTER_KEYWORDS if key in given}
    parts: dict[str, dict[str, Any]] = {"datacenter": site | {"normalize_actions": False}}
    for keyword, (part, name, default) in _EQUIPMENT.items():
        parts.setdefault(part, {})[name] = given.get(keyword, default)
    _apply_stress(parts, given, step_minutes)
    grid = parts.pop("grid") | {"type": "island", "delta_t_minutes": step_minutes}
    parts["datacenter"]["name"] = "dc_0"
    return {
        "grid": grid,
        "resources": [{"type": kind, "bus_id": 1, **part} for kind, part in parts.items()],
        "reward": {"type": "island_cost"},
    }


def flatten_plant(env: PowerEnv) -> FlattenWrapper:
    """The solar plant is not controlled: what it has too much is spilled."""
    return FlattenWrapper(env, ["dc_0", "battery_0", "diesel_0"], ["grid", "outlook"])


def _apply_stress(
    parts: dict[str, dict[str, Any]], given: Mapping[str, Any], step_minutes: int
) -> None:
    choice(given["workload_source"], "workload_source (no cloud trace ships)", ["synthetic"])
    refuse(given["strict_workload"], "strict_workload", "workloads are synthetic, or cpu_profile")
    named = given["ood_scenario"]
    scenario = None if named is None else choice(named, "ood_scenario", OOD_SCENARIOS)

    def factor(name: str, value: float) -> float:
        return value if scenario == name else 1.0

    site, solar, diesel = parts["datacenter"], parts["solar"], parts["diesel"]
    solar["capacity_mw"] = positive(solar["capacity_mw"], "pv_capacity_mw")
    solar["capacity_mw"] *= factor("renewable_drought", 0.2)
    solar["cf_array"] = checked_profile(solar["cf_array"], "solar_profile", 0, 1)
    derating = number(given["dg_derating_factor"], "dg_derating_factor", 0, 1)
    diesel["p_dg_max_mw"] = number(diesel["p_dg_max_mw"], "dg_max_mw", 0)
    diesel["p_dg_max_mw"] *= derating * factor("dg_derating", 0.5)

    slack = positive(given["sla_tighten_factor"], "sla_tighten_factor") * factor("sla_tighten", 0.5)
    for key, usual in (("train_cfg", workload.TRAINING), ("finetune_cfg", workload.FINETUNING)):
        jobs = usual.changed(site.get(key), key)
        site[key] = jobs._replace(
            deadline_slack=max(slack * jobs.deadline_slack, 1),
            arrival_interval_hours=jobs.arrival_interval_hours / factor("workload_shock", 1.3),
        )

    inference = checked_profile(site.get("cpu_profile"), "cpu_profile", 0, 1)
    if inference is None:
        inference = workload.daily_wave(0.575, 0.275, step_minutes)
    site["cpu_profile"] = np.roll(inference, 720 // step_minutes * (scenario == "workload_swap"))
    if scenario == "cooling_stress":
        own = checked_profile(site.get("outdoor_temp_profile"), "outdoor_temp_profile", *CELSIUS)
        site["outdoor_temp_profile"] = 8 + (
            workload.usual_weather(step_minutes) if own is None else own
        )
