"""A task's revision goes wherever its numbers go."""

import json
import re

import pytest

from powerzoo import DistGridEnv, evaluate, evaluate_task, list_tasks, normalized_score
from powerzoo.benchmarks import measuring, reference_returns
from powerzoo.benchmarks.scores import scored_tasks
from powerzoo.cli import main
from powerzoo.tasks import get_public_task_info, get_task_class, get_task_info

# Those above 1. A task inherits its parent's revision, so raising one shows here which others move.
RAISED = dict.fromkeys(
    (
        *("dso", "marl_ders_benchmark", "marl_opf", "marl_uc", "opf_118", "opf_118_7d"),
        *(
            "comparison_tso_centralized",
            "gencos_bidding",
            "joint_trans_dist",
            "joint_trans_dist_7d",
        ),
    ),
    2,
)


def test_each_task_is_at_the_revision_that_is_meant():
    revisions = {name: get_task_info(name)["revision"] for name in list_tasks()}
    assert revisions == dict.fromkeys(list_tasks(), 1) | RAISED


@pytest.mark.parametrize("name", scored_tasks())
def test_the_stored_references_are_at_their_task_s_revision(name):
    assert reference_returns(name)["revision"] == get_task_class(name).revision


@pytest.fixture
def revised(monkeypatch):
    monkeypatch.setattr(get_task_class("dso"), "revision", 77)


def test_the_catalog_and_every_result_carry_it(revised, capsys):
    assert get_public_task_info("dso")["revision"] == 77
    assert evaluate_task("idle", "dso", 1)["revision"] == 77
    assert evaluate(lambda state: {}, DistGridEnv(), 1)["revision"] is None
    for line, start in (("list", "dso"), ("eval dso --episodes 1", "revision")):
        main(line.split())
        assert re.search(rf"^{start} +77\b", capsys.readouterr().out, re.MULTILINE)
    main(["eval", "dso", "--episodes", "1", "--json"])
    assert json.loads(capsys.readouterr().out)["revision"] == 77


def test_references_of_another_revision_give_no_score(revised):
    reason = f"for revision {reference_returns('dso')['revision']} of dso, not 77"
    result = evaluate_task("idle", "dso", 1)
    assert (result["normalized_score"], reason in result["unscored_because"]) == (None, True)
    with pytest.raises(ValueError, match=reason):
        normalized_score("dso", -50)


def test_new_references_are_measured_at_the_new_revision(revised, monkeypatch):
    monkeypatch.setattr(measuring, "ORACLES", {})  # which takes seconds
    monkeypatch.setattr(measuring, "RANDOM_SEEDS", 1)
    assert measuring.measure_references("dso")["revision"] == 77
