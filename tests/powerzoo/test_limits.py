"""Every breach of a network's limits is reported, and counts against a threshold."""

from dataclasses import replace

import numpy as np
import pytest
import reference
from episodes import flat, play
from networks import two_buses
from numpy.testing import assert_allclose
from reference import edited, published, reversed_lines, two_islands

from powerzoo import (
    DistGridEnv,
    TransGridEnv,
    WindEnv,
    evaluate_task,
    list_tasks,
    load_case,
    make_task,
)
from powerzoo.case.columns import Branch, Bus, Gen


def feeder_step(case, **settings):
    grid = DistGridEnv(case, time_series=np.ones(48), max_load_ratio=1, **settings)
    grid.reset()
    return grid.step()[4]


def transmission(case, **settings):
    """At the case's own demand."""
    case = load_case(case)
    ratio = case.bus[:, Bus.Pd].sum() / case.gen[:, Gen.p_max].sum()
    grid = TransGridEnv(case, time_series=np.ones(48), max_load_ratio=ratio, **settings)
    grid.reset()
    return grid


@pytest.mark.parametrize("rows", [[], [0]], ids=["1 to 2", "2 to 1"])
def test_a_line_is_overloaded_whichever_way_it_is_listed(rows):
    case = replace(two_buses(0.12, 0.1, 2.8, 0.9, rating_mva=3), base_mva=10)
    info = feeder_step(reversed_lines(case, rows))
    assert info["cost_thermal_overload"] == pytest.approx(0.07889, abs=1e-5)
    assert not info["is_safe"]


def test_a_line_that_exports_is_judged_where_the_power_enters():
    info = feeder_step(two_buses(p_mw=-1, q_mvar=0, rating_mva=0.98))
    assert info["cost_thermal_overload"] == pytest.approx(0.02, abs=1e-6)


def test_a_transmission_line_s_loading_is_that_of_its_worse_end():
    grid = transmission(118, physics="ac")
    state, _, _, _, info = grid.step()
    flow = reference.newton(edited(grid.case, "gen", slice(None), Pg=info["unit_power_mw"]))
    assert (flow.worse_end_mva > np.hypot(flow.p_from_mw, flow.q_from_mvar) + 1).any()
    found_mva = np.abs(state["line_loading"]) * grid.case.branch[:, Branch.rateA]
    assert_allclose(found_mva, flow.worse_end_mva, atol=1e-5)


def test_a_feeder_is_held_to_the_limits_in_its_case():
    case, vm_pu = load_case("Case33bw"), reference.newton(load_case("Case33bw")).vm_pu
    everywhere = case.replace(nodes=case.nodes.assign(Vmin=0.95))
    at_the_end = edited(case, "bus", 17, Vmin=0.95)
    costs = [feeder_step(c)["cost_voltage_violation"] for c in (everywhere, at_the_end)]
    assert costs == pytest.approx([(0.95 - vm_pu).clip(0).sum(), 0.95 - 0.91309], abs=1e-5)
    assert feeder_step(everywhere, v_min=0.9)["is_safe"]
    assert not feeder_step(everywhere, v_max=1.2)["is_safe"]


def test_equal_limits_at_a_source_are_no_band_and_crossed_ones_are_refused():
    assert feeder_step("Case33bw", v_slack=1.03)["is_safe"]
    assert not feeder_step("Case33bw", v_slack=1.11)["is_safe"]
    with pytest.raises(ValueError, match="bus 18 of Case33bw"):
        DistGridEnv(edited(load_case("Case33bw"), "bus", 17, Vmin=1.2))


def test_a_transmission_grid_is_held_to_the_limits_in_its_case():
    case = edited(load_case(5), "bus", 1, Vmin=0.995)
    state, _, _, _, info = transmission(case, physics="ac").step()
    assert 0.95 < state["vm_pu"][1] < 0.994
    assert info["cost_voltage_violation"] == pytest.approx(0.995 - state["vm_pu"][1])


@pytest.mark.parametrize("off", [[2], [0], [0, 1], [3]], ids=str)
def test_a_bus_whose_units_are_off_holds_no_voltage(off):
    case = edited(load_case(5), "gen", slice(None), Vg=[1.03, 1.03, 1.04, 1.02, 1.0])
    grid = transmission(case, physics="ac", unit_commitment=True)
    state, _, _, _, info = grid.step({"commitment": [k not in off for k in range(5)]})
    case = edited(edited(case, "gen", off, status=0), "gen", slice(None), Pg=info["unit_power_mw"])
    if off == [3]:  # the slack's own unit, so the largest one supplies the losses
        case = edited(case, "bus", [3, 4], type=[1, 3])
    expected = reference.newton(case)
    assert_allclose([state["vm_pu"], grid.cal_pf().vm_pu], [expected.vm_pu] * 2, atol=1e-7)


def test_minimum_outputs_above_the_load_break_a_threshold():
    result = evaluate_task("idle", "opf_118", 3, case=published("_ACTIVSg200"))
    assert result["cost_violation_rate"] == 1
    assert result["cost_violation_rate_by_constraint"]["power_balance"] == 1


@pytest.mark.parametrize("name", list_tasks())
def test_each_limit_that_a_task_can_break_has_a_threshold(name):
    env = flat(name)
    # A clipped request is one that a device has refused, so no limit was broken.
    can_break = {key.split("/")[-1] for key in play(env, [env.action_space.high], seed=0)[0][4]}
    can_break = {key.removeprefix("cost_") for key in can_break if key.startswith("cost_")}
    can_break -= {"clipped_power", "resource", "sum", "exception"}
    if getattr(env.grid, "physics", "") == "dc" or "power_deficit" in can_break:
        can_break -= {"voltage_violation", "pf_failure"}
    if "power_deficit" in can_break:
        can_break -= {"thermal_overload"}
    assert can_break <= set(make_task(name).constraint_spec().selected_names)


def test_load_that_is_shed_is_not_offset_by_a_spill_behind_a_full_line():
    case = edited(load_case(5), "branch", slice(None), rateA=50)
    grid = transmission(case)
    WindEnv(900, cf_array=[1], parent=grid, bus_id=5)
    grid.reset()
    state, _, _, _, info = grid.step()
    assert info["unit_power_mw"].sum() + 900 > 1000
    assert info["unserved_mw"] >= 300 - 2 * 50 + 400 - 200 - 3 * 50
    assert info["lost_load_cost"] == pytest.approx(500 * info["unserved_mw"])
    assert np.abs(state["p_from_mw"]).max() < 50 + 1e-6


def test_no_power_crosses_from_one_island_to_another():
    case = two_islands(load_case(5))
    grid = transmission(case, normalize_actions=False)
    info = grid.step({"unit_power_mw": [40, 170, 520, 200, 600, 0, 0, 270, 0, 0]})[4]
    assert info["unserved_mw"] == pytest.approx(800 - 270)
    with pytest.raises(ValueError, match="2 islands or slack buses"):
        TransGridEnv(case, solver_mode="pf")
