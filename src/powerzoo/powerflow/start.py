"""Chooses the voltages that Newton's method starts from, once for all demands.

Those in a case file may be a solution, or flat across a transformer that turns the phase by 150
degrees, or left over from another network. Their rival is the voltage at no load.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from powerzoo._flow import SUMMARY_FIELDS
from powerzoo._newton import Newton
from powerzoo._types import Floats
from powerzoo.powerflow.linear import angle_model, magnitude_model

if TYPE_CHECKING:
    from powerzoo.powerflow.mesh import Mesh

NEWTON_ITERATIONS = 30

_TOL = 1e-8
_FEW_STEPS = 4
_SPARE_STEPS = 2  # by which a stored start may be slower, since it suits one demand only
_USUAL_PU = 0.8, 1.2
_USUAL_ACROSS_RAD = np.radians(20)


class _Trial(NamedTuple):
    converged: bool
    steps: int
    loss_mva: float
    vm_pu: Floats  # by node
    va_rad: Floats


def with_best_start(mesh: Mesh, p_mw: Floats, q_mvar: Floats) -> Mesh:
    """Try both starts on this demand, and then on none. Keep the stored one unless it is worse."""
    if _looks_usual(mesh) and _solve(mesh, p_mw, q_mvar, _FEW_STEPS).converged:
        return mesh
    own = _at_no_load(mesh)
    stored, rival = _solve(mesh, p_mw, q_mvar), _solve(own, p_mw, q_mvar)
    if rival.converged and (untwisted := _untwisted(mesh, rival)):
        again = _solve(untwisted, p_mw, q_mvar)
        own, rival = (untwisted, again) if again.converged else (own, rival)
    if _beats(stored, rival, spare_steps=0):
        return mesh
    if _beats(rival, stored):
        return own
    idle = np.zeros((2, len(mesh.nodes)))
    idle[:, mesh.nodes["bus"]] = [-mesh.base_mva * mesh.nodes[s] for s in ("p_fixed", "q_fixed")]
    stored, rival = (_solve(start, idle[0], idle[1]) for start in (mesh, own))
    return own if _beats(rival, stored) else mesh


def _looks_usual(mesh: Mesh) -> bool:
    vm_pu, across_rad = mesh.nodes["vm_pu"], _across_rad(mesh, mesh.nodes["va_rad"])
    in_band = _USUAL_PU[0] < vm_pu.min() and vm_pu.max() < _USUAL_PU[1]
    return bool(in_band and np.abs(across_rad).max(initial=0) < _USUAL_ACROSS_RAD)


def _across_rad(mesh: Mesh, va_rad: Floats) -> Floats:
    """The angle across each line's impedance, from -pi to pi."""
    lines = mesh.lines
    across_rad: Floats = va_rad[lines["start"]] - va_rad[lines["end"]] - lines["shift_rad"]
    return (across_rad + np.pi) % (2 * np.pi) - np.pi


def _at_no_load(mesh: Mesh) -> Mesh:
    buses = mesh.nodes["bus"]
    vm_pu = np.exp(magnitude_model(mesh).at_no_load[buses])
    return _starting_at(mesh, vm_pu, angle_model(mesh).at_no_load[buses])


def _untwisted(mesh: Mesh, trial: _Trial) -> Mesh | None:
    """A solution with over 90 degrees across a line is not stable: take that angle out of it."""
    across_rad = _across_rad(mesh, trial.va_rad)
    twisted = np.abs(across_rad) > np.pi / 2
    if not twisted.any():
        return None
    lines = mesh.lines.copy()
    lines["shift_rad"] += np.where(twisted, 0, across_rad)
    va_rad = angle_model(mesh._replace(lines=lines)).at_no_load[mesh.nodes["bus"]]
    return _starting_at(mesh, trial.vm_pu, va_rad)


def _starting_at(mesh: Mesh, vm_pu: Floats, va_rad: Floats) -> Mesh:
    nodes = mesh.nodes.copy()
    nodes["va_rad"][: mesh.n_free] = va_rad[: mesh.n_free]
    nodes["vm_pu"] = np.where(nodes["frees_voltage"], vm_pu, nodes["vm_pu"])
    return mesh._replace(nodes=nodes)


def _solve(mesh: Mesh, p_mw: Floats, q_mvar: Floats, max_iter: int = NEWTON_ITERATIONS) -> _Trial:
    solver, buses = Newton(*mesh), mesh.nodes["bus"]
    results = np.empty(solver.result_width)
    solver.solve(p_mw, q_mvar, mesh.nodes["vm_pu"][mesh.n_free], 1.0, _TOL, max_iter, results, 0, 1)
    summary = dict(zip(SUMMARY_FIELDS, results[: len(SUMMARY_FIELDS)].tolist(), strict=True))
    return _Trial(
        bool(summary["converged"]),
        int(summary["iterations"]),
        math.hypot(summary["p_loss_mw"], summary["q_loss_mvar"]),
        results[len(summary) :][buses],
        np.radians(results[-len(buses) :][buses]),
    )


def _beats(one: _Trial, other: _Trial, spare_steps: int = _SPARE_STEPS) -> bool:
    if not (one.converged and other.converged):
        return one.converged
    # Of two solutions, the operating point is the one with the smaller currents.
    if not math.isclose(one.loss_mva, other.loss_mva, rel_tol=1e-5, abs_tol=1e-5):
        return one.loss_mva < other.loss_mva
    return one.steps + spare_steps < other.steps
