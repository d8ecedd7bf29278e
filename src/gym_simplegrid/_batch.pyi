from typing import Any

import numpy as np
from numpy.typing import NDArray

from gym_simplegrid._board import Board

_Mask = NDArray[np.bool_]
_Cells = NDArray[np.intc]

class Batch:
    def __init__(
        self,
        board: Board,
        n: int,
        start: int,
        goal: int,
        time_limit: int,
        max_steps: int,
        next_step: bool,
        same_step: bool,
    ) -> None: ...
    def step(
        self, actions: object
    ) -> tuple[NDArray[np.int64], NDArray[np.float64], _Mask, _Mask, dict[str, Any]]: ...
    def first_unreachable(self, mask: _Mask, starts: _Cells, goals: _Cells) -> int: ...
    def reset(
        self, mask: _Mask, starts: _Cells, goals: _Cells
    ) -> tuple[NDArray[np.int64], dict[str, Any]]: ...
    def seed(self, mask: _Mask, highs: NDArray[np.uint64], lows: NDArray[np.uint64]) -> None: ...
    def set_slips(self, slips: float | NDArray[np.float64]) -> None: ...
    def positions(self) -> list[NDArray[np.int64]]: ...
