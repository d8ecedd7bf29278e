"""The methods that a user may replace, and the rules of the maze in terms of them."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from types import MappingProxyType
from typing import Any, TypeAlias

from gym_simplegrid._board import default_reward
from gym_simplegrid.envs.state import GridState
from gym_simplegrid.grid import NOWHERE, XY
from gym_simplegrid.planning import Outcome, veers

Step: TypeAlias = tuple[int, float, bool, bool, dict[str, Any]]

MAX_REDRAWS = 10_000

HOOKS = (
    "MOVES",
    "get_info",
    "get_obs",
    "get_reward",
    "is_free",
    "is_in_bounds",
    "on_goal",
    "sample_valid_state_xy",
)
GEOMETRY_HOOKS = ("MOVES", "is_free", "is_in_bounds")


class GridHooks(GridState):
    """While none of ``HOOKS`` is replaced, in a subclass or on an instance, a step is one
    compiled call. Once one is, ``_hooked`` is set and steps go through these methods.
    """

    MOVES: Mapping[int, XY] = MappingProxyType({0: (-1, 0), 1: (1, 0), 2: (0, -1), 3: (0, 1)})

    _hooked = False

    def get_reward(self, x: int, y: int) -> float:
        """The reward for trying to enter (x, y), which may be a wall or off the map."""
        is_open = self.is_in_bounds(x, y) and self.is_free(x, y)
        return default_reward(is_open, (x, y) == self.goal_xy)

    def is_in_bounds(self, row: int, col: int) -> bool:
        return self._model.is_in_bounds(row, col)

    def on_goal(self) -> bool:
        """Whether the episode terminates where the agent stands."""
        return self.s == self._walker.goal

    def get_obs(self) -> int:
        return self.s

    def get_info(self) -> dict[str, Any]:
        self._placed(self._walker.cell, "agent")
        return self._walker.info()

    def sample_valid_state_xy(self) -> XY:
        """A free cell, drawn uniformly from ``np_random``."""
        return self._model.sample_valid_xy(self.np_random)

    def __setattr__(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)
        if name in HOOKS:
            object.__setattr__(self, "_hooked", True)

    def _find_hooks(self) -> None:
        on_instance = not vars(self).keys().isdisjoint(HOOKS)
        vars(self)["_hooked"] = on_instance or _class_hooks(type(self)) != _DEFAULT_HOOKS

    def _overrides(self, name: str) -> bool:
        hook = getattr(self, name)
        return getattr(hook, "__func__", hook) is not _DEFAULT_HOOKS[HOOKS.index(name)]

    def _own_geometry(self) -> bool:
        """Whether the map alone no longer says which cells can reach each other."""
        return self._hooked and any(map(self._overrides, GEOMETRY_HOOKS))

    def _can_enter(self, row: int, col: int) -> bool:
        # Whatever the hooks allow, a cell off the map has no observation.
        on_map = self._model.is_in_bounds(row, col)
        return on_map and self.is_in_bounds(row, col) and self.is_free(row, col)

    def _draw_with_hooks(self, start: int, goal: int) -> tuple[int, int]:
        if NOWHERE not in (start, goal):
            return start, goal
        model, own_geometry = self._model, self._own_geometry()
        if not (own_geometry or self._overrides("sample_valid_state_xy")):
            return self._walker.draw(start, goal)
        for _ in range(MAX_REDRAWS):
            first, last = (
                model.locate(self.sample_valid_state_xy(), "a sampled cell", model.is_in_bounds)
                if cell == NOWHERE
                else cell
                for cell in (start, goal)
            )
            free = self._can_enter(*model.to_xy(first)) and self._can_enter(*model.to_xy(last))
            if free and first != last and (own_geometry or model.check_route(first, last)):
                return first, last
        raise ValueError(
            f"sample_valid_state_xy gave no free, distinct and connected start and goal "
            f"in {MAX_REDRAWS:,} tries"
        )

    def _move_with_hooks(self, offset: XY) -> Outcome:
        walker = self._walker
        row, col = self._model.get_next_xy(*self.agent_xy, *offset)
        reward = self.get_reward(row, col)
        try:
            reward = float(reward)
        except (TypeError, ValueError):
            raise TypeError(f"get_reward must return a number, got {reward!r}") from None
        if self._can_enter(row, col):
            walker.place(self._model.to_index(row, col), walker.goal)
        walker.done = self.on_goal()
        return walker.cell, reward, walker.done

    def _step_with_hooks(self, action: object) -> Step:
        walker, reward = self._walker, 0.0
        chosen = walker.accept(action, len(self.MOVES))
        if not walker.done:
            offset, veer = self.MOVES[chosen], walker.veer()
            _, reward, _ = self._move_with_hooks(veers(offset)[veer] if veer else offset)
        truncated = walker.record(chosen, reward)
        return self.get_obs(), reward, walker.done, truncated, self.get_info()

    def _outcomes_with_hooks(self, state: int, offsets: Sequence[XY]) -> list[Outcome] | None:
        """Moves the agent about, so it is for a stand-in only."""
        walker = self._walker
        walker.place(state, walker.goal)
        if not self._can_enter(*self.agent_xy) or self.on_goal():
            return None
        found = []
        for offset in offsets:
            walker.place(state, walker.goal)
            found.append(self._move_with_hooks(offset))
        return found


_class_hooks = attrgetter(*HOOKS)
_DEFAULT_HOOKS = _class_hooks(GridHooks)
