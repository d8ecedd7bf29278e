"""Type aliases used across the package."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Observation: TypeAlias = NDArray[np.float32]
Info: TypeAlias = dict[str, Any]
