"""Searches on the simulator for when a data center should run which jobs."""

from typing import Any

import numpy as np

from powerzoo._types import Floats
from powerzoo.benchmarks.oracles.future import Future
from powerzoo.benchmarks.rules.datacenter import BATTERY, SITE
from powerzoo.envs import IslandGridEnv
from powerzoo.envs.resource.datacenter import MIDDLE

GENERATIONS, POPULATION = 80, 64
_LONGEST_CHANGE_HOURS = 6
_CLASSES = np.array([[1, 0], [0, 1], [1, 1]], bool)  # training, fine-tuning, or both
OVERSHOOT_PRICE = 1e5


def energy_value(future: Future, rows: Floats) -> float:
    """What a MWh is settled at."""
    grid: Any = future.scene.grid
    if not isinstance(grid, IslandGridEnv):
        return float(future.read("price_day_mean", rows[-1]).item())
    money, carbon_kg = grid.cost_of_one_mwh()
    return grid.w_cost * money + grid.w_carbon * carbon_kg


def search_jobs(future: Future, actions: Floats) -> Floats:
    """Change a class's share for some hours and keep the best, trying other gains again on it."""
    rng, steps = np.random.default_rng(0), np.arange(future.n_steps)
    longest = max(round(_LONGEST_CHANGE_HOURS / future.step_hours), 1)
    value = energy_value(future, future.play(actions))
    is_changed = np.zeros((0, future.n_steps, 1), bool)
    shares, classes = np.zeros((0, 1, 1)), np.zeros((0, 1, 2), bool)
    for _ in range(GENERATIONS):
        count = POPULATION - 1 - len(shares)
        first = rng.integers(1 - longest // 2, future.n_steps, (count, 1))
        last = first + np.ceil(longest * rng.random((count, 1)) ** 2)
        is_changed = np.concatenate([is_changed, ((steps >= first) & (steps < last))[..., None]])
        drawn = np.clip(rng.uniform(-0.5, 1.2, (count, 1, 1)), 0, 1)
        shares = np.concatenate([shares, drawn])
        classes = np.concatenate([classes, _CLASSES[rng.integers(3, size=(count, 1))]])

        plans = np.tile(actions, (POPULATION, 1, 1))
        for k, request in enumerate(("train_request", "finetune_request")):
            changed = plans[1:].copy()
            future.scene.ask(changed, [SITE], request, shares - MIDDLE)
            np.copyto(plans[1:], changed, where=is_changed & classes[..., k : k + 1])
        scores = _score_jobs(future, plans, value)
        actions = plans[scores.argmax()]
        others = np.argsort(-scores[1:], kind="stable")[1 : POPULATION // 4]
        others = others[scores[1:][others] > scores[0]]
        is_changed, shares, classes = is_changed[others], shares[others], classes[others]
    return actions


def _score_jobs(future: Future, plans: Floats, value: float) -> Floats:
    """About what each plan would earn once its cooling and supply have been made to fit."""
    scene, grid = future.scene, future.scene.grid
    is_island = isinstance(grid, IslandGridEnv)
    limited = [name for name in future.budgets if name not in ("overtemp", "power_deficit")]
    costs = dict(zip(future.budgets, future.cost_columns, strict=True))
    names = [f"{SITE}/operating_cost", "p_load_mw", "p_pv_mw"] if is_island else ["reward"]
    columns = np.array([*(costs[name] for name in limited), *(scene.model[n] for n in names)])
    table = np.tile(future.start, (len(plans), 1))
    by_step = np.ascontiguousarray(plans.astype(np.float32).swapaxes(0, 1), float)
    kept = np.empty((future.n_steps, len(plans), len(columns)))
    for step_actions, out in zip(by_step, kept, strict=True):
        scene.advance(table, step_actions)
        table.take(columns, 1, out, "clip")
    sums = kept.sum(axis=0)
    excess = np.maximum(sums[:, : len(limited)] - [future.budgets[name] for name in limited], 0)
    scores: Floats = -OVERSHOOT_PRICE * excess.sum(axis=1)
    if not isinstance(grid, IslandGridEnv):
        scores += sums[:, -1]
        return scores
    battery: Any = grid.sub_resources[BATTERY]
    short_mw = kept[..., -2] - kept[..., -1]
    saved_mwh = np.minimum(
        future.step_hours * np.clip(-short_mw, 0, battery.power_mw).sum(axis=0),
        battery.capacity_mwh * (battery.soc_max - battery.soc_min),
    )
    burnt_mwh = future.step_hours * np.maximum(short_mw, 0).sum(axis=0) - saved_mwh
    owed_mwh = -scene.read(f"{SITE}/stored_gain_mwh", table)[:, 0]
    scores -= grid.w_cost * sums[:, -3] + value * (burnt_mwh + owed_mwh)
    return scores
