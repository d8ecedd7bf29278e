"""Day-ahead forecasts, made by adding errors of a typical size to the actual series."""

import numpy as np

from powerzoo._types import Floats

# The standard deviation of the error, as a share of the actual value.
FORECAST_ERROR = {"load": 0.04, "system_load": 0.03, "solar": 0.20, "wind": 0.25}

# Errors persist for hours, so a policy cannot average them away over its window.
_MINUTES_BETWEEN_DRAWS = 360


def forecast_of(signal: str, actual: Floats, step_minutes: int) -> Floats:
    """The same forecast every time. A day-ahead price is known, so it is its own forecast."""
    if signal not in FORECAST_ERROR:
        return actual
    draw, weight = np.divmod(np.arange(len(actual)) * step_minutes / _MINUTES_BETWEEN_DRAWS, 1)
    draw = draw.astype(np.intp)
    # RandomState's stream never changes between NumPy releases. One weather error is shared by
    # all columns, or it would cancel in their sum.
    noise = np.random.RandomState(list(signal.encode())).standard_normal(draw[-1] + 2)
    error = ((1 - weight) * noise[draw] + weight * noise[draw + 1]) / np.hypot(1 - weight, weight)
    forecast: Floats = actual * np.maximum(1 + FORECAST_ERROR[signal] * error, 0)[:, None]
    return np.minimum(forecast, 1) if signal in ("solar", "wind") else forecast
