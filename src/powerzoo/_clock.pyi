from numpy.typing import ArrayLike

from powerzoo._stage import Stage

CLOCK_FIELDS: tuple[str, ...]

class Calendar(Stage):
    def __init__(
        self,
        first_rows: ArrayLike,
        max_delays: ArrayLike,
        *,
        steps_per_day: int,
        horizon: float,
        terminates: bool,
    ) -> None: ...
