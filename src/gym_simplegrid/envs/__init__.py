"""The single env and the batch."""

from gym_simplegrid.envs.simple_grid import SimpleGridEnv
from gym_simplegrid.envs.vector import SimpleGridVectorEnv

__all__ = ["SimpleGridEnv", "SimpleGridVectorEnv"]
