"""The network model that solvers and envs share."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from powerzoo._arrays import as_float_array
from powerzoo._sharing import Shared
from powerzoo._types import Floats, Indices
from powerzoo._validate import positive
from powerzoo.case.columns import Branch, Bus, BusType, Gen

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_BUSES = 1_000_000

_MAY_BE_INFINITE = {"Vmax", "Vmin", "rateA", "rateB", "rateC"}
_UNIT_LIMITS = ("Qmax", "Qmin", "p_max", "p_min")  # they count only while the unit is in service


@dataclass(frozen=True, eq=False, repr=False)
class Case(Shared):
    """A power network, read-only so that any number of envs can share it.

    ``bus``, ``gen``, ``branch`` and ``gencost`` are MATPOWER's tables in the file's order.
    ``nodes``, ``units``, ``lines`` and ``loads`` show them as pandas frames. Powers are in MW and
    MVAr, impedances in pu on ``base_mva``.

    >>> from powerzoo import load_case
    >>> case = load_case("Case33bw")
    >>> heavier = case.replace(nodes=case.nodes.assign(Pd=2 * case.nodes.Pd))
    >>> round(float(heavier.nodes.Pd.sum()), 2)
    7.43
    """

    name: str
    base_mva: float
    bus: Floats
    gen: Floats
    branch: Floats
    gencost: Floats = field(default_factory=lambda: np.empty((0, 0)))

    def __post_init__(self) -> None:
        checked = {
            "base_mva": positive(self.base_mva, "baseMVA"),
            "bus": _checked_table(self.bus, "bus", Bus),
            "gen": _checked_table(self.gen, "gen", Gen),
            "branch": _checked_table(self.branch, "branch", Branch),
            "gencost": _read_only(as_float_array(self.gencost, "gencost")),
        }
        vars(self).update(checked)
        if not 1 <= self.n_bus <= MAX_BUSES:
            raise ValueError(f"a case has 1 to {MAX_BUSES:,} buses, got {self.n_bus:,}")
        ids, branch = self.bus[:, Bus.id], self.branch
        repeated = np.ones(self.n_bus, bool)
        repeated[np.unique(ids, return_index=True)[1]] = False
        for table, column, bad, problem in (
            ("bus", Bus.id, (ids % 1 != 0) | (ids < 0) | (ids > 1e15), "is not a bus number"),
            ("bus", Bus.id, repeated, "is used twice"),
            ("bus", Bus.type, ~np.isin(self.bus[:, Bus.type], list(BusType)), "is not 1 to 4"),
            ("gen", Gen.bus_id, ~np.isin(self.gen[:, Gen.bus_id], ids), "is not a bus"),
            ("branch", Branch.from_bus, ~np.isin(branch[:, Branch.from_bus], ids), "is not a bus"),
            ("branch", Branch.to_bus, ~np.isin(branch[:, Branch.to_bus], ids), "is not a bus"),
            ("branch", Branch.ratio, branch[:, Branch.ratio] < 0, "is negative"),
            ("branch", Branch.rateA, branch[:, Branch.rateA] < 0, "is negative"),
        ):
            _refuse_rows(getattr(self, table), table, column, bad, problem)
        for limit in (Gen[name] for name in _UNIT_LIMITS):
            if (unknown := np.isnan(self.gen[:, limit])).any():
                isolated = ids[self.bus[:, Bus.type] == BusType.ISOLATED]
                unknown &= (self.gen[:, Gen.status] > 0) & ~np.isin(
                    self.gen[:, Gen.bus_id], isolated
                )
                _refuse_rows(self.gen, "gen", limit, unknown, "is not a usable number")

    def __repr__(self) -> str:
        counts = f"{self.n_bus} buses, {self.n_line} lines, {len(self.gen)} units"
        return f"<Case {self.name}: {counts}>"

    def __reduce__(self) -> tuple[type[Case], tuple[Any, ...]]:
        return Case, (self.name, self.base_mva, self.bus, self.gen, self.branch, self.gencost)

    @property
    def n_bus(self) -> int:
        return len(self.bus)

    @property
    def n_line(self) -> int:
        return len(self.branch)

    @cached_property
    def bus_ids(self) -> list[int]:
        return [int(bus_id) for bus_id in self.bus[:, Bus.id].tolist()]

    @cached_property
    def _row_of_bus(self) -> dict[float, int]:
        return {bus_id: row for row, bus_id in enumerate(self.bus_ids)}

    def bus_rows(self, bus_ids: ArrayLike) -> Indices:
        """The rows of the bus table that hold these bus numbers."""
        try:
            return np.array([self._row_of_bus[i] for i in np.ravel(bus_ids).tolist()], np.intp)
        except KeyError as error:
            known = f"{min(self.bus_ids)} to {max(self.bus_ids)}"
            raise ValueError(
                f"unknown bus {error.args[0]}: {self.name} numbers its buses from {known}"
            ) from None

    @cached_property
    def nodes(self) -> DataFrame:
        return _frame(self.bus, Bus)

    @cached_property
    def lines(self) -> DataFrame:
        return _frame(self.branch, Branch)

    @cached_property
    def units(self) -> DataFrame:
        return _frame(self.gen, Gen)

    @cached_property
    def loads(self) -> DataFrame:
        """The buses that have demand."""
        from powerzoo.case.frames import read_only_frame

        loaded = self.bus[self.bus[:, [Bus.Pd, Bus.Qd]].any(axis=1)]
        return read_only_frame(loaded[:, [Bus.id, Bus.Pd, Bus.Qd]], ["bus_id", "Pd", "Qd"])

    def replace(
        self,
        *,
        nodes: DataFrame | None = None,
        lines: DataFrame | None = None,
        units: DataFrame | None = None,
        gencost: ArrayLike | None = None,
    ) -> Case:
        """A new case with edited copies of the frames.

        Costs go with units by position, so adding, removing or moving units needs ``gencost``.
        """
        edits = {"bus": (nodes, Bus), "branch": (lines, Branch), "gen": (units, Gen)}
        tables: dict[str, Any] = {} if gencost is None else {"gencost": gencost}
        for name, (frame, columns) in edits.items():
            if frame is None:
                continue
            expected = list(columns.__members__)
            if odd := set(frame.columns) ^ set(expected):
                raise ValueError(f"missing or unknown {name} columns: {sorted(map(str, odd))}")
            tables[name] = frame[expected].to_numpy(float)
            original = getattr(self, name)
            if np.array_equal(frame.index, np.arange(len(original))):
                tables[name] = np.hstack([tables[name], original[:, len(expected) :]])
            elif name == "gen" and self.gencost.size and gencost is None:
                raise ValueError("the units' rows have changed: pass their costs as gencost= too")
        return replace(self, **tables)


def _frame(table: Floats, columns: type[IntEnum]) -> DataFrame:
    from powerzoo.case.frames import read_only_frame

    return read_only_frame(table[:, : len(columns)], list(columns.__members__))


def _read_only(table: Floats) -> Floats:
    table = table.copy()
    table.flags.writeable = False
    return table


def _checked_table(values: ArrayLike, name: str, columns: type[IntEnum]) -> Floats:
    table = as_float_array(values, name)
    if table.size == 0:
        table = np.empty((0, len(columns)))
    if table.ndim != 2 or table.shape[1] < len(columns):
        raise ValueError(f"{name} needs rows of {len(columns)} columns, got shape {table.shape}")
    for column in columns:
        if column.name in _UNIT_LIMITS:
            continue
        cells = table[:, column]
        bad = np.isnan(cells) if column.name in _MAY_BE_INFINITE else ~np.isfinite(cells)
        _refuse_rows(table, name, column, bad, "is not a usable number")
    return _read_only(table)


def _refuse_rows(table: Floats, name: str, column: IntEnum, bad: Any, problem: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise ValueError(f"{name} row {row + 1}: {column.name} {table[row, column]:.12g} {problem}")
