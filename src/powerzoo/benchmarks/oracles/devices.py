"""A feeder's devices as parts of a linear program, with a variable for each step."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from powerzoo._types import Floats, Indices
from powerzoo.benchmarks.oracles.future import Future
from powerzoo.benchmarks.oracles.program import LinearProgram, Total

_SLIGHT_MW = 1e-6


class Device(ABC):
    """Injects ``p_mw`` and ``q_mvar`` at its bus.

    Args:
        idle_rows: the episode with no device acting, which shows all that no action changes.
        worth: what one unit of a column of the state adds to each step's reward.

    Attributes:
        costs: the variables that count against a constraint, by its name.
    """

    p_mw: Indices
    q_request: str

    def __init__(
        self,
        name: str,
        future: Future,
        program: LinearProgram,
        idle_rows: Floats,
        worth: Callable[[str], Floats],
    ) -> None:
        self.name, self._future, self._program = name, future, program
        self._idle_rows, self._worth = idle_rows, worth
        self.rated: Any = future.scene.grid.sub_resources[name]
        self.costs: dict[str, Indices] = {}
        self._s_mva = getattr(self.rated, "s_rated_mva", 0.0)
        self.sets_q = future.scene.can_ask(name, self.q_request)
        most_mvar = self._s_mva * self.sets_q
        self.q_mvar = program.variables(future.n_steps, -most_mvar, most_mvar)
        self.p_mw = program.variables(future.n_steps, -np.inf, gain=self.worth("p_mw"))
        self._declare(program, future.n_steps, future.step_hours)

    @abstractmethod
    def _declare(self, program: LinearProgram, n_steps: int, step_hours: float) -> None:
        """Add the device's own variables, and tie ``p_mw`` to them."""

    @abstractmethod
    def requests(self, x: Floats) -> dict[str, Floats]:
        """What to ask of the device, by column, to get the solution ``x``."""

    def tighten(self, x: Floats) -> None:
        """Cut off a solution that the device cannot deliver: here, one beyond its inverter."""
        p, q = x[self.p_mw], x[self.q_mvar]
        s_mva = np.hypot(p, q)
        if self.sets_q and (over := s_mva > self._s_mva + _SLIGHT_MW).any():
            self._program.constrain(
                (p[over] / s_mva[over], self.p_mw[over]),
                (q[over] / s_mva[over], self.q_mvar[over]),
                high=self._s_mva,
            )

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

        self._capacity_mwh = rated.capacity_mwh * self.initial("capacity_scale")
        settled = np.zeros(n_steps + 1)
        settled[[0, -1]] = self.worth("stored_gain_mwh")[-1] * np.array([-1, 1])
        low_mwh, high_mwh = self._capacity_mwh * np.array([rated.soc_min, rated.soc_max])
        self._held_mwh = held = program.variables(n_steps + 1, low_mwh, high_mwh, settled)
        program.limit(held[:1], *[self._capacity_mwh * self.initial("soc")] * 2)
        program.equate(
            (1, held[:-1]),
            (step_hours * self.initial("eta_charge"), self._in_mw),
            (-step_hours / self.initial("eta_discharge"), self._out_mw),
            (-1, held[1:]),
            to=driven_mwh,
        )

    def _journeys(self) -> tuple[Floats | float, Floats | float]:
        """Whether it is plugged in at each step, and the energy that it takes away."""
        return 1.0, 0.0

    def tighten(self, x: Floats) -> None:
        """Wasting energy pays at a negative price, but a cell cannot charge as it discharges."""
        super().tighten(x)
        if (both := np.minimum(x[self._in_mw], x[self._out_mw]) > 100 * _SLIGHT_MW).any():
            program, most_mw = self._program, max(self.rated.charge_mw, self.rated.discharge_mw)
            charges = program.variables(int(both.sum()), high=1)
            program.make_whole(charges)
            program.constrain((1, self._in_mw[both]), (-most_mw, charges), high=0)
            program.constrain((1, self._out_mw[both]), (most_mw, charges), high=most_mw)

    def requests(self, x: Floats) -> dict[str, Floats]:
        reactive = {self.q_request: x[self.q_mvar]} if self.sets_q else {}
        return {"p_request_mw": x[self.p_mw]} | reactive


class Vehicle(Battery):
    def _declare(self, program: LinearProgram, n_steps: int, step_hours: float) -> None:
        super()._declare(program, n_steps, step_hours)
        leaves = np.flatnonzero(self.series("trip_energy_mwh"))
        unmet = self.costs["unmet_energy"] = program.variables(len(leaves))
        needed_mwh = self.rated.soc_departure_min * self._capacity_mwh
        program.constrain((1, self._held_mwh[leaves]), (1, unmet), low=needed_mwh)

    def _journeys(self) -> tuple[Floats, Floats]:
        return self.series("is_home"), self.series("trip_energy_mwh")


class Plant(Device):
    q_request = "q_request_norm"

    def _declare(self, program: LinearProgram, n_steps: int, step_hours: float) -> None:
        self._available_mw = self.series("available_cf") * self.rated.capacity_mw
        gain = self.worth("operating_cost") * self.rated.curtailment_penalty_per_mwh * step_hours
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
        if rated.curtail_cap_mw + rated.shift_cap_mw > rated.baseline_mw:
            program.constrain((1, curtail), (1, shift), high=rated.baseline_mw)
        put_off_at = np.maximum(steps[:, None] - lags, 0)
        repaid = (lags <= steps[:, None]) / np.maximum(n_open[put_off_at], 1)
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
