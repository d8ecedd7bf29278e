import os
import re
import subprocess
import sys

import numpy as np
import pytest

from powerzoo import evaluate_task, list_tasks
from powerzoo.cli import main


@pytest.fixture
def run(capsys):
    def call(line, *more):
        status = main([*line.split(), *map(str, more)])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return call


def figure(printed, label):
    return float(re.search(rf"^{label} +([-\d.,]+)", printed, re.MULTILINE)[1].replace(",", ""))


def test_list_names_every_task_and_network(run):
    status, printed = run("list")
    assert status == 0
    assert all(name in printed for name in [*list_tasks(), "Case533mt_hi"])


def test_pf_prints_the_published_solution(run):
    _, printed = run("pf Case33bw --buses")
    assert figure(printed, "loss") == 0.202677
    assert "0.913090 pu at bus 18" in printed
    assert figure(printed, " 18") == 0.91309


@pytest.mark.parametrize(("method", "slack_mw"), [("newton", 232.393272), ("DC", 259 - 40)])
def test_pf_takes_a_method(run, method, slack_mw):
    assert figure(run(f"pf Case14 --method {method}")[1], "slack") == slack_mw


def test_pf_fails_where_there_is_no_solution(run):
    status, printed = run("pf Case33bw --load-scale 9")
    assert (status, "no solution" in printed) == (1, True)


def test_run_prints_return_cost_and_speed(run):
    rule, greedy = (
        run(f"run battery_arbitrage --envs 40 --policy {p}")[1] for p in ("rule", "greedy")
    )
    assert 0 < figure(rule, "return") < figure(greedy, "return")
    assert figure(rule, "cost") < 0.05 < figure(greedy, "cost")
    assert figure(rule, "speed") > 0


@pytest.mark.parametrize("name", list_tasks())
def test_run_plays_every_task(run, name):
    status, printed = run(f"run {name} --envs 2 --episodes 2 --set max_steps=3")
    assert (status, "4 of 3 steps" in printed) == (0, True)


def test_run_takes_a_user_s_series_and_network(run, tmp_path):
    hours = np.arange(24 * 20)
    stamps = np.datetime64("2030-01-01T00:00") + hours * np.timedelta64(1, "h")
    rows = [f"{stamp};{1 + hour % 3};5" for stamp, hour in zip(stamps, hours, strict=True)]
    (path := tmp_path / "site.csv").write_text("\n".join(["When;Actual;Tariff", *rows]))
    line = "run battery_arbitrage --envs 4 --case Case141 --columns load=Actual"
    status, printed = run(line, "--data", path)
    assert (status, "price" in printed) == (2, True)
    status, printed = run(line, "--data", path, "--columns", "price=Tariff", "--policy", "greedy")
    assert (status, figure(printed, "return"), "Case141" in printed) == (0, 0, True)
    assert figure(run(line, "--data", path, "--bundled", "price")[1], "return") != 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run battery", "unknown task"),
        ("run dso --envs 0", "num_envs"),
        ("run dso --set speed=3", "does not take speed"),
        ("run dso --set speed", "NAME=VALUE"),
        ("run dso --gaps skip", "--gaps needs --data"),
        ("pf missing.m", "missing.m"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(run, line, cause):
    status, printed = run(line)
    assert (status, cause in printed, printed.count("\n")) == (2, True, 1)


def test_run_weighs_a_scenarios_costs_and_claims_no_threshold_for_it(run, tmp_path):
    (path := tmp_path / "weak.yaml").write_text(
        "grid: {v_min: 0.99}\nconstraints: {voltage_violation: 10}\n"
    )
    _, printed = run("run --envs 1 --policy idle --split test", path)
    cost = evaluate_task("idle", path, 1)["mean_episode_cost"]
    assert figure(printed, "cost") == pytest.approx(cost, abs=1e-4)
    assert (cost > 0, "there is no threshold" in printed) == (True, True)


def command(line, before="", **streams):
    code = f"{before}\nimport sys\nfrom powerzoo.cli import main\nsys.exit(main())"
    arguments = [sys.executable, "-c", code, *line.split()]
    return subprocess.run(arguments, text=True, check=False, **streams)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_batch_too_large_for_the_memory_gets_one_line():
    cap = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))"
    done = command("run battery_arbitrage --envs 4000000", cap, capture_output=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert done.stderr.startswith("powerzoo: error: out of memory")


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe is another error there")
@pytest.mark.parametrize(
    ("line", "stream"),
    [
        ("pf Case533mt_hi --buses", "stdout"),  # more than the buffer holds
        ("list", "stdout"),
        ("--help", "stdout"),
        ("pf missing.m", "stderr"),
    ],
)
def test_a_closed_pipe_ends_a_command_quietly(line, stream, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        done = command(
            line, **dict.fromkeys(("stdout", "stderr"), subprocess.PIPE) | {stream: pipe}
        )
    assert (done.returncode, done.stdout or "", done.stderr or "") == (141, "", "")
