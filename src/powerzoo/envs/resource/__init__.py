"""Devices that inject or draw power at a bus."""

from powerzoo.envs.resource.base import ResourceEnv
from powerzoo.envs.resource.battery import BatteryEnv
from powerzoo.envs.resource.datacenter import DataCenterEnv
from powerzoo.envs.resource.diesel import DieselResource
from powerzoo.envs.resource.flexload import FlexLoad
from powerzoo.envs.resource.renewable import SolarEnv, WindEnv
from powerzoo.envs.resource.vehicle import VehicleEnv

__all__ = [
    "BatteryEnv",
    "DataCenterEnv",
    "DieselResource",
    "FlexLoad",
    "ResourceEnv",
    "SolarEnv",
    "VehicleEnv",
    "WindEnv",
]
