"""A model's flat face: which numbers an agent sees and sets, resolved once to index tables."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from gymnasium import spaces

from powerzoo._ports import Act, Report
from powerzoo._sharing import Shared
from powerzoo._types import Floats
from powerzoo.envs.engine.model import Field, Model, Program, box_of, maps_of, program_of

_PADDING = Field("", "", low=-1, high=1)


class Interface(Shared):
    """Programs that take flat actions for the devices ``controlled``, and give flat observations.

    With ``stacked`` both arrays have a row for each device, whose action is padded to the widest.
    """

    def __init__(
        self,
        model: Model,
        observed: Sequence[Field],
        controlled: Sequence[str],
        stacked: bool = False,
    ) -> None:
        self.model = model
        self.observed = list(observed)
        self.controlled = tuple(controlled)
        self.commanded: list[Field] = []
        self._parts: dict[str, tuple[slice, tuple[int, ...]]] = {}  # place and shape by device
        sources: list[int] = []
        commands = {device: _commands(model, device) for device in controlled}
        self.action_widths = [len(fields) for fields in commands.values()]
        widest = max(self.action_widths) if stacked else 0
        for device, fields in commands.items():
            part = slice(len(self.commanded), len(self.commanded) + len(fields))
            self.commanded += [*fields, *[_PADDING] * (widest - len(fields))]
            if device not in model.hosted:
                sources += range(part.start, part.stop)
            if fields:
                shape = model.hosted[device].shape if device in model.hosted else None
                self._parts[device] = part, shape or (-1,)
        rows = (len(controlled),) if stacked else ()
        self.observation_shape = (*rows, len(self.observed) // math.prod(rows))
        self.action_shape = (*rows, len(self.commanded) // math.prod(rows))

        mapped = [self.commanded[source] for source in sources]
        columns = [model.column_of(field) for field in mapped]
        # One column can belong to two actions: a unit's own, and that of all the units.
        every = {model.column_of(field) for fields in model.actions.values() for field in fields}
        self._act = Act(
            len(self.commanded),
            sources,
            columns,
            maps_of(mapped),
            sorted(every.difference(columns)),
        )
        self._observe = model.observe(self.observed, len(model.agents) if stacked else 1)
        self.reset_program = program_of([*model.reset_stages, *self._observe], "reset")
        self.step_program = program_of([self._act, *model.step_stages, *self._observe])
        reward = model["team_reward" if stacked else "reward"]
        self.outcome_columns = (reward, model["terminated"], model["truncated"])

    @cached_property
    def observation_names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.observed[: self.observation_shape[-1]])

    @cached_property
    def idle_action(self) -> Floats:
        """The action that asks nothing of any device."""
        scale, offset, low, high = self.action_maps
        action = np.divide(-offset, scale, out=np.zeros_like(scale), where=scale != 0)
        idle: Floats = np.clip(action, low, high) + 0.0  # not -0.0
        return idle.reshape(self.action_shape)

    @cached_property
    def blind_step_program(self) -> Program:
        """A step that writes no observation, for planners."""
        return program_of([self._act, *self.model.step_stages])

    @cached_property
    def look_program(self) -> Program:
        return program_of(self._observe)

    def observation_space(self) -> spaces.Box:
        return box_of(self.observed, self.observation_shape)

    def action_space(self) -> spaces.Box:
        return box_of(self.commanded, self.action_shape)

    @cached_property
    def batch_programs(self) -> dict[str, Program]:
        """Each also writes a report: the outcome columns, and then those of the info."""
        model = self.model
        ports = [*self._observe, Report([*self.outcome_columns, *model.info.report_columns])]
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
        _, _, low, high = self.action_maps
        clipped = np.minimum(np.maximum(actions.reshape(-1, len(low)), low), high)
        return [self.split(action) for action in clipped]

    @cached_property
    def action_maps(self) -> Floats:
        return maps_of(self.commanded)


def _commands(model: Model, device: str) -> list[Field]:
    if device not in model.hosted:
        return model.actions[device]
    if device in model.hosted_commands:
        return model.hosted_commands[device]
    space = model.hosted[device]
    if not isinstance(space, spaces.Box):
        raise TypeError(f"only a Box action space can be flattened, but {device} has {space}")
    bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
    return [Field(f"{device}/{k}", "", low=low, high=high) for k, (low, high) in enumerate(bounds)]
