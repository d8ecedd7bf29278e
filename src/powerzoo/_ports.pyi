from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from powerzoo._stage import Stage
from powerzoo._types import Floats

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
    def __init__(self, columns: Sequence[int], maps: ArrayLike) -> None: ...

class Report(Stage):
    def __init__(self, columns: Sequence[int]) -> None: ...

class RowReader(Stage):
    def __init__(
        self,
        floats: dict[str, int],
        flags: dict[str, int],
        counts: dict[str, int],
        vectors: dict[str, list[int]],
        constants: dict[str, Any],
    ) -> None: ...
    def read(self, table: Floats, env: int) -> dict[str, Any]: ...
