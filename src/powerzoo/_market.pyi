import numpy as np
from numpy.typing import ArrayLike, NDArray

from powerzoo._stage import Stage

LEDGER_FIELDS: tuple[str, ...]

class Offers(Stage):
    def __init__(self, costs: ArrayLike, markup_std: float, first: int) -> None: ...

class Payments(Stage):
    def __init__(
        self,
        *,
        segments: NDArray[np.void],
        fixed_cost: ArrayLike,
        unit_bus: ArrayLike,
        shunt_mw: ArrayLike,
        line_ends: ArrayLike,
        step_hours: float,
        n_history: int,
        lmp: int,
        served_mw: int,
        power_mw: int,
        p_from_mw: int,
        out: int,
    ) -> None: ...
