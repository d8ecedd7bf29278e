"""The parent of the envs that are another face of one grid."""

from typing import Any

from powerzoo.envs.base import BaseEnv
from powerzoo.envs.engine.attributes import (
    ConstraintsOfGrid,
    Fixed,
    OfGrid,
    TunablesByName,
    TunablesOfGrid,
)
from powerzoo.envs.grid import GridEnv
from powerzoo.envs.grid.base import guard_step_and_reset


class GridOwner(ConstraintsOfGrid, TunablesOfGrid, TunablesByName, BaseEnv):
    """Its clock and seed are the grid's, whose step calls its ``reward`` and ``cost`` hooks."""

    grid: GridEnv
    delta_t_minutes: Any = Fixed()
    _np_random: Any = OfGrid()
    _np_random_seed: Any = OfGrid()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        guard_step_and_reset(cls)

    def _own(self, grid: GridEnv) -> None:
        self.grid, grid._owner = grid, self
        grid._discard_model()

    @property
    def time_step(self) -> int:  # type: ignore[override]
        return int(self.grid.time_step)

    @property
    def max_steps(self) -> int:
        return self.grid.max_episode_steps
