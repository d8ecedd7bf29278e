from collections.abc import Sequence

from numpy.typing import ArrayLike

from powerzoo._fleet import Fleet

HARDWARE_FIELDS: tuple[str, ...]
WORKLOAD_FIELDS: tuple[str, ...]
HALL_FIELDS: tuple[str, ...]
JOB_WIDTH: int

class DataCenters(Fleet):
    def __init__(
        self, ratings: ArrayLike, columns: Sequence[int], step_hours: float, profiles: ArrayLike
    ) -> None: ...
