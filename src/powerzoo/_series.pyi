from collections.abc import Sequence

from powerzoo._stage import Stage
from powerzoo._types import Floats

class SeriesRow(Stage):
    def __init__(self, actual: Floats, forecast: Floats, *, scale: int, out: int) -> None: ...

class Lookahead(Stage):
    def __init__(
        self,
        values: Floats,
        offsets: Sequence[int],
        *,
        scale: int,
        out: int,
        relative_to: int | None = None,
        by_episode: bool = False,
    ) -> None: ...
