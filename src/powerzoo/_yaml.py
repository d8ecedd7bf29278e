"""Reads users' YAML. It holds data only: no tag in it can build a Python object."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml
from yaml.reader import ReaderError

MAX_FILE_BYTES = 4 * 2**20
MAX_DEPTH = 50
MAX_VALUES = 1_000_000  # with every alias written out

_TAG = "tag:yaml.org,2002:"
_WHOLE_NUMBER = re.compile(r"[-+]?[0-9]+")
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


class DataLoader(yaml.SafeLoader):
    """Reads numbers as YAML 1.2 does, and refuses a key that is given twice.

    By the older rules of PyYAML, 1e-6 is text, 010 is eight and 1:30 is ninety.
    """

    def __init__(self, text: str | bytes, name: str, text_keys: Collection[str] = ()) -> None:
        super().__init__(text)
        self.name, self.text_keys = name, text_keys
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
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            is_word = isinstance(value, yaml.ScalarNode) and value.tag != f"{_TAG}null"
            if is_word and isinstance(key, yaml.ScalarNode) and key.value in self.text_keys:
                value.tag = f"{_TAG}str"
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


def read_value(text: str, loader: type[DataLoader] = DataLoader) -> Any:
    """A number, flag, list or word, as a scenario file would write it."""
    try:
        return loader(text, "the value").get_single_data()
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"cannot read {text[:80]!r}: {error}") from None


def read_mapping(
    path: Path,
    usual_keys: str,
    text_keys: Collection[str] = (),
    loader: type[DataLoader] = DataLoader,
) -> dict[Any, Any]:
    """A file's mapping. An error for anything else names the ``usual_keys``.

    The values of ``text_keys`` stay as they were typed, so that a name 1.10 does not become 1.1.
    """
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB")
    try:
        config = loader(content, path.name, text_keys).get_single_data()
    except ReaderError as error:
        raise ValueError(
            f"{path} is not plain text at byte {error.position} ({error.reason}): save it as UTF-8"
        ) from None
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {error}") from None
    except RecursionError:
        raise ValueError(f"{path}: values are nested more than {MAX_DEPTH} deep") from None
    if not isinstance(config, dict):
        raise ValueError(f"{path} must hold a mapping with keys such as {usual_keys}")
    return config
