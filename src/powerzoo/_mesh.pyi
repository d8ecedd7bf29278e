import numpy as np
from numpy.typing import NDArray

from powerzoo._flow import Solver

NODE: np.dtype[np.void]
LINE: np.dtype[np.void]

class MeshSolver(Solver):
    def __init__(
        self,
        nodes: NDArray[np.void],
        lines: NDArray[np.void],
        links: NDArray[np.int32],
        updates: NDArray[np.int32],
        n_free: int,
        n_live: int,
        n_line: int,
        base_mva: float,
    ) -> None: ...
