from collections.abc import Sequence

from numpy.typing import ArrayLike

from powerzoo._stage import Stage

class Act(Stage):
    def __init__(
        self,
        width: int,
        sources: Sequence[int],
        columns: Sequence[int],
        maps: ArrayLike,
        idle: Sequence[int],
    ) -> None: ...

class Observe(Stage):
    def __init__(self, columns: Sequence[int], maps: ArrayLike, n_views: int = 1) -> None: ...

class Report(Stage):
    def __init__(self, columns: Sequence[int]) -> None: ...
