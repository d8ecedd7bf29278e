from collections.abc import Sequence

from numpy.typing import ArrayLike

from powerzoo._fleet import Fleet

DRIVER_FIELDS: tuple[str, ...]
VEHICLE_FIELDS: tuple[str, ...]

class Vehicles(Fleet):
    def __init__(
        self, ratings: ArrayLike, columns: Sequence[int], step_hours: float, trips: ArrayLike
    ) -> None: ...
