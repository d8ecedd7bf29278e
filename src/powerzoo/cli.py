"""The ``powerzoo`` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import TextIO

from powerzoo import __version__
from powerzoo.commands import evaluation, flow, listing, references, run

COMMANDS = {"list": listing, "run": run, "eval": evaluation, "pf": flow, "references": references}


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return _run_and_report(argv)
    except BrokenPipeError:  # the reader has had enough, as head does
        _discard(sys.stdout, sys.stderr)
        return 141  # what a shell reports of a program that a closed pipe has ended
    except KeyboardInterrupt:
        return 130


def _run_and_report(argv: Sequence[str] | None) -> int:
    try:
        try:
            return _run(argv)
        finally:
            _flush()
    except BrokenPipeError:
        raise
    except MemoryError as error:
        message = f"out of memory: {error}" if str(error) else "out of memory"
    except (ValueError, TypeError, OSError) as error:
        message = str(error)
    # Out here the traceback is gone, and with it all that had filled the memory.
    print(f"powerzoo: error: {message}", file=sys.stderr)
    return 2


def _run(argv: Sequence[str] | None) -> int:
    parser = argparse.ArgumentParser(prog="powerzoo", description="Power-system RL environments.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        about = command.__doc__
        command.add_arguments(subparsers.add_parser(name, help=about, description=about))
    arguments = parser.parse_args(argv)
    status: int = COMMANDS[arguments.command].execute(arguments)
    return status


def _flush() -> None:
    """Output that cannot be written fails here, and not once more as the interpreter exits."""
    try:
        print(end="", flush=True)
    except OSError:
        _discard(sys.stdout)
        raise


def _discard(*streams: TextIO) -> None:
    with open(os.devnull, "wb") as nowhere:
        for stream in streams:
            os.dup2(nowhere.fileno(), stream.fileno())
