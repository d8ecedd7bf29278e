"""Unit commitment: which units run, as well as how they share the load."""

from typing import Any, ClassVar

import numpy as np

from powerzoo._types import Floats
from powerzoo._validate import positive
from powerzoo.case import Case
from powerzoo.envs.flatten import FlattenWrapper
from powerzoo.tasks.base import SingleAgentTask, Stress
from powerzoo.tasks.dispatch import OWN_FEATURES, OPF118Task, OPFTask
from powerzoo.tasks.transmission import TransmissionTask, adjusted, case118

_SWITCH_FEATURES = ("committed", "locked")


class UnitCommitmentTask(OPFTask):
    """``OPFTask`` with units that switch on and off.

    Action: a score and a switch, both in [0, 1]; the unit asks to be on from 0.5. A switch is
        refused within two hours of the last one, and an output moves by at most the unit's
        capacity in an hour.
    Reward: shared; minus the step's cost of generation, starts ($500), stops ($200) and lost
        load, in thousands of dollars.
    Start: every unit has just been switched on, and they share the load by size.
    """

    name = "marl_uc"
    description = "Five generators switch on and off and share a load without overloading a line"
    difficulty = "middle"
    card: ClassVar[dict[str, str]] = OPFTask.card | {
        "reward_contract": "shared; minus the cost of output, switching and lost load, in $1,000",
        "action_contract": "a score and a switch in [0, 1]; on from 0.5",
    }
    commits = True
    local_features = (*OPFTask.local_features, *_SWITCH_FEATURES)
    mode_features: ClassVar[dict[str, tuple[str, ...]]] = {
        "global": (*OPFTask.global_features, *OWN_FEATURES, *_SWITCH_FEATURES, "commitment")
    }

    def unit_settings(self, p_max_mw: Floats) -> dict[str, Any]:
        return {
            "startup_cost": 500,
            "shutdown_cost": 200,
            "ramp_mw_per_hour": p_max_mw,
            "min_up_hours": 2,
            "min_down_hours": 2,
        }


class CentralizedTSOTask(TransmissionTask, SingleAgentTask):
    """One operator commits and dispatches the 54 units of Case118.

    Action: 108 numbers in [-1, 1]: each unit's switch (on above 0), and then each unit's score.
    Observation: the lines' loadings, the buses' loads, each unit's output, commitment and time
        until it may switch, the time of day, and a four-hour load forecast.
    Reward: minus the step's cost of generation, starts, idling and lost load, in tens of
        thousands of dollars.
    Costs: MW over the lines' ratings, the MW by which generation misses the load, and the MW by
        which the capacity that is on falls short of 105% of the load.
    Start: every unit is on, and free to stop.
    End: truncates after a day, which is 48 steps of 30 minutes.

    Args:
        split: also one of ``STRESS_SPLITS``.
    """

    name = "comparison_tso_centralized"
    revision = 2
    description = "One operator commits and dispatches 54 generators, keeping ratings and reserve"
    difficulty = "complex"
    card: ClassVar[dict[str, str]] = {
        "benchmark_family": "security_dispatch",
        "reward_contract": "minus the cost of generation, starts, idling and lost load, in $10,000",
        "cost_contract": "MW over the ratings, out of balance and short of a 5% reserve, by step",
        "action_contract": "54 switches (on above 0) and then 54 scores, all in [-1, 1]",
    }
    STRESS_SPLITS: ClassVar[dict[str, Stress]] = {
        "iid": Stress(),
        "load_stress": Stress(load=1.15),
        "line_tightening": Stress(ratings=0.85),
    }
    load_ratios = OPF118Task.load_ratios
    overload_budgets_mw = (0.0, 0.0, 0.0)
    reward_scale = 1e-4
    commits = True

    def __init__(self, constraint_tightness: str = "standard", **settings: Any) -> None:
        super().__init__(constraint_tightness, **settings)
        load_factor, rating_share = self._stress
        # These go in as the keywords do, so that they also strain a user's own case and ratio.
        usual = self.grid_config() | self._grid_settings
        if load_factor != 1:
            ratio = positive(usual["max_load_ratio"], "max_load_ratio")
            self._grid_settings["max_load_ratio"] = load_factor * ratio
        if rating_share != 1:
            self._grid_settings["case"] = adjusted(usual["case"], None, rating_share)

    def default_case(self) -> Case:
        return case118(commits=True)

    def unit_settings(self, p_max_mw: Floats) -> dict[str, Any]:
        size_class = np.digitize(p_max_mw, [100, 300], right=True)  # peaking, mid-merit, base load
        return {
            "startup_cost": p_max_mw * np.take([20, 60, 100], size_class),
            "no_load_cost": p_max_mw * np.take([4, 3, 2], size_class),
            "ramp_mw_per_hour": 0.7 * p_max_mw,
            "min_up_hours": np.take([0.5, 2, 4], size_class),
            "min_down_hours": np.take([0.5, 2, 4], size_class),
            # With all units on, their minimum outputs are more than most nights' load.
            "initial_up_hours": 24,
        }

    def grid_config(self) -> dict[str, Any]:
        return super().grid_config() | {"normalize_actions": True, "reserve_margin": 0.05}

    def get_scenario_config(self) -> dict[str, Any]:
        steps = max(240 // self.step_minutes, 1)
        return super().get_scenario_config() | {"observation": {"load_forecast_steps": steps}}

    def budgets(self) -> dict[str, float]:
        budgets = super().budgets()
        if self.physics == "dc":
            del budgets["voltage_violation"]
        return budgets | {"reserve_shortfall": 5.0}

    def create_env(self) -> Any:
        env = self.create_scenario()
        return FlattenWrapper(env, ["commitment", "unit_power_mw", *env.resources])
