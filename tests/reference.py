"""PYPOWER as the independent solver."""

import warnings
from types import SimpleNamespace

import numpy as np
from pypower.api import ppoption, runpf

from powerzoo.case.columns import Branch, Bus, BusType, Gen

P_FROM, Q_FROM, P_TO = 13, 14, 15


def newton(case, p_mw=None, q_mvar=None, start=None, tol=1e-10):
    """The solution by Newton's method, from an earlier one if given; None if it finds none."""
    bus = case.bus.copy()
    if p_mw is not None:
        bus[:, Bus.Pd], bus[:, Bus.Qd] = p_mw, q_mvar
    if start is not None:
        bus[:, Bus.Vm], bus[:, Bus.Va] = start.vm_pu, start.va_deg
    tables = {
        "version": "2",
        "baseMVA": case.base_mva,
        "bus": bus,
        "gen": np.pad(case.gen[:, :10], ((0, 0), (0, 11))),
        "branch": np.pad(case.branch[:, :11], ((0, 0), (0, 2))),
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it uses np.matrix, and is singular past the limit
        solved, converged = runpf(tables, ppoption(VERBOSE=0, OUT_ALL=0, PF_TOL=tol, PF_MAX_IT=15))
    if not converged:
        return None
    bus, gen, branch = solved["bus"], solved["gen"], solved["branch"]
    at_source = np.isin(gen[:, Gen.bus_id], bus[bus[:, Bus.type] == BusType.SLACK, Bus.id])
    closed = branch[:, Branch.status] > 0
    return SimpleNamespace(
        vm_pu=bus[:, Bus.Vm],
        va_deg=bus[:, Bus.Va],
        p_from_mw=branch[:, P_FROM],
        q_from_mvar=branch[:, Q_FROM],
        p_loss_mw=(branch[closed, P_FROM] + branch[closed, P_TO]).sum(),
        p_slack_mw=gen[at_source, Gen.Pg].sum(),
        q_slack_mvar=gen[at_source, Gen.Qg].sum(),
    )


def at_load(case, factor, start=None):
    return newton(case, factor * case.bus[:, Bus.Pd], factor * case.bus[:, Bus.Qd], start, 1e-8)


def loadability(case):
    """The largest multiple of the demand that has a solution, to 1e-4, by continuation."""
    factor, step, solution = 1.0, 1.0, at_load(case, 1.0)
    growth = 2
    while step > 5e-5 * factor:
        if further := at_load(case, factor + step, solution):
            factor, solution, step = factor + step, further, step * growth
        else:
            growth, step = 1, step / 2
    return factor
