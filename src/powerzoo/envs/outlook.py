"""What an agent may know of the time ahead: day-ahead prices and forecasts with errors."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from powerzoo._series import Lookahead
from powerzoo._validate import MINUTES_PER_DAY
from powerzoo.envs.engine.model import Field, Model

if TYPE_CHECKING:
    from powerzoo.envs.grid import GridEnv

PROGRESS = Field("episode_progress", "episode_progress", low=0, high=1)


def add_price_outlook(model: Model, grid: GridEnv, hours: int) -> list[Field]:
    """The day's mean price, and hour by hour how far the price will lie above it."""
    minutes = grid.delta_t_minutes
    price = grid.data.series("price", minutes)[:, 0]
    day_of_step = np.arange(len(price)) // (MINUTES_PER_DAY // minutes)
    day_mean = (np.bincount(day_of_step, price) / np.bincount(day_of_step))[day_of_step]
    scale = model["price_scale"]
    model.add_stage(Lookahead(day_mean, [0], scale=scale, out=model.add("price_day_mean")))
    if not hours:
        return []
    offsets = sorted({math.floor(hour * 60 / minutes) for hour in range(hours)})
    out = model.add("price_ahead", len(offsets))
    model.add_stage(
        Lookahead(price, offsets, scale=scale, out=out, relative_to=model["price_day_mean"])
    )
    per_level = 1 / (np.abs(day_mean).mean() or 1)
    per_spread = 1 / max(2 * (price - day_mean).std(), 0.01 / per_level)
    return [
        Field("price_day_mean", "price_day_mean", per_level),
        *(
            Field(f"price_t+{offset}", "price_ahead", per_spread, position=k)
            for k, offset in enumerate(offsets)
        ),
    ]


def add_load_outlook(model: Model, grid: GridEnv, steps: int) -> list[Field]:
    """The network's forecast load as a share of its peak, from the coming step on."""
    if not steps:
        return []
    forecast = np.ascontiguousarray(grid._loads.forecast[:, -1])
    out = model.add("load_ahead", steps)
    model.add_stage(Lookahead(forecast, range(steps), scale=model["load_scale"], out=out))
    return [
        Field(f"load_forecast_t+{k}", "load_ahead", 1 / grid.max_load_ratio, position=k)
        for k in range(steps)
    ]
