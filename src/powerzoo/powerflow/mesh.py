"""Turns any case into the tables of the Newton and DC kernels, by MATPOWER's conventions."""

import reprlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from powerzoo._dc import DcFlow
from powerzoo._mesh import LINE, NODE
from powerzoo._newton import Newton
from powerzoo._types import Floats, Indices
from powerzoo.case import Case
from powerzoo.case.columns import Branch, Bus, BusType, Gen
from powerzoo.powerflow.elimination import Elimination
from powerzoo.powerflow.network import (
    Network,
    TopologyError,
    island_error,
    once_per_case,
    result_spans,
)

NEWTON_ITERATIONS = 30


class Mesh(NamedTuple):
    """The arguments of ``MeshSolver``."""

    nodes: NDArray[np.void]
    lines: NDArray[np.void]
    links: NDArray[np.int32]
    updates: NDArray[np.int32]
    n_free: int
    n_live: int
    n_line: int
    base_mva: float

    @property
    def slack_buses(self) -> Indices:
        return self.nodes["bus"][self.n_free : self.n_live]


@dataclass(frozen=True, eq=False)
class DcNetwork(Network):
    solver: DcFlow
    flat: dict[str, Floats]  # the arrays that the DC approximation takes as given

    def derive(self, name: str, results: Floats, resistance_scale: float) -> Floats:
        return np.where(results[..., self.spans["converged"]] != 0, self.flat[name], np.nan)


@once_per_case
def newton_network(case: Case) -> Network:
    mesh = mesh_of(case)
    _refuse_lines(case, mesh.lines, (mesh.lines["r"] == 0) & (mesh.lines["x"] == 0), "impedance")
    return Network(
        solver=Newton(*mesh),
        p_mw=case.bus[:, Bus.Pd].copy(),
        q_mvar=case.bus[:, Bus.Qd].copy(),
        v_slack_pu=float(mesh.nodes["vm_pu"][mesh.n_free]),
        spans=result_spans(case, ["vm_pu", "p_from_mw", "q_from_mvar", "va_deg"]),
        max_iter=NEWTON_ITERATIONS,
    )


@once_per_case
def dc_network(case: Case) -> DcNetwork:
    mesh = mesh_of(case)
    _refuse_lines(case, mesh.lines, mesh.lines["x"] == 0, "reactance")
    solver = DcFlow(*mesh)
    if solver.singular_bus >= 0:
        raise TopologyError(
            f"{case.name} has no DC power flow: positive and negative reactances cancel around "
            f"bus {case.bus_ids[solver.singular_bus]}"
        )
    return DcNetwork(
        solver=solver,
        p_mw=case.bus[:, Bus.Pd].copy(),
        q_mvar=np.zeros(case.n_bus),
        v_slack_pu=1.0,
        spans=result_spans(case, ["p_from_mw", "va_deg"]),
        max_iter=1,
        flat={"vm_pu": is_live(case).astype(float), "q_from_mvar": np.zeros(case.n_line)},
    )


@once_per_case
def undispatched(case: Case) -> Case:
    """The case with every unit at 0 MW, for those who put the dispatch into the net demand."""
    gen = case.gen.copy()
    gen[:, Gen.Pg] = 0
    return Case(case.name, case.base_mva, case.bus, gen, case.branch, case.gencost)


def is_live(case: Case) -> NDArray[np.bool_]:
    """By bus. An isolated bus is out of service, with its demand, its lines and its units."""
    live: NDArray[np.bool_] = case.bus[:, Bus.type] != BusType.ISOLATED
    return live


def in_service(case: Case) -> NDArray[np.bool_]:
    """By unit."""
    return (case.gen[:, Gen.status] > 0) & is_live(case)[case.bus_rows(case.gen[:, Gen.bus_id])]


@once_per_case
def mesh_of(case: Case) -> Mesh:
    running = case.gen[in_service(case)]
    gen_bus = case.bus_rows(running[:, Gen.bus_id])
    kind = _bus_types(case, gen_bus)
    ends = case.bus_rows(case.branch[:, [Branch.from_bus, Branch.to_bus]]).reshape(-1, 2)
    closed = np.flatnonzero((case.branch[:, Branch.status] != 0) & is_live(case)[ends].all(axis=1))
    branch, ends = case.branch[closed], ends[closed]
    _refuse_islands(case, kind, ends)
    if (loop := np.flatnonzero(ends[:, 0] == ends[:, 1])).size:
        raise TopologyError(
            f"{case.name}: branch row {closed[loop[0]] + 1} has one bus at both ends"
        )

    lines = np.zeros(len(closed), LINE)
    lines["row"], lines["r"], lines["x"] = closed, branch[:, Branch.r], branch[:, Branch.x]
    lines["charging"] = branch[:, Branch.b] / 2
    lines["tap"] = np.where(branch[:, Branch.ratio] == 0, 1.0, branch[:, Branch.ratio])
    lines["shift_rad"] = np.radians(branch[:, Branch.angle])

    is_free = (kind == BusType.PQ) | (kind == BusType.PV)
    pattern = Elimination(
        case.n_bus,
        np.flatnonzero(is_free),
        ends[is_free[ends].all(axis=1)],
        postponed=_cancelling_buses(lines, ends),
    )
    given = [np.flatnonzero(kind == last) for last in (BusType.SLACK, BusType.ISOLATED)]
    order, n_free = np.concatenate([pattern.order, *given]), len(pattern.order)
    lines["start"], lines["end"] = np.argsort(order)[ends].T
    lines["forward"] = pattern.entries(lines["start"], lines["end"])
    lines["backward"] = pattern.entries(lines["end"], lines["start"])

    nodes = _bus_table(case, kind, running, gen_bus)
    np.add.at(nodes["b"], ends[:, 0], lines["charging"] / lines["tap"] ** 2)
    np.add.at(nodes["b"], ends[:, 1], lines["charging"])
    nodes = nodes[order]
    nodes["first_link"][:n_free], nodes["n_links"][:n_free] = pattern.first_link, pattern.n_links
    n_live = n_free + len(given[0])
    return Mesh(
        nodes, lines, pattern.links, pattern.updates, n_free, n_live, case.n_line, case.base_mva
    )


def _bus_types(case: Case, gen_bus: Indices) -> Indices:
    """Without a running unit a bus holds no voltage; without a slack, the first PV bus is it."""
    kind = case.bus[:, Bus.type].astype(np.intp)
    kind[is_live(case) & (np.bincount(gen_bus, minlength=case.n_bus) == 0)] = BusType.PQ
    if BusType.SLACK not in kind and BusType.PV in kind:
        kind[np.argmax(kind == BusType.PV)] = BusType.SLACK
    return kind


def _bus_table(case: Case, kind: Indices, running: Floats, gen_bus: Indices) -> NDArray[np.void]:
    """The nodes, still in the case's order and without the lines' charging."""
    nodes = np.zeros(case.n_bus, NODE)
    nodes["bus"], nodes["frees_voltage"] = np.arange(case.n_bus), kind == BusType.PQ
    nodes["vm_pu"] = np.where(case.bus[:, Bus.Vm] > 0, case.bus[:, Bus.Vm], 1.0)
    nodes["va_rad"] = np.radians(case.bus[:, Bus.Va]) * is_live(case)
    nodes["g"], nodes["b"] = case.bus[:, [Bus.Gs, Bus.Bs]].T / case.base_mva
    holds, balances = kind[gen_bus] != BusType.PQ, kind[gen_bus] == BusType.SLACK
    if (running[holds, Gen.Vg] <= 0).any():
        raise TopologyError(f"{case.name} has a slack or PV generator whose Vg is not above 0")
    nodes["vm_pu"][gen_bus[holds]] = running[holds, Gen.Vg]
    np.subtract.at(nodes["p_fixed"], gen_bus, ~balances * running[:, Gen.Pg] / case.base_mva)
    np.subtract.at(nodes["q_fixed"], gen_bus, ~holds * running[:, Gen.Qg] / case.base_mva)
    return nodes


def _cancelling_buses(lines: NDArray[np.void], ends: Indices) -> list[int]:
    """Where a series capacitor offsets the other lines' reactance."""
    x = lines["x"] * lines["tap"]
    susceptance = np.repeat(np.divide(1, x, out=np.zeros(len(x)), where=x != 0), 2)
    net, gross = (np.bincount(ends.ravel(), part) for part in (susceptance, np.abs(susceptance)))
    return np.flatnonzero(np.abs(net) < 1e-3 * gross).tolist()


def _refuse_islands(case: Case, kind: Indices, ends: Indices) -> None:
    neighbours: list[list[int]] = [[] for _ in range(case.n_bus)]
    for one, other in ends.tolist():
        neighbours[one].append(other)
        neighbours[other].append(one)
    frontier = np.flatnonzero(kind == BusType.SLACK).tolist()
    unfed = set(np.flatnonzero(is_live(case)).tolist()).difference(frontier)
    for bus in frontier:
        reached = unfed.intersection(neighbours[bus])
        unfed -= reached
        frontier.extend(reached)
    if unfed or not frontier:
        raise island_error(case, sorted(unfed) or range(case.n_bus))


def _refuse_lines(case: Case, lines: NDArray[np.void], bad: NDArray[np.bool_], lacks: str) -> None:
    if bad.any():
        rows = reprlib.repr((lines["row"][bad] + 1).tolist())
        raise TopologyError(f"{case.name}: branch rows {rows} have no {lacks}; merge their buses")
