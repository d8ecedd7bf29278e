"""What every method makes of a case before it solves: a kernel, and the layout of its results."""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from powerzoo._flow import SUMMARY_FIELDS, Solver
from powerzoo._sharing import Shared
from powerzoo._types import Floats
from powerzoo.case import Case

T = TypeVar("T")


class TopologyError(ValueError):
    """The network cannot be solved by the chosen method, whatever its demand."""


def island_error(case: Case, buses: Iterable[int]) -> TopologyError:
    unfed = reprlib.repr([case.bus_ids[bus] for bus in buses])
    return TopologyError(
        f"{case.name} has an island without a source: buses {unfed} have no closed path to a "
        "slack bus (type 3) with a generator in service"
    )


@dataclass(frozen=True, eq=False)
class Network(Shared):
    solver: Solver
    p_mw: Floats  # (n_bus,), the case's own demand
    q_mvar: Floats
    v_slack_pu: float  # of the first source; any others keep their ratio to it
    spans: dict[str, slice]  # where each quantity lies in a row of results
    max_iter: int  # by default

    def derive(self, name: str, results: Floats, resistance_scale: float) -> Floats:
        """Work out an array that the kernel does not write."""
        raise KeyError(name)


def result_spans(case: Case, arrays: Sequence[str]) -> dict[str, slice]:
    """The layout of a result: the summary, and then these arrays."""
    widths = dict.fromkeys(SUMMARY_FIELDS, 1)
    widths |= {name: case.n_line if "_from_" in name else case.n_bus for name in arrays}
    stops = np.cumsum(list(widths.values())).tolist()
    return {
        name: slice(stop - widths[name], stop) for name, stop in zip(widths, stops, strict=True)
    }


def once_per_case(build: Callable[[Case], T]) -> Callable[[Case], T]:
    """Remember what ``build`` returns while the case lives; it must not refer to the case."""
    built: WeakKeyDictionary[Case, T] = WeakKeyDictionary()

    @wraps(build)
    def remembered(case: Case) -> T:
        result = built.get(case)
        if result is None:
            result = built[case] = build(case)
        return result

    return remembered
