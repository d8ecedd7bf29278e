"""Reads a scenario file. It holds data only: no tag in it can build a Python object."""

import inspect
import re
from pathlib import Path
from typing import Any

import yaml
from yaml.reader import ReaderError

from powerzoo._validate import section
from powerzoo.data import Profiles, load_profiles

MAX_FILE_BYTES = 4 * 2**20
MAX_DEPTH = 50
MAX_VALUES = 1_000_000  # with every alias written out

_TAG = "tag:yaml.org,2002:"
_WHOLE_NUMBER = re.compile(r"[-+]?[0-9]+")
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


class _Loader(yaml.SafeLoader):
    """Reads numbers as YAML 1.2 does, and refuses a key that is given twice.

    By the older rules of PyYAML, 1e-6 is text, 010 is eight and 1:30 is ninety.
    """

    def __init__(self, text: str | bytes, name: str) -> None:
        super().__init__(text)
        self.name = name
        self.buffer = self.buffer.replace("\u00a0", " ")  # text copied from a web page

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        if kind is yaml.ScalarNode and implicit[0]:
            if _WHOLE_NUMBER.fullmatch(value):
                return f"{_TAG}int"
            if _NUMBER.fullmatch(value):
                return f"{_TAG}float"
            if tag in (f"{_TAG}int", f"{_TAG}float") and ":" in value:
                return f"{_TAG}str"
        return tag

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if not isinstance(node, yaml.ScalarNode):
            return super().construct_object(node, deep)
        try:
            if node.tag == f"{_TAG}int" and _WHOLE_NUMBER.fullmatch(node.value):
                return int(node.value)
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):  # how PyYAML's converters fail
            _fail(f"{node.value[:40]!r} is not a valid {node.tag.removeprefix(_TAG)}", node)

    def construct_document(self, node: yaml.Node) -> Any:
        self._count_values(node, {}, depth=0)
        return super().construct_document(node)

    def _count_values(self, node: yaml.Node, counted: dict[int, int], depth: int) -> int:
        if id(node) not in counted:
            children = node.value if isinstance(node, yaml.SequenceNode) else []
            if isinstance(node, yaml.MappingNode):
                _refuse_repeats([key for key, _ in node.value])
                children = [child for pair in node.value for child in pair]
            if depth > MAX_DEPTH:
                _fail(f"values are nested more than {MAX_DEPTH} deep", node)
            counted[id(node)] = 1 + sum(self._count_values(c, counted, depth + 1) for c in children)
            if counted[id(node)] > MAX_VALUES:
                _fail(f"aliases expand to more than {MAX_VALUES:,} values", node)
        return counted[id(node)]


def _refuse_repeats(keys: list[yaml.Node]) -> None:
    seen = set()
    for key in keys:
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                _fail(f"the key {key.value!r} is given twice", key)
            seen.add(key.value)


def _fail(problem: str, node: yaml.Node) -> None:
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def read_value(text: str) -> Any:
    """A number, flag, list or word, as a scenario file would write it."""
    try:
        return _Loader(text, "the value").get_single_data()
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"cannot read {text[:80]!r}: {error}") from None


def read_scenario(path: Path) -> dict[str, Any]:
    """The file's mapping, with its grid's ``data`` read. Paths count from the file's folder."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB")
    try:
        config = _Loader(path.read_bytes(), path.name).get_single_data()
    except ReaderError as error:
        raise ValueError(
            f"{path} is not plain text at byte {error.position} ({error.reason}): save it as UTF-8"
        ) from None
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not a valid scenario: {error}") from None
    except RecursionError:
        raise ValueError(f"{path}: values are nested more than {MAX_DEPTH} deep") from None
    if not isinstance(config, dict):
        raise ValueError(f"{path} must hold a mapping with keys such as grid and resources")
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
