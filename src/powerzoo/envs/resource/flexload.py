"""Demand response."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from powerzoo._flexload import CONTRACT_FIELDS, RESPONSE_FIELDS, FlexLoads
from powerzoo._stage import Stage
from powerzoo._validate import choice, flag, integer, number, positive, refuse
from powerzoo.envs.engine.attributes import Fixed
from powerzoo.envs.engine.model import Field, Model
from powerzoo.envs.resource.compiled import MAX_RATING, TIME_FIELDS, CompiledResource

if TYPE_CHECKING:
    from powerzoo.envs.grid import GridEnv

MAX_SHIFT_HORIZON = 10_080


class FlexLoad(CompiledResource):
    """Customers who drop or put off some of their demand. Less demand counts as injection.

    What is put off comes back in equal parts over the next ``shift_horizon`` steps, or over the
    steps that the episode has left. The last step can therefore put nothing off. On a grid, the
    flexible loads together can drop no more than the whole network draws.

    Action: [curtail, shift], as shares of their caps in [0, 1]; in [-1, 1] with
        ``action_scale="tanh"``, or in MW with ``"physical"``. As a dict: ``curtail_mw`` and
        ``shift_out_mw``.
    Observation: what was curtailed, put off and made up for; the shares of the horizon and of the
        most energy that can be owed; the time of day; the price over ``price_ref`` (0 where there
        is no price).
    Cost: ``cost_clipped_power``, the MW asked for beyond ``baseline_mw`` or in the last step.
        The payments for each MWh curtailed or put off are money, so they are ``operating_cost``.

    >>> load = FlexLoad(shift_cap_mw=4, shift_horizon=2)
    >>> _ = load.reset()
    >>> [load.step(action)[4]["current_p_mw"] for action in ([0, 1], None, None, None)]
    [4.0, -2.0, -2.0, 0.0]
    """

    resource_type = "flexload"
    RECORD = RESPONSE_FIELDS
    STATUS = (
        "curtail_mw",
        "shift_out_mw",
        "shift_in_mw",
        "deferred_mwh",
        "operating_cost",
        "cost_clipped_power",
    )

    curtail_cap_mw = Fixed[float]()
    shift_cap_mw = Fixed[float]()
    shift_horizon = Fixed[int]()
    baseline_mw = Fixed[float]()
    curtail_cost_per_mwh = Fixed[float]()
    shift_cost_per_mwh = Fixed[float]()
    price_ref = Fixed[float]()
    action_scale = Fixed[str]()

    def __init__(
        self,
        curtail_cap_mw: float = 10.0,
        shift_cap_mw: float = 10.0,
        shift_horizon: int = 4,
        baseline_mw: float = 50.0,
        curtail_cost_per_mwh: float = 50.0,
        shift_cost_per_mwh: float = 10.0,
        complementarity_penalty: float = 0.0,
        price_ref: float = 100.0,
        action_scale: str = "unit",
        parent: GridEnv | None = None,
        bus_id: int = -1,
        delta_t_minutes: float | None = None,
        normalize_actions: bool = True,
    ) -> None:
        refuse(complementarity_penalty, "complementarity_penalty", "each part has its own price")
        self.curtail_cap_mw = number(curtail_cap_mw, "curtail_cap_mw", 0, MAX_RATING)
        self.shift_cap_mw = number(shift_cap_mw, "shift_cap_mw", 0, MAX_RATING)
        self.shift_horizon = integer(shift_horizon, "shift_horizon", 1, MAX_SHIFT_HORIZON)
        self.baseline_mw = positive(baseline_mw, "baseline_mw", MAX_RATING)
        self.curtail_cost_per_mwh = number(curtail_cost_per_mwh, "curtail_cost_per_mwh", 0)
        self.shift_cost_per_mwh = number(shift_cost_per_mwh, "shift_cost_per_mwh", 0)
        self.price_ref = positive(price_ref, "price_ref")
        scale = choice(action_scale, "action_scale", ("unit", "physical", "tanh"))
        self.action_scale = scale if flag(normalize_actions, "normalize_actions") else "physical"
        super().__init__(parent, bus_id, delta_t_minutes, self.action_scale != "physical")

    @classmethod
    def _kernel(cls, devices: Sequence[Any], columns: list[int], step_hours: float) -> Stage:
        ratings = [[getattr(device, name) for name in CONTRACT_FIELDS] for device in devices]
        return FlexLoads(ratings, columns, step_hours, devices[0]._load_ratio_column)

    def _declare(self, model: Model, prefix: str) -> int:
        self._load_ratio_column = model["one" if self.parent is None else "load_ratio"]
        column = super()._declare(model, prefix)
        model.add(f"{prefix}due_mw", self.shift_horizon)
        return column

    def _initial_record(self) -> dict[str, float]:
        return {"peak_share_mw": self.curtail_cap_mw + self.shift_cap_mw + 1}  # no limit

    @staticmethod
    def share_out(model: Model, loads: Mapping[str, FlexLoad], network_peak_mw: float) -> None:
        """Give each its part of the network's load, by size: there are no other customers."""
        total_mva = sum(load._largest_mva() for load in loads.values()) or 1
        for name, load in loads.items():
            share_mw = network_peak_mw * load._largest_mva() / total_mva
            model.initial_row[model[f"{name}/peak_share_mw"]] = share_mw

    def _largest_mva(self) -> float:
        return min(self.curtail_cap_mw + self.shift_cap_mw, self.baseline_mw)

    def _action_fields(self) -> list[Field]:
        parts = (
            ("curtail_mw", "curtail_request_mw", self.curtail_cap_mw),
            ("shift_out_mw", "shift_request_mw", self.shift_cap_mw),
        )
        if self.action_scale == "tanh":
            return [Field(name, source, mw / 2, mw / 2, -1, 1) for name, source, mw in parts]
        return [Field(name, source, mw, low=0, high=1) for name, source, mw in parts]

    def _observation_fields(self) -> list[Field]:
        per_shift_mw = 1 / (self.shift_cap_mw or 1)
        most_owed_hours = self.step_hours * (self.shift_horizon + 1) / 2
        has_price = self.parent is not None and "price" in self.parent.data.columns
        return [
            Field("curtail_norm", "curtail_mw", 1 / (self.curtail_cap_mw or 1), low=0, high=1),
            Field("shift_out_norm", "shift_out_mw", per_shift_mw, low=0, high=1),
            # Above 1 only near the end, where less time is left to make up in.
            Field("shift_in_norm", "shift_in_mw", per_shift_mw, low=0, high=10),
            Field("buffer_fill_ratio", "buffer_fill_ratio", low=0, high=1),
            Field("buffer_energy_norm", "deferred_mwh", per_shift_mw / most_owed_hours, 0, 0, 1),
            *TIME_FIELDS,
            Field("price_norm", "price" if has_price else "zero", 1 / self.price_ref),
        ]
