from collections.abc import Sequence

from numpy.typing import ArrayLike

from powerzoo._fleet import Fleet

ENGINE_FIELDS: tuple[str, ...]
RUNNING_FIELDS: tuple[str, ...]

class Diesels(Fleet):
    def __init__(self, ratings: ArrayLike, columns: Sequence[int], step_hours: float) -> None: ...
