"""The file of an experiment's results: a CSV with a row for each episode."""

import json
import os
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
    empty rows make no difference.
    """
    import pandas as pd

    with Path(file_path).expanduser().open(encoding="utf-8-sig") as file:
        n_titles, separator, names = _find_header(list(islice(file, MAX_TITLE_ROWS + 1)))
        if missing := [column for column in COLUMNS if column not in names]:
            raise ValueError(f"{file_path} lacks the columns {', '.join(missing)}")
        file.seek(0)
        frame = pd.read_csv(
            file,
            sep=separator,
            names=names,
            dtype=dict.fromkeys(COLUMNS, str),
            skipinitialspace=True,
            skiprows=n_titles + 1,
            skip_blank_lines=False,  # so that the index counts lines
            index_col=False,
        )
    frame = frame.dropna(how="all")
    for column, kind in COLUMNS.items():
        cells = []
        for index, text in zip(frame.index, frame[column].fillna("nan"), strict=True):
            try:
                cells.append(_parsed(text, kind, separator))
            except ValueError as error:
                line = n_titles + 2 + index
                raise ValueError(f"{file_path}, line {line}: {column} {error}") from None
        frame[column] = pd.Series(cells, frame.index, object if kind is list else None)
    return frame.reset_index(drop=True)


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The number of lines above it, its separator, and its names with ours spelled as usual."""
    spelled = {column.casefold(): column for column in COLUMNS}
    for n_titles, line in enumerate(lines):
        if STEPS.casefold() in line.casefold():
            separator = max(",;\t|", key=line.count)
            names = [name.strip('" \n') for name in line.rstrip(f"{separator}\n").split(separator)]
            names = [name or f"Unnamed: {k}" for k, name in enumerate(names)]
            return n_titles, separator, [spelled.get(name.casefold(), name) for name in names]
    return 0, ",", []


def _parsed(text: str, kind: type, separator: str) -> Any:
    try:
        if kind is list:
            return json.loads(text)
        return kind((text if separator == "," else text.replace(",", ".")).removesuffix(".0"))
    except (ValueError, RecursionError):
        if len(text) == SPREADSHEET_CELL_CHARS:
            raise ValueError("was cut short by a spreadsheet: read the original file") from None
        wanted = {list: "JSON", float: "a number", int: "a whole number"}[kind]
        raise ValueError(f"is {reprlib.repr(text)}, which is not {wanted}") from None
