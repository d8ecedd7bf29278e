"""The DC optimal power flow with every line in it, as a sparse program over the buses' angles.

With ``F`` the flows that the angles drive, and ``A`` the lines' incidence:

    at each bus:   injections - A' F = demand
    on each line:  low <= F + relief <= high

It is slower than a few rows of shift factors, but leaves out no limit: if it is unbounded, so is
the dispatch.
"""

import numpy as np

from powerzoo._types import Floats, Indices
from powerzoo.powerflow.highs import Program, Solution, minimise
from powerzoo.powerflow.mesh import Mesh


def minimise_over_angles(
    mesh: Mesh,
    column_bus: Indices,
    injections: Floats,
    demand_mw: Floats,
    line_limits_mw: Floats,
    overload_price: float | None,
) -> Solution:
    """``x`` has the injections and then any overloads, and ``row_duals`` each bus's price.

    Args:
        injections: ``(4, n)``: the price, low, high and square of what enters at ``column_bus``.
        demand_mw, line_limits_mw: by bus and ``(2, n_closed)``, less what flows with no demand.
    """
    from scipy import sparse

    node_bus, lines = mesh.nodes["bus"], mesh.lines
    at_bus = sparse.identity(len(node_bus), format="csr")
    incidence = at_bus[node_bus[lines["start"]]] - at_bus[node_bus[lines["end"]]]
    flow = sparse.diags(1 / (lines["x"] * lines["tap"])) @ incidence[:, node_bus[: mesh.n_free]]
    limited = np.flatnonzero(np.isfinite(line_limits_mw).any(axis=0))
    relief = sparse.identity(len(limited), format="csr")
    relief = relief[:, :0] if overload_price is None else sparse.hstack([relief, -relief])
    blocks = [[at_bus[column_bus].T, None, -incidence.T @ flow], [None, relief, flow[limited]]]

    overloads = np.tile([[overload_price or 0], [0], [np.inf], [0]], relief.shape[1])
    angles = np.tile([[0], [-np.inf], [np.inf], [0]], mesh.n_free)
    price, low, high, square = np.hstack([injections, overloads, angles])
    bounds = np.hstack([[demand_mw, demand_mw], line_limits_mw[:, limited]])
    bounds[:, node_bus[mesh.n_live :]] = [[-np.inf], [np.inf]]
    matrix = sparse.bmat(blocks, format="csr")
    found = minimise(Program(price, square if square.any() else None, low, high, matrix, *bounds))
    x, lmp = found.x[: len(price) - mesh.n_free], found.row_duals[: len(node_bus)]
    return found._replace(x=x, row_duals=lmp)
