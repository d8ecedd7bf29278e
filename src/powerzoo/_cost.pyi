from numpy.typing import ArrayLike

from powerzoo._stage import Stage

TOTAL_FIELDS: tuple[str, ...]

class Blackout(Stage):
    def __init__(
        self, *, converged: int, solved: ArrayLike, demand_mw: int, n_bus: int, p_loss_mw: int
    ) -> None: ...

class CostTotals(Stage):
    def __init__(
        self,
        *,
        device_costs: ArrayLike,
        constraints: ArrayLike,
        selected: ArrayLike,
        weights: ArrayLike,
        converged: int,
        out: int,
    ) -> None: ...
