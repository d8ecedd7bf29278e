"""What a power flow returns."""

from functools import cached_property
from typing import Any

import numpy as np

from powerzoo._types import Floats
from powerzoo.case import Case
from powerzoo.case.columns import Bus
from powerzoo.powerflow.blame import blamed_buses
from powerzoo.powerflow.network import Network


class _Quantity:
    """Cuts one quantity out of the packed results, the first time that it is read."""

    def __init__(self, scalar: type | None = None) -> None:
        self._scalar = scalar

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, flow: "PowerFlow | None", owner: type) -> Any:
        if flow is None:
            return self
        results, span = flow._results, flow._network.spans.get(self._name)
        value: Any
        if span is None:
            value = flow._network.derive(self._name, results, flow._resistance_scale)
        elif self._scalar is None:
            value = results[..., span]
        elif results.ndim == 1:
            value = self._scalar(results.item(span.start))
        else:
            value = results[:, span.start].astype(self._scalar)
        flow.__dict__[self._name] = value
        return value


class PowerFlow:
    """The solution of one scenario, or of a batch with a leading scenario axis.

    Buses and lines are in the case's order. A scenario that did not converge holds NaN, and
    either ``is_diverged`` (the iterations ran out) or ``voltage_collapse`` says why.

    Attributes:
        vm_pu, va_deg: voltage at each bus; 0 at an isolated one.
        p_from_mw, q_from_mvar: what enters each line at its "from" bus; 0 in an open line.
        p_loss_mw, q_loss_mvar: losses in the lines' series impedances.
        p_slack_mw, q_slack_mvar: what the slack buses supply together.
        residual: in pu, the last change of a voltage (sweep) or the least power mismatch
            that was reached (Newton).
    """

    vm_pu = _Quantity()
    va_deg = _Quantity()
    p_from_mw = _Quantity()
    q_from_mvar = _Quantity()
    p_loss_mw = _Quantity(float)
    q_loss_mvar = _Quantity(float)
    p_slack_mw = _Quantity(float)
    q_slack_mvar = _Quantity(float)
    converged = _Quantity(bool)
    is_diverged = _Quantity(bool)
    voltage_collapse = _Quantity(bool)
    iterations = _Quantity(int)
    residual = _Quantity(float)

    def __init__(
        self,
        case: Case,
        network: Network,
        results: Floats,
        resistance_scale: float,
        failed_demand: tuple[Floats, Floats] | None,  # MW and MVAr, a row for each failure
    ) -> None:
        self._case = case
        self._failed_demand = failed_demand
        self._network = network
        self._results = results
        self._resistance_scale = resistance_scale

    @cached_property
    def worst_bus(self) -> Any:
        """The number of the bus whose voltage is farthest from 1 pu, or that is to blame.

        A failure is blamed on the bus whose demand or injection does most to strain the network.
        Where no bus stands out, it is the one whose voltage would give way first.
        """
        vm_pu = np.atleast_2d(self.vm_pu)
        rows = np.where(vm_pu > 0, np.abs(vm_pu - 1), -1).argmax(axis=1)
        if self._failed_demand is not None:
            rows[~np.atleast_1d(self.converged)] = blamed_buses(self._case, *self._failed_demand)
        bus_ids = self._case.bus[rows, Bus.id].astype(np.int64)
        return bus_ids if self._results.ndim == 2 else bus_ids.item()

    def __repr__(self) -> str:
        solved, scenarios = np.count_nonzero(self.converged), np.size(self.converged)
        text = f"{solved} of {scenarios} scenarios converged"
        if self._failed_demand is not None:
            first = blamed_buses(self._case, *(demand[:1] for demand in self._failed_demand))
            where = f" in scenario {np.argmin(self.converged)}" if self._results.ndim == 2 else ""
            text += f"; the worst bus{where} is {self._case.bus_ids[first[0]]}"
        return f"<PowerFlow: {text}>"
