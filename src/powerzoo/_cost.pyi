from numpy.typing import ArrayLike

from powerzoo._stage import Stage

PF_FAILURE_COST: float
VIOLATION_FIELDS: tuple[str, ...]
TOTAL_FIELDS: tuple[str, ...]

class Blackout(Stage):
    def __init__(
        self, *, converged: int, solved: ArrayLike, demand_mw: int, n_bus: int, p_loss_mw: int
    ) -> None: ...

class GridLimits(Stage):
    def __init__(
        self,
        *,
        v_min: float,
        v_max: float,
        vm_pu: int,
        n_bus: int,
        ratings_mva: ArrayLike,
        p_mw: ArrayLike,
        q_mvar: ArrayLike,
        rating_scale: int,
        converged: int,
        out: int,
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
