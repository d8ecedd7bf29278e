import numpy as np
from numpy.typing import NDArray

from gym_simplegrid._board import Board

_Floats = NDArray[np.float64]
_Outcome = tuple[int, float, bool]

def outcomes(board: Board, cell: int, goal: int) -> list[_Outcome] | None: ...
def table_row(
    found: list[_Outcome] | None, fans: list[list[tuple[float, int]]], cell: int
) -> dict[int, list[tuple[float, int, float, bool]]]: ...
def all_outcomes(board: Board, goal: int) -> tuple[NDArray[np.intc], _Floats]: ...
def sweep(
    order: NDArray[np.intc],
    next_cells: NDArray[np.intc],
    rewards: _Floats,
    chances: _Floats,
    policy: _Floats | None,
    gamma: float,
    values: _Floats,
    q_values: _Floats,
) -> float: ...
