"""Times our code against a peer in the same run, and prints the ratios.

Times drift between machines and from minute to minute, so the peer runs before every round of
ours, and only ratios are compared with targets or with a saved run.
"""

import json
import statistics
import time
from pathlib import Path

import pytest
from peers import cartpole

ROUNDS = 21
REGRESSION = 1.25  # a ratio this much worse than the saved one is more than noise

RESULTS = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption(
        "--compare-ratios",
        type=Path,
        help="a run saved with --benchmark-json; a ratio 25%% worse than there fails",
    )


def pytest_configure(config):
    config.stash[RESULTS] = []


@pytest.fixture(scope="session")
def saved_ratios(request):
    path = request.config.getoption("--compare-ratios")
    saved = json.loads(path.read_text())["benchmarks"] if path else []
    return {entry["fullname"]: entry["extra_info"]["ratio"] for entry in saved}


@pytest.fixture
def race(benchmark, request, saved_ratios):
    """race(work, units, peer=None, target=None, rounds=21)

    ``work()`` does ``units`` of something, such as env-steps. The ratio is our time for a unit
    over the peer's (by default C, one CartPole step), and ``target`` is its upper limit.
    """

    def run(work, units, *, peer=None, target=None, rounds=ROUNDS):
        peer = peer or cartpole()
        peer_s = []

        def time_peer():
            started = time.perf_counter()
            peer.work()
            peer_s.append((time.perf_counter() - started) / peer.units)

        benchmark.pedantic(work, setup=time_peer, rounds=rounds, warmup_rounds=1)
        ours_s = [seconds / units for seconds in benchmark.stats.stats.data]
        ratio = statistics.median(a / b for a, b in zip(ours_s, peer_s[1:], strict=True))
        saved = saved_ratios.get(request.node.nodeid)
        benchmark.extra_info.update(
            ours_us=1e6 * statistics.median(ours_s),
            peer=peer.name,
            peer_us=1e6 * statistics.median(peer_s[1:]),
            ratio=ratio,
            target=target,
            saved=saved,
        )
        request.config.stash[RESULTS].append((request.node.name, benchmark.extra_info))
        if saved and ratio > REGRESSION * saved:
            pytest.fail(f"the ratio to {peer.name} went from {saved:.3g} to {ratio:.3g}")

    return run


def spell(ratio, peer_name):
    if ratio is None:
        return ""
    return f"{ratio:,.3g} C" if peer_name == "C" else f"{1 / ratio:,.1f}x"


def pytest_terminal_summary(terminalreporter, config):
    rows = [("benchmark", "ours µs", "peer", "peer µs", "ratio", "target", "", "saved")]
    for name, result in config.stash[RESULTS]:
        peer, ratio, target = result["peer"], result["ratio"], result["target"]
        verdict = "" if target is None else "met" if ratio <= target else "MISSED"
        rows.append(
            (
                name.removeprefix("test_"),
                f"{result['ours_us']:,.3f}",
                peer,
                f"{result['peer_us']:,.3f}",
                spell(ratio, peer),
                spell(target, peer),
                verdict,
                spell(result["saved"], peer),
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    terminalreporter.section("C is one CartPole step; 20x is twenty times as fast as the peer")
    for name, *cells in rows:
        padded = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)]
        terminalreporter.write_line("  ".join([name.ljust(widths[0]), *padded]).rstrip())
