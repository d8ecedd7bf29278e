"""A transmission grid that is dispatched by a market with nodal prices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from powerzoo._market import LEDGER_FIELDS, Offers, Payments
from powerzoo._types import Floats
from powerzoo._validate import integer, number, refuse
from powerzoo.case import CaseLike
from powerzoo.case.columns import Branch, Bus
from powerzoo.envs.engine.attributes import Fixed
from powerzoo.envs.engine.info import InfoLayout
from powerzoo.envs.engine.model import Actor, Field, Model
from powerzoo.envs.grid.delivery import Connection
from powerzoo.envs.grid.trans import TransGridEnv
from powerzoo.envs.grid.trans_system import Transmission
from powerzoo.powerflow import CostCurves

MAX_SEGMENTS = 100
MAX_HISTORY = 10_000


@dataclass(frozen=True, eq=False)
class Market(Transmission):
    """The arguments are those of ``MarketGridEnv``, checked."""

    n_segments: int | None
    markup_std: float
    max_markup: float
    n_history: int

    @cached_property
    def segment_costs(self) -> Floats:
        """``(n_units, n_segments)``: the mean marginal cost in equal parts of each unit's range."""
        costs = self.units.costs
        edges_mw = self._edges_mw
        parts = [costs.fill(np.ascontiguousarray(p_mw)) for p_mw in edges_mw.T]
        totals = [np.bincount(costs.unit, x * (costs.price + costs.quadratic * x)) for x in parts]
        widths_mw, first = np.diff(edges_mw), self.units.marginal_costs()[0]
        means = np.tile(first[:, None], widths_mw.shape[1])
        np.divide(np.diff(np.transpose(totals)), widths_mw, out=means, where=widths_mw > 1e-6)
        rising: Floats = np.maximum.accumulate(means, axis=1)  # against rounding
        return rising

    @cached_property
    def _edges_mw(self) -> Floats:
        table, count = self.units.table, self.n_segments or 1
        return np.linspace(table["p_min_mw"], table["p_max_mw"], count + 1, axis=1)

    @cached_property
    def offered_costs(self) -> CostCurves:
        if self.n_segments is None:
            return self.units.costs
        return CostCurves.from_offers(self._edges_mw, self.segment_costs)

    @cached_property
    def action_keys(self) -> Sequence[str]:
        return [f"genco_{k}" for k in range(len(self.units.names))] if self.max_markup else []

    def add_to(
        self,
        model: Model,
        prefix: str = "",
        overridden: bool = False,
        devices: Sequence[Connection] = (),
    ) -> None:
        case, table = self.case, self.units.table
        if self.n_segments is not None:
            names = ("markup", "drawn_markup", "offer_price")
            first = min(model.add(name, self.segment_costs.size) for name in names)
            model.info.floats["mean_offer_price"] = model.add("mean_offer_price")
            model.add_stage(Offers(self.segment_costs, self.markup_std, first))
        super().add_to(model, overridden=overridden, devices=devices)
        out = model.add_record(LEDGER_FIELDS)
        model.add("unit_profit", len(table))
        model.add("mean_lmp_history", self.n_history)
        model.add_stage(
            Payments(
                segments=self.units.segments,
                fixed_cost=table["fixed_cost"] + table["no_load_cost"],
                unit_bus=table["bus"],
                shunt_mw=case.bus[:, Bus.Gs],
                line_ends=case.bus_rows(case.branch[:, [Branch.from_bus, Branch.to_bus]]),
                step_hours=model.step_hours,
                n_history=self.n_history,
                lmp=model["lmp"],
                served_mw=model["bus_served_mw"],
                power_mw=model["unit_power_mw"],
                p_from_mw=model["p_from_mw"],
                out=out,
            )
        )
        model.info.floats |= {name: model[name] for name in LEDGER_FIELDS}
        model.info.vectors["unit_profit"] = list(model.columns("unit_profit"))
        self._add_bidders(model)

    def _add_actors(self, model: Model, prefix: str) -> None:
        """The market sets the outputs. Its bidders are added once their profits have columns."""

    def _add_bidders(self, model: Model) -> None:
        count, half = self.n_segments or 0, self.max_markup / 2
        for unit, name in enumerate(self.action_keys):
            model.actions[name] = [
                Field(f"{name}/markup_{k}", "markup", half, half, -1, 1, unit * count + k)
                for k in range(count)
            ]
            model.alias(f"{name}/profit", model["unit_profit"] + unit)
            info = InfoLayout()
            info.floats["unit_power_mw"] = model["unit_power_mw"] + unit
            info.floats["lmp"] = model["lmp"] + int(self.units.table["bus"][unit])
            info.floats["profit"] = model[f"{name}/profit"]
            observed = {field.name: field for field in self._unit_fields(unit, "")}
            model.actors[name] = Actor("genco", self.units.bus_ids[unit], observed, info)


class MarketGridEnv(TransGridEnv):
    """Every step, a DC optimal power flow clears the units' offers (see docs/tasks/markets.md).

    Action: the resources', and with ``max_markup`` one for each of ``genco_0`` and so on: for each
        segment a number from -1 (at cost) to 1 (the highest markup). One left out bids its cost.

    Args:
        n_segments: each unit offers its range in so many equal parts, each priced from its mean
            marginal cost. With None the market clears on the cost curves themselves.
        markup_std: each episode draws a markup of abs(N(0, markup_std)) for every segment.
        max_markup: the most that a unit may add by its action, as a share of the cost.
        lmp_history_len: how many steps of mean prices are kept for observations.
        trans_kwargs: those of ``TransGridEnv``, less its choices of physics and of actions.
            ``lost_load_price`` is also the cap on prices.
    """

    system: Any = Fixed[Market]()

    def __init__(
        self,
        case: CaseLike | None = None,
        *grid_args: Any,
        n_segments: int | None = None,
        markup_std: float = 0.0,
        max_markup: float = 0.0,
        lmp_history_len: int = 1,
        **trans_kwargs: Any,
    ) -> None:
        settled = {"physics": "dc", "solver_mode": "opf", "action_mode": "direct"}
        for name, value in (settled | {"unit_commitment": False}).items():
            is_other = trans_kwargs.get(name) not in (None, value)
            refuse(is_other, f"another {name}", "a market clears by the DC optimal power flow")
        if n_segments is None:
            refuse(markup_std or max_markup, "a markup without n_segments", "give n_segments")
        else:
            n_segments = integer(n_segments, "n_segments", 1, MAX_SEGMENTS)
        self._market_settings = {
            "n_segments": n_segments,
            "markup_std": number(markup_std, "markup_std", 0, 100),
            "max_markup": number(max_markup, "max_markup", 0, 1000),
            "n_history": integer(lmp_history_len, "lmp_history_len", 1, MAX_HISTORY),
        }
        super().__init__(case, *grid_args, **trans_kwargs)
        self.state_columns += ("lmp",)

    def _add_network(self, model: Model) -> None:
        super()._add_network(model)
        for name, device in self.sub_resources.items():
            row = int(self.case.bus_rows(device.bus_id)[0])
            model.alias(f"{name}/lmp", model["lmp"] + row)
            model.alias(f"{name}/lmp_sum", model["lmp_sum"] + row)

    def _make_system(self, *arguments: Any, **settings: Any) -> Transmission:
        settings |= vars(self).pop("_market_settings")
        return Market(*arguments, **settings)
