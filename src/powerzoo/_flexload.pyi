from collections.abc import Sequence

from numpy.typing import ArrayLike

from powerzoo._fleet import Fleet

CONTRACT_FIELDS: tuple[str, ...]
RESPONSE_FIELDS: tuple[str, ...]

class FlexLoads(Fleet):
    def __init__(
        self, ratings: ArrayLike, columns: Sequence[int], step_hours: float, load_ratio: int
    ) -> None: ...
