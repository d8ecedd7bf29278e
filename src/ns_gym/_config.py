"""Reads an experiment's settings from a YAML file and the command line."""

import difflib
import os
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

MAX_CONFIG_BYTES = 2**20
REQUIRED = ("results_dir", "logs_dir")
_TEXT_KEYS = (*REQUIRED, "experiment_name", "device")
_KEYS = (*_TEXT_KEYS, "num_exp", "num_workers", "max_steps", "seed")


def parse_config(
    file_path: str | os.PathLike[str], argv: Sequence[str] | None = None
) -> dict[str, Any]:
    """The file's settings, overridden by ``--key value`` or ``--key=value`` in ``argv``.

    ``argv`` is by default the command line. Options that are neither in the file nor settings of
    ``run_experiment`` are left to the script. ``results_dir`` and ``logs_dir`` are required;
    ``num_exp``, ``num_workers`` and ``experiment_name`` get defaults, with a warning.
    """
    with Path(file_path).expanduser().open("rb") as file:
        content = file.read(MAX_CONFIG_BYTES + 1)
    if len(content) > MAX_CONFIG_BYTES:
        raise ValueError(f"{file_path} is over the limit of 1 MiB for a config")
    config = _load_yaml(content, str(file_path))
    if not isinstance(config, dict):
        raise ValueError(f"{file_path} must hold a mapping of settings")

    known = [*_KEYS, *(key for key in config if isinstance(key, str))]
    for key, text in _overrides(sys.argv[1:] if argv is None else argv, known):
        is_text = key in _TEXT_KEYS or isinstance(config.get(key), str)
        config[key] = text if is_text else _typed(text, key)

    if missing := [key for key in REQUIRED if config.get(key) is None]:
        raise ValueError(f"{file_path} must set {' and '.join(missing)}")
    name = time.strftime("experiment_%Y%m%d_%H%M%S")
    for key, default in {"num_exp": 1, "num_workers": 1, "experiment_name": name}.items():
        if config.get(key) is None:
            warnings.warn(f"{file_path} does not set {key}; using {default}", stacklevel=2)
            config[key] = default
    return config


def _load_yaml(content: bytes | str, source: str) -> Any:
    import yaml

    try:
        return yaml.safe_load(content)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{source} is not valid YAML: {error}") from None


def _typed(text: str, key: str) -> Any:
    for kind in (int, float):  # YAML would take 1e-3 for text and 010 for 8
        try:
            return kind(text)
        except ValueError:
            continue
    return _load_yaml(text, f"the value of --{key}")


def _overrides(argv: Sequence[str], known: list[str]) -> Iterator[tuple[str, str]]:
    for position, word in enumerate(argv):
        key, equals, text = word.removeprefix("--").partition("=")
        if not word.startswith("--"):
            continue
        if key not in known:
            for near in difflib.get_close_matches(key, known, n=1, cutoff=0.85):
                raise ValueError(f"unknown option --{key}. Did you mean --{near}?")
        elif equals:
            yield key, text
        elif position + 1 < len(argv) and not argv[position + 1].startswith("--"):
            yield key, argv[position + 1]
        else:
            raise ValueError(f"--{key} needs a value")
