"""Random scenarios as users compose them: any grid, any mix of devices, any reward."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from devices import Heater, watched
from gymnasium import spaces
from networks import random_feeder

from powerzoo.case import Case
from powerzoo.case.columns import Branch, Bus, BusType, Gen
from powerzoo.data import Profiles
from powerzoo.envs import (
    BatteryEnv,
    DataCenterEnv,
    DieselResource,
    FlexLoad,
    ResourceEnv,
    SolarEnv,
    VehicleEnv,
    WindEnv,
)

ON_ANY_GRID = (
    *("zero", "safety_only", "network_loss", "voltage_control", "renewable_penetration"),
    *("network_cost", "battery_arbitrage", "ev_arbitrage", "dc_scheduling"),
)
DISPATCH = ("economic_dispatch", "unit_commitment")
OWN_REWARDS = {
    "distribution": (),
    "island": ("island_cost",),
    "transmission": DISPATCH,
    "market": (*DISPATCH, "battery_lmp_arbitrage", "market_profit"),
    "joint": (*DISPATCH, "joint"),
}


class HandBattery(BatteryEnv):
    """It has physics of its own, and never calls the kernel."""

    def step(self, action=None):
        p_mw = 0.0 if action is None else float(action[0]) * self.power_mw
        per_mw = self.step_hours / self.capacity_mwh
        per_mw *= 1 / self.eta_discharge if p_mw > 0 else self.eta_charge
        soc = np.clip(self.soc - p_mw * per_mw, self.soc_min, self.soc_max)
        self.current_p_mw, self.soc = (self.soc - soc) / per_mw, soc


class Tank(ResourceEnv):
    """A lossless store that keeps its own books."""

    def __init__(self, rating_mw):
        super().__init__()
        self.rating_mw, self.action_space = rating_mw, spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.gain_mwh = 0.0
        return super().reset(seed=seed)

    def step(self, action):
        self.current_p_mw = 0.0 if action is None else float(action[0]) * self.rating_mw
        self.gain_mwh -= self.current_p_mw * self.step_hours

    def status(self):
        return super().status() | {"stored_gain_mwh": self.gain_mwh}


class Turbine(Tank):
    def step(self, action):
        self.current_p_mw = 0.0 if action is None else abs(float(action[0])) * self.rating_mw

    def status(self):
        return {"operating_cost": 20 * self.current_p_mw * self.step_hours}


class Scenario(NamedTuple):
    """``load_scales`` has one for each step; some are large enough to collapse a network."""

    config: dict
    load_scales: np.ndarray
    action_seed: int


def random_scenario(seed):
    rng = np.random.default_rng(seed)
    kind = str(rng.choice(list(OWN_REWARDS)))
    minutes, n_steps = int(rng.choice([5, 10, 15, 20, 30, 45, 60])), int(rng.integers(2, 8))
    rows = 1440 // minutes
    series = {name: rng.uniform(0.1, 1, rows) for name in ("load", "system_load", "solar", "wind")}
    data = Profiles("2030-01-01", minutes, price=rng.uniform(-40, 100, rows), **series)
    grid = {"type": kind, "delta_t_minutes": minutes, "data": data} | _grid(kind, rng)
    case = grid.get("case")
    size_mw = 2.0 if case is None else case.bus[:, Bus.Pd].clip(0).sum()
    bus_ids = [1] if case is None else case.bus_ids
    rewards = OWN_REWARDS[kind] if OWN_REWARDS[kind] and rng.random() < 0.4 else ON_ANY_GRID
    config = {
        "grid": grid,
        "resources": [
            _device(rng, size_mw * rng.choice([0.1, 0.5, 3]))
            | {"bus_id": int(rng.choice(bus_ids)), "name": f"device_{k}"}
            for k in range(rng.integers(1, 7))
        ],
        "reward": {"type": str(rng.choice(rewards)), "scale": float(rng.choice([1, 0.5]))},
        "episode": {"max_steps": n_steps},
    }
    scales = rng.choice([1, 0.02, 2, 60], n_steps, p=[0.6, 0.15, 0.15, 0.1])
    return Scenario(config, scales, int(rng.integers(2**31)))


def extreme_actions(space, seed):
    """Each entry is at a bound, beyond it or in between, and a key is at times left out."""
    rng = np.random.default_rng(seed)
    while True:
        action = {}
        for name, box in sorted(space.items()):
            shares = rng.choice([0, 1, -5, 5, rng.random(), rng.random()], box.shape)
            if rng.random() < (0.5 if name == "unit_power_mw" else 0.9):
                action[name] = box.low + shares * (box.high - box.low)
        yield action


def _grid(kind, rng):
    if kind == "island":
        return {"load_mw": float(rng.choice([0, 0.5, 2]))}
    if kind in ("distribution", "joint"):
        grid = {"case": _feeder(rng), "tol": 1e-10, "max_iter": 2000}
        if kind == "joint":
            upstream = _units(rng, ("pf", "opf")) | {"case": _mesh(rng, 10)}
            grid |= {"transmission": upstream, "feeder_bus_id": upstream["case"].bus_ids[-1]}
        return grid | ({"v_min": 0.97} if rng.random() < 0.3 else {})
    grid = {"case": _mesh(rng, 100)}
    if kind == "market":
        bids = {"n_segments": 2, "max_markup": 1.0} if rng.random() < 0.5 else {}
        return grid | bids | {"max_load_ratio": float(rng.choice([0.3, 0.9]))}
    grid |= _units(rng, ("pf", "opf")) | {"unit_commitment": bool(rng.random() < 0.5)}
    return grid | ({"physics": "ac", "solver_mode": "pf"} if rng.random() < 0.4 else {})


def _units(rng, modes):
    settings = {"solver_mode": str(rng.choice(modes)), "max_load_ratio": rng.choice([0.3, 0.9])}
    if settings["solver_mode"] == "pf" and rng.random() < 0.5:
        settings["action_mode"] = "score"
    if rng.random() < 0.3:
        settings["units"] = {"ramp_mw_per_hour": 30, "startup_cost": 7, "no_load_cost": 3}
    return settings


def _with_limits(case, rng, usual_mva):
    bus, branch = case.bus.copy(), case.branch.copy()
    bus[:, Bus.Vmin], bus[:, Bus.Vmax] = rng.uniform([0.9, 1.01], [0.99, 1.1], (case.n_bus, 2)).T
    is_rated = rng.random(case.n_line) < 0.7
    branch[:, Branch.rateA] = is_rated * usual_mva * rng.uniform(0.1, 1.2, case.n_line)
    return replace(case, bus=bus, branch=branch)


def _feeder(rng):
    case = random_feeder(int(rng.integers(3, 10)), rng.integers(2**31), plain=rng.random() < 0.3)
    return _with_limits(case, rng, 5)


def _mesh(rng, size_mw):
    """A ring with a chord, and units of different costs at its first buses."""
    n_bus, n_units = int(rng.integers(4, 7)), int(rng.integers(2, 5))
    bus = np.tile([0.0, BusType.PQ, 0, 0, 0, 0, 1, 1, 0, 110, 1, 1.1, 0.9], (n_bus, 1))
    bus[:, Bus.id], bus[:3, Bus.type] = np.arange(1, n_bus + 1), [BusType.SLACK, *[BusType.PV] * 2]
    bus[1:, Bus.Pd] = size_mw * rng.uniform(0.05, 0.4, n_bus - 1)
    bus[:, Bus.Qd] = 0.3 * bus[:, Bus.Pd]
    gen = np.tile([0.0, 0, 0, 999, -999, 1, 100, 1, 0, 0], (n_units, 1))
    gen[:, Gen.bus_id] = [1, 2, 3, 2][:n_units]
    gen[:, Gen.Vg] = rng.uniform(0.99, 1.04, 4)[gen[:, Gen.bus_id].astype(int)]
    gen[:, Gen.p_max] = size_mw * rng.uniform(0.2, 0.7, n_units)
    gen[:, Gen.p_min] = gen[:, Gen.p_max] * rng.choice([0, 0.3], n_units)
    gencost = np.tile([2.0, 0, 0, 3, 0, 0, 0], (n_units, 1))
    gencost[:, 4:] = rng.uniform([0, 10, 0], [0.05, 60, 5], (n_units, 3))
    ends = [*zip(range(1, n_bus + 1), [*range(2, n_bus + 1), 1], strict=True), (3, 1)]
    branch = np.zeros((len(ends), len(Branch)))
    branch[:, :2], branch[:, Branch.status] = ends, 1
    branch[:, 2:5] = rng.uniform([0.005, 0.03, 0], [0.03, 0.15, 0.08], (len(ends), 3))
    branch[-1, Branch.ratio] = rng.choice([0, 0.97])
    return _with_limits(Case("mesh", size_mw, bus, gen, branch, gencost), rng, size_mw)


def _device(rng, mw):
    soc = float(rng.choice([0.1, 0.5, 0.9]))
    cell = {"capacity_mwh": 2 * mw, "power_mw": mw, "initial_soc": soc}
    trip = {"departure": rng.uniform(0, 1), "arrival": rng.uniform(1.1, 3), "energy_kWh": 300 * mw}
    plant = {"capacity_mw": mw, "curtailment_penalty_per_mwh": 2, "enable_q_control": soc < 0.5}
    choices = [
        (BatteryEnv, cell | {"cycle_cost_per_mwh": 3, "enable_q_control": soc > 0.5}),
        (HandBattery, cell),
        (
            VehicleEnv,
            {"E_max_kWh": 2000 * mw, "soc_init": soc, "commute_schedule": [trip]}
            | {"p_charge_max_kW": 1000 * mw, "p_discharge_max_kW": 400 * mw},
        ),
        (SolarEnv, plant),
        (WindEnv, plant),
        (FlexLoad, {"curtail_cap_mw": mw, "shift_cap_mw": mw, "baseline_mw": 1.5 * mw}),
        (DieselResource, {"p_dg_max_mw": mw, "p_min_norm": 0.3}),
        (DataCenterEnv, {"p_base_mw": mw / 2, "ua_cooling": 200 * mw, "c_thermal": 500 * mw}),
        *((kind, {"rating_mw": mw}) for kind in (Heater, Tank, Turbine)),
    ]
    kind, settings = choices[rng.integers(len(choices))]
    return {"type": watched(kind) if rng.random() < 0.3 else kind, **settings}
