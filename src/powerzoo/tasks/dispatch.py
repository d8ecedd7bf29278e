"""Economic dispatch, with an agent for each generating unit."""

from typing import Any, ClassVar

from powerzoo.case import Case
from powerzoo.tasks.multi_agent import MultiAgentTask
from powerzoo.tasks.transmission import TransmissionTask, case118
from powerzoo.tasks.unit_features import UNIT_CONSTANTS, UNIT_FEATURES

OWN_FEATURES = ("time_of_day", "episode_progress", "p_norm", *UNIT_CONSTANTS)


class OPFTask(TransmissionTask, MultiAgentTask):
    """Five units share the load of Case5, whose cheapest unit lies behind a congested line.

    Agents: ``unit_0`` to ``unit_4``.
    Action: a score in [0, 1]. Above its minimum, each unit gives in proportion to its score times
        its range, up to its maximum, so that together they meet the load.
    Reward: shared; minus the step's cost in thousands of dollars.
    Costs: MW over the lines' ratings, summed over the lines, and MW out of balance.
    End: truncates after a day, which is 48 steps of 30 minutes.
    """

    name = "marl_opf"
    revision = 2
    description = "Five generators share a load at least cost without overloading a line"
    card: ClassVar[dict[str, str]] = {
        "benchmark_family": "security_dispatch",
        "reward_contract": "shared; minus the cost of generation and lost load, in $1,000",
        "cost_contract": "MW over the lines' ratings and out of balance, summed over the steps",
        "action_contract": "a score in [0, 1]: the unit's weight in the sharing of the load",
    }
    load_ratios = (0.7, 0.9, 0.98)
    overload_budgets_mw = (30.0, 10.0, 3.0)
    reward_scale = 1e-3
    supported_modes = ("global", "local", "local_plus_forecast")
    features = UNIT_FEATURES
    global_features: ClassVar[tuple[str, ...]] = ("total_load_norm", "line_flow_util")
    local_features: ClassVar[tuple[str, ...]] = (
        "bus_load_norm",
        "adjacent_line_flow_util",
        *OWN_FEATURES,
    )
    forecast_features = ("load_forecast",)
    mode_features: ClassVar[dict[str, tuple[str, ...]]] = {
        "global": (*global_features, *OWN_FEATURES)
    }

    def get_agents_config(self) -> dict[str, Any]:
        return {"agent_type": "unit", "reward_type": "shared", "action_mode": self.action_mode}


class OPF118Task(OPFTask):
    """``OPFTask`` for the 54 units of Case118, with the reward in tens of thousands of dollars."""

    name = "opf_118"
    description = "54 generators share a load at least cost on a congested 118-bus grid"
    difficulty = "complex"
    card: ClassVar[dict[str, str]] = OPFTask.card | {
        "reward_contract": "shared; minus the cost of generation and lost load, in $10,000"
    }
    load_ratios = (0.5, 0.55, 0.6)
    overload_budgets_mw = (150.0, 50.0, 15.0)
    reward_scale = 1e-4

    def default_case(self) -> Case:
        return case118()


class OPF118WeekTask(OPF118Task):
    """``OPF118Task`` over a week, which is 336 steps."""

    name = "opf_118_7d"
    description = "54 generators share a week's load at least cost on a congested 118-bus grid"
    default_hours = 168
