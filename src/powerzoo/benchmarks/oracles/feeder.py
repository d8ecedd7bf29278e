"""The oracle of the feeder tasks: a linear program that learns the AC power flow by its tangents.

Each round solves the program and adds the tangents at its solution. With many devices, many plans
earn nearly the same, and the solution leaps between them to wherever the tangents miss most. So
once the optimum has settled, moving is given a price, and the plan comes to rest at a safe one.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from powerzoo._types import Floats, Indices
from powerzoo.benchmarks.oracles.budgets import Budgets
from powerzoo.benchmarks.oracles.cuts import Cuts
from powerzoo.benchmarks.oracles.devices import DEVICES, Choice
from powerzoo.benchmarks.oracles.errors import PROVED_EXCESS
from powerzoo.benchmarks.oracles.future import Future, Plan
from powerzoo.benchmarks.oracles.limits import NAMES, FeederLimits
from powerzoo.benchmarks.oracles.program import LinearProgram, Total
from powerzoo.envs.rewards import REWARDS

GAP = 2e-4  # of the return; a safe plan this near to its program's optimum is good enough
WIDEST_GAP = 0.01  # which that grows to, from EXACT_ROUNDS on
EXACT_ROUNDS, MAX_ROUNDS = 16, 60
ROUNDS_TO_REPAIR = 7  # with a few devices, the tangents alone are safe sooner
MAX_REPAIRS = 10
MAX_EXACT_CELLS = 5  # with more, their choices are rounded and not searched
MAX_SIMPLEX_CELLS = 40  # with more, the interior point method is faster
_SPARE = 3e-4  # of each budget, for what the tangents still miss
_BLEND = 0.3  # the share of a new plan in its blend with the best one
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_OVERSHOOT_PRICE = 1e6


class _Trial(NamedTuple):
    """A plan as the env plays it."""

    actions: Floats
    injected: Floats
    is_safe: bool
    earned: float
    merit: tuple[float, float]
    stake: float

    @classmethod
    def of(cls, future: Future, actions: Floats, injected: Floats, rows: Floats) -> "_Trial":
        harm, earned = merit = future.merit(rows)
        return cls(actions, injected, not harm, earned, merit, future.stake(rows))


def plan_feeder(future: Future) -> Plan:
    scene = future.scene
    if others := set(scene.interface.controlled).difference(scene.devices(*DEVICES)):
        raise ValueError(f"there is no oracle for a feeder together with {min(others)}")
    model = _FeederProgram(future)
    optimum, repair_from = np.inf, ROUNDS_TO_REPAIR
    for done in range(MAX_ROUNDS):
        x, before = model.program.solve(), optimum
        optimum, trial = model.program.objective, model.play(x)
        tolerance = trial.stake * min(GAP * 1.25 ** max(done - EXACT_ROUNDS, 0), WIDEST_GAP)
        # A stale tangent of a rise is safe but too strict, so the optimum must also have settled.
        has_settled = abs(before - optimum) <= tolerance
        if has_settled and model.best.is_safe and optimum - model.best.earned <= tolerance:
            break
        model.tighten(x)
        if model.budgets.overshoot(x) > PROVED_EXCESS:
            if abs(before - optimum) < 0.01 * model.budgets.penalty(x):
                break  # further tangents would not bring it within the budgets
        elif has_settled and not trial.is_safe and done >= repair_from:
            model.repair(x, tolerance)
            repair_from = done + ROUNDS_TO_REPAIR
        elif done and trial is not model.best and optimum - trial.earned > tolerance:
            model.blend(trial)
    return Plan(model.best.actions, model.bound() if model.best.is_safe else None)


class _FeederProgram:
    """The devices, the network's cuts and the budgets; and ``best``, of the plans played so far."""

    def __init__(self, future: Future) -> None:
        self._future, scene = future, future.scene
        n_cells = len(scene.devices("battery", "vehicle"))
        self._is_exact = n_cells <= MAX_EXACT_CELLS
        self.program = program = LinearProgram(n_cells > MAX_SIMPLEX_CELLS, mip_max_nodes=100)
        self.budgets = budgets = Budgets(program, future.budgets, _OVERSHOOT_PRICE)
        rows = future.play(idle := future.idle())
        worth = cache(partial(_worth, future, rows))
        self._devices = [
            DEVICES[scene.model.actors[name].kind](name, future, program, budgets, rows, worth)
            for name in scene.interface.controlled
        ]
        self._rounded: list[Choice] = []
        self._anchor: tuple[Indices, Indices] | None = None

        ports, self._injections, (low, high) = self._add_ports()
        self._widths_mw = high - low
        self.best = _Trial.of(future, idle, np.zeros(low.shape), rows)
        self._limits = limits = FeederLimits(future, rows, ports)
        tangents = limits.tangents(self.best.injected)
        limits.refute(tangents, low, high)

        self._caution = program.variables(1, 1, 1)  # 0 lifts the margins, for the bound
        loss_worth = worth("p_loss_mw")
        self._cuts = Cuts(program, self._injections, limits.kinds, loss_worth, self._caution)
        self._cuts.add(tangents)
        owners = [dict(zip(NAMES, self._cuts.costs.T, strict=True))]
        owners += [device.costs for device in self._devices]
        for name, budget in future.budgets.items():
            if costs := [owned[name] for owned in owners if name in owned]:
                spare = Total(_SPARE * budget, self._caution)
                budgets.spend(name, Total(1, np.concatenate(costs)), spare)

    def _add_ports(self) -> tuple[Indices, Indices, Floats]:
        """Sum by bus what the devices inject beyond idling: the ports, the sums and their ends."""
        case, n_steps = self._future.scene.grid.case, self._future.n_steps
        places, variables, idle, ranges = [], [], [], []
        for device in self._devices:
            bus = case.bus_rows(device.rated.bus_id).item()
            sides = [
                (bus, device.p_mw, device.series("p_mw"), device.p_range_mw),
                (case.n_bus + bus, device.q_mvar, np.zeros(n_steps), device.q_range_mvar),
            ]
            for place, injected, at_idle, ends in sides[: 1 + device.sets_q]:
                places.append(place)
                variables.append(injected)
                idle.append(at_idle)
                ranges.append([end - at_idle for end in ends])
        ports = np.unique(np.array(places, np.intp))
        is_at = 1.0 * np.equal.outer(ports, places)
        reach = np.einsum("pd,det->etp", is_at, np.reshape(ranges, (-1, 2, n_steps)))
        injections = self.program.variables(reach.shape[1:], *reach)
        own = np.array(variables, np.intp).reshape(-1, n_steps).T[:, None]
        at_idle = np.einsum("pd,dt->tp", is_at, np.reshape(idle, (-1, n_steps)))
        self.program.equate(Total(is_at, own), (-1, injections), to=at_idle)
        return ports, injections, reach

    def play(self, x: Floats) -> _Trial:
        future, actions = self._future, self._future.idle()
        for device in self._devices:
            for request, values in device.requests(x).items():
                future.scene.ask(actions, [device.name], request, values[:, None])
        return self._try(actions, x[self._injections])

    def blend(self, trial: _Trial) -> None:
        """Losses are convex, so they are lower, and their tangents tell more, between two plans."""
        best = self.best
        actions = best.actions + _BLEND * (trial.actions - best.actions)
        injected = best.injected + _BLEND * (trial.injected - best.injected)
        self._try(actions, injected)
        self._cuts.add_losses(self._limits.tangents(injected))

    def _try(self, actions: Floats, injected: Floats) -> _Trial:
        trial = _Trial.of(self._future, actions, injected, self._future.play(actions))
        self.best = max(self.best, trial, key=lambda played: played.merit)
        return trial

    def tighten(self, x: Floats) -> None:
        """Cut off the last solution, ``x``, wherever the env would not follow it.

        Raises if the budgets are overshot even without all that might bar a safe plan.
        """
        self._cuts.renew(self._limits.tangents(x[self._injections]), x)
        if self.budgets.overshoot(x) > PROVED_EXCESS:
            self._relax(True)
            with self._cuts.only_the_valid():
                self.budgets.refute(x)
            self._relax(False)
        for device in self._devices:
            for choice in device.tighten(x):
                if self._is_exact:
                    self.program.make_whole(choice.variables)
                else:
                    self._round(choice)

    def _round(self, choice: Choice) -> None:
        """Carry each error on to the next step, from a start that differs between neighbours."""
        variables, shares = choice
        start = len(self._rounded) * _GOLDEN_RATIO % 1
        values = np.diff(np.floor(start + np.cumsum(shares)), prepend=0)
        self.program.limit(variables, values, values)
        self._rounded.append(Choice(variables, values))

    def repair(self, x: Floats, tolerance: float) -> None:
        """Go from ``x`` to a safe plan nearby, at an ever higher price for each MW of change."""
        program, shape = self.program, self._injections.shape
        if self._anchor is None:
            moves = program.variables((2, *shape), high=self._widths_mw)
            self._anchor = program.variables(shape), moves
            program.equate(
                (1, self._anchor[0]), (1, moves[0]), (-1, moves[1]), (-1, self._injections)
            )
        centre, moves = self._anchor
        # At this price, a move across a thirtieth of the ranges costs the tolerance.
        price = 30 * tolerance / max(self._widths_mw.sum(), 1e-6)
        for attempt in range(MAX_REPAIRS):
            program.limit(centre, x[self._injections], x[self._injections])
            program.reprice(moves, -price * 4**attempt)
            x = program.solve()
            trial = self.play(x)
            self.tighten(x)
            if trial.is_safe:
                break
        program.reprice(moves, 0)

    def bound(self) -> float:
        self._relax(True)
        x = self.program.solve()
        return self.program.bound + self.budgets.penalty(x)

    def _relax(self, is_relaxed: bool) -> None:
        """Lift the margins and the roundings, or put them back."""
        self.program.limit(self._caution, not is_relaxed, not is_relaxed)
        for variables, values in self._rounded:
            self.program.limit(variables, *((0, 1) if is_relaxed else (values, values)))


def _worth(future: Future, idle_rows: Floats, quantity: str) -> Floats:
    """What a unit of a column adds to each step's reward, read from the reward's declaration."""
    model, objective = future.scene.model, future.scene.grid._objective
    column, devices = model[quantity], list(future.scene.grid.sub_resources)
    worth = np.zeros(future.n_steps)
    reward = REWARDS[objective.reward]
    for terms, steps in ((reward.each_step, slice(None)), (reward.settlement, slice(-1, None))):
        for weight, left, right, _, can_earn in terms(model, devices):
            if column in (left, right):
                gain = weight * idle_rows[steps, left + right - column]
                worth[steps] += gain if can_earn else np.minimum(gain, 0)
    # A team's reward is the mean of its agents', so it is a share of the scenario's if each has
    # its own.
    sharers = len({agent.reward for agent in model.agents.values()}) or 1
    return worth * objective.reward_scale / sharers
