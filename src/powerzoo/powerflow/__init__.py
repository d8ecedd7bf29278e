"""Batched power flow. Nothing here knows of reinforcement learning."""

from powerzoo.powerflow.feeder import TopologyError
from powerzoo.powerflow.result import PowerFlow
from powerzoo.powerflow.solver import solve

__all__ = ["PowerFlow", "TopologyError", "solve"]
