from numpy.typing import ArrayLike

from powerzoo._fleet import Fleet
from powerzoo._stage import Stage

RATING_FIELDS: tuple[str, ...]
CELL_FIELDS: tuple[str, ...]

class Batteries(Fleet):
    def __init__(self, ratings: ArrayLike, columns: ArrayLike, step_hours: float) -> None: ...

class LostCharge(Stage):
    def __init__(self, cells: Stage, converged: int, unserved_mw: ArrayLike | None) -> None: ...
