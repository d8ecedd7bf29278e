"""Each task's planner. A planner maps the ``Future`` of one episode to a ``Plan``."""

from collections.abc import Callable
from typing import NamedTuple

from powerzoo.benchmarks.oracles.commitment import plan_commitment
from powerzoo.benchmarks.oracles.datacenter import plan_datacenter
from powerzoo.benchmarks.oracles.dispatch import plan_dispatch
from powerzoo.benchmarks.oracles.errors import OracleError
from powerzoo.benchmarks.oracles.feeder import plan_feeder
from powerzoo.benchmarks.oracles.future import Future, Plan

__all__ = ["ORACLES", "Future", "Oracle", "OracleError", "Plan"]


class Oracle(NamedTuple):
    plan: Callable[[Future], Plan]
    method: str  # how the tables label it


ORACLES: dict[str, Oracle] = {
    **dict.fromkeys(
        ("battery_arbitrage", "dso", "marl_der_arbitrage", "marl_ders_benchmark", "marl_ev_v2g"),
        Oracle(plan_feeder, "LP"),
    ),
    **dict.fromkeys(
        ("dc_scheduling", "dc_microgrid", "dc_microgrid_safe"),
        Oracle(plan_datacenter, "search + LP"),
    ),
    "marl_opf": Oracle(plan_dispatch, "LP"),
    **dict.fromkeys(("opf_118", "opf_118_7d"), Oracle(plan_dispatch, "QP")),
    "marl_uc": Oracle(plan_commitment, "MILP"),
    "comparison_tso_centralized": Oracle(plan_commitment, "MILP, rounded"),
}
