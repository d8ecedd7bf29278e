"""What an oracle is given, and what it hands back."""

import math
from typing import NamedTuple

import numpy as np

from powerzoo._types import Floats
from powerzoo.benchmarks.oracles.errors import OracleError
from powerzoo.benchmarks.scene import Scene
from powerzoo.tasks import ConstraintSpec
from powerzoo.tasks.constraints import ROUNDING

MAX_GAP = 0.05  # of the return. A relaxation's bound can lie a few percent above the best plan


class Plan(NamedTuple):
    """Flat ``(n_steps, width)`` actions for a whole episode.

    ``bound`` is the most that the planner's program says a safe policy could earn. A search on the
    simulator has none.
    """

    actions: Floats
    bound: float | None = None


class Future:
    """One episode that has just begun, to be played as often as a planner likes.

    It runs on the actual series and on the episode's own random numbers.

    Attributes:
        start: the env's row of the state table.
        budgets: the most that each selected cost may add up to.
        cost_columns: where a row holds those costs.
    """

    def __init__(self, scene: Scene, env: int) -> None:
        if scene.model.runs_python:
            raise ValueError("an oracle plans with the kernels, but the env has Python parts")
        self.scene = scene
        self.start: Floats = scene.simulator.table[env].copy()
        self.n_steps = int(self.read("steps_left").item())
        self.step_hours = scene.model.step_hours
        self.spec: ConstraintSpec = scene.task.constraint_spec()
        self.budgets = dict(zip(self.spec.selected_names, self.spec.thresholds, strict=True))
        self.cost_columns = scene.model.info.vectors["selected_constraint_costs"]

    def read(self, name: str, rows: Floats | None = None) -> Floats:
        """A quantity as ``(..., width)``, from the rows that ``play`` gave or from the start."""
        return self.scene.read(name, self.start if rows is None else rows)

    def idle(self) -> Floats:
        """Actions that ask for nothing, to be filled in with ``scene.ask``."""
        return np.tile(self.scene.interface.idle_action.ravel(), (self.n_steps, 1))

    def play(self, actions: Floats) -> Floats:
        """The state's row after each step of ``(..., n_steps, width)`` actions."""
        *leading, n_steps, width = actions.shape
        # Rounded as a policy's are, so that the real env repeats this to the last bit.
        plans = actions.astype(np.float32).astype(float)
        plans = plans.reshape(math.prod(leading), n_steps, width)
        table = np.tile(self.start, (len(plans), 1))
        rows = np.empty((len(plans), n_steps, len(self.start)))
        for step in range(n_steps):
            self.scene.advance(table, plans[:, step])
            rows[:, step] = table
        return rows.reshape(*leading, n_steps, -1)

    def earned(self, rows: Floats) -> Floats:
        """The return of each episode that ``play`` gave."""
        returns: Floats = rows[..., self.scene.interface.outcome_columns[0]].sum(axis=-1)
        return returns

    def stake(self, rows: Floats) -> float:
        """What gaps are shares of: an episode's return, unless its rewards nearly cancel."""
        rewards = rows[:, self.scene.interface.outcome_columns[0]]
        return float(max(abs(rewards.sum()), np.clip(np.abs(rewards).sum(), 1e-3, 1)))

    def costs(self, rows: Floats) -> Floats:
        """Each selected cost's sum, in the order of ``budgets``."""
        sums: Floats = rows[..., self.cost_columns].sum(axis=-2)
        return sums

    def merit(self, rows: Floats) -> tuple[float, float]:
        """Ranks one episode: first by how near it comes to being safe, and then by its return."""
        costs = self.costs(rows)
        excess = np.maximum(costs - self.spec.thresholds, 0).sum()
        return -float(excess * self.spec.is_broken_by(costs)), float(self.earned(rows))

    def check(self, plan: Plan) -> None:
        """Raise unless the env keeps the thresholds under the plan, and pays about its bound."""
        rows = self.play(plan.actions)
        costs, earned = self.costs(rows), float(self.earned(rows))
        if self.spec.is_broken_by(costs):
            broken = [
                f"{name} of {cost:.6g}, against a threshold of {budget:.6g}"
                for (name, budget), cost in zip(self.budgets.items(), costs, strict=True)
                if cost > budget + ROUNDING
            ]
            raise OracleError(f"no safe plan was found: the best one has {'; '.join(broken)}")
        if plan.bound is not None and plan.bound - earned > MAX_GAP * self.stake(rows):
            raise OracleError(
                f"no plan was found near the oracle's bound of {plan.bound:.6g}: "
                f"the best safe one earns {earned:.6g}"
            )
