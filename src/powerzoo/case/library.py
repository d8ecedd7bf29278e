"""Finds a case by name, number or path."""

import os
from functools import cache
from pathlib import Path
from typing import TypeAlias

import numpy as np

from powerzoo._validate import choice
from powerzoo.case.case import Case
from powerzoo.case.matpower import read_matpower

CaseLike: TypeAlias = Case | str | int | os.PathLike[str]

NETWORKS = Path(__file__).with_name("networks")


def list_cases() -> list[str]:
    """The names of the bundled networks, smallest first."""
    names = sorted(path.stem for path in NETWORKS.glob("*.npz"))
    return sorted(names, key=lambda name: _bundled(name).n_bus)


def load_case(case: CaseLike) -> Case:
    """A bundled network (``5``, ``"33bw"``, ``"Case33bw"``) or a MATPOWER ``.m`` file."""
    if isinstance(case, Case):
        return case
    if isinstance(case, os.PathLike):
        return read_matpower(Path(case))
    if not isinstance(case, str | int | np.integer):
        raise TypeError(f"a case is a name, a number or a path, got {type(case).__name__}")
    text = str(case)
    if Path(text).suffix or Path(text).name != text:
        return read_matpower(Path(text))
    name = text if text.casefold().startswith("case") else f"Case{text}"
    return _bundled(choice(name, "case", sorted(path.stem for path in NETWORKS.glob("*.npz"))))


@cache
def _bundled(name: str) -> Case:
    with np.load(NETWORKS / f"{name}.npz") as tables:
        return Case(name, **tables)
