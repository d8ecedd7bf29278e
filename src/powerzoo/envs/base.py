"""The parent class of every PowerZoo env."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

import gymnasium as gym

from powerzoo._sharing import CheapCopy
from powerzoo._types import Info
from powerzoo._validate import step_minutes
from powerzoo.envs.engine.attributes import refuse_hidden_tunables
from powerzoo.envs.engine.seeding import Seeding
from powerzoo.envs.engine.simulator import checked_seed
from powerzoo.envs.metadata import OwnMetadata


class BaseEnv(CheapCopy, Seeding, gym.Env[Any, Any], ABC):
    """A Gymnasium env with a clock, and with hooks that keep reward and safety cost apart.

    Attributes:
        time_step: the steps taken in this episode.
        delta_t_minutes: the length of a step; it divides 1440.
    """

    time_step: int = 0

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        refuse_hidden_tunables(cls)
        if isinstance(cls.metadata, Mapping):
            cls.metadata = OwnMetadata(cls.metadata)  # type: ignore[assignment]

    def __init__(self, delta_t_minutes: float = 30) -> None:
        self.delta_t_minutes = step_minutes(delta_t_minutes)

    @property
    def step_hours(self) -> float:
        return self.delta_t_minutes / 60

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Any, Info]:
        """Seed ``np_random`` and restart the clock. Subclasses return their own state and info."""
        self._start_np_random(checked_seed(seed))
        self.time_step = 0
        return {}, {}

    @abstractmethod
    def step(self, action: Any) -> Any:
        """Advance by one step."""

    def obs(self, state: Any = None) -> Any:
        """What an agent sees of ``state``."""
        return state

    def reward(self, reward: float = 0.0, state: Any = None, info: Info | None = None) -> float:
        """Hook: the step's reward, given the one that the env has computed."""
        return reward

    def cost(self, state: Any = None, info: Info | None = None) -> float:
        """Hook: a safety cost of your own, which is added to those that the env computes."""
        return 0.0

    def constraint_names(self) -> tuple[str, ...]:
        """The names of the entries of ``info["constraint_costs"]``."""
        return ()

    def selected_constraint_names(self) -> tuple[str, ...]:
        """The names of the entries of ``info["selected_constraint_costs"]``."""
        return ()


def overrides(env: object, stock: type, methods: Iterable[str]) -> bool:
    """Whether a subclass, or an assignment on the instance, has replaced one of the methods."""
    kind, own = type(env), vars(env)
    return any(name in own or getattr(kind, name) is not getattr(stock, name) for name in methods)
