"""The parent of the grids whose generating units take actions."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from powerzoo._arrays import as_action
from powerzoo._validate import choice
from powerzoo.envs.engine.attributes import Fixed
from powerzoo.envs.engine.model import Model, box_of, maps_of
from powerzoo.envs.grid.base import GridEnv
from powerzoo.envs.grid.loads import Loads
from powerzoo.envs.grid.trans_system import Transmission
from powerzoo.envs.resource import ResourceEnv


class GridWithUnits(GridEnv):
    """Its dict action has keys for the units, beside those of its resources."""

    system = Fixed[Transmission]()
    control_der = Fixed[bool]()

    @property
    def _system_loads(self) -> Loads:
        """The loads that the units serve."""
        return self._loads

    @cached_property
    def action_space(self) -> Any:  # type: ignore[override]
        own = [(name, box_of(self.model.actions[name])) for name in self.system.action_keys]
        devices = super().action_space.items() if self.control_der else ()
        return spaces.Dict([*devices, *own])

    def register_resource(self, resource: ResourceEnv, bus_id: int, name: str | None = None) -> str:
        if isinstance(name, str) and name in self.system.reserved_names:
            raise ValueError(f"{name!r} is the name of the units' own action")
        return super().register_resource(resource, bus_id, name)

    def _checked_actions(
        self, model: Model, action: Mapping[str, Any]
    ) -> tuple[list[tuple[int, float]], dict[str, Any]]:
        if not isinstance(action, Mapping):
            return super()._checked_actions(model, action)
        own = [name for name in model.actions if name not in self.sub_resources]
        known = dict.fromkeys([*own, *(self.sub_resources if self.control_der else ())])
        action = {
            key if key in known else choice(key, "action", known): action[key] for key in action
        }
        given: dict[int, float] = {}
        for name in own:
            if (value := action.pop(name, None)) is None:
                continue
            fields = model.actions[name]
            if name == "commitment" and np.asarray(value).dtype == bool:
                value = np.asarray(value, float)
            values = as_action(value, (len(fields),), f"action of {name}")
            scale, offset, low, high = maps_of(fields)
            columns = list(map(model.column_of, fields))
            if not given.keys().isdisjoint(columns):
                raise ValueError(f"{name} has two actions: its own, and one among all the units'")
            given |= zip(
                columns, (offset + scale * np.clip(values, low, high)).tolist(), strict=True
            )
        requests, hosted = super()._checked_actions(model, action)
        idle = {model.column_of(field): 0.0 for name in own for field in model.actions[name]}
        return [*requests, *(idle | given).items()], hosted
