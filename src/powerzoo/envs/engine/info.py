"""Which columns the info reports, as a dict of one env or as the arrays of a batch."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from powerzoo._dicts import RowReader
from powerzoo._types import Floats, Info


class InfoLayout:
    """Maps info keys to columns, by the type that the key has."""

    def __init__(self) -> None:
        self.floats: dict[str, int] = {}
        self.flags: dict[str, int] = {}
        self.counts: dict[str, int] = {}
        self.vectors: dict[str, list[int]] = {}
        self.constants: dict[str, tuple[str, ...]] = {}

    @cached_property
    def reader(self) -> RowReader:
        return RowReader(self.floats, self.flags, self.counts, self.vectors, self.constants)

    @cached_property
    def report_columns(self) -> list[int]:
        """The columns whose values ``of_batch`` takes, one to a row."""
        scalars = [*self.floats.values(), *self.flags.values(), *self.counts.values()]
        return scalars + [column for columns in self.vectors.values() for column in columns]

    @cached_property
    def _keys(self) -> list[str]:
        keys = [*self.floats, *self.flags, *self.counts, *self.vectors, *self.constants]
        return keys + [f"_{key}" for key in keys]

    def of_batch(self, report: Floats, present: NDArray[np.bool_] | None = None) -> Info:
        """Gymnasium's batched info, with values for the envs ``present`` (by default all)."""
        n_envs = report.shape[1]
        masks = np.ones((len(self._keys) // 2, n_envs), bool)
        if present is not None:
            masks &= present
            report = np.where(present, report, 0)
        flags_at = len(self.floats)
        counts_at = flags_at + len(self.flags)
        row = counts_at + len(self.counts)
        values: list[Any] = [
            *report[:flags_at],
            *report[flags_at:counts_at].astype(bool),
            *report[counts_at:row].astype(np.int64),
        ]
        for columns in self.vectors.values():
            values.append(report[row : row + len(columns)].T)
            row += len(columns)
        for constant in self.constants.values():
            values.append(np.empty(n_envs, object))
            values[-1].fill(constant)
        values.extend(masks)
        return dict(zip(self._keys, values, strict=True))
