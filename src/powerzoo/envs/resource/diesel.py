"""A diesel generator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from powerzoo._diesel import ENGINE_FIELDS, RUNNING_FIELDS, Diesels
from powerzoo._stage import Stage
from powerzoo._validate import number
from powerzoo.envs.engine.attributes import Fixed
from powerzoo.envs.engine.model import Field
from powerzoo.envs.resource.compiled import MAX_RATING, CompiledResource

if TYPE_CHECKING:
    from powerzoo.envs.grid import GridEnv


class DieselResource(CompiledResource):
    """Burns fuel in proportion to its output, which it reaches within the step.

    Action: the share of ``p_dg_max_mw`` in [0, 1]; as a dict, ``p_mw``. Up to half of
        ``p_min_norm`` the engine is off, and above that it gives at least ``p_min_norm``.
    Observation: the output ``p_norm`` and the headroom ``dg_margin_norm``, as shares of the rating.
    Status: the step's fuel bill is ``operating_cost``, and its ``carbon_kg`` follows from
        ``emission_factor`` in kg/kWh.

    >>> diesel = DieselResource(p_dg_max_mw=2, delta_t_minutes=30)
    >>> _ = diesel.reset()
    >>> _, reward, _, _, status = diesel.step([0.5])
    >>> reward, status["carbon_kg"]
    (-150.0, 400.0)
    """

    resource_type = "diesel"
    RECORD = RUNNING_FIELDS
    STATUS = ("operating_cost", "carbon_kg")

    p_dg_max_mw = Fixed[float]()
    fuel_cost_per_mwh = Fixed[float]()
    emission_factor = Fixed[float]()
    p_min_norm = Fixed[float]()

    def __init__(
        self,
        p_dg_max_mw: float = 0.6,
        fuel_cost_per_mwh: float = 300.0,
        emission_factor: float = 0.8,
        p_min_norm: float = 0.0,
        parent: GridEnv | None = None,
        bus_id: int = -1,
        delta_t_minutes: float | None = None,
        normalize_actions: bool = True,
    ) -> None:
        self.p_dg_max_mw = number(p_dg_max_mw, "p_dg_max_mw", 0, MAX_RATING)
        self.fuel_cost_per_mwh = number(fuel_cost_per_mwh, "fuel_cost_per_mwh", 0, MAX_RATING)
        self.emission_factor = number(emission_factor, "emission_factor", 0, MAX_RATING)
        self.p_min_norm = number(p_min_norm, "p_min_norm", 0, 1)
        super().__init__(parent, bus_id, delta_t_minutes, normalize_actions)

    @classmethod
    def _kernel(cls, devices: Sequence[Any], columns: list[int], step_hours: float) -> Stage:
        ratings = [[getattr(device, name) for name in ENGINE_FIELDS] for device in devices]
        return Diesels(ratings, columns, step_hours)

    def _largest_mva(self) -> float:
        return self.p_dg_max_mw

    def _action_fields(self) -> list[Field]:
        # Planners divide by the scale, which a rating next to zero would overflow.
        scale_mw = self.p_dg_max_mw if self.p_dg_max_mw > 1e-9 else 0.0
        return [Field("p_mw", "p_request_mw", scale_mw, low=0, high=1)]

    def _observation_fields(self) -> list[Field]:
        per_mw = 1 / max(self.p_dg_max_mw, 1e-9)
        return [
            Field("p_norm", "p_mw", per_mw, low=0, high=1),
            Field("dg_margin_norm", "p_mw", -per_mw, self.p_dg_max_mw * per_mw, 0, 1),
        ]
