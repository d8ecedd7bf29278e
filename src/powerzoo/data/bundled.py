"""The bundled year, 2016. Its sources and licences are in docs/data.md."""

from datetime import date, timedelta
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from powerzoo._types import Floats
from powerzoo.data.profiles import Profiles
from powerzoo.data.splits import interleaved_weeks

YEAR_FILE = Path(__file__).with_name("year_2016.npz")
FULL_SCALE = 10_000  # the stored integer at a column's yearly peak

_START = "2016-01-01"


class _BundledProfiles(Profiles):
    def __reduce__(self) -> tuple[Any, ...]:
        return bundled_profiles, ()


@cache
def bundled_profiles() -> Profiles:
    """Quarter-hourly load, solar and wind as shares of their peaks, and price in EUR/MWh."""
    with np.load(YEAR_FILE) as stored:
        signals: dict[str, Any] = {
            signal: dict(zip(stored[f"{signal}_columns"], stored[signal] / FULL_SCALE, strict=True))
            for signal in ("load", "system_load", "solar", "wind")
        }
        signals["price"] = np.repeat(stored["price_cents"] / 100, 4)
    return _BundledProfiles(_START, 15, split_dates=interleaved_weeks(_START), **signals)


def bundled_signal(signal: str, start: date, n_days: int, step_minutes: int) -> dict[str, Floats]:
    """A signal's columns for any days, each from the nearest date with its day of the week."""
    year = bundled_profiles()
    n_year_days = (year.end - year.start).days + 1
    rows = []
    for day in (start + timedelta(k) for k in range(n_days)):
        same_date = day.replace(year=year.start.year)  # a leap year, so it has every date
        row = (same_date - year.start).days + (day.weekday() - same_date.weekday() + 3) % 7 - 3
        rows.append(row + 7 * (row < 0) - 7 * (row >= n_year_days))
    names = year.columns[signal]
    by_day = year.series(signal, step_minutes).reshape(n_year_days, -1, len(names))
    return dict(zip(names, by_day[rows].reshape(-1, len(names)).T, strict=True))
