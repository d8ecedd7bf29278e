from powerzoo._mesh import MeshSolver
from powerzoo._types import Floats, Indices

class DcFlow(MeshSolver):
    singular_bus: int
    def shift_factors(self, lines: Indices) -> Floats: ...
