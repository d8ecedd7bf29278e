"""The oracle of the feeder tasks: a linear program that learns the AC power flow by its tangents.

Losses, line loadings and the fall of a voltage are convex in the injections, so their tangents
stay true and are kept. The rise of a voltage is not, so only its latest tangent counts.
"""

from functools import partial
from typing import Any

import numpy as np

from powerzoo._types import Floats, Indices
from powerzoo.benchmarks.oracles.devices import DEVICES
from powerzoo.benchmarks.oracles.future import Future, Plan
from powerzoo.benchmarks.oracles.program import LinearProgram, Total
from powerzoo.case.columns import Branch
from powerzoo.envs.rewards import REWARDS
from powerzoo.powerflow.feeder import feeder_of
from powerzoo.powerflow.solver import solve_network

GAP = 2e-4  # of the return; a safe plan this near to its program's optimum is good enough
MAX_ROUNDS = 30
_NUDGE_MW = 1e-5
_MARGIN = 3e-7  # kept from each limit, for the tolerance of the env's power flow
_SPARE = 5e-4  # of each budget, for what the tangents still miss
_TRUSTED_PU = 0.25  # how far the devices may move a voltage where a tangent is taken
_OVERSHOOT_PRICE = 1e7  # where no plan is safe, the least harm comes first


def plan_feeder(future: Future) -> Plan:
    scene = future.scene
    if others := set(scene.interface.controlled).difference(scene.devices(*DEVICES)):
        raise ValueError(f"there is no oracle for a feeder together with {min(others)}")
    model = _FeederProgram(future)
    best, optimum = future.idle(), np.inf
    best_merit = future.merit(model.idle_rows)
    for _ in range(MAX_ROUNDS):
        x = model.solve()
        actions = model.actions(x)
        if (merit := future.merit(future.play(actions))) > best_merit:
            best, best_merit = actions, merit
        (harm, earned), before, optimum = merit, optimum, model.program.objective
        # A stale tangent of a rise is safe but too strict, so the optimum must also have settled.
        if not harm and np.ptp([earned, before, optimum]) <= GAP * max(abs(earned), 1):
            break
        model.tighten(x)
    return Plan(best, model.bound())


class _FeederProgram:
    def __init__(self, future: Future) -> None:
        self._future, scene = future, future.scene
        self._grid: Any = scene.grid
        self.program = program = LinearProgram()
        self.idle_rows = rows = future.play(future.idle())
        worth = partial(_worth, future, rows)
        self._devices = [
            DEVICES[scene.model.actors[name].kind](name, future, program, rows, worth)
            for name in scene.interface.controlled
        ]
        self._loss_worth = worth("p_loss_mw")
        self._loss_mw = program.variables(future.n_steps, gain=self._loss_worth)
        self._caution = program.variables(1, 1, 1)  # 0 lifts the margins, for the bound
        self._overshoot = program.variables(len(future.budgets), gain=-_OVERSHOOT_PRICE)

        # The demand is P and then Q by bus; each injection lowers one of its entries.
        case = self._grid.case
        self._demand = np.hstack([future.read(key, rows) for key in ("bus_p_mw", "bus_q_mvar")])
        places, injections = [], []
        for device in self._devices:
            bus = case.bus_rows(device.rated.bus_id).item()
            self._demand[:, bus] += device.series("p_mw")
            places += [bus, case.n_bus + bus][: 1 + device.sets_q]
            injections += [device.p_mw, device.q_mvar][: 1 + device.sets_q]
        self._injections: Indices = np.array(injections, np.intp).reshape(-1, future.n_steps).T
        self._relief = np.equal.outer(places, np.arange(2 * case.n_bus)).astype(float)

        # The limits are each bus's lowest voltage, each bus's highest, and each line's rating.
        ratings = case.branch[:, Branch.rateA] * future.read("line_rating_scale")
        self._rated = np.flatnonzero((ratings > 0) & (case.branch[:, Branch.status] != 0))
        self._ratings_mva = ratings[self._rated]
        sizes = [case.n_bus, case.n_bus, len(self._rated)]
        self._is_rise = np.repeat([False, True, False], sizes)
        self._limit_names = np.repeat([*["voltage_violation"] * 2, "thermal_overload"], sizes)
        self._excess = np.full((future.n_steps, sum(sizes)), -1)  # variables, made when needed
        self._provisional: list[Indices] = []
        self._add_tangents(np.zeros(self._injections.shape))

    def solve(self) -> Floats:
        # A budget's new row has all the variables of its earlier ones, so those may stay.
        for (name, budget), overshoot in zip(
            self._future.budgets.items(), self._overshoot, strict=True
        ):
            excess = self._excess[:, self._limit_names == name]
            own = [device.costs[name] for device in self._devices if name in device.costs]
            self.program.constrain(
                Total(1, np.concatenate([excess[excess >= 0], *own])),
                Total(_SPARE * budget, self._caution),
                (-1, overshoot),
                high=budget,
            )
        return self.program.solve()

    def bound(self) -> float:
        self.program.limit(self._caution, 0, 0)
        overshoot = self.solve()[self._overshoot].sum()
        return self.program.bound + _OVERSHOOT_PRICE * float(overshoot)

    def actions(self, x: Floats) -> Floats:
        actions = self._future.idle()
        for device in self._devices:
            for request, values in device.requests(x).items():
                self._future.scene.ask(actions, [device.name], request, values[:, None])
        return actions

    def tighten(self, x: Floats) -> None:
        for device in self._devices:
            device.tighten(x)
        self._add_tangents(x[self._injections], x)

    def _add_tangents(self, injected: Floats, x: Floats | None = None) -> None:
        program, injections = self.program, self._injections
        for rows in self._provisional:
            program.release(rows)
        values, slopes = self._linearise(injected)
        offsets = values - np.einsum("tlk,tk->tl", slopes, injected)

        # At a negative price the program would want endless losses, so there they are pinned.
        pays = self._loss_worth > 0
        counted = self._loss_worth != 0
        rows = program.constrain(
            (1, self._loss_mw[counted]),
            Total(-slopes[counted, 0], injections[counted]),
            low=offsets[counted, 0],
            high=np.where(pays, offsets[:, 0], np.inf)[counted],
        )
        self._provisional = [rows[pays[counted]]]

        excess, known = values[:, 1:] + _MARGIN, self._excess >= 0
        allowed = 0 if x is None else np.where(known, x[self._excess], 0)
        wanted = (excess > allowed + _MARGIN / 10) | (known & self._is_rise)
        self._excess[wanted & ~known] = program.variables(int((wanted & ~known).sum()))
        step, limit = np.nonzero(wanted)
        rows = program.constrain(
            (1, self._excess[wanted]),
            Total(-slopes[step, 1 + limit], injections[step]),
            Total(-_MARGIN, self._caution),
            low=offsets[step, 1 + limit],
        )
        self._provisional.append(rows[self._is_rise[limit]])

    def _linearise(self, injected: Floats) -> tuple[Floats, Floats]:
        """By step, the losses and each limit's excess; and their slopes by injection."""
        nudges = _NUDGE_MW * np.eye(injected.shape[1] + 1)[:, 1:]
        for _ in range(20):
            measures, is_near = self._measure(injected[:, None] + nudges)
            if (trusted := is_near.all(axis=1)).all():
                break
            # Towards collapse the curves bend back and then end, so take a tangent on the way.
            injected[~trusted] /= 2
        else:
            raise ValueError("there is no oracle for a feeder that collapses under its own load")
        slopes = (measures[:, 1:] - measures[:, :1]) / _NUDGE_MW
        return measures[:, 0], slopes.transpose(0, 2, 1)

    def _measure(self, injected: Floats) -> tuple[Floats, Any]:
        grid, read = self._grid, self._future.read
        demand = self._demand[:, None] - np.einsum("tsk,kb->tsb", injected, self._relief)
        p_mw, q_mvar = np.hsplit(demand.reshape(-1, demand.shape[-1]), 2)
        source = read("slack_voltage_pu").item(), read("line_resistance_scale").item()
        network = feeder_of(grid.case)
        flow = solve_network(grid.case, network, p_mw, q_mvar, *source, 1e-12, 200, threads=1)
        s_mva = np.hypot(flow.p_from_mw[:, self._rated], flow.q_from_mvar[:, self._rated])
        excesses = grid.v_min - flow.vm_pu, flow.vm_pu - grid.v_max, s_mva - self._ratings_mva
        measures, shape = np.column_stack([flow.p_loss_mw, *excesses]), injected.shape[:2]
        moved_pu = flow.vm_pu.reshape(*shape, -1) - read("vm_pu", self.idle_rows)[:, None]
        is_near = np.reshape(flow.converged, shape) & (np.abs(moved_pu).max(axis=2) < _TRUSTED_PU)
        return measures.reshape(*shape, -1), is_near


def _worth(future: Future, idle_rows: Floats, quantity: str) -> Floats:
    """What a unit of a column adds to each step's reward, read from the reward's declaration."""
    model, objective = future.scene.model, future.scene.grid._objective
    column, devices = model[quantity], list(future.scene.grid.sub_resources)
    worth = np.zeros(future.n_steps)
    reward = REWARDS[objective.reward]
    for terms, steps in ((reward.each_step, slice(None)), (reward.settlement, slice(-1, None))):
        for weight, left, right, *_ in terms(model, devices):
            if column in (left, right):
                worth[steps] += weight * idle_rows[steps, left + right - column]
    # A team's reward is the mean of its agents', so it is a share of the scenario's if each has
    # its own.
    sharers = len({agent.reward for agent in model.agents.values()}) or 1
    return worth * objective.reward_scale / sharers
