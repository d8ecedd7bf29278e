"""Reads a scenario file, with the network and the series that it names."""

import inspect
from pathlib import Path
from typing import Any

from powerzoo._validate import section
from powerzoo._yaml import read_mapping
from powerzoo.data import Profiles, load_profiles


def read_scenario(path: Path) -> dict[str, Any]:
    """The file's mapping, with its grid's ``data`` read. Paths count from the file's folder."""
    config = read_mapping(path, "grid and resources")
    for grid in (value for key, value in config.items() if _spells(key, "grid")):
        for key, value in grid.items() if isinstance(grid, dict) else ():
            if _spells(key, "case") and isinstance(value, str) and Path(value).suffix:
                grid[key] = _beside(path, value)
            elif _spells(key, "data") and value is not None:
                grid[key] = _profiles(path, value)
    return config


def _spells(key: Any, name: str) -> bool:
    return str(key).strip().casefold() == name


def _beside(scenario: Path, name: str) -> Path:
    return scenario.parent / Path(name).expanduser()


def _profiles(scenario: Path, entry: Any) -> Profiles:
    """From a path, a list of paths, or a mapping of the arguments of ``load_profiles``."""
    entry = entry if isinstance(entry, dict) else {"path": entry}
    arguments = section(entry, "grid.data", inspect.signature(load_profiles).parameters)
    given = arguments.pop("path", None)
    names = given if isinstance(given, list) else [given]
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"{scenario}: grid.data needs the path of a file, or a list of paths")
    return load_profiles([_beside(scenario, name) for name in names], **arguments)
