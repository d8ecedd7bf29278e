import numpy as np
from numpy.typing import NDArray

from powerzoo._flow import Solver
from powerzoo._mesh import MeshSolver

UNIT: np.dtype[np.void]

class Newton(MeshSolver): ...

class CommittedNewton(Solver):
    def __init__(
        self, usual: Newton, whole: Newton, units: NDArray[np.void], n_units: int
    ) -> None: ...
