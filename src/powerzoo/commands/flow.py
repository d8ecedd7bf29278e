"""Solve the power flow of a bundled network or a MATPOWER file."""

import sys
from argparse import ArgumentParser, Namespace

from powerzoo.commands.table import print_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("case", metavar="CASE_OR_FILE", help="such as Case33bw, or grid.m")
    parser.add_argument("--method", default="auto", help="auto, sweep, newton or dc")
    parser.add_argument("--load-scale", type=float, default=1.0, help="multiplies the demand")
    parser.add_argument("--buses", action="store_true", help="also print every bus's voltage")


def execute(arguments: Namespace) -> int:
    import numpy as np

    from powerzoo._validate import number
    from powerzoo.case import load_case
    from powerzoo.case.columns import Bus
    from powerzoo.powerflow import solve

    case, scale = load_case(arguments.case), number(arguments.load_scale, "--load-scale")
    p_mw, q_mvar = scale * case.bus[:, Bus.Pd], scale * case.bus[:, Bus.Qd]
    is_dc = arguments.method.strip().casefold() == "dc"
    flow = solve(case, p_mw, None if is_dc else q_mvar, method=arguments.method)
    if not flow.converged:
        why = "the voltage collapsed" if flow.voltage_collapse else "it did not converge"
        problem = f"has no solution: {why}, and the worst bus is {flow.worst_bus}"
        print(f"powerzoo: the power flow of {case.name} {problem}", file=sys.stderr)
        return 1
    lowest, highest = (
        f"{flow.vm_pu[row]:.6f} pu at bus {case.bus_ids[row]}"
        for row in (np.where(flow.vm_pu > 0, flow.vm_pu, np.inf).argmin(), flow.vm_pu.argmax())
    )
    print_table(
        [
            ("network", f"{case.name}: {case.n_bus} buses, {case.n_line} lines"),
            ("iterations", flow.iterations),
            ("demand", f"{p_mw.sum():.6f} MW, {0 if is_dc else q_mvar.sum():.6f} MVAr"),
            ("slack", f"{flow.p_slack_mw:.6f} MW, {flow.q_slack_mvar:.6f} MVAr"),
            ("loss", f"{flow.p_loss_mw:.6f} MW"),
            ("lowest voltage", lowest),
            ("highest voltage", highest),
        ]
    )
    if arguments.buses:
        voltages = zip(case.bus_ids, flow.vm_pu, flow.va_deg, strict=True)
        print()
        rows = [(bus, f"{vm_pu:.6f}", f"{va_deg:.4f}") for bus, vm_pu, va_deg in voltages]
        print_table([("bus", "vm_pu", "va_deg"), *rows], right_from=0)
    return 0
