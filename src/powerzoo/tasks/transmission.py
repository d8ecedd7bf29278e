"""What the dispatch and commitment tasks share: their networks, units and constraints."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from powerzoo._types import Floats
from powerzoo._validate import choice, section
from powerzoo.case import Case, load_case
from powerzoo.case.columns import Branch, Gen
from powerzoo.envs.grid.units import DEFAULTS
from powerzoo.tasks.base import Task
from powerzoo.tasks.constraints import ConstraintSpec

CASE5_P_MIN_MW = (5, 10, 20, 10, 20)
# At its full ratings Case118 is hardly ever congested.
CASE118_RATING_SHARE = 0.6
CASE118_P_MIN_SHARE = 0.2
AC_BAND_PU = {"v_min": 0.94, "v_max": 1.06}  # Case118's own; one of its units holds 0.943


@lru_cache(maxsize=8)  # tasks that are built alike share the network's analysis
def adjusted(case: Case, p_min_mw: tuple[float, ...] | None, rating_share: float) -> Case:
    gen, branch = case.gen.copy(), case.branch.copy()
    if p_min_mw is not None:
        gen[:, Gen.p_min] = p_min_mw
    branch[:, Branch.rateA] *= rating_share
    return Case(case.name, case.base_mva, case.bus, gen, branch, case.gencost)


def case5() -> Case:
    return adjusted(load_case("Case5"), CASE5_P_MIN_MW, 1.0)


def case118(commits: bool = False) -> Case:
    """Only units that can stop get minimum outputs, whose sum is more than a night's load."""
    case = load_case("Case118")
    p_min_mw = tuple(CASE118_P_MIN_SHARE * case.gen[:, Gen.p_max]) if commits else None
    return adjusted(case, p_min_mw, CASE118_RATING_SHARE)


class TransmissionTask(Task):
    """Units meet the load of a transmission grid at least cost, within its lines' ratings.

    Args:
        physics: ``"dc"`` or ``"ac"``.
        action_mode: ``"score"``, or ``"direct"`` for outputs.
        units: replaces the task's unit settings, key by key (see ``TransGridEnv``).
        lost_load_price: per MWh.
    """

    load_ratios: ClassVar[tuple[float, float, float]]  # by tightness, of the units' capacity
    overload_budgets_mw: ClassVar[tuple[float, float, float]]  # summed over 48 steps
    reward_scale: ClassVar[float]
    commits: ClassVar[bool] = False

    def __init__(
        self,
        constraint_tightness: str = "standard",
        *,
        physics: str = "dc",
        action_mode: str = "score",
        units: Mapping[str, ArrayLike] | None = None,
        lost_load_price: float | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(constraint_tightness, **settings)
        self.physics = choice(physics, "physics", ("dc", "ac"))
        self.action_mode = choice(action_mode, "action_mode", ("score", "direct"))
        self._units = section(units, "units", DEFAULTS)
        self._lost_load_price = lost_load_price

    def default_case(self) -> Case:
        return case5()

    def unit_settings(self, p_max_mw: Floats) -> dict[str, Any]:
        """They follow from the units' sizes, so that they suit another ``case`` too."""
        return {}

    def grid_config(self) -> dict[str, Any]:
        case = self.case or self.default_case()
        return {
            "type": "transmission",
            "case": case,
            "physics": self.physics,
            "solver_mode": "pf",
            "action_mode": self.action_mode,
            "normalize_actions": False,
            "unit_commitment": self.commits,
            "units": self.unit_settings(np.maximum(case.gen[:, Gen.p_max], 0)) | self._units,
            "lost_load_price": self._lost_load_price,
            "max_load_ratio": self.by_tightness(*self.load_ratios),
            **(AC_BAND_PU if self.physics == "ac" else {}),
        }

    def get_scenario_config(self) -> dict[str, Any]:
        reward = "unit_commitment" if self.commits else "economic_dispatch"
        return self.scenario(
            self.grid_config(), reward={"type": reward, "scale": self.reward_scale}
        )

    def budgets(self) -> dict[str, float]:
        """Each constraint's limit for 48 steps."""
        overload_mw = self.by_tightness(*self.overload_budgets_mw)
        # Scores meet the load exactly where the units can, but float32 outputs only nearly.
        imbalance_mw = 0.5 if self.action_mode == "direct" else 0.0
        limits = {"thermal_overload": overload_mw, "voltage_violation": 0.0}
        return limits | {"power_balance": imbalance_mw}

    def constraint_spec(self) -> ConstraintSpec:
        limits = {name: limit * (self.n_steps / 48) for name, limit in self.budgets().items()}
        return ConstraintSpec.of(limits | {"pf_failure": 0.0})
