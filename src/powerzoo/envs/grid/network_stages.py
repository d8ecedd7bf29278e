"""The stages that every kind of grid has: demand and a power flow.

A ``prefix`` goes before the names of a network's columns, so that a model can hold two networks.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from powerzoo._cost import Blackout
from powerzoo._demand import BusDemand
from powerzoo._flow import NetworkFlow
from powerzoo.case import Case
from powerzoo.case.columns import Branch, Bus
from powerzoo.envs import hooks
from powerzoo.envs.engine.model import Model
from powerzoo.powerflow import PowerFlow
from powerzoo.powerflow.network import Network
from powerzoo.powerflow.solver import solve_network

if TYPE_CHECKING:
    from powerzoo.envs.grid.base import GridEnv


def add_demand(model: Model, grid: GridEnv, p_name: str, scale: float = 1.0) -> None:
    """Each bus's load, ``scale`` times the case's at a load ratio of 1, less its devices."""
    case, devices = grid.case, grid.sub_resources
    model.add_stage(
        BusDemand(
            scale * case.bus[:, Bus.Pd],
            scale * case.bus[:, Bus.Qd],
            shape_of_bus=model["load_shapes"] + grid._loads.shape_of_bus,
            device_bus=case.bus_rows([device.bus_id for device in devices.values()]),
            device_p_mw=[model[f"{name}/p_mw"] for name in devices],
            device_q_mvar=[model[f"{name}/q_mvar"] for name in devices],
            p_mw=model.add(p_name, case.n_bus),
            q_mvar=model.add("bus_q_mvar", case.n_bus),
        )
    )


def add_power_flow(
    model: Model,
    network: Network,
    tol: float,
    max_iter: int,
    *,
    overridden: bool = False,
    load_name: str = "bus_p_mw",
    prefix: str = "",
    units_on: int | None = None,
) -> None:
    """Solve for ``bus_p_mw`` and ``bus_q_mvar``; if ``overridden``, by the grid's ``cal_pf``."""
    spans = network.spans
    result = min(model.add(prefix + name, span.stop - span.start) for name, span in spans.items())
    if overridden:
        model.add_stage(partial(hooks.solve_with_override, list(spans)))
    else:
        model.add_stage(
            NetworkFlow(
                network.solver,
                p_mw=model[f"{prefix}bus_p_mw"],
                q_mvar=model[f"{prefix}bus_q_mvar"],
                v_slack_pu=model[f"{prefix}slack_voltage_pu"],
                resistance_scale=model["line_resistance_scale"],
                result=result,
                tol=tol,
                max_iter=max_iter,
                units_on=units_on,
            )
        )
    solved = [name for name in spans if name.endswith(("_pu", "_mw", "_mvar", "_deg"))]
    model.add_stage(
        Blackout(
            converged=model[f"{prefix}converged"],
            solved=[column for name in solved for column in model.columns(prefix + name)],
            demand_mw=model[prefix + load_name],
            n_bus=network.solver.n_bus,
            p_loss_mw=model[f"{prefix}p_loss_mw"],
        )
    )
    flags = {"pf_converged": "converged"} | {
        key: key for key in ("is_diverged", "voltage_collapse")
    }
    model.info.flags |= {prefix + key: model[prefix + name] for key, name in flags.items()}
    model.info.flags["cost_exception"] = model["zero"]  # a kernel reports failure; it never raises
    keys = ("p_slack_MW", "q_slack_MVAr", "p_loss_MW", "q_loss_MVAr")
    model.info.floats |= {prefix + key: model[prefix + key.lower()] for key in keys}


def solve_present(
    grid: GridEnv,
    network: Network,
    p_mw: ArrayLike | None,
    q_mvar: ArrayLike | None,
    tol: float,
    max_iter: int | None,
) -> PowerFlow:
    """What the flow's stage would find, for the given demand or else for the grid's present one."""
    simulator, env, _ = grid._place()
    row, model = simulator.table[env], simulator.model
    return solve_network(
        grid.case,
        network,
        row[model.spans["bus_p_mw"]] if p_mw is None else p_mw,
        row[model.spans["bus_q_mvar"]] if q_mvar is None else q_mvar,
        row.item(model["slack_voltage_pu"]),
        row.item(model["line_resistance_scale"]),
        tol,
        max_iter,
        threads=None,
        units_on=row[model.spans["committed"]] if network.solver.n_units else None,
    )


def line_labels(case: Case) -> dict[int, str]:
    """A name for each closed line, by row: its two buses, and a count if it is a parallel one."""
    labels: dict[int, str] = {}
    seen: dict[str, int] = {}
    rows = np.flatnonzero(case.branch[:, Branch.status])
    buses = case.branch[rows][:, [Branch.from_bus, Branch.to_bus]].tolist()
    for row, (start, end) in zip(rows.tolist(), buses, strict=True):
        ends = f"{start:.0f}_{end:.0f}"
        seen[ends] = seen.get(ends, 0) + 1
        labels[row] = ends if seen[ends] == 1 else f"{ends}_{seen[ends]}"
    return labels
