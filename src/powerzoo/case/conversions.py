"""Tells when a feeder's file has left its tables in kW or ohms, as one that is cut off does.

Such a file is still a whole case. It is refused on any two of three signs, since one alone can be
innocent: a table's comment names a unit that no statement converts; a statement sets up a name that
nothing uses; the lines cannot carry the demand. A demand far beyond them is enough by itself.
"""

import re
from heapq import heappop, heappush

import numpy as np

from powerzoo._types import Floats
from powerzoo.case.case import Case
from powerzoo.case.columns import Branch, Bus, BusType

_COLLAPSE_DROP_PU = 0.25  # V (1 - V) = r P has no solution beyond it
_ABSURD_DROP_PU = 10.0
_MAX_FEEDER_SOURCES = 20

_NOTED_UNIT = {
    "bus": re.compile(r"bus *= *\[[ \t]*[%#].{0,200}?\b(kW|kVA)\b"),
    "branch": re.compile(r"branch *= *\[[ \t]*[%#].{0,200}?\b([Oo]hms?)\b"),
}
_CONVERTED_COLUMNS = {"bus": slice(Bus.Pd, Bus.Qd + 1), "branch": slice(Branch.r, Branch.x + 1)}


def unconverted_units(
    case: Case, text: str, as_written: dict[str, Floats], unused_name: str | None
) -> str | None:
    """What shows that ``case``, read from ``text``, is not in MW and pu; None if too little does.

    Args:
        as_written: ``bus`` and ``branch`` before the file's statements changed them.
    """
    if (case.bus[:, Bus.type] != BusType.PQ).sum() > _MAX_FEEDER_SOURCES:
        return None
    notes, is_certain = [], False
    for name, columns in _CONVERTED_COLUMNS.items():
        table, written = getattr(case, name), as_written[name]
        if not (noted := _NOTED_UNIT[name].search(text)) or written.shape != (len(table), 4):
            continue
        if np.array_equal(table[:, columns], written[:, columns]):
            notes.append(f"the {name} table is marked as in {noted[1]} and is never converted")
        elif noted[1] == "kVA" and np.array_equal(table[:, Bus.Pd], written[:, Bus.Pd] / 1e3):
            notes.append("the bus table is marked as in kVA and no power factor is applied to Pd")
            is_certain = True
    signs = [" and ".join(notes)] if notes else []
    if unused_name is not None:
        signs.append(f"{unused_name} is set up and never used")
    if (drop_pu := _resistive_drop_pu(case)) > _COLLAPSE_DROP_PU:
        demand_mw = case.bus[:, Bus.Pd].sum()
        signs.append(f"its demand of {demand_mw:.6g} MW would lower a voltage by {drop_pu:.3g} pu")
    if not (is_certain or len(signs) > 1 or drop_pu > _ABSURD_DROP_PU):
        return None
    return (
        f"the file seems to be cut off before its conversions to MW and pu, or to lack them: "
        f"{'; '.join(signs)}"
    )


def _resistive_drop_pu(case: Case) -> float:
    """The largest sum of r P from a source, if each load comes by its path of least resistance."""
    closed = case.branch[case.branch[:, Branch.status] != 0]
    ends = case.bus_rows(closed[:, [Branch.from_bus, Branch.to_bus]]).reshape(-1, 2)
    neighbours: list[list[tuple[int, float]]] = [[] for _ in range(case.n_bus)]
    for (one, other), r_pu in zip(ends.tolist(), closed[:, Branch.r].tolist(), strict=True):
        neighbours[one].append((other, r_pu))
        neighbours[other].append((one, r_pu))

    kind = case.bus[:, Bus.type]
    reached = (kind != BusType.PQ).tolist()
    sources = np.flatnonzero((kind == BusType.SLACK) | (kind == BusType.PV)).tolist()
    frontier = sorted((r, r, source, bus) for source in sources for bus, r in neighbours[source])
    tree = []
    while frontier:
        path_pu, r_pu, parent, bus = heappop(frontier)
        if not reached[bus]:
            reached[bus] = True
            tree.append((parent, bus, r_pu))
            for child, r in neighbours[bus]:
                if not reached[child]:
                    heappush(frontier, (path_pu + r, r, bus, child))

    below_mw, drop = case.bus[:, Bus.Pd].tolist(), [0.0] * case.n_bus
    for parent, bus, _ in reversed(tree):
        below_mw[parent] += below_mw[bus]
    for parent, bus, r_pu in tree:
        drop[bus] = drop[parent] + r_pu * below_mw[bus]
    return max(drop) / case.base_mva
