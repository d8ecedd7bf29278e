"""Solar and wind plants."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from powerzoo._renewable import OUTPUT_FIELDS, Renewables
from powerzoo._stage import Stage
from powerzoo._types import Floats
from powerzoo._validate import choice, flag, number, positive, refuse
from powerzoo.data import Profiles, bundled_profiles
from powerzoo.envs.engine.attributes import Fixed, Reading
from powerzoo.envs.engine.model import Field, Model
from powerzoo.envs.resource.compiled import (
    MAX_RATING,
    TIME_FIELDS,
    CompiledResource,
    checked_profile,
    placed_in_time,
)

if TYPE_CHECKING:
    from powerzoo.envs.grid import GridEnv


class RenewableEnv(CompiledResource):
    """A plant that gives its capacity times the weather's capacity factor, unless curtailed.

    Action: -1 curtails all and +1 nothing; with ``enable_q_control`` also the share of
        ``s_rated_mva`` to inject as reactive power. As a dict: ``curtailment`` in [0, 1] and
        ``q_norm``. With no action it gives all that it can.
    Observation: ``available_cf`` and ``p_mw_norm`` of the last step, the time of day, and
        ``q_mvar_norm`` if it is controlled.

    Args:
        profile_column: which of the data's series to follow; by default the first. A plant on a
            grid uses the grid's data and day, and one on its own the bundled year from 1 January.
        cf_array: capacity factors to use instead, one a step, repeated. They start at the
            episode's first midnight, or are dated if they span two days and outlast an episode.
        curtailment_penalty_per_mwh: what curtailed energy adds to ``operating_cost``.
    """

    default_step_minutes = 30
    RECORD = OUTPUT_FIELDS
    STATUS = ("available_cf", "curtailment", "operating_cost")

    capacity_mw = Fixed[float]()
    s_rated_mva = Fixed[float]()
    profile_column = Fixed[str | None]()
    cf_array = Fixed[Floats | None]()
    curtailment_penalty_per_mwh = Fixed[float]()
    enable_q_control = Fixed[bool]()
    available_cf = Reading(float)

    def __init__(
        self,
        capacity_mw: float = 100.0,
        profile_column: str | None = None,
        custom_data_loader: None = None,
        cf_array: ArrayLike | None = None,
        curtailment_penalty_per_mwh: float = 0.0,
        enable_q_control: bool = False,
        s_rated_mva: float | None = None,
        parent: GridEnv | None = None,
        bus_id: int = -1,
        delta_t_minutes: float | None = None,
        normalize_actions: bool = True,
    ) -> None:
        refuse(custom_data_loader, "custom_data_loader", "pass cf_array, or data= to the grid")
        self.capacity_mw = positive(capacity_mw, "capacity_mw", MAX_RATING)
        self.s_rated_mva = self._checked_inverter(s_rated_mva, self.capacity_mw)
        if cf_array is not None:
            refuse(profile_column, "profile_column together with cf_array", "give one of them")
        self.profile_column = profile_column
        self.cf_array = checked_profile(cf_array, "cf_array", 0, 1)
        self.curtailment_penalty_per_mwh = number(
            curtailment_penalty_per_mwh, "curtailment_penalty_per_mwh", 0
        )
        self.enable_q_control = flag(enable_q_control, "enable_q_control")
        if parent is None and profile_column is not None and not isinstance(profile_column, str):
            raise TypeError(f"profile_column must be a name, got {type(profile_column).__name__}")
        super().__init__(parent, bus_id, delta_t_minutes, normalize_actions)

    @classmethod
    def _kernel(cls, devices: Sequence[Any], columns: list[int], step_hours: float) -> Stage:
        ratings, first_rows, n_rows = [], dict[Any, int](), 0
        series: list[tuple[Floats, Floats]] = []
        for plant in devices:
            key, actual, forecast, is_dated = plant._series()
            if key not in first_rows:
                first_rows[key], n_rows = n_rows, n_rows + len(actual)
                series.append((actual, forecast))
            size = plant.capacity_mw, plant.s_rated_mva, plant.curtailment_penalty_per_mwh
            place = first_rows[key], len(actual), is_dated
            ratings.append([*size, plant._scale_column, *place])
        actual, forecast = map(np.concatenate, zip(*series, strict=True))
        return Renewables(ratings, columns, step_hours, actual, forecast)

    def _series(self) -> tuple[Any, Floats, Floats, bool]:
        """A key that plants with one series share, the series, its forecast, and if it is dated."""
        if self.cf_array is not None:
            series, is_dated = placed_in_time(self.cf_array, self.parent)
            return id(self.cf_array), series, series, is_dated
        data = bundled_profiles() if self.parent is None else self.parent.data
        column, signal = self._column_in(data), self.resource_type
        actual, forecast = (data.series(signal, self.delta_t_minutes, f) for f in (False, True))
        actual, forecast = actual[:, column], forecast[:, column]
        if getattr(self.parent, "has_ramps", False) and data.step_minutes > self.delta_t_minutes:
            # Units cannot follow the jumps between rows, which are only the data's resolution.
            rows = (data.series(signal, data.step_minutes, f)[:, column] for f in (False, True))
            at = (np.arange(len(actual)) + 0.5) * self.delta_t_minutes / data.step_minutes - 0.5
            actual, forecast = (np.interp(at, np.arange(len(own)), own) for own in rows)
        return (signal, column), actual, forecast, True

    def _column_in(self, data: Profiles) -> int:
        data.series(self.resource_type)
        names = data.columns[self.resource_type]
        return names.index(choice(self.profile_column or names[0], "profile_column", names))

    def _move(self, parent: GridEnv | None, bus_id: int, resource_id: str | None) -> None:
        if parent is not None and self.cf_array is None:
            self._column_in(parent.data)
        super()._move(parent, bus_id, resource_id)

    def _declare(self, model: Model, prefix: str) -> int:
        scale = f"{self.resource_type}_scale"
        self._scale_column = model[scale if scale in model.spans else "one"]
        return super()._declare(model, prefix)

    def _largest_mva(self) -> float:
        return self.s_rated_mva

    def _action_fields(self) -> list[Field]:
        fields = [Field("curtailment", "curtailment_request", -0.5, 0.5, low=-1, high=1)]
        if self.enable_q_control:
            fields.append(Field("q_norm", "q_request_norm", low=-1, high=1))
        return fields

    def _observation_fields(self) -> list[Field]:
        fields = [
            Field("available_cf", "available_cf", low=0, high=1),
            Field("p_mw_norm", "p_mw", 1 / self.capacity_mw, low=0, high=1),
            *TIME_FIELDS,
        ]
        if self.enable_q_control:
            fields.append(Field("q_mvar_norm", "q_mvar", 1 / self.s_rated_mva, low=-1, high=1))
        return fields


class SolarEnv(RenewableEnv):
    """A photovoltaic plant; see ``RenewableEnv``.

    >>> plant = SolarEnv(capacity_mw=2, cf_array=[0.5, 1.0])
    >>> _ = plant.reset()
    >>> _ = plant.step({"curtailment": 0.25})
    >>> plant.current_p_mw
    0.75
    """

    resource_type = "solar"


class WindEnv(RenewableEnv):
    """A wind farm; see ``RenewableEnv``."""

    resource_type = "wind"
