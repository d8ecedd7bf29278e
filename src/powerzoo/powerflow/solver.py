"""The public power-flow call."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from powerzoo._arrays import as_float_array, shape_of
from powerzoo._threads import run_chunks, slice_size, thread_count
from powerzoo._types import Floats, Indices
from powerzoo._validate import choice, integer, positive
from powerzoo.case import Case, CaseLike, load_case
from powerzoo.powerflow.feeder import feeder_of
from powerzoo.powerflow.mesh import dc_network, newton_network
from powerzoo.powerflow.network import Network, TopologyError, once_per_case
from powerzoo.powerflow.result import PowerFlow

MAX_ITERATIONS = 100_000
MAX_TOL = 1e-2
MAX_RESULT_BYTES = 16 * 2**30

_TOL = 1e-8


@once_per_case
def _fastest_network(case: Case) -> Network:
    try:
        return feeder_of(case)
    except TopologyError:
        return newton_network(case)


METHODS: dict[str, Callable[[Case], Network]] = {
    "auto": _fastest_network,
    "sweep": feeder_of,
    "newton": newton_network,
    "dc": dc_network,
}


def solve(
    case: CaseLike,
    p_mw: ArrayLike | None = None,
    q_mvar: ArrayLike | None = None,
    *,
    method: str = "auto",
    tol: float = _TOL,
    max_iter: int | None = None,
    threads: int | None = None,
) -> PowerFlow:
    """Solve a network's power flow for one demand or a batch of them.

    Units produce what the case says, and the slack buses make up the rest.

    Args:
        case: a ``Case``, or anything that ``load_case`` takes.
        p_mw, q_mvar: demand at each bus, ``(n_bus,)`` or ``(n, n_bus)``; by default the case's.
        method: ``"sweep"`` (AC, radial), ``"newton"`` (AC, any network), ``"dc"`` (lossless, at
            1 pu), or ``"auto"``: the sweep where the network allows it, and otherwise Newton.
        tol: in pu, the change of a voltage (sweep) or the power mismatch (Newton) to stop at.
        max_iter: by default 200 sweeps or 30 Newton steps.
        threads: None uses the available cores when the batch is large enough to gain.

    A scenario that cannot be solved is flagged in the result. A network that the method cannot
    solve at all, such as one with an island without a source, raises ``TopologyError``.

    >>> round(solve("Case33bw").p_loss_mw, 6)
    0.202677
    >>> round(solve("Case118").p_loss_mw, 4)
    132.8629
    """
    # One solve takes about as long as these checks would, so the defaults skip them.
    if type(method) is not str or method not in METHODS:
        method = choice(method, "method", METHODS)
    if method == "dc" and (q_mvar is not None or tol != _TOL or max_iter is not None):
        raise ValueError("the DC power flow is direct and has no Q: drop q_mvar, tol and max_iter")
    if tol is not _TOL:
        tol = positive(tol, "tol", MAX_TOL)
    if max_iter is not None:
        max_iter = integer(max_iter, "max_iter", 1, MAX_ITERATIONS)
    if not isinstance(case, Case):
        case = load_case(case)
    return solve_network(
        case, METHODS[method](case), p_mw, q_mvar, None, 1.0, tol, max_iter, threads
    )


def solve_network(
    case: Case,
    network: Network,
    p_mw: ArrayLike | None,
    q_mvar: ArrayLike | None,
    v_slack_pu: float | None,
    resistance_scale: float,
    tol: float,
    max_iter: int | None,
    threads: int | None,
    units_on: Floats | None = None,
) -> PowerFlow:
    """``solve`` with checked settings, among them those that an env can drift.

    ``units_on`` is for a ``committed_network``: 0 or 1 by unit, for all scenarios or for each.
    """
    solver, v_slack_pu = network.solver, v_slack_pu or network.v_slack_pu
    max_iter, single = max_iter or network.max_iter, network.p_mw.shape
    p_shape = single if p_mw is None else shape_of(p_mw, "p_mw")
    q_shape = single if q_mvar is None else shape_of(q_mvar, "q_mvar")
    is_single = p_shape == q_shape == single and (units_on is None or units_on.ndim == 1)
    if is_single and threads in (None, 1):
        p = network.p_mw if p_mw is None else as_float_array(p_mw, "p_mw")
        q = network.q_mvar if q_mvar is None else as_float_array(q_mvar, "q_mvar")
        results = np.empty(solver.result_width)
        failed = solver.solve(
            p, q, v_slack_pu, resistance_scale, tol, max_iter, results, 0, 1, units_on
        )
    else:
        batch_shape = _batch_shape(p_shape, q_shape, case.n_bus)
        if units_on is not None:
            batch_shape = np.broadcast_shapes(batch_shape, units_on.shape[:-1])
        count = batch_shape[0] if batch_shape else 1
        if 8 * count * solver.result_width > MAX_RESULT_BYTES:
            raise ValueError(f"the results of {count:,} scenarios would be over the 16 GiB limit")
        threads = thread_count(threads, count * case.n_bus)
        p = network.p_mw if p_mw is None else _as_rows(p_mw, "p_mw")
        q = network.q_mvar if q_mvar is None else _as_rows(q_mvar, "q_mvar")
        results = np.empty((*batch_shape, solver.result_width))
        settings = v_slack_pu, resistance_scale, tol, max_iter
        work = partial(solver.solve, p, q, *settings, results, units_on=units_on)
        failed = sum(run_chunks(work, count, threads, slice_size(case.n_bus)))
    if not failed:
        return PowerFlow(case, network, results, resistance_scale, None)
    # Demand that is not finite always fails, so a good batch is never scanned for it.
    require_finite(p, "p_mw", case)
    require_finite(q, "q_mvar", case)
    failures = np.flatnonzero(results[..., network.spans["converged"]] == 0)
    failed_demand = _copy_rows(p, failures), _copy_rows(q, failures)
    return PowerFlow(case, network, results, resistance_scale, failed_demand)


def _batch_shape(p_shape: tuple[int, ...], q_shape: tuple[int, ...], n_bus: int) -> tuple[int, ...]:
    for name, shape in (("p_mw", p_shape), ("q_mvar", q_shape)):
        if len(shape) not in (1, 2) or shape[-1] != n_bus:
            raise ValueError(f"{name} has shape {shape}, expected ({n_bus},) or (n, {n_bus})")
    if len(p_shape) == len(q_shape) and p_shape != q_shape:
        raise ValueError(f"p_mw has shape {p_shape} but q_mvar has shape {q_shape}")
    return p_shape[:-1] or q_shape[:-1]


def _as_rows(demand: ArrayLike, name: str) -> Floats:
    """A row that is broadcast to a batch stays one row."""
    if isinstance(demand, np.ndarray) and demand.strides[:-1] == (0,) and len(demand):
        return as_float_array(np.asarray(demand)[0], name)
    return as_float_array(demand, name)


def _copy_rows(demand: Floats, rows: Indices) -> Floats:
    return demand.reshape(-1, demand.shape[-1]).take(rows, axis=0, mode="clip")


def require_finite(demand: Floats, name: str, case: Case) -> None:
    if not np.isfinite(demand).all():
        bad = np.argwhere(~np.isfinite(demand))
        *scenario, bus = bad[0].tolist()
        what = "NaN" if np.isnan(demand[tuple(bad[0])]) else "infinite"
        where = f" in scenario {scenario[0]}" if scenario else ""
        raise ValueError(f"{name} is {what} at bus {case.bus_ids[bus]}{where}")
