"""The parent class of all resources, and the one to subclass for your own."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from gymnasium import spaces

from powerzoo._types import Info
from powerzoo._validate import flag
from powerzoo.envs.base import BaseEnv

if TYPE_CHECKING:
    from powerzoo.envs.grid import GridEnv


class ResourceEnv(BaseEnv):
    """A device at one bus of a grid. Power is positive when it flows into the grid.

    A subclass writes ``step(action)``, which sets ``current_p_mw`` and ``current_q_mvar``; the
    action is None when the agent gives none. Every ``cost_*`` key of its ``status()`` counts as a
    safety cost. It may also set a Box ``action_space``, and override ``obs`` and ``reset``.

    On a grid a resource takes the grid's step length; on its own the default is 15 minutes.
    """

    resource_type = ""  # the stem of an automatic id; by default the class's name
    default_step_minutes = 15
    ALIASES: ClassVar[Mapping[str, str]] = {}  # a scenario's other names for the arguments
    current_p_mw: float = 0.0
    current_q_mvar: float = 0.0
    parent: GridEnv | None = None
    bus_id: int = -1
    resource_id: str | None = None

    def __init__(
        self,
        parent: GridEnv | None = None,
        bus_id: int = -1,
        delta_t_minutes: float | None = None,
        normalize_actions: bool = True,
    ) -> None:
        self._chose_step_length = delta_t_minutes is not None
        super().__init__(self.default_step_minutes if delta_t_minutes is None else delta_t_minutes)
        self.normalize_actions = flag(normalize_actions, "normalize_actions")
        vars(self)["bus_id"] = bus_id
        if parent is not None:
            self.attach(parent, bus_id)

    @cached_property
    def action_space(self) -> spaces.Space[Any]:  # type: ignore[override]
        return spaces.Box(0, 1, (0,))

    def attach(self, parent: GridEnv, bus_id: int | None = None, name: str | None = None) -> str:
        """Join a grid, which then needs a reset, and return the id that it knows this by."""
        if not hasattr(parent, "register_resource"):
            raise TypeError(f"parent must be a grid, such as env.grid, got {type(parent).__name__}")
        return parent.register_resource(self, self.bus_id if bus_id is None else bus_id, name)

    def detach(self) -> None:
        """Leave the grid, if there is one."""
        if self.parent is not None and self.resource_id is not None:
            self.parent.unregister_resource(self.resource_id)

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self.current_p_mw = self.current_q_mvar = 0.0
        return {}, {}

    def obs(self, state: Any = None) -> Any:
        """What the agent sees of the device, as a dict of numbers with the same keys each time."""
        return {}

    def status(self) -> dict[str, Any]:
        """The device's state in physical units."""
        return {"current_p_mw": self.current_p_mw, "current_q_mvar": self.current_q_mvar}

    def _is_stock(self) -> bool:
        """Whether a kernel alone gives this device's behaviour."""
        return False

    def _named_costs(self) -> list[str]:
        """The keys of its status that a scenario can choose as constraints."""
        return []

    def _step_on_grid(self, action: Any) -> None:
        self.step(action)

    def _id_stem(self) -> str:
        words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(self).__name__.removesuffix("Env"))
        return self.resource_type or words.lower()

    def _move(self, parent: GridEnv | None, bus_id: int, resource_id: str | None) -> None:
        """Record where the grid has put this resource."""
        if parent is not None and parent.delta_t_minutes != getattr(self, "delta_t_minutes", None):
            if getattr(self, "_chose_step_length", False):
                raise ValueError(
                    f"delta_t_minutes of the resource is {self.delta_t_minutes} but the grid's is "
                    f"{parent.delta_t_minutes}: leave it out to take the grid's"
                )
            vars(self)["delta_t_minutes"] = parent.delta_t_minutes
        vars(self).update(parent=parent, bus_id=bus_id, resource_id=resource_id)
