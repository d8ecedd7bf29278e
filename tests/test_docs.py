"""Every example in the manual and in the docstrings runs, and every link leads somewhere."""

import doctest
import importlib
import re

import gymnasium as gym
import pytest
from pages import ROOT, run_examples

from powerzoo.tasks import registry

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
# It needs torch and Ray, so tests/frameworks runs it.
TRAINING = ROOT / "docs" / "training.md"
WITH_DOCTESTS = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("src/**/*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if page != TRAINING], ids=name_of)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_TASKS", dict(registry._TASKS))
    known_ids = set(gym.registry)
    try:
        run_examples(page, tmp_path, monkeypatch)
    finally:
        for env_id in set(gym.registry) - known_ids:
            if env_id.startswith("PowerZoo/"):
                del gym.registry[env_id]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_of_a_page_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", WITH_DOCTESTS)
def test_the_examples_of_a_module_run(name):
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert (failed, attempted > 0) == (0, True)
