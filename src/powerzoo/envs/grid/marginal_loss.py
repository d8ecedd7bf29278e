"""What the network loses to deliver one more MW at a bus."""

import numpy as np

from powerzoo._types import Floats, Indices
from powerzoo.case import Case
from powerzoo.case.columns import Bus
from powerzoo.powerflow import solve
from powerzoo.powerflow.mesh import undispatched

_NUDGE = 1e-4  # of the case's demand
_MAX_HALVINGS = 30
_CELLS = 2**18  # buses times scenarios in one solve


def marginal_losses(case: Case, load: float, buses: Indices, supply: Floats | None) -> Floats:
    """In MW a MW, at ``load`` times the case's demand, or at as much as the network can carry.

    ``supply`` is each bus's share of the generation; without it the source gives all.
    """
    distinct, places = np.unique(buses, return_inverse=True)
    parts = np.array_split(distinct, 1 + len(distinct) // max(_CELLS // case.n_bus, 8))
    per_mw: Floats = np.concatenate([_slopes(case, load, part, supply) for part in parts])
    return per_mw[places]


def _slopes(case: Case, load: float, buses: Indices, supply: Floats | None) -> Floats:
    p_mw, q_mvar = case.bus[:, [Bus.Pd, Bus.Qd]].T
    nudge_mw = _NUDGE * (np.abs(p_mw).sum() or 1)
    nudges_mw = nudge_mw * np.equal.outer([-1, *buses], np.arange(case.n_bus))
    for share in load / 2.0 ** np.arange(_MAX_HALVINGS):
        net_mw = share * p_mw + nudges_mw
        if supply is not None:
            net_mw -= np.outer(net_mw.sum(axis=1), supply)
        flow = solve(case if supply is None else undispatched(case), net_mw, share * q_mvar)
        if np.all(flow.converged):
            loss_mw = np.asarray(flow.p_loss_mw)
            per_mw: Floats = (loss_mw[1:] - loss_mw[0]) / nudge_mw
            return per_mw
    raise ValueError(f"the power flow of {case.name} fails even with no load")
