"""The file of an experiment's results: a CSV with a row for each episode."""

import csv
import json
import math
import os
import re
import reprlib
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

STEPS = "State-Action-Reward-NextState"
COLUMNS: dict[str, type] = {
    "total_reward": float,
    STEPS: list,
    "num_steps": int,
    "seed": int,
    "sample_id": int,
    "time": float,
}
MAX_TITLE_ROWS = 100
SPREADSHEET_CELL_CHARS = 32_767
UNNAMED = "Unnamed: "
# No zeros that a number would drop, as those of 007 and 1.10.
PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.(0|[0-9]*[1-9]))?(\.?0*[eE][-+][0-9]+)?")
NOT_A_NUMBER = ("", "NA", "N/A", "#N/A", "n/a", "NULL", "null", "None", "<NA>")


def steps_as_json(steps: list[Any]) -> str:
    """A JSON list. It starts with a bracket, so no spreadsheet takes it for a formula."""
    return json.dumps(steps, default=_plain, separators=(",", ":"))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"a state or action of type {type(value).__name__} cannot be written as JSON")


def read_experiment_results(file_path: str | os.PathLike[str]) -> "pd.DataFrame":
    """The results of ``run_experiment``, with each episode's steps as a list of lists of four.

    The file may have been through a spreadsheet: another separator, decimal commas, a title and
    empty rows make no difference. Any other column stays text, unless each of its cells is a
    flag, or a number with no zeros in front or behind.
    """
    import pandas as pd

    with Path(file_path).expanduser().open(encoding="utf-8-sig", newline="") as file:
        n_titles, separator, header = _find_header(list(islice(file, MAX_TITLE_ROWS + 1)))
        names = _names(header, separator)
        if missing := [column for column in COLUMNS if column not in names]:
            raise ValueError(f"{file_path} lacks the columns {', '.join(missing)}")
        # Only where the header is padded, since elsewhere a leading space is part of the text.
        is_padded = f" {STEPS}".casefold() in header.replace('"', "").casefold()
        file.seek(0)
        for _ in range(n_titles + 1):
            file.readline()
        frame = pd.read_csv(
            file,
            sep=separator,
            names=names,
            dtype=str,
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=is_padded,
            skip_blank_lines=False,  # so that the index counts lines
            index_col=False,
        )
    frame = frame[frame.map(lambda text: isinstance(text, str) and not text.isspace()).any(axis=1)]
    while names[-1].startswith(UNNAMED) and frame[names[-1]].isna().all():
        del frame[names.pop()]
    for column in (name for name in names if name not in COLUMNS):
        frame[column] = _without_loss(frame[column], separator)
    for column, kind in COLUMNS.items():
        cells = []
        for index, text in zip(frame.index, frame[column].fillna(""), strict=True):
            try:
                cells.append(_parsed(text, kind, separator))
            except ValueError as error:
                line = n_titles + 2 + index
                raise ValueError(f"{file_path}, line {line}: {column} {error}") from None
        frame[column] = pd.Series(cells, frame.index, object if kind is list else None)
    return frame.reset_index(drop=True)


def _find_header(lines: list[str]) -> tuple[int, str, str]:
    """The number of lines above it, its separator, and its own line."""
    for n_titles, line in enumerate(lines):
        if STEPS.casefold() in line.casefold():
            found = {mark: len(COLUMNS.keys() & _names(line, mark)) for mark in ",;\t|"}
            return n_titles, max(found, key=found.__getitem__), line
    return 0, ",", ""


def _names(header: str, separator: str) -> list[str]:
    """The columns' names, with ours spelled as usual."""
    spelled = {column.casefold(): column for column in COLUMNS}
    cells = next(csv.reader([header], delimiter=separator, skipinitialspace=True))
    names = [cell.strip() or f"{UNNAMED}{k}" for k, cell in enumerate(cells)]
    return [spelled.get(name.casefold(), name) for name in names]


def _without_loss(texts: "pd.Series[Any]", separator: str) -> "pd.Series[Any]":
    """Numbers or flags if every cell is plainly one, or else the texts."""
    point = "." if separator == "," else ","
    values = {text: _spelled_value(text.replace(point, ".")) for text in texts.dropna()}
    kinds = set(map(type, values.values()))
    return texts.map(values) if kinds <= {int, float} or kinds == {bool} else texts


def _spelled_value(text: str) -> float | str:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if not PLAIN_NUMBER.fullmatch(text):
        return text
    if not text.removeprefix("-").isdigit():
        return float(text)
    # Beyond 2**53, an empty cell or a fraction in the column would cost it digits.
    return int(text) if abs(float(text)) < 2**53 else text


def _parsed(text: str, kind: type, separator: str) -> Any:
    if kind is float and text.strip() in NOT_A_NUMBER:
        return math.nan
    try:
        if kind is list:
            return json.loads(text)
        return kind((text if separator == "," else text.replace(",", ".")).removesuffix(".0"))
    except (ValueError, RecursionError):
        if len(text) == SPREADSHEET_CELL_CHARS:
            raise ValueError("was cut short by a spreadsheet: read the original file") from None
        wanted = {list: "JSON", float: "a number", int: "a whole number"}[kind]
        raise ValueError(f"is {reprlib.repr(text)}, which is not {wanted}") from None
