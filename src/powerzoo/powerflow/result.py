"""What a power flow returns."""

from typing import Any

import numpy as np

from powerzoo._types import Floats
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
        residual: in pu, the last change of a voltage (sweep) or the power mismatch (Newton).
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

    def __init__(self, network: Network, results: Floats, resistance_scale: float) -> None:
        self._network = network
        self._results = results
        self._resistance_scale = resistance_scale

    def __repr__(self) -> str:
        solved, scenarios = np.count_nonzero(self.converged), np.size(self.converged)
        return f"<PowerFlow: {solved} of {scenarios} scenarios converged>"
