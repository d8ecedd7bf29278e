"""Runs the examples of a page of the manual."""

import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

from powerzoo.cli import main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_examples(page, folder, monkeypatch):
    """In order: Python in one module, ``powerzoo`` commands, and YAML that names its file."""
    monkeypatch.chdir(folder)
    module = ModuleType("manual")
    monkeypatch.setitem(sys.modules, "manual", module)
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(text, str(page), "exec"), vars(module))
        elif language == "yaml" and (name := re.match(r"# (\S+\.yaml)\n", text)):
            Path(name[1]).write_text(text, encoding="utf-8")
        elif language in ("sh", "bash"):
            for line in text.replace("\\\n", "").splitlines():
                if line.startswith("powerzoo "):
                    assert main(shlex.split(line, comments=True)[1:]) == 0, line
