"""``make test-lowest`` runs the tests at the lower bounds. These keep that run meaningful."""

import subprocess
import sys

import pytest
from packaging.requirements import Requirement
from pages import ROOT

tomllib = pytest.importorskip("tomllib")
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())
PROJECT = SETTINGS["project"]


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("Cython", "3.1.8"),  # a loop over structs gets dicts, and the data centers fail
        ("highspy", "1.9.0"),  # no qp_regularization_value, without which prices are off
        ("highspy", "1.16.0"),  # cannot say whether a thread has a pool of workers
        ("ray", "2.53.0"),  # pins Gymnasium 1.1.1
    ],
)
def test_releases_that_cannot_work_are_excluded(name, version):
    declared = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["rllib"]
    declared += SETTINGS["build-system"]["requires"]
    (requirement,) = (r for r in map(Requirement, declared) if r.name == name)
    assert version not in requirement.specifier


def test_every_dependency_is_pinned_to_a_version_that_it_allows():
    printed = subprocess.check_output([sys.executable, ROOT / "tools/lower_bounds.py"], text=True)
    for pin, declared in zip(printed.splitlines(), PROJECT["dependencies"], strict=True):
        name, version = pin.split("==")
        assert name == Requirement(declared).name
        assert version in Requirement(declared).specifier
