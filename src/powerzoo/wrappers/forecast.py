"""Appends the coming demand to an env's observation."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from powerzoo._sharing import CheapCopy
from powerzoo._types import Observation
from powerzoo._validate import choice, flag, integer, number
from powerzoo.case.columns import Bus
from powerzoo.envs import GridEnv
from powerzoo.envs.config import MAX_LOOKAHEAD
from powerzoo.envs.engine.attributes import TunablesOfGrid
from powerzoo.wrappers.observation import with_box_observation

_MOST_PEAKS = 10  # the bound of the new entries, in peak demands


class ForecastWrapper(
    CheapCopy,
    TunablesOfGrid,
    gym.ObservationWrapper[Any, Any, Any],
    gym.utils.RecordConstructorArgs,
):
    """Adds the network's demand in each of the next ``horizon`` steps, to every agent's row.

    Past the episode's end the last step's demand is repeated, so no other split is seen.

    Args:
        mode: ``"perfect"`` gives the actual demand, ``"noisy"`` multiplies it by seeded normal
            noise of ``noise_std``, and ``"none"`` gives zeros, as a control of the same shape.
        normalize: give shares of the peak demand instead of MW.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        horizon: int = 6,
        mode: str = "perfect",
        noise_std: float = 0.02,
        normalize: bool = True,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, horizon=horizon, mode=mode, noise_std=noise_std, normalize=normalize
        )
        self.horizon = integer(horizon, "horizon", 1, MAX_LOOKAHEAD)
        self.mode = choice(mode, "mode", ("perfect", "noisy", "none"))
        self.noise_std = number(noise_std, "noise_std", 0, 100)
        env = with_box_observation(env)
        gym.ObservationWrapper.__init__(self, env)
        grid = getattr(env.unwrapped, "grid", env.unwrapped)
        if not isinstance(grid, GridEnv):
            raise TypeError(f"ForecastWrapper needs an env with a grid, got {env}")
        self.grid = grid
        bus_mw = grid.load_factor * grid.case.bus[:, Bus.Pd]
        if not bus_mw.any():
            raise ValueError("this env has no load that follows a series, so nothing to forecast")
        peak_mw = grid.max_load_ratio * np.abs(bus_mw).sum()
        peak = 1.0 if flag(normalize, "normalize") else peak_mw
        # A weight for each load shape, and none for the load ratio in the series' last column.
        n_columns = grid._loads.actual.shape[1]
        self._weights = np.bincount(grid._loads.shape_of_bus, bus_mw, n_columns) * (peak / peak_mw)
        self._bound = np.float32(_MOST_PEAKS * max(peak, 1e-6))
        space: Any = env.observation_space
        self.observation_space = spaces.Box(
            self._appended(space.low, -self._bound), self._appended(space.high, self._bound)
        )

    def get_observation_fields(self) -> tuple[str, ...]:
        inner = self.env.get_wrapper_attr("get_observation_fields")()
        return (*inner, *(f"demand_t+{k}" for k in range(self.horizon)))

    def observation(self, observation: Any) -> Observation:
        if self.mode == "none":
            return self._appended(observation, 0)
        simulator = self.grid._place()[0]
        read, model, loads = simulator.table.item, simulator.model, self.grid._loads
        series = loads.forecast if read(model["use_forecast"]) else loads.actual
        now = int(read(model["series_row"]))
        last = now + int(read(model["steps_left"])) - 1
        shapes = series.take(np.minimum(np.arange(now, now + self.horizon), last), axis=0)
        demand = shapes.dot(self._weights) * read(model["load_scale"])
        if self.mode == "noisy":
            demand *= self.np_random.normal(1, self.noise_std, self.horizon)
        return self._appended(
            observation, np.minimum(np.maximum(demand, -self._bound), self._bound)
        )

    def _appended(self, values: Any, extra: Any) -> Observation:
        *rows, width = values.shape
        joined = np.empty((*rows, width + self.horizon), np.float32)
        joined[..., :width], joined[..., width:] = values, extra
        return joined
