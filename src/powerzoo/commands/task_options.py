"""The options that choose a task and what it runs on."""

from argparse import ArgumentParser, Namespace
from typing import Any

# The arguments of load_profiles that one word can give.
_DATA_OPTIONS = {
    "time": "the column of time stamps",
    "timezone": "of the stamps, such as Europe/Berlin",
    "stamps": "whether they mark a step's start or end",
    "decimal": "the decimal mark",
    "encoding": "of the text",
    "gaps": "error, skip or interpolate",
}


def add_task_arguments(parser: ArgumentParser, split: str) -> None:
    parser.add_argument("task", metavar="TASK", help="see powerzoo list; or a scenario's YAML file")
    parser.add_argument("--split", help=f"train, val or test (default: {split})")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--case", help="a bundled network or a MATPOWER file to run on")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a keyword of the task, such as num_batteries=10 or 'battery_bus_ids=[6, 9]'",
    )
    files = parser.add_argument_group("your own time series")
    files.add_argument("--data", action="append", metavar="FILE", help="CSV or Parquet; repeatable")
    for name, about in _DATA_OPTIONS.items():
        files.add_argument(f"--{name}", help=about)
    files.add_argument("--day-first", choices=("yes", "no"), help="how to read 01/02/2024")
    for name, metavar, about in (
        ("columns", "SIGNAL=COLUMN", "such as load=Actual; repeatable"),
        ("capacity", "SIGNAL=MW", "of a solar or wind column that is in MW; repeatable"),
        ("bundled", "SIGNAL", "take this signal from the bundled year; repeatable"),
    ):
        files.add_argument(f"--{name}", action="append", metavar=metavar, help=about)


def task_keywords(arguments: Namespace) -> dict[str, Any]:
    """The keywords of ``make_task_env`` that the options stand for."""
    keywords: dict[str, Any] = {} if arguments.split is None else {"split": arguments.split}
    if arguments.set:
        from powerzoo._yaml import read_value

        keywords |= {key: read_value(text) for key, text in _pairs(arguments.set, "--set")}
    if arguments.case is not None:
        keywords["case"] = arguments.case
    reading = _reading_options(arguments)
    if arguments.data:
        from powerzoo.data import load_profiles

        keywords["data"] = load_profiles(arguments.data, **reading)
    elif reading:
        raise ValueError(f"--{next(iter(reading)).replace('_', '-')} needs --data")
    return keywords


def _reading_options(arguments: Namespace) -> dict[str, Any]:
    options = {name: getattr(arguments, name) for name in (*_DATA_OPTIONS, "bundled")}
    if arguments.day_first:
        options["day_first"] = arguments.day_first == "yes"
    if arguments.columns:
        options["columns"] = {}
        for signal, column in _pairs(arguments.columns, "--columns"):
            options["columns"].setdefault(signal, []).append(column)
    if arguments.capacity:
        options["capacity"] = {k: float(mw) for k, mw in _pairs(arguments.capacity, "--capacity")}
    return {name: value for name, value in options.items() if value is not None}


def _pairs(entries: list[str], option: str) -> list[tuple[str, str]]:
    if bad := [entry for entry in entries if "=" not in entry]:
        raise ValueError(f"{option} takes NAME=VALUE, got {bad[0]!r}")
    return [(key.strip(), text) for key, _, text in (entry.partition("=") for entry in entries)]
