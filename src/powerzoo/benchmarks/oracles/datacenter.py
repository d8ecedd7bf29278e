"""The oracle of the data center tasks. It proves no bound.

Which jobs run when is searched for on the simulator. Given their heat and power, the cooling, and
on an island the battery and the diesel, are the optimum of a linear program.
"""

import math
from typing import Any

import numpy as np

from powerzoo._types import Floats, Indices
from powerzoo.benchmarks.oracles.budgets import Budgets
from powerzoo.benchmarks.oracles.future import Future, Plan
from powerzoo.benchmarks.oracles.jobs import OVERSHOOT_PRICE, energy_value, search_jobs
from powerzoo.benchmarks.oracles.least_load import refute_at_least_load
from powerzoo.benchmarks.oracles.program import LinearProgram, Total
from powerzoo.benchmarks.rules.datacenter import BATTERY, DIESEL, SITE, ask_diesel
from powerzoo.envs import IslandGridEnv
from powerzoo.envs.resource.datacenter import MIDDLE

_SPARE = 0.01  # of a budget, for float32 actions


def plan_datacenter(future: Future) -> Plan:
    eager = future.idle()
    for request in ("train_request", "finetune_request"):
        future.scene.ask(eager, [SITE], request, 1 - MIDDLE)
    plans = _operate(future, eager)
    if future.merit(rows := future.play(plans[-1]))[0]:
        refute_at_least_load(future, rows)
    searched = search_jobs(future, plans[-1])
    plans += [searched, *_operate(future, searched)]
    return Plan(max(plans, key=lambda actions: future.merit(future.play(actions))))


def _operate(future: Future, actions: Floats) -> list[Floats]:
    """Plans with these jobs. Each cools less than the one before where that hurt the network."""
    rows, plans = future.play(actions), list[Floats]()
    is_weak = np.zeros(future.n_steps, bool)
    for _ in range(4):
        plans.append(_Operation(future, rows, is_weak).solve(actions))
        after = future.play(plans[-1])
        if isinstance(future.scene.grid, IslandGridEnv):
            return [_top_up_diesel(future, plans[-1], after)]
        is_hurt = future.read("cost_voltage_violation", after)[:, 0] > 0
        if not future.merit(after)[0] or not (is_hurt & ~is_weak).any():
            break
        is_weak |= is_hurt
    return plans


def _top_up_diesel(future: Future, actions: Floats, rows: Floats) -> Floats:
    """Cover what the program did not foresee."""
    p_mw = future.read(f"{DIESEL}/p_mw", rows) + future.read("power_deficit_mw", rows)
    ask_diesel(future.scene, actions, p_mw)
    return actions


class _Operation:
    """The linear program for the jobs that ``rows`` ran. In weak steps, cooling comes dear."""

    def __init__(self, future: Future, rows: Floats, is_weak: Any) -> None:
        self._future, self._rows = future, rows
        grid: Any = future.scene.grid
        self._grid, self._site = grid, grid.sub_resources[SITE]
        self._value = energy_value(future, rows)
        self._program = LinearProgram()
        spendable = {name: (1 - _SPARE) * budget for name, budget in future.budgets.items()}
        self._budgets = Budgets(self._program, spendable, OVERSHOOT_PRICE)
        self._is_island = isinstance(self._grid, IslandGridEnv)
        price = 0.0 if self._is_island else np.maximum(self._series("price"), 0) + 1e4 * is_weak
        self._cool_mw = self._program.variables(
            future.n_steps, self._site.p_cool_min_mw, gain=-price * future.step_hours
        )
        self._setpoint = self._add_zone()
        if self._is_island:
            self._add_supply()

    def solve(self, jobs: Floats) -> Floats:
        x, actions, site, scene = self._program.solve(), jobs.copy(), self._site, self._future.scene
        share = (x[self._setpoint] - site.t_set_min) / max(site.t_set_max - site.t_set_min, 1e-9)
        scene.ask(actions, [SITE], "setpoint_request", share[:, None] - MIDDLE)
        if self._is_island:
            p_mw = x[self._discharge_mw] - x[self._charge_mw]
            scene.ask(actions, [BATTERY], "p_request_mw", p_mw[:, None])
            ask_diesel(scene, actions, x[self._diesel_mw, None])
        return actions

    def _series(self, name: str) -> Floats:
        return self._future.read(name, self._rows)[:, 0]

    def _levels(self, start: float, low: float, high: float, last_gain: float) -> Indices:
        """A store's level before each step and after the last, which is settled."""
        count = self._future.n_steps + 1
        levels = self._program.variables(
            count, low, high, last_gain * np.eye(1, count, count - 1)[0]
        )
        self._program.limit(levels[:1], start, start)
        return levels

    def _add_zone(self) -> Indices:
        """The zone is linear while it stays above the set point, so it is kept there."""
        program, site = self._program, self._site
        n, hours = self._future.n_steps, self._future.step_hours
        setpoint = program.variables(n, site.t_set_min, site.t_set_max)
        kept_mwh_per_k = 1e-3 * site.c_thermal / site.cop_ref
        zone = self._levels(site.t_initial, -np.inf, np.inf, -self._value * kept_mwh_per_k)
        before, after = zone[:-1], zone[1:]
        conductance = site.ua_cooling + site.h_wall
        approach = -math.expm1(-conductance * hours / site.c_thermal)
        heat_kw = 1000 * site.air_heat_fraction * self._series(f"{SITE}/p_it_mw")
        heat_kw += site.h_wall * self._series(f"{SITE}/t_outdoor")
        program.equate(
            (1, after),
            (approach - 1, before),
            (-approach * site.ua_cooling / conductance, setpoint),
            to=approach * heat_kw / conductance,
        )
        storing_kw = site.c_thermal / hours
        program.constrain(
            (1000 * self._series(f"{SITE}/cop") * conductance / site.ua_cooling, self._cool_mw),
            (storing_kw, after),
            (-storing_kw, before),
            (site.h_wall, setpoint),
            low=heat_kw,
        )
        below = program.variables(n, gain=-OVERSHOOT_PRICE)
        for level in (before, after):
            program.constrain((1, level), (-1, setpoint), (1, below), low=0)
        too_hot = program.variables(n)
        program.constrain((1, after), (-1, too_hot), high=site.t_critical)
        self._budgets.spend("overtemp", Total(hours, too_hot))
        return setpoint

    def _add_supply(self) -> None:
        program, grid = self._program, self._grid
        n, hours = self._future.n_steps, self._future.step_hours
        battery, diesel = grid.sub_resources[BATTERY], grid.sub_resources[DIESEL]
        eta_in, eta_out, scale, soc = (
            self._future.read(f"{BATTERY}/{name}").item()
            for name in ("eta_charge", "eta_discharge", "capacity_scale", "soc")
        )
        wear = -grid.w_cost * battery.cycle_cost_per_mwh * hours
        self._charge_mw, self._discharge_mw = program.variables((2, n), 0, battery.power_mw, wear)
        self._diesel_mw = program.variables(n, 0, diesel.p_dg_max_mw, -self._value * hours)
        deficit_mw = program.variables(n, gain=-grid.w_cost * grid.unserved_cost_per_mwh * hours)
        bounds = battery.capacity_mwh * scale * np.array([soc, battery.soc_min, battery.soc_max])
        stored = self._levels(bounds[0], bounds[1], bounds[2], self._value * eta_out)
        program.equate(
            (1, stored[1:]),
            (-1, stored[:-1]),
            (-eta_in * hours, self._charge_mw),
            (hours / eta_out, self._discharge_mw),
        )
        other_mw = self._series("p_load_mw") - self._series(f"{SITE}/p_cool_mw")
        program.constrain(
            *((1, supply) for supply in (self._diesel_mw, self._discharge_mw, deficit_mw)),
            *((-1, demand) for demand in (self._charge_mw, self._cool_mw)),
            low=other_mw - self._series("p_pv_mw"),
        )
        self._budgets.spend("power_deficit", Total(hours, deficit_mw))
