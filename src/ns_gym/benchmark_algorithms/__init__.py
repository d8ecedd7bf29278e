"""Planners. Learned agents come from Stable-Baselines3, through ``StableBaselineWrapper``."""

from ns_gym.benchmark_algorithms.mcts import MCTS
from ns_gym.benchmark_algorithms.pamcts import PAMCTS
from ns_gym.benchmark_algorithms.rats import RATS

__all__ = ["MCTS", "PAMCTS", "RATS"]
