"""What a feature is: a function that gives the fields of one agent."""

from collections.abc import Callable, Hashable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from powerzoo._series import Lookahead
from powerzoo._types import Floats
from powerzoo.envs import GridEnv
from powerzoo.envs.engine.model import Field, Model

T = TypeVar("T")


class Lens:
    """What a feature works with while a team's model is put together."""

    def __init__(self, model: Model, grid: GridEnv, forecast_steps: int) -> None:
        self.model = model
        self.grid = grid
        self.forecast_steps = forecast_steps
        self._made: dict[Hashable, Any] = {}

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What ``make`` returns; it is called for the first agent that asks."""
        if key not in self._made:
            self._made[key] = make()
        made: T = self._made[key]
        return made

    def bus_row(self, agent: str) -> int:
        return int(self.grid.case.bus_rows(self.model.actors[agent].bus_id)[0])

    def ahead(self, name: str, series: Callable[[], Floats], offsets: range, scale: str) -> None:
        """Keep the values of a series, so many steps from the coming one, in columns ``name``."""
        model = self.model
        if name not in model.spans and offsets:
            values, out = np.ascontiguousarray(series(), float), model.add(name, len(offsets))
            model.on_demand[name] = Lookahead(values, offsets, scale=model[scale], out=out)

    def forecast(
        self, field: Field, series: Callable[[], Floats], scale: str = "one"
    ) -> list[Field]:
        """``field`` for each of the forecast steps, in new columns that its source names."""
        offsets = range(1, self.forecast_steps + 1)
        self.ahead(field.source, series, offsets, scale)
        return [field._replace(name=f"{field.name}_t+{k}", position=k - 1) for k in offsets]


Feature: TypeAlias = Callable[[Lens, str], list[Field]]


def constant(name: str, value: float) -> Field:
    return Field(name, "zero", offset=value, low=min(value, 0), high=max(value, 1))
