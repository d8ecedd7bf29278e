"""Print the baselines' returns on the test split; with --measure, play them all and store them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from statistics import fmean
from typing import Any

from powerzoo.commands.table import print_table

_KINDS = ("random", "idle", "greedy", "rule", "oracle")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("tasks", nargs="*", metavar="TASK", help="by default every public task")
    parser.add_argument(
        "--measure", type=Path, metavar="FOLDER", help="recompute them, and write FOLDER/TASK.json"
    )
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")


def execute(arguments: Namespace) -> int:
    from powerzoo._validate import choices
    from powerzoo.benchmarks.measuring import measure_references, store_references
    from powerzoo.benchmarks.scores import reference_returns
    from powerzoo.tasks import PUBLIC_TASKS

    names, folder = choices(arguments.tasks or None, "public task", PUBLIC_TASKS), arguments.measure
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
    rows = [["task", "method", *_KINDS, "gap to bound", "rule's score"]]
    for name in names:
        if folder is None:
            references = reference_returns(name)
        else:
            references = measure_references(name, verbose=True)
            store_references(name, references, folder)
        rows.append([f"`{name}`" if arguments.markdown else name, *_cells(references)])
    if arguments.markdown:
        rows.insert(1, ["---", "---", *["---:"] * (len(rows[0]) - 2)])
        print("\n".join(f"| {' | '.join(row)} |" for row in rows))
    else:
        print_table(rows, right_from=2)
    return 0


def _cells(references: dict[str, Any]) -> list[str]:
    """Mean returns, each with its share of episodes over a threshold if there are any."""
    from powerzoo.benchmarks.scores import score_against

    baselines, bounds = references["baselines"], references["bounds"]
    cells = [references["method"]]
    for kind in _KINDS:
        played = baselines.get(kind)
        rate = played and played["cost_violation_rate"]
        mean = f"{played['mean_reward']:,.2f}" if played else ""
        cells.append(f"{mean} ({rate:.0%})" if rate else mean)
    best = fmean(references["one_returns"])
    gap = f"{(fmean(bounds) - best) / abs(best):.3%}" if bounds else ""
    return [*cells, gap, f"{score_against(references, baselines['rule']['mean_reward']):.3f}"]
