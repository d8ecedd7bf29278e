"""Observation modes: which features each agent of a multi-agent task sees."""

from collections.abc import Mapping, Sequence
from typing import Any

from powerzoo._validate import choice, choices, integer
from powerzoo.envs.config import MAX_LOOKAHEAD

OBSERVATION_MODES = ("global", "local", "local_plus_forecast", "local_plus_voltage", "ders_local")

FEEDER_FEATURES = ("total_load_norm", "mean_voltage_dev", "grid_stress")
VOLTAGE_FEATURES = ("local_bus_voltage", "feeder_voltage")
MARKET_FEATURES = ("time_of_day", "hour_norm", "price_signal", "is_peak", "is_offpeak")
DERS_LOCAL_FEATURES = (*MARKET_FEATURES, "episode_progress", "local_bus_voltage", "ders_state")


def make_observation_config(
    *,
    mode: str,
    supported_modes: Sequence[str],
    global_features: Sequence[str] = (),
    local_features: Sequence[str] = (),
    forecast_features: Sequence[str] = (),
    forecast_horizon_steps: int = 0,
    mode_features: Mapping[str, Sequence[str]] | None = None,
) -> dict[str, Any]:
    """The ``"observation"`` entry of a task's ``get_agents_config()``.

    A feature is a key of ``powerzoo.tasks.features.FEATURES``, of the task's own ``features``,
    or of the agents' ``obs()``. ``mode_features`` gives a mode's whole list, in place of the usual
    combination of the other three. The result's ``"features"`` are those of ``mode``.

    >>> make_observation_config(
    ...     mode="global",
    ...     supported_modes=["global", "local"],
    ...     global_features=["total_load_norm"],
    ...     local_features=["soc"],
    ... )["features"]
    ('total_load_norm', 'soc')
    """
    supported = choices(supported_modes, "observation mode", OBSERVATION_MODES)
    if not isinstance(mode, str) or mode.strip().casefold() not in supported:
        raise ValueError(
            f"the observation mode {mode!r} is not supported here; use {', '.join(supported)}"
        )
    mode = choice(mode, "observation mode", supported)
    shared, local, ahead = map(_names, (global_features, local_features, forecast_features))
    by_mode = {
        "global": shared + local,
        "local": local,
        "local_plus_forecast": local + ahead,
        "local_plus_voltage": local + VOLTAGE_FEATURES,
        "ders_local": DERS_LOCAL_FEATURES,
    }
    whole_lists = {
        choice(name, "observation mode", supported): _names(features)
        for name, features in (mode_features or {}).items()
    }
    return {
        "mode": mode,
        "supported_modes": supported,
        "global_features": shared,
        "local_features": local,
        "forecast_features": ahead,
        "forecast_horizon_steps": integer(
            forecast_horizon_steps, "forecast_horizon_steps", 0, MAX_LOOKAHEAD
        ),
        "mode_features": whole_lists,
        "features": (by_mode | whole_lists)[mode],
    }


def _names(features: Sequence[str]) -> tuple[str, ...]:
    return (features,) if isinstance(features, str) else tuple(features)
