from collections.abc import Sequence

from powerzoo._stage import Stage

class Reward(Stage):
    def __init__(
        self,
        each_step: Sequence[tuple[float, int, int, float, bool]],
        settlement: Sequence[tuple[float, int, int, float, bool]],
        *,
        converged: int,
        out: int,
    ) -> None: ...
