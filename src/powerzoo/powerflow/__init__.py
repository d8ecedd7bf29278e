"""Batched power flow and DC optimal power flow. Nothing here knows of reinforcement learning."""

from powerzoo.powerflow.costs import CostCurves
from powerzoo.powerflow.network import TopologyError
from powerzoo.powerflow.opf import Dispatch, Dispatcher, dc_opf
from powerzoo.powerflow.result import PowerFlow
from powerzoo.powerflow.solver import solve

__all__ = ["CostCurves", "Dispatch", "Dispatcher", "PowerFlow", "TopologyError", "dc_opf", "solve"]
