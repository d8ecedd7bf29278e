import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "drift_feeder.py"


def test_the_planner_that_is_told_keeps_the_voltage_better():
    run = runpy.run_path(str(EXAMPLE))["run"]
    told, not_told = run(16, True), run(16, False)
    assert told[0].tolist() == not_told[0].tolist()  # nothing has drifted on the first morning
    assert told[:, 1].sum() < not_told[:, 1].sum() / 2
    assert told[:, 0].sum() > 0


def test_the_example_prints_and_plots(tmp_path, capsys):
    runpy.run_path(str(EXAMPLE))["main"](["--days", "2", "--plot", str(tmp_path / "plot.png")])
    assert "not told: profit" in capsys.readouterr().out
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
