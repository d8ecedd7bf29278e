"""Baseline policies, and the means to score a policy against them."""

from powerzoo.benchmarks.policies import Policy, RandomPolicy, RuleBasedPolicy, baseline

__all__ = ["Policy", "RandomPolicy", "RuleBasedPolicy", "baseline"]
