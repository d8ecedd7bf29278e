from numpy.typing import ArrayLike

from powerzoo._stage import Stage

RATING_FIELDS: tuple[str, ...]
CELL_FIELDS: tuple[str, ...]

class Batteries(Stage):
    def __init__(self, ratings: ArrayLike, columns: ArrayLike, step_hours: float) -> None: ...
