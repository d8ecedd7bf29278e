"""Reads an experiment's settings from a YAML file and the command line."""

import difflib
import logging
import os
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

REQUIRED = ("results_dir", "logs_dir")
_NAMES = (*REQUIRED, "experiment_name")
_TEXT_KEYS = (*_NAMES, "device")
_KEYS = (*_TEXT_KEYS, "num_exp", "num_workers", "max_steps", "seed")
_LOG = logging.getLogger("ns_gym")


def parse_config(
    file_path: str | os.PathLike[str], argv: Sequence[str] | None = None
) -> dict[str, Any]:
    """The file's settings, overridden by ``--key value`` or ``--key=value`` in ``argv``.

    ``argv`` is by default the command line. Options that are neither in the file nor settings of
    ``run_experiment`` are left to the script. ``results_dir`` and ``logs_dir`` are required;
    ``num_exp``, ``num_workers`` and ``experiment_name`` get defaults, with a warning.
    """
    from ns_gym._words import WordLoader, read_override
    from powerzoo._yaml import read_mapping

    config = read_mapping(Path(file_path).expanduser(), " and ".join(REQUIRED), _NAMES, WordLoader)
    known = [*_KEYS, *(key for key in config if isinstance(key, str))]
    for key, text in _overrides(sys.argv[1:] if argv is None else argv, known):
        is_text = key in _TEXT_KEYS and text is not None
        config[key] = text if is_text else read_override(key, text, config.get(key))

    if missing := [key for key in REQUIRED if config.get(key) is None]:
        raise ValueError(f"{file_path} must set {' and '.join(missing)}")
    name = time.strftime("experiment_%Y%m%d_%H%M%S")
    for key, default in {"num_exp": 1, "num_workers": 1, "experiment_name": name}.items():
        if config.get(key) is None:
            warnings.warn(f"{file_path} does not set {key}; using {default}", stacklevel=2)
            config[key] = default
    return config


def _overrides(argv: Sequence[str], known: list[str]) -> Iterator[tuple[str, str | None]]:
    """Each known key, with the text after it or None."""
    for position, word in enumerate(argv):
        if word == "--":
            break
        if not word.startswith("--"):
            continue
        name, equals, text = word.removeprefix("--").partition("=")
        key = name if name in known else name.replace("-", "_")
        if key not in known:
            # A slip of the finger looks just like an option of the script's own.
            for near in difflib.get_close_matches(key, known, n=1, cutoff=0.85):
                _LOG.warning("--%s is left to the script, and does not set %s", name, near)
        elif equals:
            yield key, text
        elif position + 1 < len(argv) and not argv[position + 1].startswith("--"):
            yield key, argv[position + 1]
        else:
            yield key, None
