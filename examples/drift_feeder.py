"""A battery fades and load grows on a feeder. Does it help a planner to be told?

Each morning the same planner schedules the day on ``get_planning_env()``. When it is told of the
changes, that env has today's load and capacity; when it is not, those of the first day.

    python examples/drift_feeder.py [--days 120] [--plot drift_feeder.png]
"""

import argparse
from copy import deepcopy

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

from ns_gym.schedulers import ContinuousScheduler
from ns_gym.update_functions import IncrementUpdate
from ns_gym.wrappers import NSPowerWrapper

STEPS_A_DAY = 48
TOTAL_CHANGE = {"load_scale": 0.4, "battery_capacity_scale": -0.4}
POWERS = np.linspace(-1, 1, 11)  # shares of the battery's rating; positive discharges
LOAD_MARGIN = 1.15  # for the errors of the forecast
EUR_PER_PU = 10_000  # what the planner would pay to avoid a voltage violation


def make_env(days, told):
    drift = {
        name: IncrementUpdate(ContinuousScheduler(), change / (days * STEPS_A_DAY))
        for name, change in TOTAL_CHANGE.items()
    }
    base = gym.make("powerzoo:PowerZoo/battery_arbitrage-v0", split="test")
    return NSPowerWrapper(base, drift, told, told, persistent_params=True)


def battery_of(env):
    return next(iter(env.unwrapped.resources.values()))


def try_power(model, power):
    """The gain in EUR, the change in charge and the price of one step from half full."""
    trial = deepcopy(model)
    battery = battery_of(trial)
    battery.soc = 0.5
    info = trial.step([power])[4]
    sales = info["price"] * battery.current_p_mw * battery.step_hours
    return sales - EUR_PER_PU * info["cost"], battery.soc - 0.5, info["price"]


def plan_day(model):
    """A policy from the step and the charge to a power, by dynamic programming on the model."""
    model.unwrapped.grid.load_scale *= LOAD_MARGIN
    trials = []
    for _ in range(STEPS_A_DAY):
        trials.append([try_power(model, power) for power in POWERS])
        model.step([0.0])
    gains, moves, prices = np.moveaxis(trials, 2, 0)

    battery = battery_of(model)
    levels = np.linspace(battery.soc_min, battery.soc_max, 81)
    # What is left at midnight is settled at the day's mean price.
    values = {STEPS_A_DAY: levels * battery.capacity_mwh * battery.capacity_scale * prices.mean()}

    def returns(step, soc):
        reached = np.add.outer(soc, moves[step])
        return gains[step] + np.interp(reached, levels, values[step + 1], -np.inf, -np.inf)

    for step in reversed(range(STEPS_A_DAY)):
        values[step] = returns(step, levels).max(axis=1)
    return lambda step, soc: POWERS[returns(step, soc).argmax()]


def run(days, told):
    """For each day: the profit in EUR, the voltage violation in pu, and the two scales."""
    env, rows = make_env(days, told), []
    for day in range(days):
        env.reset(seed=day)
        policy, profit, violation = plan_day(env.get_planning_env()), 0.0, 0.0
        for step in range(STEPS_A_DAY):
            _, reward, _, _, info = env.step([policy(step, battery_of(env).soc)])
            profit, violation = profit + reward, violation + info["cost"]
        rows.append((profit, violation, *env.current_params.values()))
    return np.array(rows)


def plot(runs, path):
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    scales, violations, profits = figure.subplots(1, 3)
    scales.plot(runs["told"][:, 2], color="0.2", label="load")
    scales.plot(runs["told"][:, 3], color="0.2", linestyle="--", label="battery capacity")
    for label, rows in runs.items():
        violations.plot(rows[:, 1].cumsum(), label=label)
        profits.plot(rows[:, 0].cumsum(), label=label)
    titles = "Relative to the first day", "Voltage violation so far (pu)", "Profit so far (EUR)"
    for axes, title in zip((scales, violations, profits), titles, strict=True):
        axes.set(title=title, xlabel="Day")
        axes.legend(frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--days", type=int, default=120)
    parser.add_argument("--plot", default="drift_feeder.png")
    options = parser.parse_args(argv)
    if options.days < 1:
        parser.error("--days must be at least 1")
    runs = {"told": run(options.days, True), "not told": run(options.days, False)}
    for label, rows in runs.items():
        profit, violation = rows[:, :2].sum(axis=0)
        print(f"{label:>8}: profit {profit:,.0f} EUR, voltage violation {violation:.2f} pu")
    plot(runs, options.plot)
    print(f"wrote {options.plot}")


if __name__ == "__main__":
    main()
