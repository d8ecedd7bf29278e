"""A feeder's devices as parts of a linear program, with a variable for each step."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from powerzoo._types import Floats, Indices
from powerzoo.benchmarks.oracles.budgets import Budgets
from powerzoo.benchmarks.oracles.future import Future
from powerzoo.benchmarks.oracles.program import LinearProgram, Total

_SLIGHT_MW = 1e-6


class Choice(NamedTuple):
    """New variables that must be 0 or 1, and the shares that the last solution gives them."""

    variables: Indices
    shares: Floats


class Device(ABC):
    """Injects ``p_mw`` and ``q_mvar`` at its bus.

    Args:
        idle_rows: the episode with no device acting, which shows all that no action changes.
        worth: what one unit of a column of the state adds to each step's reward.

    Attributes:
        costs: the variables that count against a constraint, by its name.
        p_range_mw, q_range_mvar: the least and the most that it can inject, by step or for all.
    """

    p_mw: Indices
    p_range_mw: tuple[Floats | float, Floats | float]
    q_request: str

    def __init__(
        self,
        name: str,
        future: Future,
        program: LinearProgram,
        budgets: Budgets,
        idle_rows: Floats,
        worth: Callable[[str], Floats],
    ) -> None:
        self.name, self._future, self._program = name, future, program
        self._budgets, self._idle_rows, self._worth = budgets, idle_rows, worth
        self.rated: Any = future.scene.grid.sub_resources[name]
        self.costs: dict[str, Indices] = {}
        self._s_mva = getattr(self.rated, "s_rated_mva", 0.0)
        self.sets_q = future.scene.can_ask(name, self.q_request)
        most_mvar = self._s_mva * self.sets_q
        self.q_range_mvar = -most_mvar, most_mvar
        self.q_mvar = program.variables(future.n_steps, *self.q_range_mvar)
        self.p_mw = program.variables(future.n_steps, -np.inf, gain=self.worth("p_mw"))
        self._declare(program, future.n_steps, future.step_hours)

    @abstractmethod
    def _declare(self, program: LinearProgram, n_steps: int, step_hours: float) -> None:
        """Add the device's own variables, and tie ``p_mw`` to them."""

    @abstractmethod
    def requests(self, x: Floats) -> dict[str, Floats]:
        """What to ask of the device, by column, to get the solution ``x``."""

    def tighten(self, x: Floats) -> list[Choice]:
        """Cut off a solution that the device cannot deliver: here, one beyond its inverter."""
        p, q = x[self.p_mw], x[self.q_mvar]
        s_mva = np.hypot(p, q)
        if self.sets_q and (over := s_mva > self._s_mva + _SLIGHT_MW).any():
            self._program.constrain(
                (p[over] / s_mva[over], self.p_mw[over]),
                (q[over] / s_mva[over], self.q_mvar[over]),
                high=self._s_mva,
            )
        return []

    def worth(self, quantity: str) -> Floats:
        return self._worth(f"{self.name}/{quantity}")

    def series(self, quantity: str) -> Floats:
        return self._future.read(f"{self.name}/{quantity}", self._idle_rows)[:, 0]

    def initial(self, quantity: str) -> float:
        return self._future.read(f"{self.name}/{quantity}").item()


class Battery(Device):
    q_request = "q_request_mvar"

    def _declare(self, program: LinearProgram, n_steps: int, step_hours: float) -> None:
        rated, (plugged_in, driven_mwh) = self.rated, self._journeys()
        wear = self.worth("operating_cost") * getattr(rated, "cycle_cost_per_mwh", 0) * step_hours
        self._in_mw = program.variables(n_steps, 0, rated.charge_mw * plugged_in, wear)
        self._out_mw = program.variables(n_steps, 0, rated.discharge_mw * plugged_in, wear)
        program.equate((1, self.p_mw), (1, self._in_mw), (-1, self._out_mw))
        if (pays := self.worth("p_mw") < 0).any():  # at best it could do each for part of a step
            ways = (rated.discharge_mw, self._in_mw[pays]), (rated.charge_mw, self._out_mw[pays])
            program.constrain(*ways, high=rated.charge_mw * rated.discharge_mw)
        self.p_range_mw = -rated.charge_mw * plugged_in, rated.discharge_mw * plugged_in

        self._capacity_mwh = rated.capacity_mwh * self.initial("capacity_scale")
        settled = np.zeros(n_steps + 1)
        settled[[0, -1]] = self.worth("stored_gain_mwh")[-1] * np.array([-1, 1])
        low_mwh, high_mwh = self._capacity_mwh * np.array([rated.soc_min, rated.soc_max])
        self._held_mwh = held = program.variables(n_steps + 1, low_mwh, high_mwh, settled)
        program.limit(held[:1], *[self._capacity_mwh * self.initial("soc")] * 2)
        self._balance = program.equate(
            (1, held[:-1]),
            (step_hours * self.initial("eta_charge"), self._in_mw),
            (-step_hours / self.initial("eta_discharge"), self._out_mw),
            (-1, held[1:]),
            to=driven_mwh,
        )

    def _journeys(self) -> tuple[Floats | float, Floats | float]:
        """Whether it is plugged in at each step, and the energy that it takes away."""
        return 1.0, 0.0

    def tighten(self, x: Floats) -> list[Choice]:
        """Wasting energy pays at a negative price, but a cell cannot charge as it discharges."""
        choices = super().tighten(x)
        in_mw, out_mw = x[self._in_mw], x[self._out_mw]
        both = np.minimum(in_mw, out_mw) > 100 * _SLIGHT_MW
        if not both.any():
            return choices
        program, rated = self._program, self.rated
        charges = program.variables(int(both.sum()), high=1)
        program.constrain((1, self._in_mw[both]), (-rated.charge_mw, charges), high=0)
        discharges = (1, self._out_mw[both]), (rated.discharge_mw, charges)
        program.constrain(*discharges, high=rated.discharge_mw)
        return [*choices, Choice(charges, in_mw[both] / (in_mw + out_mw)[both])]

    def requests(self, x: Floats) -> dict[str, Floats]:
        reactive = {self.q_request: x[self.q_mvar]} if self.sets_q else {}
        return {"p_request_mw": x[self.p_mw]} | reactive


class Vehicle(Battery):
    def _declare(self, program: LinearProgram, n_steps: int, step_hours: float) -> None:
        super()._declare(program, n_steps, step_hours)
        leaves = np.flatnonzero(self.series("trip_energy_mwh"))
        unmet = self.costs["unmet_energy"] = program.variables(len(leaves))
        trip_mwh = self.series("trip_energy_mwh")[leaves] + self.rated.soc_min * self._capacity_mwh
        needed_mwh = np.maximum(self.rated.soc_departure_min * self._capacity_mwh, trip_mwh)
        program.constrain((1, self._held_mwh[leaves]), (1, unmet), low=needed_mwh)

        # What a trip lacks is bought on the road, and settled. That is unmet energy, on top of
        # all that the driver wants beyond the trip, so mostly only a broken budget allows it.
        owed = -self.worth("stored_gain_mwh")[-1]
        bought = program.variables(len(leaves), gain=owed, within=self._balance[leaves])
        if (budget := self._budgets.limits.get("unmet_energy")) is not None:
            is_allowed = needed_mwh - trip_mwh <= budget
            overshoot = self._budgets.overshoots["unmet_energy"]
            program.constrain((1, bought), (-1.0 * is_allowed, unmet), (-1, overshoot), high=0)
        self._trips = self._held_mwh[leaves], trip_mwh, bought

    def tighten(self, x: Floats) -> list[Choice]:
        """Energy may be cheap on the road, but only a trip that empties the cell buys any."""
        choices = super().tighten(x)
        held, trip_mwh, bought = self._trips
        early = np.minimum(x[bought], x[held] + x[bought] - trip_mwh) > _SLIGHT_MW
        if not early.any():
            return choices
        program, most_mwh = self._program, self._capacity_mwh
        empties = program.variables(int(early.sum()), high=1)
        program.constrain((1, bought[early]), (-trip_mwh[early], empties), high=0)
        left = (1, held[early]), (1, bought[early]), (most_mwh, empties)
        program.constrain(*left, high=trip_mwh[early] + most_mwh)
        return [*choices, Choice(empties, 1.0 * (x[held] < trip_mwh - _SLIGHT_MW)[early])]

    def _journeys(self) -> tuple[Floats, Floats]:
        return self.series("is_home"), self.series("trip_energy_mwh")


class Plant(Device):
    q_request = "q_request_norm"

    def _declare(self, program: LinearProgram, n_steps: int, step_hours: float) -> None:
        self._available_mw = self.series("available_cf") * self.rated.capacity_mw
        gain = self.worth("operating_cost") * self.rated.curtailment_penalty_per_mwh * step_hours
        gain = gain + self.worth("curtailed_mw")
        self.p_range_mw = 0, self._available_mw
        self._spilled_mw = program.variables(n_steps, 0, self._available_mw, gain)
        program.equate((1, self.p_mw), (1, self._spilled_mw), to=self._available_mw)

    def requests(self, x: Floats) -> dict[str, Floats]:
        reactive = {self.q_request: x[self.q_mvar] / self._s_mva} if self.sets_q else {}
        share = x[self._spilled_mw] / np.maximum(self._available_mw, _SLIGHT_MW)
        return {"curtailment_request": share} | reactive


class FlexibleLoad(Device):
    q_request = "q_request_mvar"

    def _declare(self, program: LinearProgram, n_steps: int, step_hours: float) -> None:
        rated, paid = self.rated, self.worth("operating_cost") * step_hours
        steps, lags = np.arange(n_steps), np.arange(1, rated.shift_horizon + 1)
        n_open = np.minimum(n_steps - 1 - steps, rated.shift_horizon)  # steps left to repay in
        self._curtail_mw = curtail = program.variables(
            n_steps, 0, rated.curtail_cap_mw, paid * rated.curtail_cost_per_mwh
        )
        self._shift_mw = shift = program.variables(
            n_steps, 0, rated.shift_cap_mw * (n_open > 0), paid * rated.shift_cost_per_mwh
        )
        load_ratio = self._future.read("load_ratio", self._idle_rows)[:, 0]
        there_mw = np.clip(self.initial("peak_share_mw") * load_ratio, 0, rated.baseline_mw)
        caps_mw = rated.curtail_cap_mw + rated.shift_cap_mw
        if (binds := there_mw < caps_mw).any():
            program.constrain((1, curtail[binds]), (1, shift[binds]), high=there_mw[binds])
        most_mw = np.minimum(caps_mw, there_mw)
        put_off_at = np.maximum(steps[:, None] - lags, 0)
        repaid = (lags <= steps[:, None]) / np.maximum(n_open[put_off_at], 1)
        self.p_range_mw = -rated.shift_cap_mw * repaid.sum(axis=1), most_mw
        program.equate((1, self.p_mw), (-1, curtail), (-1, shift), Total(repaid, shift[put_off_at]))

    def requests(self, x: Floats) -> dict[str, Floats]:
        return {"curtail_request_mw": x[self._curtail_mw], "shift_request_mw": x[self._shift_mw]}


DEVICES: dict[str, type[Device]] = {
    "battery": Battery,
    "vehicle": Vehicle,
    "solar": Plant,
    "wind": Plant,
    "flexload": FlexibleLoad,
}
