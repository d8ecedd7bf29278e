from collections.abc import Sequence

import numpy as np

from powerzoo._stage import Stage

NODE: np.dtype[np.void]
DEVICE: np.dtype[np.void]
OUTCOME_FIELDS: tuple[str, ...]
STORE_FIELDS: tuple[str, ...]

class Surplus(Stage):
    def __init__(
        self, asked_mw: int, served_mw: int, n_bus: int, lmp: int | None, out: int
    ) -> None: ...

class Delivery(Stage):
    def __init__(
        self, nodes: Sequence[tuple[int, ...]], devices: Sequence[tuple[int, int, int]]
    ) -> None: ...

class LostGain(Stage):
    def __init__(
        self,
        *,
        tallies: Sequence[int],
        p_mw: Sequence[int],
        unserved_mw: Sequence[int],
        converged: int,
    ) -> None: ...
