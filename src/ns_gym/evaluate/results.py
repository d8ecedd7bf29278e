"""The file of an experiment's results: a CSV with a row for each episode."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

STEPS = "State-Action-Reward-NextState"
COLUMNS = ("total_reward", STEPS, "num_steps", "seed", "sample_id", "time")


def steps_as_json(steps: list[Any]) -> str:
    """A JSON list. It starts with a bracket, so no spreadsheet takes it for a formula."""
    return json.dumps(steps, default=_plain, separators=(",", ":"))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"a state or action of type {type(value).__name__} cannot be written as JSON")


def read_experiment_results(file_path: str | os.PathLike[str]) -> "pd.DataFrame":
    """The results of ``run_experiment``, with each episode's steps as a list of lists of four."""
    import pandas as pd

    with Path(file_path).expanduser().open(encoding="utf-8-sig", newline="") as file:
        frame = pd.read_csv(file, dtype={STEPS: str})
    if missing := [column for column in COLUMNS if column not in frame]:
        raise ValueError(f"{file_path} lacks the columns {', '.join(missing)}")
    episodes = []
    for line, text in enumerate(frame[STEPS], start=2):
        try:
            episodes.append(json.loads(text))
        except (TypeError, ValueError, RecursionError):
            raise ValueError(f"{file_path}, line {line}: the steps are not JSON") from None
    frame[STEPS] = pd.Series(episodes, dtype=object)
    return frame
