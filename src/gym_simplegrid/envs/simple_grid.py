"""The single env."""

import copy
import warnings
from collections.abc import Mapping
from typing import Any, SupportsIndex

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from gym_simplegrid import _validate as validate
from gym_simplegrid._walker import Walker
from gym_simplegrid.envs.hooks import GEOMETRY_HOOKS, GridHooks, Step
from gym_simplegrid.grid import NOWHERE, XY, GridModel, Location
from gym_simplegrid.maps import MAPS
from gym_simplegrid.parser import MapLike, MapParser
from gym_simplegrid.planning import Rules, TransitionTable
from gym_simplegrid.rendering import MAX_WINDOW_PIXELS, Frame, Painter, Window, text_line

__all__ = ["MAPS", "SimpleGridEnv"]

ENDS = ("start_loc", "goal_loc")


class SimpleGridEnv(GridHooks):
    """Walk from a start to a goal without hitting a wall.

    Action: 0 up, 1 down, 2 left, 3 right. A wall or the edge leaves the agent in place.
    Observation: the agent's cell, ``x * ncol + y``, where x is the row and y the column.
    Reward: -1 for a move into a wall or off the map, 1 for reaching the goal, else 0.
    Start: ``reset`` takes the options ``start_loc`` and ``goal_loc``, each an index or
    ``(x, y)``. One that is left out is drawn so that the two differ and a path joins them.
    End: terminates on the goal, and stays terminated until the next reset.

    Args:
        obstacle_map: rows of 0 (free) and 1 (wall), "4x4", "8x8", or a ``GridModel`` to share.
        render_mode: None, "human", "rgb_array" or "ansi".
        render_fps: the window's frame rate; by default that of ``metadata``.
        max_steps: truncate at this step, unless it reaches the goal.
        slip_probability: the chance that a move goes to one side instead, half for each.
        start_loc, goal_loc: used by every reset whose options leave them out.

    >>> env = SimpleGridEnv(["00", "10"], start_loc=0, goal_loc=(1, 1))
    >>> env.reset()
    (0, {'agent_xy': (0, 0), 'step_count': 0})
    >>> [env.step(action)[:3] for action in (1, 3, 1)]
    [(0, -1.0, False), (1, 0.0, False), (3, 1.0, True)]
    """

    metadata: dict[str, Any] = {  # noqa: RUF012 (Gymnasium reads it from the class)
        "render_modes": ["human", "rgb_array", "ansi"],
        "render_fps": 5,
    }
    FREE = 0
    OBSTACLE = 1

    _window: Window | None = None
    _table: tuple[tuple[int, float], TransitionTable] | None = None

    def __init__(
        self,
        obstacle_map: MapLike | GridModel,
        render_mode: str | None = None,
        render_fps: float | None = None,
        max_steps: int | None = None,
        *,
        slip_probability: float = 0.0,
        start_loc: Location | None = None,
        goal_loc: Location | None = None,
    ) -> None:
        self.metadata = dict(self.metadata)
        self.render_mode = validate.render_mode(render_mode, self.metadata["render_modes"])
        if render_fps is not None:
            self.fps = render_fps
        self._start_loc, self._goal_loc = copy.copy(start_loc), copy.copy(goal_loc)
        self._adopt(obstacle_map)
        self._walker = Walker(self._model)
        self.action_space = Discrete(len(self.MOVES))
        self.max_steps = max_steps
        self.slip_probability = slip_probability
        self._find_hooks()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        self._find_hooks()
        start, goal = self._requested_route(options)
        if seed is not None:
            super().reset(seed=validate.integer(seed, "seed", 0, validate.MAX_SEED))
        walker = self._walker
        if walker.generator is None:
            walker.generator = self.np_random  # also records np_random_seed
        if self._hooked:
            walker.begin(*self._draw_with_hooks(start, goal))
            walker.done = self.on_goal()
        else:
            walker.begin(*walker.draw(start, goal))
        if self.render_mode == "human":
            self.render()
        return self.get_obs(), self.get_info()

    def step(self, action: SupportsIndex) -> Step:
        result = self._step_with_hooks(action) if self._hooked else self._walker.step(action)
        if self.render_mode == "human":
            self.render()
        return result

    def render(self) -> Frame | str | None:
        """A frame for "rgb_array", a line for "ansi"; "human" redraws the window."""
        if self.render_mode is None:
            return None
        if self.render_mode == "ansi":
            x, y = self.agent_xy
            return text_line(self.step_count, x, y, self.reward, self.done, self.last_action)
        frame = self._painter.frame(self.s, self._walker.start, self._walker.goal)
        if self.render_mode == "rgb_array":
            return frame
        fps = self.fps
        if self._window is None:
            self._window = Window(frame)
        self._window.show(frame, fps)
        return None

    def close(self) -> None:
        self._close_window()

    def to_s(self, row: int, col: int) -> int:
        return self._model.to_index(row, col)

    def to_xy(self, s: int) -> XY:
        return self._model.to_xy(s)

    def parse_obstacle_map(self, obstacle_map: MapLike) -> NDArray[np.int8]:
        return MapParser.parse(obstacle_map)

    @property
    def obstacles(self) -> NDArray[np.int8]:
        """The map, read-only. Assign a whole one to change it.

        The episode goes on if the size is the same and the agent and the goal are on free
        cells; otherwise a reset is needed.
        """
        return self._model.grid

    @obstacles.setter
    def obstacles(self, obstacle_map: MapLike | GridModel) -> None:
        self._adopt(obstacle_map)
        self._walker = self._walker.moved_to(self._model)

    @property
    def P(self) -> TransitionTable:
        """The exact transitions for the present goal and slip, in Gymnasium's toy-text form."""
        goal, slip = self._walker.goal, self._walker.slip_probability
        if goal == NOWHERE and self._goal_loc is not None:
            goal = self._locate(self._goal_loc, "goal_loc")
        if self._hooked:
            # Never cached, since a hook may read anything. A copy keeps the table a snapshot.
            stand_in = copy.deepcopy(self)
            stand_in._walker.place(NOWHERE, self._placed(goal, "goal"))
            return self._new_table(goal, stand_in._outcomes_with_hooks)
        if self._table is None or self._table[0] != (goal, slip):
            self._table = (goal, slip), self._new_table(self._placed(goal, "goal"))
        return self._table[1]

    def distances(self) -> NDArray[np.intc]:
        """The fewest moves to the goal from each state; -1 on walls and where no path exists."""
        return self._map_for_paths().distances(self.goal_xy)

    def shortest_path(self) -> list[int]:
        """The actions of one shortest path from the agent to the goal."""
        return self._map_for_paths().shortest_path(self.s, self.goal_xy)

    def _new_table(self, goal: int, rules: Rules | None = None) -> TransitionTable:
        moves = tuple((*self.MOVES[action],) for action in range(len(self.MOVES)))
        return TransitionTable(self._model, goal, self.slip_probability, moves, rules)

    def _map_for_paths(self) -> GridModel:
        if self._own_geometry():
            raise NotImplementedError(
                f"paths follow the map, but this env replaces one of {', '.join(GEOMETRY_HOOKS)}: "
                "use P.solve(), which follows them"
            )
        return self._model

    def _adopt(self, obstacle_map: MapLike | GridModel) -> None:
        if isinstance(obstacle_map, GridModel):
            model = obstacle_map
        else:
            model = GridModel(self.parse_obstacle_map(obstacle_map))
        for name, location in zip(ENDS, (self._start_loc, self._goal_loc), strict=True):
            if location is not None:
                model.locate(location, name)
        if (vars(self).get("nrow"), vars(self).get("ncol")) != (model.nrow, model.ncol):
            self.nrow, self.ncol = model.nrow, model.ncol
            self.observation_space = Discrete(model.n_cells)  # type: ignore[assignment]
            self._close_window()
        self._model, self._table = model, None
        human = self.render_mode == "human"
        self._painter = Painter(model, MAX_WINDOW_PIXELS) if human else Painter(model)

    def _close_window(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def _requested_route(self, options: object) -> tuple[int, int]:
        """The start and goal that are asked for, checked before anything changes."""
        given = validate.reset_options(options, ENDS)
        start = self._requested_end(given, "start_loc", self._start_loc)
        goal = self._requested_end(given, "goal_loc", self._goal_loc)
        if not (self._own_geometry() or self._model.check_route(start, goal)):
            message = f"the goal {self.to_xy(goal)} is unreachable from {self.to_xy(start)}"
            warnings.warn(message, stacklevel=3)
        return start, goal

    def _requested_end(self, given: Mapping[str, Any], name: str, default: Location | None) -> int:
        location = default if given.get(name) is None else given[name]
        return NOWHERE if location is None else self._locate(location, name)
