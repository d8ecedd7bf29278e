from collections.abc import Sequence

from numpy.typing import ArrayLike

from powerzoo._fleet import Fleet
from powerzoo._types import Floats

OUTPUT_FIELDS: tuple[str, ...]

class Renewables(Fleet):
    def __init__(
        self,
        ratings: ArrayLike,
        columns: Sequence[int],
        step_hours: float,
        actual: Floats,
        forecast: Floats,
    ) -> None: ...
