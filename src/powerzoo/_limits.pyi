from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from powerzoo._stage import Stage
from powerzoo._types import Floats

PF_FAILURE_COST: float
LINE: np.dtype[np.void]
VIOLATION_FIELDS: tuple[str, ...]

def worse_ends_mva(
    lines: NDArray[np.void], vm_pu: Floats, p_mw: Floats, q_mvar: Floats, resistance_scale: float
) -> Floats: ...

class FlowReader(Stage):
    def __init__(
        self,
        *,
        lines: NDArray[np.void],
        n_bus: int,
        vm_pu: int,
        p_mw: int,
        q_mvar: int | None,
        resistance_scale: int,
        rating_scale: int,
    ) -> None: ...

class GridLimits(FlowReader):
    def __init__(
        self,
        *,
        v_min: ArrayLike,
        v_max: ArrayLike,
        rated: ArrayLike,
        ratings_mva: ArrayLike,
        converged: int,
        out: int,
        **flow: Any,
    ) -> None: ...

class LineLoading(FlowReader):
    def __init__(self, *, ratings_mva: ArrayLike, out: int, **flow: Any) -> None: ...
