"""The built-in tasks by name, so that their Gymnasium IDs exist before any of them is imported."""

from typing import Any

import gymnasium as gym

BUILTIN_TASKS = {
    "battery_arbitrage": "powerzoo.tasks.battery_arbitrage:BatteryArbitrageTask",
    "dso": "powerzoo.tasks.dso_task:DSOTask",
    "marl_der_arbitrage": "powerzoo.tasks.der_arbitrage:DERArbitrageTask",
    "marl_ders_benchmark": "powerzoo.tasks.ders_benchmark:DERsBenchmarkTask",
    "marl_ev_v2g": "powerzoo.tasks.ev_v2g:EVTask",
    "marl_opf": "powerzoo.tasks.dispatch:OPFTask",
    "marl_uc": "powerzoo.tasks.commitment:UnitCommitmentTask",
    "opf_118": "powerzoo.tasks.dispatch:OPF118Task",
    "opf_118_7d": "powerzoo.tasks.dispatch:OPF118WeekTask",
    "comparison_tso_centralized": "powerzoo.tasks.commitment:CentralizedTSOTask",
    "dc_scheduling": "powerzoo.tasks.datacenter:DCSchedulingTask",
    "dc_microgrid": "powerzoo.tasks.datacenter:DCMicrogridTask",
    "dc_microgrid_safe": "powerzoo.tasks.datacenter:SafeDCMicrogridTask",
    "gencos_bidding": "powerzoo.tasks.gencos:GenCosTask",
    "joint_trans_dist": "powerzoo.tasks.joint:JointTask",
    "joint_trans_dist_7d": "powerzoo.tasks.joint:JointWeekTask",
    "atomic_transmission_grid": "powerzoo.tasks.atomic:AtomicTransmissionTask",
    "atomic_distribution_grid": "powerzoo.tasks.atomic:AtomicDistributionTask",
    "atomic_battery": "powerzoo.tasks.atomic:AtomicBatteryTask",
    "atomic_solar": "powerzoo.tasks.atomic:AtomicSolarTask",
    "atomic_wind": "powerzoo.tasks.atomic:AtomicWindTask",
    "atomic_vehicle": "powerzoo.tasks.atomic:AtomicVehicleTask",
    "atomic_flexload": "powerzoo.tasks.atomic:AtomicFlexLoadTask",
    "atomic_datacenter": "powerzoo.tasks.atomic:AtomicDataCenterTask",
}


def _feeder_with_batteries(difficulty: str) -> dict[str, Any]:
    battery = {"type": "battery", "capacity_mwh": 2, "power_mw": 0.5, "enable_q_control": True}
    return {
        "grid": {"type": "distribution", "difficulty": difficulty},
        "resources": [{**battery, "bus_id": bus_id} for bus_id in (18, 33)],
        "reward": {"type": "network_cost"},
    }


def _units_to_dispatch(difficulty: str) -> dict[str, Any]:
    return {
        "grid": {"type": "transmission", "difficulty": difficulty, "solver_mode": "pf"},
        "reward": {"type": "economic_dispatch", "scale": 1e-4},
    }


# The IDs that are not named after a task, with the arguments of make_task_env.
PRESETS: dict[str, dict[str, Any]] = {
    **{f"DistGrid-{d}": {"name": _feeder_with_batteries(d)} for d in ("easy", "medium", "hard")},
    **{f"TransGrid-{d}": {"name": _units_to_dispatch(d)} for d in ("easy", "medium", "hard")},
    "MARL-OPF": {"name": "marl_opf"},
    "MARL-OPF-7d": {"name": "marl_opf", "max_steps": 336},
    "MARL-OPF-118": {"name": "opf_118"},
    "MARL-DER": {"name": "marl_der_arbitrage"},
    "MARL-DER-7d": {"name": "marl_der_arbitrage", "max_steps": 336},
    "MARL-EV": {"name": "marl_ev_v2g"},
    "MARL-EV-1d": {"name": "marl_ev_v2g", "max_steps": 24},
}


def register_gym_id(name: str) -> None:
    """Make ``PowerZoo/<name>-v0``, a task or a preset, known to ``gym.make`` and ``make_vec``."""
    env_id = f"PowerZoo/{name}-v0"
    if env_id not in gym.registry:
        gym.register(
            env_id,
            entry_point="powerzoo.tasks.make:make_gymnasium_env",
            vector_entry_point="powerzoo.tasks:make_task_vec",
            kwargs=PRESETS.get(name, {"name": name}),
            # The envs make these checks themselves, without the cost of two more wrappers.
            order_enforce=False,
            disable_env_checker=True,
        )
