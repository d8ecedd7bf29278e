"""A feeder's losses and limits as functions of its devices' injections, and their tangents."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from powerzoo._limits import worse_ends_mva
from powerzoo._types import Floats, Indices
from powerzoo.benchmarks.oracles.errors import OracleError, refute
from powerzoo.benchmarks.oracles.future import Future
from powerzoo.case.columns import Branch
from powerzoo.envs.grid.limits import line_models, rated_lines
from powerzoo.powerflow import PowerFlow
from powerzoo.powerflow.feeder import feeder_of
from powerzoo.powerflow.solver import solve_network

NAMES = ("voltage_violation", "thermal_overload")
_NUDGE = 1e-5  # in MW, or as a share of the demand
_FLAT = 1e-6  # a slope this small is the power flow's rounding
_TRUSTED_PU = 0.25  # how far the devices may move a voltage where a tangent is taken


class Tangents(NamedTuple):
    """By step and limit: the excess is about ``offsets + slopes @ injections``."""

    excess: Floats  # at the injections that they were asked for
    offsets: Floats
    slopes: Floats
    is_under: Any  # whether it is nowhere above the true excess
    loss_offsets: Floats  # of the losses in MW, by step
    loss_slopes: Floats


class FeederLimits:
    """Each bus's lowest voltage, each bus's highest, and each rated line's rating.

    Losses, the fall of a voltage and a flow towards the loads are convex in the injections, so
    their tangents lie under them. Those of a voltage's rise and of a flow back may lie above.

    Args:
        rows: an episode, whose demand the injections are taken off.
        ports: where each injection enters: a bus's row for P, and ``n_bus`` more for Q.

    Attributes:
        kinds: the place of each limit's cost in ``NAMES``.
    """

    def __init__(self, future: Future, rows: Floats, ports: Sequence[int] | Indices) -> None:
        grid: Any = future.scene.grid
        self._future, self._case = future, grid.case
        case, read = self._case, future.read
        self._demand = np.hstack([read(key, rows) for key in ("bus_p_mw", "bus_q_mvar")])
        self._ports = np.asarray(ports, np.intp)
        self._source = read("slack_voltage_pu").item(), read("line_resistance_scale").item()
        self._is_dark = read("converged", rows) == 0
        self._usual_pu = np.where(self._is_dark, self._source[0], read("vm_pu", rows))
        self._band_pu = grid.band_pu
        self._rated = rated_lines(case)
        self._ratings_mva = case.branch[self._rated, Branch.rateA] * read("line_rating_scale")
        sizes = [case.n_bus, case.n_bus, len(self._rated)]
        self._is_rise = np.repeat([False, True, False], sizes)
        self.kinds = np.repeat([0, 0, 1], sizes)

    def tangents(self, injected: Floats) -> Tangents:
        """At these injections by step and port; or on the way to them, if the flow gives out."""
        n_ports = len(self._ports)
        # Where the feeder collapses under its own load, the share of that load is a variable too.
        wanted = np.column_stack([injected, np.ones(len(injected))])
        at, count = wanted.copy(), n_ports + self._is_dark.any()
        nudges = _NUDGE * np.eye(count + 1, n_ports + 1, -1)
        for _ in range(40):
            flow, is_trusted = self._solve(at[:, None] + nudges)
            if is_trusted.all():
                break
            at[~is_trusted, :-1] /= 2
            at[~is_trusted & self._is_dark[:, 0], -1] /= 2
        else:
            raise OracleError("no safe plan was found: the feeder is at the point of collapse")
        measures = self._measure(flow).reshape(len(at), len(nudges), -1)
        slopes = ((measures[:, 1:] - measures[:, :1]) / _NUDGE).transpose(0, 2, 1)
        values = measures[:, 0] + np.einsum("tlk,tk->tl", slopes, (wanted - at)[:, :count])
        slopes = slopes[..., :n_ports]
        offsets = values - np.einsum("tlk,tk->tl", slopes, injected)
        is_under = np.tile(~self._is_rise, (len(at), 1))
        lines = slice(1 + 2 * self._case.n_bus, None)
        is_under[:, self.kinds == 1] = (slopes[:, lines] < _FLAT).all(axis=2)
        return Tangents(
            values[:, 1:], offsets[:, 1:], slopes[:, 1:], is_under, offsets[:, 0], slopes[:, 0]
        )

    def refute(self, tangents: Tangents, low: Floats, high: Floats) -> None:
        """Raise if the thresholds are broken even with each limit's best injections in each step.

        ``low`` and ``high`` hold every injection that is possible, by step and port.
        """
        step, limit = np.nonzero(tangents.excess > 0)
        slopes = tangents.slopes[step, limit]
        least = tangents.offsets[step, limit]
        least += np.minimum(slopes * low[step], slopes * high[step]).sum(axis=1)
        is_under = tangents.is_under[step, limit]
        # No device moves a source's voltage, so there even the tangent of a rise is exact.
        least *= is_under | ~slopes.any(axis=1)
        if not is_under.all():
            least = np.maximum(least, self._least_rises(low, high)[step, limit])
        sums = np.bincount(self.kinds[limit], np.maximum(least, 0), len(NAMES))
        refute(dict(zip(NAMES, sums, strict=True)), self._future.budgets)

    def _least_rises(self, low: Floats, high: Floats) -> Floats:
        """By step and limit, the least excess of a high voltage or of a line's MW flowing back.

        An injection adds least to either when all the others are at their highest.
        """
        nudged = high[:, None] + _NUDGE * np.eye(low.shape[1] + 1, low.shape[1], -1)
        corners = np.concatenate([low[:, None], nudged], axis=1)
        flow, is_trusted = self._solve(np.dstack([corners, np.ones(corners.shape[:2])]))
        # A little load at every bus shows which way each line leads from the source.
        probes = np.outer([0, _NUDGE], np.ones(self._demand.shape[1]))
        outwards = np.sign(np.diff(self._flow(probes).p_from_mw[:, self._rated], axis=0))
        back_mw = -outwards * flow.p_from_mw[:, self._rated]
        rises = flow.vm_pu - self._band_pu[1], back_mw - self._ratings_mva
        excess = np.hstack([np.zeros(flow.vm_pu.shape), *rises]).reshape(*corners.shape[:2], -1)
        slopes = (excess[:, 2:] - excess[:, 1:2]) / _NUDGE
        floors = excess[:, 0] + np.einsum("tkl,tk->tl", np.minimum(slopes, 0), high - low)
        return np.where(is_trusted[:, None], floors, 0)

    def _measure(self, flow: PowerFlow) -> Floats:
        """The losses, and each limit's excess."""
        sent = flow.p_from_mw[:, self._rated], flow.q_from_mvar[:, self._rated]
        lines = line_models(self._case)[self._rated]
        excesses = (
            self._band_pu[0] - flow.vm_pu,
            flow.vm_pu - self._band_pu[1],
            worse_ends_mva(lines, flow.vm_pu, *sent, self._source[1]) - self._ratings_mva,
        )
        return np.column_stack([flow.p_loss_mw, *excesses])

    def _solve(self, points: Floats) -> tuple[PowerFlow, Any]:
        """The flows at each step's points, and the steps where they are all to be trusted.

        A point is the injections and then the share of the demand. Towards collapse the curves
        bend back and then end, so a flow far from the usual voltages is not trusted.
        """
        demand, shape = self._demand[:, None] * points[..., -1:], points.shape[:2]
        demand[..., self._ports] -= points[..., :-1]
        flow = self._flow(demand.reshape(-1, demand.shape[-1]))
        moved_pu = np.abs(flow.vm_pu.reshape(*shape, -1) - self._usual_pu[:, None]).max(axis=2)
        is_trusted = np.reshape(flow.converged, shape) & (moved_pu < _TRUSTED_PU)
        return flow, is_trusted.all(axis=1)

    def _flow(self, demand: Floats) -> PowerFlow:
        case, (p_mw, q_mvar) = self._case, np.hsplit(demand, 2)
        return solve_network(case, feeder_of(case), p_mw, q_mvar, *self._source, 1e-12, 200, 1)
