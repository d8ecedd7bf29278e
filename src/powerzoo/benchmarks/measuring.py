"""Measures the baselines of a task on its test split, to be stored as its references."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from powerzoo.benchmarks.evaluation import evaluate, evaluate_task
from powerzoo.benchmarks.oracles import ORACLES
from powerzoo.benchmarks.policies import OraclePolicy, baseline
from powerzoo.benchmarks.scores import SPLIT
from powerzoo.tasks import get_task_class, make_task_env, make_task_vec

RANDOM_SEEDS = 16  # the random policy's return on a day is the mean of so many plays


class _NotingOracle(OraclePolicy):
    """Notes each plan's bound, in a list that its copies for other envs share."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.bounds: list[float | None] = []

    def act(self, obs: Any, info: Any = None) -> Any:
        action = super().act(obs, info)
        if info["episode_step"] == 0:
            self.bounds.append(self.plans[0].bound)
        return action


def measure_references(name: str, verbose: bool = False) -> dict[str, Any]:
    """Each baseline's mean return and violation rate, and by day the returns that score 0 and 1."""
    env = make_task_env(name, SPLIT, "gymnasium")
    envs = make_task_vec(name, len(env.grid.days), SPLIT)
    plays = {
        "random": [evaluate(baseline("random", envs, seed), envs) for seed in range(RANDOM_SEEDS)],
        **{k: [evaluate_task(k, name, verbose=verbose)] for k in ("idle", "greedy", "rule")},
    }
    # Where agents compete there is no best plan, so a score runs from truthful to highest bids.
    method, zero, one, bounds = "none", "rule", "greedy", []
    if name in ORACLES:
        oracle = _NotingOracle(env)
        plays["oracle"] = [evaluate(oracle, env, verbose=verbose)]
        method, zero, one = oracle.method, "random", "oracle"
        bounds = [round(bound, 6) for bound in oracle.bounds if bound is not None]

    def mean(kind: str, key: str) -> Any:
        return np.mean([result[key] for result in plays[kind]], axis=0).round(6).tolist()

    keys = ("mean_reward", "cost_violation_rate")
    return {
        "revision": get_task_class(name).revision,
        "method": method,
        "baselines": {kind: {key: mean(kind, key) for key in keys} for kind in plays},
        "zero_returns": mean(zero, "episode_rewards"),
        "one_returns": mean(one, "episode_rewards"),
        "bounds": bounds or None,
    }


def store_references(name: str, references: dict[str, Any], folder: Path) -> None:
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in references.items()]
    (folder / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
