"""Reads a scenario file. It holds data only: no tag in it can build a Python object."""

import re
from pathlib import Path
from typing import Any

import yaml

MAX_FILE_BYTES = 4 * 2**20
MAX_DEPTH = 50
MAX_VALUES = 1_000_000  # with every alias written out


class _Loader(yaml.SafeLoader):
    """Also reads 1e-6 as a number, and refuses a key that is given twice."""

    def construct_document(self, node: yaml.Node) -> Any:
        self._count_values(node, {}, depth=0)
        return super().construct_document(node)  # type: ignore[no-untyped-call]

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


_Loader.add_implicit_resolver(  # type: ignore[no-untyped-call]
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"),
    list("-+.0123456789"),
)


def _refuse_repeats(keys: list[yaml.Node]) -> None:
    seen = set()
    for key in keys:
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                _fail(f"the key {key.value!r} is given twice", key)
            seen.add(key.value)


def _fail(problem: str, node: yaml.Node) -> None:
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def read_scenario(path: Path) -> dict[str, Any]:
    """The file's mapping, in which the path of a case file counts from the file's folder."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB")
    try:
        with path.open("rb") as file:
            config = yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not a valid scenario: {error}") from None
    except RecursionError:
        raise ValueError(f"{path}: values are nested more than {MAX_DEPTH} deep") from None
    if not isinstance(config, dict):
        raise ValueError(f"{path} must hold a mapping with keys such as grid and resources")
    for grid in (value for key, value in config.items() if str(key).casefold() == "grid"):
        for key, case in grid.items() if isinstance(grid, dict) else ():
            if str(key).casefold() == "case" and isinstance(case, str) and Path(case).suffix:
                grid[key] = path.parent / Path(case).expanduser()
    return config
