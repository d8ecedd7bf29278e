import numpy as np
from numpy.typing import ArrayLike, NDArray

from powerzoo._flow import Solver
from powerzoo._types import Floats

NODE: np.dtype[np.void]
LINE_END: np.dtype[np.void]

class Sweep(Solver):
    def __init__(
        self,
        nodes: NDArray[np.void],
        w_gain: ArrayLike,
        line_ends: NDArray[np.void],
        open_lines: ArrayLike,
    ) -> None: ...
    def angles_rad(self, results: Floats, resistance_scale: float) -> Floats: ...
