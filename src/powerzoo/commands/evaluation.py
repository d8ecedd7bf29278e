"""Score a policy on every episode of a task's test split."""

import json
import os
import pkgutil
import sys
import traceback
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, redirect_stdout
from typing import Any

from powerzoo.commands.table import print_table
from powerzoo.commands.task_options import add_task_arguments, task_keywords


def add_arguments(parser: ArgumentParser) -> None:
    add_task_arguments(parser, split="test")
    parser.add_argument(
        "--policy",
        help="idle, random, greedy, rule, oracle, or your own as module:callable "
        "(default: rule; idle for an atomic preset)",
    )
    parser.add_argument("--episodes", type=int, help="so many seeded days (default: each day once)")
    parser.add_argument("--framework", help="the view that your policy expects (default: auto)")
    parser.add_argument("--batched", action="store_true", help="your policy takes a whole batch")
    parser.add_argument("--workers", type=int, default=1, help="processes to play on (default: 1)")
    parser.add_argument("--json", action="store_true", help="print the whole result as JSON")


def execute(arguments: Namespace) -> int:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from powerzoo._validate import integer
    from powerzoo.benchmarks import evaluate_task
    from powerzoo.tasks import make_task

    keywords, workers = task_keywords(arguments), integer(arguments.workers, "--workers", 1, 256)
    if arguments.policy is None:
        arguments.policy = make_task(arguments.task, **keywords).default_baseline
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))  # what a policy prints would spoil JSON
        policy, pool = _policy(arguments.policy, stack), None
        if workers > 1:
            pool = stack.enter_context(ProcessPoolExecutor(workers, get_context("spawn")))
        try:
            result = evaluate_task(
                policy,
                arguments.task,
                arguments.episodes,
                arguments.seed,
                framework=arguments.framework,
                batched=arguments.batched,
                verbose=True,
                executor=pool,
                **keywords,
            )
        except Exception as error:
            if _came_from(arguments.policy, error):  # one line would not say where
                raise RuntimeError(f"the policy {arguments.policy} has failed") from error
            raise
    if arguments.json:
        print(json.dumps({"policy": arguments.policy, **result}))
    else:
        _print_result(arguments.policy, result)
    return 0


def _policy(name: str, stack: ExitStack) -> Any:
    """A baseline's kind, or what ``module:callable`` names; a class is made with no arguments."""
    if ":" not in name:
        return name
    sys.path.insert(0, folder := os.getcwd())
    stack.callback(sys.path.remove, folder)
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot load the policy {name}: {error}") from error
    return found() if isinstance(found, type) else found


def _came_from(policy: str, error: Exception) -> bool:
    """Whether the user's module is in the traceback. That of a worker process is only text."""
    module, is_own, _ = policy.partition(":")
    file = getattr(sys.modules.get(module), "__file__", None) if is_own else None
    return file is not None and file in "".join(traceback.format_exception(error))


def _print_result(policy: str, result: dict[str, Any]) -> None:
    def with_interval(value: float, interval: list[float] | None) -> str:
        bounds = "  (95% interval {:,.3f} to {:,.3f})".format(*interval) if interval else ""
        return f"{value:,.3f}{bounds}"

    def share(rate: float | None) -> str:
        return "-" if rate is None else f"{rate:.1%}"

    score = f"none: {result['unscored_because']}"
    if result["normalized_score"] is not None:
        score = with_interval(result["normalized_score"], result["normalized_score_ci95"])
    print_table(
        [
            ("task", f"{result['task_id']}, {result['split']} split"),
            ("revision", result["revision"]),
            ("policy", policy),
            ("episodes", f"{result['n_episodes']:,} of {result['mean_ep_length']:.0f} steps"),
            ("return", with_interval(result["mean_reward"], result["reward_ci95"])),
            ("score", score),
            ("over threshold", f"{share(result['cost_violation_rate'])} of the episodes"),
        ]
    )
    rows = [
        (
            name,
            f"{result['mean_episode_cost_by_constraint'][name]:.4g}",
            "-" if limit is None else f"{limit:.4g}",
            share(result["cost_violation_rate_by_constraint"][name]),
        )
        for name, limit in zip(result["constraint_names"], result["cost_thresholds"], strict=True)
    ]
    print()
    print_table([("constraint", "mean cost", "threshold", "over it"), *rows], right_from=1)
