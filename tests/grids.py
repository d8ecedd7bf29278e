"""Grids for tests."""

from devices import BATTERY

from powerzoo.envs import DistGridEnv


class SteppedGrid(DistGridEnv):
    """Its own step changes nothing, and yet a batch of it is stepped one by one."""

    def step(self, action=None):
        return super().step(action)


ONE_BY_ONE = {"grid": {"type": SteppedGrid}, "resources": [BATTERY]}
