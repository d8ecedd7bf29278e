from powerzoo._stage import Stage
from powerzoo._types import Floats

SUMMARY_FIELDS: tuple[str, ...]

class Solver:
    n_bus: int
    result_width: int
    n_units: int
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
        units_on: Floats | None = None,
    ) -> int: ...

class NetworkFlow(Stage):
    def __init__(
        self,
        solver: Solver,
        *,
        p_mw: int,
        q_mvar: int,
        v_slack_pu: int,
        resistance_scale: int,
        result: int,
        tol: float,
        max_iter: int,
        units_on: int | None = None,
    ) -> None: ...
