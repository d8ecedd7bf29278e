"""The built-in maps, and random ones."""

import numpy as np

from gym_simplegrid._board import MAX_CELLS, Board
from gym_simplegrid._carve import carve
from gym_simplegrid._validate import integer, real

MAP_4x4 = ["0000", "0101", "0001", "1000"]
MAP_8x8 = [
    "00000000",
    "00000000",
    "00010000",
    "00000100",
    "00010000",
    "01100010",
    "01001010",
    "00010000",
]
MAPS = {"4x4": MAP_4x4, "8x8": MAP_8x8}


def check_size(nrow: int, ncol: int) -> None:
    if nrow * ncol > MAX_CELLS:
        raise ValueError(f"a map of {nrow:,} x {ncol:,} is over the limit of {MAX_CELLS:,} cells")


def generate_random_map(
    nrow: int = 8,
    ncol: int | None = None,
    *,
    wall_density: float = 0.25,
    seed: int | np.random.Generator | None = None,
) -> list[str]:
    """A map in which every free cell can reach every other.

    The top left and bottom right corners are free. ``ncol`` defaults to ``nrow``.
    ``wall_density`` is the share of cells that are walls; there are fewer only when
    nothing is left but a path between those corners.

    >>> "".join(generate_random_map(10, wall_density=0.3, seed=0)).count("1")
    30
    """
    nrow = integer(nrow, "nrow", 1, MAX_CELLS)
    ncol = nrow if ncol is None else integer(ncol, "ncol", 1, MAX_CELLS)
    check_size(nrow, ncol)
    if nrow * ncol < 2:
        raise ValueError("a map needs at least two cells, for a start and a goal")
    n_walls = round(real(wall_density, "wall_density", 0, 1) * nrow * ncol)
    rng = np.random.default_rng(seed)
    walls = carve(Board(np.zeros((nrow, ncol), np.int8)), n_walls, rng)
    text = (walls + ord("0")).tobytes().decode()
    return [text[first : first + ncol] for first in range(0, len(text), ncol)]
