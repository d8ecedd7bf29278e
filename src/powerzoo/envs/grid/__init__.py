"""Networks under a changing load."""

from powerzoo.envs.grid.base import GridEnv
from powerzoo.envs.grid.dist import DistGridEnv

__all__ = ["DistGridEnv", "GridEnv"]
