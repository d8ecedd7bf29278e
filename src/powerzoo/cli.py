"""The ``powerzoo`` command."""

import argparse
import sys
from collections.abc import Sequence

from powerzoo import __version__
from powerzoo.commands import evaluation, flow, listing, references, run

COMMANDS = {"list": listing, "run": run, "eval": evaluation, "pf": flow, "references": references}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="powerzoo", description="Power-system RL environments.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        about = command.__doc__
        command.add_arguments(subparsers.add_parser(name, help=about, description=about))
    arguments = parser.parse_args(argv)
    try:
        status: int = COMMANDS[arguments.command].execute(arguments)
    except (ValueError, TypeError, OSError) as error:
        print(f"powerzoo: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status
