"""Draw the learning curves that sb3_ppo.py has stored: python plot_curves.py CURVES PICTURE"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from powerzoo.benchmarks import normalized_score, reference_returns


def plot(curves, picture):
    recipes = json.loads(Path(curves).read_text())
    figure = Figure((3.4 * len(recipes), 4.6), layout="constrained")
    columns = figure.subplots(2, len(recipes), sharex="col", sharey="row", squeeze=False).T
    for (scores, violations), (name, runs) in zip(columns, recipes.items(), strict=True):
        for run in runs:
            millions = [point["steps"] / 1e6 for point in run["curve"]]
            scores.plot(millions, [p["score"] for p in run["curve"]], label=f"seed {run['seed']}")
            violations.plot(millions, [p["violation_rate"] for p in run["curve"]])
        task = runs[0]["task"]
        rule = normalized_score(task, reference_returns(task)["baselines"]["rule"]["mean_reward"])
        scores.axhline(1, color="black", linewidth=1, linestyle="--", label="oracle")
        scores.axhline(rule, color="grey", linewidth=1, linestyle=":", label="rule")
        scores.set_title(f"{name}: {task}", fontsize=10)
        violations.set(xlabel="million agent steps", ylim=(-0.03, 1.03))
        violations.yaxis.set_major_formatter(PercentFormatter(1))
    columns[0, 0].set_ylabel("test score")
    columns[0, 1].set_ylabel("days over a threshold")
    columns[0, 0].legend(fontsize=8, loc="lower right")
    figure.savefig(picture)
    return figure


if __name__ == "__main__":
    plot(*sys.argv[1:])
