"""The read-only map that envs and their copies share."""

import operator
import reprlib
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gym_simplegrid._board import Board
from gym_simplegrid.parser import MapLike, MapParser

XY: TypeAlias = tuple[int, int]
Location: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | NDArray[np.integer[Any]]

NOWHERE = -1  # to the kernels: not placed yet, or to be drawn


class GridModel(Board):
    """Walls, coordinates and shortest paths. It never changes, so a copy is the same object.

    A location is a cell's index or its ``(row, col)``.

    >>> GridModel(["00", "10"]).shortest_path(0, (1, 1))
    [3, 1]
    """

    def __init__(self, grid: MapLike) -> None:
        walls = MapParser.parse(grid)
        if walls.all():
            raise ValueError("the map is all walls: it has no free cell")
        super().__init__(walls)
        # An array over bytes cannot be made writable again.
        self._grid = np.frombuffer(walls.tobytes(), np.int8).reshape(walls.shape)

    @property
    def grid(self) -> NDArray[np.int8]:
        """``(nrow, ncol)``, 1 for a wall; read-only."""
        return self._grid.view()

    def to_index(self, row: int, col: int) -> int:
        return int(row) * self.ncol + int(col)

    def to_xy(self, index: SupportsIndex) -> XY:
        return divmod(operator.index(index), self.ncol)

    def get_next_xy(self, row: int, col: int, d_row: int, d_col: int) -> XY:
        """The cell at an offset, whether or not it is on the map."""
        return row + d_row, col + d_col

    def locate(
        self, location: Any, name: str, is_free: Callable[[int, int], bool] | None = None
    ) -> int:
        """The index of a free cell. An error calls the location ``name``."""
        try:
            if isinstance(location, (tuple, list)) or getattr(location, "ndim", 0) > 0:
                row, col = map(operator.index, location)
            else:
                row, col = divmod(operator.index(location), self.ncol)
        except (TypeError, ValueError):
            raise ValueError(
                f"{name} must be an integer index or an (x, y) pair, got {reprlib.repr(location)}"
            ) from None
        if not (0 <= row < self.nrow and 0 <= col < self.ncol):
            raise ValueError(
                f"{name} {reprlib.repr(location)} is outside the {self.nrow} x {self.ncol} map"
            )
        if not (is_free or self.is_free)(row, col):
            raise ValueError(f"{name} is on a wall, at ({row}, {col})")
        return row * self.ncol + col

    def distances(self, goal: Location) -> NDArray[np.intc]:
        """The fewest moves to ``goal`` from each state; -1 on walls and where no path exists."""
        return self.spread(self.locate(goal, "goal"))[0]

    def shortest_path(self, start: Location, goal: Location) -> list[int]:
        """The actions of one shortest path. Raises ValueError if there is none."""
        return self.descend(self.locate(start, "start"), self.locate(goal, "goal"))

    def __repr__(self) -> str:
        return f"<GridModel {self.nrow} x {self.ncol}, {self.n_free:,} free cells>"

    def __deepcopy__(self, memo: dict[int, Any]) -> "GridModel":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._grid,)
