"""Devices that inject or draw power at a bus."""

from powerzoo.envs.resource.base import ResourceEnv
from powerzoo.envs.resource.battery import BatteryEnv

__all__ = ["BatteryEnv", "ResourceEnv"]
