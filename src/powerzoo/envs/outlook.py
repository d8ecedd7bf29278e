"""What an agent may know of the time ahead: day-ahead prices and forecasts with errors."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from powerzoo._series import Lookahead
from powerzoo._types import Floats
from powerzoo._validate import MINUTES_PER_DAY
from powerzoo.data import Profiles
from powerzoo.envs.engine.model import Field, Model

if TYPE_CHECKING:
    from powerzoo.envs.grid import GridEnv

PROGRESS = Field("episode_progress", "episode_progress", low=0, high=1)


class DayPrices(NamedTuple):
    """Each step's day-ahead price, and how it compares with the rest of its day."""

    price: Floats
    day_mean: Floats
    above_mean: Floats
    third: Floats  # 1 in the day's dearest third, -1 in its cheapest, otherwise 0
    usual_level: float
    usual_spread: float


@lru_cache(maxsize=8)
def day_prices(data: Profiles, step_minutes: int) -> DayPrices:
    price = data.series("price", step_minutes)[:, 0]
    per_day = MINUTES_PER_DAY // step_minutes
    day_of_step = np.arange(len(price)) // per_day
    day_mean = (np.bincount(day_of_step, price) / np.bincount(day_of_step))[day_of_step]
    by_day = np.pad(price, (0, -len(price) % per_day), "edge").reshape(-1, per_day)
    cheap, dear = np.quantile(by_day, [1 / 3, 2 / 3], axis=1)[:, day_of_step]
    level = float(np.abs(day_mean).mean() or 1)
    spread = float(max(2 * (price - day_mean).std(), 0.01 * level))
    third = 1.0 * (price > dear) - (price < cheap)
    return DayPrices(price, day_mean, price - day_mean, third, level, spread)


def add_price_outlook(model: Model, grid: GridEnv, hours: int) -> list[Field]:
    """The day's mean price, and hour by hour how far the price will lie above it."""
    minutes = grid.delta_t_minutes
    price, day_mean, _, _, usual_level, usual_spread = day_prices(grid.data, minutes)
    scale = model["price_scale"]
    model.add_stage(Lookahead(day_mean, [0], scale=scale, out=model.add("price_day_mean")))
    if not hours:
        return []
    offsets = sorted({math.floor(hour * 60 / minutes) for hour in range(hours)})
    out = model.add("price_ahead", len(offsets))
    model.on_demand["price_ahead"] = Lookahead(
        price, offsets, scale=scale, out=out, relative_to=model["price_day_mean"]
    )
    return [
        Field("price_day_mean", "price_day_mean", 1 / usual_level),
        *(
            Field(f"price_t+{offset}", "price_ahead", 1 / usual_spread, position=k)
            for k, offset in enumerate(offsets)
        ),
    ]


def add_load_outlook(model: Model, grid: GridEnv, steps: int) -> list[Field]:
    """The network's forecast load as a share of its peak, from the coming step on."""
    if not steps:
        return []
    forecast = np.ascontiguousarray(grid._loads.forecast[:, -1])
    out = model.add("load_ahead", steps)
    scale = model["load_scale"]
    model.on_demand["load_ahead"] = Lookahead(forecast, range(steps), scale=scale, out=out)
    return [
        Field(f"load_forecast_t+{k}", "load_ahead", 1 / grid.max_load_ratio, position=k)
        for k in range(steps)
    ]
