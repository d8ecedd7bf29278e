"""Turns a radial case into the tables of the sweep kernel."""

import reprlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from powerzoo._pf import LINE_END, NODE, Sweep
from powerzoo._types import Floats, Indices
from powerzoo.case import Case
from powerzoo.case.columns import Branch, Bus, BusType, Gen
from powerzoo.powerflow.mesh import topology_of
from powerzoo.powerflow.network import (
    Network,
    TopologyError,
    island_error,
    once_per_case,
    result_spans,
)

SWEEP_ITERATIONS = 200


@dataclass(frozen=True, eq=False)
class Feeder(Network):
    """One or more trees, each fed by its own slack bus."""

    solver: Sweep
    no_load_va_deg: Floats  # (n_bus,), the source's angle and the phase shifts on the way

    def derive(self, name: str, results: Floats, resistance_scale: float) -> Floats:
        """The angles, which the sweep does without."""
        vm_pu = results[..., self.spans["vm_pu"]]
        behind_rad = self.solver.angles_rad(np.atleast_2d(results), resistance_scale)
        va_deg = np.degrees(behind_rad.reshape(vm_pu.shape)) + self.no_load_va_deg
        va_deg -= 360 * np.round(va_deg / 360)
        return np.where(np.isnan(vm_pu), np.nan, va_deg)


class _Forest(NamedTuple):
    """Breadth-first order. Entry k describes node k + 1; node 0 is the root above the sources."""

    bus: Indices
    parent: Indices
    line: Indices  # -1 at a source


@once_per_case
def feeder_of(case: Case) -> Feeder:
    running = case.gen[case.gen[:, Gen.status] > 0]
    gen_bus = case.bus_rows(running[:, Gen.bus_id])
    gen_bus_type = case.bus[gen_bus, Bus.type]
    if BusType.PV in gen_bus_type:  # it may stand in for its island's slack bus
        gen_bus_type = topology_of(case).kind[gen_bus]
    is_source = gen_bus_type == BusType.SLACK
    setpoint_pu = dict(zip(gen_bus[is_source].tolist(), running[is_source, Gen.Vg], strict=True))
    sources = sorted(setpoint_pu)
    from_bus = case.bus_rows(case.branch[:, Branch.from_bus])
    to_bus = case.bus_rows(case.branch[:, Branch.to_bus])
    forest = _walk(case, sources, from_bus, to_bus)
    if held := sorted({case.bus_ids[bus] for bus in gen_bus[gen_bus_type == BusType.PV]}):
        raise TopologyError(
            f"{case.name} has PV buses {reprlib.repr(held)}; the sweep cannot hold their voltage"
        )
    if min(setpoint_pu.values()) <= 0:
        raise TopologyError(f"{case.name} has a slack generator whose Vg is not above 0")

    # Each bus gets its no-load voltage as its own base, which leaves no taps for the kernel.
    fed = slice(len(sources), None)
    lines, child = case.branch[forest.line[fed]], forest.bus[fed]
    above = forest.bus[forest.parent[fed] - 1]
    starts_at_child = from_bus[forest.line[fed]] == child
    tap = np.where(lines[:, Branch.ratio] == 0, 1.0, lines[:, Branch.ratio])
    direction = np.where(starts_at_child, 1.0, -1.0)
    w_gain, no_load_va_deg = np.ones(case.n_bus), case.bus[:, Bus.Va].copy()
    w_gain[sources] = [(setpoint_pu[bus] / setpoint_pu[sources[0]]) ** 2 for bus in sources]
    steps = zip(
        child, above, tap ** (2 * direction), direction * lines[:, Branch.angle], strict=True
    )
    for bus, parent_bus, gain, shift_deg in steps:
        w_gain[bus] = w_gain[parent_bus] * gain
        no_load_va_deg[bus] = no_load_va_deg[parent_bus] + shift_deg
    # The impedance and the charging lie on the "to" side of the tap.
    line_base_mva = w_gain[to_bus[forest.line[fed]]] * case.base_mva
    charging = lines[:, Branch.b] / 2 * line_base_mva

    def by_bus(buses: Indices, values: Floats) -> Floats:
        return np.bincount(buses, values, case.n_bus).astype(float)[forest.bus]

    nodes = np.zeros(case.n_bus + 1, NODE)
    nodes["n_children"] = np.bincount(forest.parent, minlength=len(nodes))
    nodes["first_child"] = 1 + np.cumsum(nodes["n_children"]) - nodes["n_children"]
    buses = nodes[1:]
    buses["bus"], buses["parent"], buses["line"] = forest
    buses["r"][fed] = lines[:, Branch.r] / line_base_mva
    buses["x"][fed] = lines[:, Branch.x] / line_base_mva
    buses["g"] = (case.bus[:, Bus.Gs] * w_gain)[forest.bus]
    buses["b"] = (case.bus[:, Bus.Bs] * w_gain)[forest.bus]
    buses["b"] += by_bus(child, charging) + by_bus(above, charging)
    buses["p_fixed"] = -by_bus(gen_bus[~is_source], running[~is_source, Gen.Pg])
    buses["q_fixed"] = -by_bus(gen_bus[~is_source], running[~is_source, Gen.Qg])
    buses["has_fixed_draw"] = np.any([buses[name] for name in ("g", "b", "p_fixed", "q_fixed")], 0)

    line_ends = np.zeros(len(lines), LINE_END)
    line_ends["node"] = np.arange(1, len(nodes))[fed]
    line_ends["starts_at_child"], line_ends["charging"] = starts_at_child, charging
    open_lines = np.flatnonzero(case.branch[:, Branch.status] == 0)
    return Feeder(
        solver=Sweep(nodes, w_gain, line_ends[starts_at_child | (charging != 0)], open_lines),
        p_mw=case.bus[:, Bus.Pd].copy(),
        q_mvar=case.bus[:, Bus.Qd].copy(),
        v_slack_pu=float(setpoint_pu[sources[0]]),
        no_load_va_deg=no_load_va_deg,
        spans=result_spans(case, ["vm_pu", "p_from_mw", "q_from_mvar"]),
        max_iter=SWEEP_ITERATIONS,
    )


def _walk(case: Case, sources: list[int], from_bus: Indices, to_bus: Indices) -> _Forest:
    """Order the buses from the sources outwards, and refuse islands and meshes."""
    closed = np.flatnonzero(case.branch[:, Branch.status])
    neighbours: list[list[tuple[int, int]]] = [[] for _ in range(case.n_bus)]
    for line, one, other in np.column_stack([closed, from_bus[closed], to_bus[closed]]).tolist():
        neighbours[one].append((line, other))
        neighbours[other].append((line, one))
    reached = set(sources)
    isolated = set(np.flatnonzero(case.bus[:, Bus.type] == BusType.ISOLATED).tolist())
    order = [(bus, 0, -1) for bus in sources]
    for node, (bus, _, _) in enumerate(order, start=1):
        for line, other in neighbours[bus]:
            if other not in reached and other not in isolated:
                reached.add(other)
                order.append((other, node, line))
    if unfed := [bus for bus in range(case.n_bus) if bus not in reached]:
        raise island_error(case, unfed)
    forest = _Forest(*np.array(order, np.intp).T)
    if (spare := np.setdiff1d(closed, forest.line)).size:
        line = spare[0]
        raise TopologyError(
            f"{case.name} is meshed, and the sweep solves radial networks only: the line from bus "
            f"{case.bus_ids[from_bus[line]]} to bus {case.bus_ids[to_bus[line]]} (branch row "
            f"{line + 1}) closes a loop or joins two sources"
        )
    return forest
