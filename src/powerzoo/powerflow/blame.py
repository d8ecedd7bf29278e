"""Names the bus behind a failed power flow, from its demand and linear models of the network.

The iterates of a failed solve say little, as they wander wherever the method takes them.
"""

import numpy as np
from numpy.typing import NDArray

from powerzoo._types import Floats, Indices
from powerzoo.case import Case
from powerzoo.powerflow.linear import LinearModel, angle_model, magnitude_model
from powerzoo.powerflow.mesh import Mesh, mesh_of
from powerzoo.powerflow.network import once_per_case

# A bus collapses at a linear drop of about 0.4 pu, and a line at about 1 radian.
_RAD_PER_PU = 2.5
_CULPRIT_SHARE = 0.25
_NUMBERS_AT_ONCE = 1_000_000


def blamed_buses(case: Case, p_mw: Floats, q_mvar: Floats) -> Indices:
    """The row of a bus for each of these demands, ``(n, n_bus)``."""
    size = max(_NUMBERS_AT_ONCE // case.n_bus, 1)
    parts = [slice(start, start + size) for start in range(0, len(p_mw), size)]
    return np.concatenate([_blame(case, p_mw[part] + 1j * q_mvar[part]) for part in parts])


@once_per_case
def _models(case: Case) -> tuple[Mesh, LinearModel, LinearModel]:
    mesh = mesh_of(case)
    return mesh, angle_model(mesh), magnitude_model(mesh)


def _blame(case: Case, demand_mva: NDArray[np.complex128]) -> Indices:
    """Find the most strained bus or line, and then the demand that strains it most."""
    mesh, angles, magnitudes = _models(case)
    bus, scenarios = mesh.nodes["bus"], np.arange(len(demand_mva))
    drawn = demand_mva / case.base_mva
    drawn[:, bus] += mesh.nodes["p_fixed"] + 1j * mesh.nodes["q_fixed"]
    drawn[:, bus[mesh.n_live :]] = 0
    largest = np.maximum(np.abs(drawn.real), np.abs(drawn.imag)).max(axis=1, keepdims=True)
    drawn /= np.where(largest > 0, largest, 1)

    drops = magnitudes.drop(drawn.real) + 1j * magnitudes.drop(drawn.imag)
    weakest = np.abs(drops).argmax(axis=1)
    drop = drops[scenarios, weakest]
    # The models are symmetric: the drops from a demand at one bus are its own from each bus.
    parts = (magnitudes.drop(_unit_demands(weakest, case)) * drawn * drop.conj()[:, None]).real
    has_culprit = parts.max(axis=1) > _CULPRIT_SHARE * np.abs(drop) ** 2
    by_voltage: Indices = np.where(has_culprit, parts.argmax(axis=1), weakest)
    if not len(mesh.lines):
        return by_voltage

    starts, ends, lags = bus[mesh.lines["start"]], bus[mesh.lines["end"]], angles.drop(drawn.real)
    line = np.abs(lags[:, starts] - lags[:, ends]).argmax(axis=1)
    across = lags[scenarios, starts[line]] - lags[scenarios, ends[line]]
    factors = angles.drop(_unit_demands(starts[line], case) - _unit_demands(ends[line], case))
    by_angle: Indices = (factors * drawn.real * across[:, None]).argmax(axis=1)
    return np.where(np.abs(across) > _RAD_PER_PU * np.abs(drop), by_angle, by_voltage)


def _unit_demands(buses: Indices, case: Case) -> Floats:
    return np.equal.outer(buses, np.arange(case.n_bus)).astype(float)
