"""Phase shifts, and whatever voltages a case file stores."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import random_feeder, random_mesh, ring_behind_a_transformer, two_buses
from numpy.testing import assert_allclose
from reference import assert_matches, dc, demand, edited, newton, published, reversed_lines

from powerzoo.case.columns import Branch, Bus, BusType
from powerzoo.powerflow import solve

ALL = slice(None)


def phasors(flow):
    return flow.vm_pu * np.exp(1j * np.radians(flow.va_deg))


def with_clock_numbers(case, seed):
    """Turn each bus by some hours of 30 degrees, with the transformers that this takes."""
    rng = np.random.default_rng(seed)
    turn_deg = 30.0 * rng.integers(12, size=case.n_bus)
    start, end = (turn_deg[case.bus_rows(ids)] for ids in case.branch.T[:2])
    shift_deg = case.branch[:, Branch.angle] + (start - end) % 360
    case = edited(case, "branch", ALL, angle=shift_deg - 360 * rng.integers(2, size=case.n_line))
    slack = case.bus[:, Bus.type] == BusType.SLACK
    return edited(case, "bus", slack, Va=(case.bus[:, Bus.Va] + turn_deg)[slack]), turn_deg


@pytest.mark.parametrize("shift_deg", [30, 60, 150, 180, 330, -150])
@pytest.mark.parametrize("slack_deg", [0, 100])
def test_a_ring_behind_a_transformer(shift_deg, slack_deg):
    case = edited(ring_behind_a_transformer(shift_deg), "bus", 0, Va=slack_deg)
    turn_deg = slack_deg - np.array([0, 1, 1, 1]) * shift_deg
    expected = phasors(newton(ring_behind_a_transformer(0))) * np.exp(1j * np.radians(turn_deg))
    for listed in (case, reversed_lines(case, [0])):
        flow = solve(listed)
        assert flow.vm_pu.min() == pytest.approx(0.990781, abs=5e-7)
        assert_allclose(phasors(flow), expected, atol=1e-7)


@pytest.mark.parametrize(
    "lines", [{"x": [0.1, 0, 0, 0]}, {"x": 0}, {"ratio": [0.5, 0, 0, 0]}, {"ratio": [1.3, 0, 0, 0]}]
)
def test_a_shift_with_taps_or_without_reactance(lines):
    shifted, plain = (
        edited(ring_behind_a_transformer(s), "branch", ALL, **lines) for s in (150, 0)
    )
    plain = edited(plain, "bus", [1, 2, 3], Vm=1 / (plain.branch[0, Branch.ratio] or 1))
    assert_allclose(solve(shifted).vm_pu, newton(plain).vm_pu, atol=1e-7)


@pytest.mark.parametrize("own_share", [0, 1000])
def test_the_start_does_not_need_the_case_s_own_demand_to_be_solvable(own_share):
    case = ring_behind_a_transformer(150)
    p_mw, q_mvar = demand(case, own_share)
    flow = solve(edited(case, "bus", ALL, Pd=p_mw, Qd=q_mvar), *demand(case, 1))
    assert flow.vm_pu.min() == pytest.approx(0.990781, abs=5e-7)


@pytest.mark.parametrize("second_deg", [330, -30, -25])
def test_parallel_transformers_a_whole_turn_apart(second_deg):
    case = ring_behind_a_transformer(330)
    case = edited(replace(case, branch=case.branch[[0, 1, 2, 3, 0]]), "branch", 4, angle=second_deg)
    plain = edited(case, "branch", [0, 4], angle=[0, (second_deg + 30) % 360])
    assert_allclose(solve(case).p_from_mw, newton(plain).p_from_mw, atol=1e-7)
    assert_allclose(solve(case, method="dc").p_from_mw, dc(plain).p_from_mw, atol=1e-9)


@settings(max_examples=15)
@given(n_bus=st.integers(5, 40), seed=st.integers(0, 2**32), n_sources=st.integers(1, 3))
def test_clock_numbers_only_turn_the_voltages(n_bus, seed, n_sources):
    for make, method in ((random_mesh, "newton"), (random_feeder, "sweep")):
        plain = make(n_bus, seed, n_sources)
        case, turn_deg = with_clock_numbers(plain, seed)
        flow, expected = solve(case, method=method), phasors(newton(plain))
        assert_allclose(phasors(flow), expected * np.exp(1j * np.radians(turn_deg)), atol=1e-6)
        assert np.abs(flow.va_deg).max() <= 180
        assert_allclose(solve(case, method="dc").p_from_mw, dc(plain).p_from_mw, atol=1e-7)


@pytest.mark.parametrize("name", ["14", "118", "300", "1888rte"])
@pytest.mark.parametrize("stored", ["flat", "low", "huge", "random"])
def test_the_stored_voltages_do_not_matter(name, stored):
    case, rng = published(name), np.random.default_rng(0)
    free = np.flatnonzero(case.bus[:, Bus.type] != BusType.SLACK)
    vm_pu, va_deg = {
        "flat": (1, 0),
        "low": (0.3, 0),
        "huge": (1e300, 1e300),
        "random": (rng.uniform(-1, 2, len(free)), rng.uniform(-720, 720, len(free))),
    }[stored]
    assert_matches(solve(edited(case, "bus", free, Vm=vm_pu, Va=va_deg)), solve(case))


def test_a_stored_solution_at_low_voltage_is_not_the_answer():
    stale = edited(two_buses(), "bus", 1, Vm=0.14, Va=-32)
    assert newton(stale).vm_pu[1] < 0.2
    assert_matches(solve(stale, method="newton"), newton(two_buses()))


@pytest.mark.long
def test_a_flat_start_does_not_end_with_a_line_past_90_degrees():
    case = published("13659pegase")
    flat = edited(case, "bus", case.bus[:, Bus.type] != BusType.SLACK, Vm=1, Va=0)
    assert_allclose(phasors(solve(flat)), phasors(solve(case)), atol=1e-6)


@pytest.mark.parametrize("name", ["14", "118", "1888rte"])
def test_a_stored_solution_is_used(name):
    case = published(name)
    flow = solve(case)
    assert solve(edited(case, "bus", ALL, Vm=flow.vm_pu, Va=flow.va_deg)).iterations <= 1
