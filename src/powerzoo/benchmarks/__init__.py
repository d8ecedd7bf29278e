"""Baseline policies, and the means to score a policy against them."""

from powerzoo.benchmarks.evaluation import evaluate, evaluate_task
from powerzoo.benchmarks.oracles import OracleError
from powerzoo.benchmarks.plots import plot_episode
from powerzoo.benchmarks.policies import (
    OraclePolicy,
    Policy,
    RandomPolicy,
    RuleBasedPolicy,
    baseline,
)
from powerzoo.benchmarks.scores import normalized_score, reference_returns

__all__ = [
    "OracleError",
    "OraclePolicy",
    "Policy",
    "RandomPolicy",
    "RuleBasedPolicy",
    "baseline",
    "evaluate",
    "evaluate_task",
    "normalized_score",
    "plot_episode",
    "reference_returns",
]
