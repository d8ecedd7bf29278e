"""Linear stand-ins for an AC network, which have a solution at any demand.

Each line carries the difference of a potential over the size of its impedance. The potential is
the angle, held at the slack buses, or the logarithm of the voltage, held at the PV buses too.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from powerzoo._dc import DcFlow
from powerzoo._types import Floats

if TYPE_CHECKING:
    from powerzoo.powerflow.mesh import Mesh

_IMPEDANCES_PU = 1e-7, 1e4  # a wider range would be lost to rounding
_TIE_PU = 1e-12


class LinearModel:
    """Its arrays are by row of the case, in pu or radians."""

    def __init__(self, mesh: Mesh, lines: NDArray[np.void], held: Floats) -> None:
        nodes, lines = mesh.nodes.copy(), lines.copy()
        nodes["va_rad"], nodes["p_fixed"], nodes["g"] = held, 0, 0
        lines["row"], lines["tap"] = np.arange(len(lines)), 1
        self._solver = DcFlow(
            *mesh._replace(nodes=nodes, lines=lines, n_line=len(lines), base_mva=1.0)
        )
        self.at_no_load: Floats = self._potentials(np.zeros((1, len(nodes))))[0]

    def drop(self, drawn_pu: Floats) -> Floats:
        """How far each of these demands, ``(n, n_bus)``, lowers the potentials."""
        return self.at_no_load - self._potentials(drawn_pu)

    def _potentials(self, drawn_pu: Floats) -> Floats:
        drawn_pu, solver = np.ascontiguousarray(drawn_pu), self._solver
        results = np.empty((len(drawn_pu), solver.result_width))
        solver.solve(drawn_pu, drawn_pu, 1.0, 1.0, 0.0, 1, results, 0, len(results))
        potentials: Floats = np.radians(results[:, -solver.n_bus :])
        return potentials


def angle_model(mesh: Mesh) -> LinearModel:
    return LinearModel(mesh, _lines_by_size(mesh), mesh.nodes["va_rad"])


def magnitude_model(mesh: Mesh) -> LinearModel:
    lines, log_vm = _lines_by_size(mesh), np.log(mesh.nodes["vm_pu"])
    lines["shift_rad"] = np.log(lines["tap"])
    # A stiff tie to a slack bus holds a PV bus, and leaves the pattern of the factors as it is.
    held = np.flatnonzero(mesh.nodes["frees_voltage"][: mesh.n_free] == 0)
    ties = np.zeros(len(held), lines.dtype)
    ties["start"], ties["end"], ties["x"] = held, mesh.n_free, _TIE_PU
    ties["forward"] = ties["backward"] = len(mesh.nodes) + 2 * len(mesh.links)  # the spare entry
    ties["shift_rad"] = log_vm[held] - log_vm[mesh.n_free]
    return LinearModel(mesh, np.concatenate([lines, ties]), log_vm)


def _lines_by_size(mesh: Mesh) -> NDArray[np.void]:
    lines = mesh.lines.copy()
    lines["x"] = np.clip(np.hypot(lines["r"], lines["x"]) * lines["tap"], *_IMPEDANCES_PU)
    return lines
