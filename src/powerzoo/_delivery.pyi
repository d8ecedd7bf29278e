from collections.abc import Sequence

import numpy as np

from powerzoo._stage import Stage

NODE: np.dtype[np.void]
DEVICE: np.dtype[np.void]
OUTCOME_FIELDS: tuple[str, ...]
STORE_FIELDS: tuple[str, ...]

class Delivery(Stage):
    def __init__(
        self, nodes: Sequence[tuple[int, int, int, int]], devices: Sequence[tuple[int, int, int]]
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
