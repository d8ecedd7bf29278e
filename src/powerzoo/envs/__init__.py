"""Physics over time: grids, the resources on them, and ``PowerEnv``, which joins the two."""

from powerzoo.envs.base import BaseEnv
from powerzoo.envs.grid import DistGridEnv, GridEnv, IslandGridEnv, TransGridEnv
from powerzoo.envs.market import BidBasedMarketEnv, CostBasedMarketEnv, MarketEnv
from powerzoo.envs.microgrid import DCMicrogridEnv
from powerzoo.envs.power_env import PowerEnv
from powerzoo.envs.resource import (
    BatteryEnv,
    DataCenterEnv,
    DieselResource,
    FlexLoad,
    ResourceEnv,
    SolarEnv,
    VehicleEnv,
    WindEnv,
)

__all__ = [
    "BaseEnv",
    "BatteryEnv",
    "BidBasedMarketEnv",
    "CostBasedMarketEnv",
    "DCMicrogridEnv",
    "DataCenterEnv",
    "DieselResource",
    "DistGridEnv",
    "FlexLoad",
    "GridEnv",
    "IslandGridEnv",
    "MarketEnv",
    "PowerEnv",
    "ResourceEnv",
    "SolarEnv",
    "TransGridEnv",
    "VehicleEnv",
    "WindEnv",
]
