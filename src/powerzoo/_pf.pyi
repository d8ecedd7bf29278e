import numpy as np
from numpy.typing import ArrayLike, NDArray

from powerzoo._stage import Stage
from powerzoo._types import Floats

SUMMARY_FIELDS: tuple[str, ...]
NODE: np.dtype[np.void]
LINE_END: np.dtype[np.void]

class Sweep:
    result_width: int
    def __init__(
        self,
        nodes: NDArray[np.void],
        w_gain: ArrayLike,
        line_ends: NDArray[np.void],
        open_lines: ArrayLike,
    ) -> None: ...
    def solve(
        self,
        p_mw: Floats,
        q_mvar: Floats,
        v_slack_pu: float,
        resistance_scale: float,
        tol: float,
        max_iter: int,
        results: Floats,
        start: int,
        stop: int,
    ) -> int: ...
    def angles_rad(self, results: Floats, resistance_scale: float) -> Floats: ...

class FeederFlow(Stage):
    def __init__(
        self,
        feeder: Sweep,
        *,
        p_mw: int,
        q_mvar: int,
        v_slack_pu: int,
        resistance_scale: int,
        result: int,
        tol: float,
        max_iter: int,
    ) -> None: ...
