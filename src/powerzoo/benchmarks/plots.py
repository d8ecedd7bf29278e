"""Pictures of episodes."""

import os
from pathlib import Path
from typing import Any

from powerzoo._validate import choice, integer
from powerzoo.benchmarks.layers import grid_of, simulator_of
from powerzoo.envs.rendering import figure

FORMATS = (".png", ".svg", ".pdf", ".jpg")


def plot_episode(env: Any, path: str | os.PathLike[str] | None = None, index: int = 0) -> Any:
    """A Matplotlib figure of the episode so far, in an env built with ``render_mode="rgb_array"``.

    Args:
        path: a file to save it as.
        index: which env of a batch.
    """
    grid, simulator = grid_of(env), simulator_of(env)
    target = None if path is None else checked_picture_path(path)
    drawing = figure(simulator, grid, integer(index, "index", 0, len(simulator.table) - 1))
    if target is not None:
        drawing.savefig(target)
    return drawing


def checked_picture_path(path: str | os.PathLike[str]) -> Path:
    target = Path(path).expanduser()
    choice(target.suffix, "picture format", FORMATS)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {target.parent} to save {target.name} in")
    return target
