from collections.abc import Sequence

from numpy.typing import ArrayLike

from powerzoo._stage import Stage

VOLTAGE_SUMMARY_FIELDS: tuple[str, ...]

class Sum(Stage):
    def __init__(self, columns: Sequence[int], out: int, weight: float = 1.0) -> None: ...

class Tally(Stage):
    def __init__(self, columns: Sequence[int], out: int) -> None: ...

class VoltageSummary(Stage):
    def __init__(self, columns: Sequence[int], out: int) -> None: ...

class LineLoading(Stage):
    def __init__(
        self, ratings_mva: ArrayLike, *, p_mw: int, q_mvar: int | None, rating_scale: int, out: int
    ) -> None: ...
