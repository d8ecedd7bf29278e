"""The parts of an evaluation's result: statistics of the episodes that were played."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from powerzoo._types import Floats
from powerzoo.benchmarks.episodes import Episode
from powerzoo.benchmarks.scores import reference_returns
from powerzoo.tasks.constraints import ROUNDING

CONFIDENCE = 0.95


def _interval(mean: float, deviations: Floats) -> list[float] | None:
    """Student's, of a mean whose terms deviate so from it."""
    from scipy.special import stdtrit

    if (count := len(deviations)) < 2:
        return None
    half = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * deviations.std(ddof=1) / count**0.5)
    return [mean - half, mean + half]


def return_summary(episodes: list[Episode]) -> dict[str, Any]:
    returns = np.array([episode.reward for episode in episodes])
    return {
        **{f"{k}_reward": float(getattr(returns, k)()) for k in ("mean", "std", "min", "max")},
        "reward_ci95": _interval(float(returns.mean()), returns),
        "mean_ep_length": float(np.mean([episode.length for episode in episodes])),
        "episode_rewards": returns.tolist(),
    }


def score_summary(episodes: list[Episode], task_id: str | None) -> dict[str, Any]:
    """Against the references of the very days that were played, so that easy days flatter none."""
    if task_id is None:
        return {"normalized_score": None, "normalized_score_ci95": None}
    stored, days = reference_returns(task_id), [episode.day_id for episode in episodes]
    floor, ceiling = (np.take(stored[key], days) for key in ("zero_returns", "one_returns"))
    gains, spans = [episode.reward for episode in episodes] - floor, ceiling - floor
    score = float(gains.mean() / spans.mean())
    interval = _interval(score, (gains - score * spans) / spans.mean())
    return {"normalized_score": score, "normalized_score_ci95": interval}


def cost_summary(
    episodes: list[Episode], thresholds: dict[str, float], total_threshold: float | None
) -> dict[str, Any]:
    names = list(episodes[0].selected_costs)
    totals = np.array([episode.cost for episode in episodes])
    costs = {name: np.array([e.selected_costs[name] for e in episodes]) for name in names}
    over = {name: costs[name] - limit > ROUNDING for name, limit in thresholds.items()}
    broken = list(over.values())
    if total_threshold is not None:
        broken = [totals - total_threshold > ROUNDING]
    return {
        "constraint_names": names,
        "cost_thresholds": [thresholds.get(name) for name in names],
        "mean_episode_cost": float(totals.mean()),
        "std_episode_cost": float(totals.std()),
        "episode_costs": totals.tolist(),
        "cost_violation_rate": float(np.any(broken, axis=0).mean()) if broken else None,
        "mean_episode_cost_by_constraint": {name: float(costs[name].mean()) for name in names},
        "std_episode_cost_by_constraint": {name: float(costs[name].std()) for name in names},
        "episode_costs_by_constraint": {name: costs[name].tolist() for name in names},
        "cost_violation_rate_by_constraint": {
            name: float(over[name].mean()) if name in over else None for name in names
        },
    }


def episode_metrics(episode: Episode, days: Sequence[date]) -> dict[str, Any]:
    return {
        "seed": episode.seed,
        "day_id": episode.day_id,
        "date": str(days[episode.day_id]),
        "length": episode.length,
        "unsafe_steps": episode.unsafe_steps,
        "costs": episode.all_costs,
    }
