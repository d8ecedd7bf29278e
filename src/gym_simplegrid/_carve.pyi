import numpy as np
from numpy.typing import NDArray

from gym_simplegrid._board import Board

def carve(board: Board, n_walls: int, rng: np.random.Generator) -> NDArray[np.uint8]: ...
