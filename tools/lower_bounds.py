"""Prints the dependencies in pyproject.toml, each pinned to its lower bound, for ``pip -r``.

Usage: python tools/lower_bounds.py [EXTRA ...]
"""

import sys
from pathlib import Path

import tomllib

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [project["optional-dependencies"][name] for name in sys.argv[1:]]
for requirements in (project["dependencies"], *extras):
    for requirement in requirements:
        print(requirement.replace(">=", "=="))
