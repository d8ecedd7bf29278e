from typing import Any

import numpy as np
from numpy.typing import NDArray

from powerzoo._types import Floats, Info

class BatchInfo:
    def __init__(self, layout: Any, first: int, n_envs: int) -> None: ...
    def read(self, report: Floats, present: NDArray[np.bool_] | None = None) -> Info: ...
