"""A model's flat face: which numbers an agent sees and sets, resolved once to index tables."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from powerzoo._ports import Act, Report
from powerzoo._types import Floats
from powerzoo.envs.engine.copying import Shared
from powerzoo.envs.engine.model import Field, Model, Program, box_of, maps_of, program_of


class Interface(Shared):
    """Programs that take flat actions for the devices ``controlled``, and give flat observations.

    With ``n_agents`` both arrays are split evenly into that many rows.
    """

    def __init__(
        self,
        model: Model,
        observed: Sequence[Field],
        controlled: Sequence[str],
        n_agents: int | None = None,
    ) -> None:
        self.model = model
        self.observed = list(observed)
        self.commanded: list[Field] = []
        self._parts: dict[str, tuple[slice, tuple[int, ...]]] = {}  # place and shape by device
        sources: list[int] = []
        for device in controlled:
            start = len(self.commanded)
            if device in model.hosted:
                self.commanded += _fields_of_box(device, model.hosted[device])
            else:
                self.commanded += model.actions[device]
                sources += range(start, len(self.commanded))
            if start < len(self.commanded):
                shape = model.hosted[device].shape if device in model.hosted else None
                self._parts[device] = slice(start, len(self.commanded)), shape or (-1,)
        rows = () if n_agents is None else (n_agents,)
        self.observation_shape = (*rows, len(self.observed) // math.prod(rows))
        self.action_shape = (*rows, len(self.commanded) // math.prod(rows))

        mapped = [self.commanded[source] for source in sources]
        idle = [model.actions[device] for device in model.actions.keys() - set(controlled)]
        self._act = Act(
            len(self.commanded),
            sources,
            [model.column_of(field) for field in mapped],
            maps_of(mapped),
            [model.column_of(field) for fields in idle for field in fields],
        )
        self._observe = model.observe(self.observed)
        self.reset_program = program_of([*model.reset_stages, self._observe], "reset")
        self.step_program = program_of([self._act, *model.step_stages, self._observe])
        self.outcome_columns = (model["reward"], model["terminated"], model["truncated"])

    def observation_space(self) -> spaces.Box:
        return box_of(self.observed, self.observation_shape)

    def action_space(self) -> spaces.Box:
        return box_of(self.commanded, self.action_shape)

    @cached_property
    def batch_programs(self) -> dict[str, Program]:
        """Each also writes a report: the outcome columns, and then those of the info."""
        model = self.model
        ports = [self._observe, Report([*self.outcome_columns, *model.info.report_columns])]
        return {
            "reset": program_of([*model.reset_stages, *ports], "reset"),
            "step": program_of([self._act, *model.step_stages, *ports]),
            "look": program_of(ports),
        }

    def split(self, action: Floats) -> dict[str, Floats]:
        """One env's action by device."""
        flat = action.ravel()
        return {device: flat[part].reshape(shape) for device, (part, shape) in self._parts.items()}

    def hosted_actions(self, actions: Floats) -> list[dict[str, Floats]] | None:
        """Each env's clipped action by device, if resources written in Python need it."""
        if not (self.model.hosted and self.commanded):
            return None
        _, _, low, high = self._action_maps
        clipped = np.minimum(np.maximum(actions.reshape(-1, len(low)), low), high)
        return [self.split(action) for action in clipped]

    @cached_property
    def _action_maps(self) -> Floats:
        return np.array(maps_of(self.commanded))


def _fields_of_box(device: str, space: spaces.Space[Any]) -> list[Field]:
    if not isinstance(space, spaces.Box):
        raise TypeError(f"only a Box action space can be flattened, but {device} has {space}")
    bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
    return [Field(f"{device}/{k}", "", low=low, high=high) for k, (low, high) in enumerate(bounds)]
