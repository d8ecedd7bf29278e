import pickle

import numpy as np
import pytest
from reference import demand, edited, published, renumbered

from powerzoo import load_case
from powerzoo.case.columns import Bus, BusType
from powerzoo.cli import main
from powerzoo.powerflow import solve


def with_demand(case, bus_id, **power):
    return edited(case, "bus", case.bus_rows(bus_id), **power)


@pytest.mark.parametrize("method", ["sweep", "newton"])
@pytest.mark.parametrize(
    ("bus_id", "power"),
    [
        (18, {"Pd": 30}),
        (18, {"Pd": -300}),
        (18, {"Qd": 30}),
        (18, {"Pd": 1e300}),
        (10, {"Pd": 30}),
        (25, {"Pd": 30}),
        (3, {"Pd": 100}),
    ],
)
def test_the_bus_with_the_excessive_demand_is_blamed(method, bus_id, power):
    flow = solve(with_demand(load_case("33bw"), bus_id, **power), method=method)
    assert not flow.converged
    assert (flow.worst_bus, type(flow.worst_bus)) == (bus_id, int)
    assert repr(flow).endswith(f"the worst bus is {bus_id}>")


@pytest.mark.parametrize("method", ["sweep", "newton"])
def test_running_out_of_iterations_names_a_bus(method):
    flow = solve(with_demand(load_case("33bw"), 25, Pd=9), method=method, max_iter=1)
    assert (flow.is_diverged, flow.worst_bus) == (True, 25)


@pytest.mark.parametrize("method", ["sweep", "newton"])
def test_too_much_load_everywhere_is_blamed_on_the_weakest_bus(method):
    case = load_case("33bw")
    assert solve(case, *demand(case, 10), method=method).worst_bus == 18


@pytest.mark.parametrize(("name", "p_mw"), [("14", 3000), ("118", 20_000), ("118", -20_000)])
def test_any_bus_of_a_transmission_grid_can_be_blamed(name, p_mw):
    case = published(name)
    flow = solve(case, case.bus[:, Bus.Pd] + p_mw * np.eye(case.n_bus))
    failed = ~flow.converged
    assert failed.mean() > 0.9
    assert flow.worst_bus[failed].tolist() == case.bus[failed, Bus.id].tolist()


def test_the_residual_of_a_collapse_is_a_number():
    case = with_demand(load_case("33bw"), 18, Pd=30)
    assert 0 < solve(case, method="newton").residual <= 30 / case.base_mva
    assert solve(case, method="sweep").residual == 1  # the whole voltage


def test_a_batch_names_bus_numbers_and_keeps_its_own_copy_of_the_demand():
    case = renumbered(load_case("33bw"), 200 - np.arange(1, 34))
    p_mw = np.tile(case.bus[:, Bus.Pd], (4, 1))
    p_mw[1, 9], p_mw[2, 32], p_mw[3, 21] = 30, -6, 90
    flow = solve(case, p_mw)
    p_mw[:] = 0
    assert flow.converged.tolist() == [True, False, True, False]
    assert pickle.loads(pickle.dumps(flow)).worst_bus.tolist() == [182, 190, 167, 178]
    assert repr(flow).endswith("2 of 4 scenarios converged; the worst bus in scenario 1 is 190>")
    assert solve(case, p_mw[:0]).worst_bus.shape == (0,)


@pytest.mark.parametrize("method", ["auto", "dc"])
def test_an_isolated_bus_is_never_the_worst(method):
    case = edited(load_case("33bw"), "bus", 17, type=BusType.ISOLATED)
    assert solve(case, method=method).worst_bus == (1 if method == "dc" else 33)


def test_the_command_names_the_bus(capsys):
    assert main(["pf", "Case33bw", "--load-scale", "9"]) == 1
    assert "the worst bus is 18" in capsys.readouterr().err


def test_the_command_s_lowest_voltage_is_that_of_a_live_bus(capsys, tmp_path):
    path = tmp_path / "cut.m"
    path.write_text(
        "function mpc = cut\nmpc.version = '2';\nmpc.baseMVA = 1;\n"
        "mpc.bus = [1 3 0 0 0 0 1 1 0 10 1 1.1 0.9; 2 4 0 0 0 0 1 1 0 10 1 1.1 0.9];\n"
        "mpc.gen = [1 0 0 9 -9 1.02 1 1 9 0];\nmpc.branch = [1 2 0.1 0.1 0 0 0 0 0 0 1 0 0];\n"
    )
    assert main(["pf", str(path)]) == 0
    assert capsys.readouterr().out.count("1.020000 pu at bus 1") == 2
