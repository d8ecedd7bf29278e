"""Turns any case into the tables of the Newton and DC kernels, by MATPOWER's conventions."""

import reprlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from powerzoo._dc import DcFlow
from powerzoo._mesh import LINE, NODE
from powerzoo._newton import UNIT, CommittedNewton, Newton
from powerzoo._types import Floats, Indices
from powerzoo.case import Case
from powerzoo.case.columns import Branch, Bus, BusType, Gen
from powerzoo.powerflow.elimination import Elimination
from powerzoo.powerflow.islands import Islands, find_islands, no_load_angles_deg
from powerzoo.powerflow.network import (
    Network,
    TopologyError,
    island_error,
    once_per_case,
    result_spans,
)
from powerzoo.powerflow.start import NEWTON_ITERATIONS, with_best_start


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
    mesh = _newton_mesh(case)
    return Network(
        solver=Newton(*mesh),
        p_mw=case.bus[:, Bus.Pd].copy(),
        q_mvar=case.bus[:, Bus.Qd].copy(),
        v_slack_pu=float(mesh.nodes["vm_pu"][mesh.n_free]),
        spans=result_spans(case, ["vm_pu", "p_from_mw", "q_from_mvar", "va_deg"]),
        max_iter=NEWTON_ITERATIONS,
    )


@once_per_case
def committed_network(case: Case) -> Network:
    """Newton for an ``undispatched`` case, whose scenarios each say which units are on.

    A bus holds its voltage only while one of its units is on. Where no slack bus of an island
    does, the PV bus with the most capacity on is the reference; with none, the scenario fails.
    """
    mesh = _newton_mesh(case)
    nodes, lines = mesh.nodes.copy(), mesh.lines.copy()
    ends = np.column_stack([lines["start"], lines["end"]])
    pattern = Elimination(np.arange(mesh.n_live), ends, tiers=np.arange(case.n_bus))
    _link(nodes, lines, pattern)
    whole = Mesh(nodes, lines, pattern.links, pattern.updates, mesh.n_live, *mesh[-3:])
    solver = CommittedNewton(Newton(*mesh), Newton(*whole), _unit_table(case, mesh), len(case.gen))
    return replace(newton_network(case), solver=solver)


@once_per_case
def _newton_mesh(case: Case) -> Mesh:
    mesh = mesh_of(case)
    _refuse_lines(case, mesh.lines, (mesh.lines["r"] == 0) & (mesh.lines["x"] == 0), "impedance")
    return with_best_start(mesh, case.bus[:, Bus.Pd].copy(), case.bus[:, Bus.Qd].copy())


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


class Topology(NamedTuple):
    closed: Indices  # the rows of the lines in service
    ends: Indices  # (n_closed, 2), the rows of their buses
    kind: Indices  # by bus, the type that it is solved as
    islands: Islands


@once_per_case
def topology_of(case: Case) -> Topology:
    """A bus needs a running unit to hold a voltage; an island with no slack takes its first PV."""
    live = is_live(case)
    ends = case.bus_rows(case.branch[:, [Branch.from_bus, Branch.to_bus]]).reshape(-1, 2)
    closed = np.flatnonzero((case.branch[:, Branch.status] != 0) & live[ends].all(axis=1))
    gen_bus = case.bus_rows(case.gen[in_service(case), Gen.bus_id])
    kind = case.bus[:, Bus.type].astype(np.intp)
    kind[live & (np.bincount(gen_bus, minlength=case.n_bus) == 0)] = BusType.PQ
    roots = np.concatenate([np.flatnonzero(kind == held) for held in (BusType.SLACK, BusType.PV)])
    islands = find_islands(case.n_bus, ends[closed], roots.tolist())
    if (unfed := np.flatnonzero(live & (islands.root < 0))).size or not roots.size:
        raise island_error(case, unfed.tolist() or range(case.n_bus))
    kind[islands.root[live]] = BusType.SLACK
    return Topology(closed, ends[closed], kind, islands)


@once_per_case
def mesh_of(case: Case) -> Mesh:
    running = case.gen[in_service(case)]
    gen_bus = case.bus_rows(running[:, Gen.bus_id])
    closed, ends, kind, islands = topology_of(case)
    branch = case.branch[closed]
    if (loop := np.flatnonzero(ends[:, 0] == ends[:, 1])).size:
        raise TopologyError(
            f"{case.name}: branch row {closed[loop[0]] + 1} has one bus at both ends"
        )

    lines = np.zeros(len(closed), LINE)
    lines["row"], lines["r"], lines["x"] = closed, branch[:, Branch.r], branch[:, Branch.x]
    lines["charging"] = branch[:, Branch.b] / 2
    lines["tap"] = np.where(branch[:, Branch.ratio] == 0, 1.0, branch[:, Branch.ratio])
    va_deg, shift_deg = case.bus[:, Bus.Va] * is_live(case), branch[:, Branch.angle]
    if shift_deg.any():
        # Shifts of 330 and -30 degrees are the same, which linear equations do not know.
        turned_deg = no_load_angles_deg(islands, ends, va_deg, shift_deg)
        shift_deg = _nearest_turn(shift_deg, turned_deg[ends[:, 0]] - turned_deg[ends[:, 1]])
        va_deg = np.where(kind == BusType.SLACK, _nearest_turn(va_deg, turned_deg), va_deg)
    lines["shift_rad"] = np.radians(shift_deg)

    is_free = (kind == BusType.PQ) | (kind == BusType.PV)
    pattern = Elimination(
        np.flatnonzero(is_free),
        ends[is_free[ends].all(axis=1)],
        tiers=_cancels(case.n_bus, lines, ends).astype(np.intp),
    )
    given = [np.flatnonzero(kind == last) for last in (BusType.SLACK, BusType.ISOLATED)]
    order, n_free = np.concatenate([pattern.order, *given]), len(pattern.order)
    lines["start"], lines["end"] = np.argsort(order)[ends].T

    nodes = _bus_table(case, kind, running, gen_bus)
    nodes["va_rad"] = np.radians(va_deg)
    np.add.at(nodes["b"], ends[:, 0], lines["charging"] / lines["tap"] ** 2)
    np.add.at(nodes["b"], ends[:, 1], lines["charging"])
    nodes = nodes[order]
    _link(nodes, lines, pattern)
    n_live = n_free + len(given[0])
    return Mesh(
        nodes, lines, pattern.links, pattern.updates, n_free, n_live, case.n_line, case.base_mva
    )


def _nearest_turn(angle_deg: Floats, target_deg: Floats) -> Floats:
    return angle_deg + 360 * np.round((target_deg - angle_deg) / 360)


def _link(nodes: NDArray[np.void], lines: NDArray[np.void], pattern: Elimination) -> None:
    """Note in both tables where their matrix entries are."""
    free = nodes[: len(pattern.order)]
    free["first_link"], free["n_links"] = pattern.first_link, pattern.n_links
    lines["forward"] = pattern.entries(lines["start"], lines["end"])
    lines["backward"] = pattern.entries(lines["end"], lines["start"])


def _bus_table(case: Case, kind: Indices, running: Floats, gen_bus: Indices) -> NDArray[np.void]:
    """The nodes, still in the case's order and without angles or the lines' charging."""
    nodes = np.zeros(case.n_bus, NODE)
    nodes["bus"], nodes["frees_voltage"] = np.arange(case.n_bus), kind == BusType.PQ
    nodes["vm_pu"] = np.where(case.bus[:, Bus.Vm] > 0, case.bus[:, Bus.Vm], 1.0)
    nodes["g"], nodes["b"] = case.bus[:, [Bus.Gs, Bus.Bs]].T / case.base_mva
    holds, balances = kind[gen_bus] != BusType.PQ, kind[gen_bus] == BusType.SLACK
    if (running[holds, Gen.Vg] <= 0).any():
        raise TopologyError(f"{case.name} has a slack or PV generator whose Vg is not above 0")
    nodes["vm_pu"][gen_bus[holds]] = running[holds, Gen.Vg]
    np.subtract.at(nodes["p_fixed"], gen_bus, ~balances * running[:, Gen.Pg] / case.base_mva)
    np.subtract.at(nodes["q_fixed"], gen_bus, ~holds * running[:, Gen.Qg] / case.base_mva)
    return nodes


def _unit_table(case: Case, mesh: Mesh) -> NDArray[np.void]:
    rows = np.flatnonzero(in_service(case))
    gen, lines = case.gen[rows], mesh.lines
    bus = case.bus_rows(gen[:, Gen.bus_id])
    units = np.zeros(len(rows), UNIT)
    units["row"], units["node"] = rows, np.argsort(mesh.nodes["bus"])[bus]
    on_pq_bus = mesh.nodes["frees_voltage"][units["node"]]
    units["vm_pu"], units["p_max_mw"] = (1 - on_pq_bus) * gen[:, Gen.Vg], gen[:, Gen.p_max]
    units["q_fixed"] = -on_pq_bus * gen[:, Gen.Qg] / case.base_mva

    # Of buses with equal capacity the kernel takes the first, so the best connected goes first.
    admittance = 1 / (np.hypot(lines["r"], lines["x"]) * lines["tap"])
    strength = sum(np.bincount(lines[end], admittance, case.n_bus) for end in ("start", "end"))
    weakness = -np.asarray(strength, np.float32)[units["node"]]  # rounded, so that equals tie
    island = topology_of(case).islands.root[bus]
    order = np.lexsort((gen[:, Gen.bus_id], weakness, island))
    units = units[order]
    units["ends_bus"] = np.diff(bus[order], append=-1) != 0
    units["ends_island"] = np.diff(island[order], append=-1) != 0
    return units


def _cancels(n_bus: int, lines: NDArray[np.void], ends: Indices) -> NDArray[np.bool_]:
    """By bus: a series capacitor leaves nothing on its diagonal until its neighbours fill it."""
    x = lines["x"] * lines["tap"]
    susceptance = np.repeat(np.divide(1, x, out=np.zeros(len(x)), where=x != 0), 2)
    net, gross = (np.bincount(ends.ravel(), b, n_bus) for b in (susceptance, np.abs(susceptance)))
    return np.abs(net) < 1e-3 * gross


def _refuse_lines(case: Case, lines: NDArray[np.void], bad: NDArray[np.bool_], lacks: str) -> None:
    if bad.any():
        rows = reprlib.repr((lines["row"][bad] + 1).tolist())
        raise TopologyError(f"{case.name}: branch rows {rows} have no {lacks}; merge their buses")
