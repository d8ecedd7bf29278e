"""Physics over time: grids, the resources on them, and ``PowerEnv``, which joins the two."""

from powerzoo.envs.base import BaseEnv
from powerzoo.envs.grid import DistGridEnv, GridEnv, TransGridEnv
from powerzoo.envs.market import BidBasedMarketEnv, CostBasedMarketEnv, MarketEnv
from powerzoo.envs.power_env import PowerEnv
from powerzoo.envs.resource import BatteryEnv, FlexLoad, ResourceEnv, SolarEnv, VehicleEnv, WindEnv

__all__ = [
    "BaseEnv",
    "BatteryEnv",
    "BidBasedMarketEnv",
    "CostBasedMarketEnv",
    "DistGridEnv",
    "FlexLoad",
    "GridEnv",
    "MarketEnv",
    "PowerEnv",
    "ResourceEnv",
    "SolarEnv",
    "TransGridEnv",
    "VehicleEnv",
    "WindEnv",
]
