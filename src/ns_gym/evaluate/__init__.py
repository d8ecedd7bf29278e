"""Runs experiments, and measures how hard a change of env is."""

from ns_gym.evaluate.experiment import run_experiment
from ns_gym.evaluate.metrics import EnsembleMetric, PAMCTS_Bound
from ns_gym.evaluate.results import read_experiment_results

__all__ = ["EnsembleMetric", "PAMCTS_Bound", "read_experiment_results", "run_experiment"]
