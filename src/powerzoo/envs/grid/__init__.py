"""Networks under a changing load."""

from powerzoo.envs.grid.base import GridEnv
from powerzoo.envs.grid.dist import DistGridEnv
from powerzoo.envs.grid.island import IslandGridEnv
from powerzoo.envs.grid.joint import JointGridEnv
from powerzoo.envs.grid.trans import ACConfig, TransGridEnv

__all__ = ["ACConfig", "DistGridEnv", "GridEnv", "IslandGridEnv", "JointGridEnv", "TransGridEnv"]
