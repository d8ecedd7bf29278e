"""Many envs on one map, stepped in one compiled call."""

import reprlib
import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import ArrayLike, NDArray

from gym_simplegrid import _validate as validate
from gym_simplegrid._batch import Batch
from gym_simplegrid.envs.hooks import HOOKS
from gym_simplegrid.envs.simple_grid import ENDS, SimpleGridEnv
from gym_simplegrid.grid import NOWHERE, GridModel, Location
from gym_simplegrid.parser import MapLike
from gym_simplegrid.rendering import Frame, Painter, text_line

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Words: TypeAlias = NDArray[np.uint64]

MAX_ENVS = 2**24
MAX_RENDER_BYTES = 2**31
WORD = 2**64

# What the constructor or a single env takes, and a running batch would not heed.
_FIXED = frozenset(
    {*ENDS, *HOOKS, "autoreset_mode", "max_episode_steps", "max_steps", "num_envs", "obstacle_map"}
    | {"done", "fps", "last_action", "ncol", "nrow", "obstacles", "render_fps", "step_count"}
)


class SimpleGridVectorEnv(VectorEnv[Ints, ArrayLike, NDArray[Any]]):
    """A batch of ``SimpleGridEnv``, with its arguments, and what ``gym.make_vec`` builds.

    Env ``i`` of a batch seeded ``s`` replays the single env seeded ``s + i``.
    ``info["agent_xy"]`` is an integer array ``(num_envs, 2)``.

    Args:
        max_episode_steps: as the ``TimeLimit`` wrapper; None or -1 for no limit.
        autoreset_mode: an ``AutoresetMode`` or its value. An autoreset forgets the options of
            the last ``reset``, and uses the ``start_loc`` and ``goal_loc`` given here.
        slip_probability: one for all, or one for each env.

    >>> envs = SimpleGridVectorEnv(2, ["000"], start_loc=1, goal_loc=2)
    >>> _ = envs.reset(seed=0)
    >>> envs.step([2, 3])[:3]
    (array([0, 2]), array([0., 1.]), array([False,  True]))
    """

    metadata: dict[str, Any] = {  # noqa: RUF012 (Gymnasium reads it from the class)
        "render_modes": ["rgb_array", "ansi"],
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int,
        obstacle_map: MapLike | GridModel,
        render_mode: str | None = None,
        render_fps: float | None = None,
        max_steps: int | None = None,
        *,
        slip_probability: ArrayLike = 0.0,
        start_loc: Location | None = None,
        goal_loc: Location | None = None,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        vars(self)["num_envs"] = n = validate.integer(num_envs, "num_envs", 1, MAX_ENVS)
        self.render_mode = render_mode
        mode = AutoresetMode(autoreset_mode)
        fps = SimpleGridEnv.metadata["render_fps"] if render_fps is None else render_fps
        self.metadata = dict(
            self.metadata, autoreset_mode=mode, render_fps=validate.frame_rate(fps)
        )
        model = obstacle_map if isinstance(obstacle_map, GridModel) else GridModel(obstacle_map)
        self._model, self._painter = model, Painter(model)
        start = NOWHERE if start_loc is None else model.locate(start_loc, "start_loc")
        goal = NOWHERE if goal_loc is None else model.locate(goal_loc, "goal_loc")
        self._default_ends = start, goal
        time_limit = None if max_episode_steps == -1 else max_episode_steps
        self._batch = Batch(
            model,
            n,
            start,
            goal,
            validate.step_limit(time_limit, "max_episode_steps"),
            validate.step_limit(max_steps, "max_steps"),
            mode is AutoresetMode.NEXT_STEP,
            mode is AutoresetMode.SAME_STEP,
        )
        self.slip_probability = slip_probability
        self._has_streams = False  # until a reset, so that copies of a new batch differ
        self._last_step: tuple[NDArray[Any], Floats] | None = None
        self.single_action_space = Discrete(len(SimpleGridEnv.MOVES))
        self.single_observation_space = Discrete(model.n_cells)
        self.action_space = MultiDiscrete(np.full(n, len(SimpleGridEnv.MOVES)))
        self.observation_space = MultiDiscrete(np.full(n, model.n_cells))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED:
            raise AttributeError(
                f'a batch cannot change its {name}: build another, or use vectorization_mode="sync"'
            )
        if name == "render_mode":
            if value == "human":
                raise ValueError(
                    'a batch has no window: use "rgb_array", or vectorization_mode="sync"'
                )
            validate.render_mode(value, self.metadata["render_modes"])
        super().__setattr__(name, value)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Ints, dict[str, Any]]:
        """Options: ``reset_mask``, and ``start_loc`` and ``goal_loc``.

        A location applies to every env. A NumPy array ``(num_envs,)`` of indices, or anything
        ``(num_envs, 2)``, gives one to each.
        """
        given = validate.reset_options(options, (*ENDS, "reset_mask"))
        mask = self._mask(given.get("reset_mask"))
        starts, goals = (
            self._cells(given.get(name), name, default, mask)
            for name, default in zip(ENDS, self._default_ends, strict=True)
        )
        seeds = None if seed is None else self._seeds(seed)
        if (env := self._batch.first_unreachable(mask, starts, goals)) != NOWHERE:
            start_xy, goal_xy = self._model.to_xy(starts[env]), self._model.to_xy(goals[env])
            message = f"the goal {goal_xy} is unreachable from {start_xy} in env {env}"
            warnings.warn(message, stacklevel=2)
        if not self._has_streams and (seeds is None or not seeds[0].all()):
            self._seed_from(self.np_random)
        if seeds is not None:
            seeded, highs, lows = seeds
            if np.ndim(seed) == 0 and mask.all():  # type: ignore[arg-type]
                super().reset(seed=int(highs[0]) * WORD + int(lows[0]))
            self._batch.seed(mask & seeded, highs, lows)
            self._has_streams = True
        return self._batch.reset(mask, starts, goals)

    def step(self, actions: ArrayLike) -> tuple[Ints, Floats, Mask, Mask, dict[str, Any]]:
        result = self._batch.step(actions)
        if self.render_mode == "ansi":
            self._last_step = np.array(actions), result[1].copy()
        return result

    def render(self) -> tuple[Frame, ...] | tuple[str, ...] | None:
        """A frame or a line for each env."""
        if self.render_mode is None:
            return None
        cells, starts, goals, step_counts = (field.tolist() for field in self._batch.positions())
        if self.render_mode == "ansi":
            return tuple(map(self._line, range(len(cells)), cells, goals, step_counts))
        if (size := self._painter.frame_bytes * len(cells)) > MAX_RENDER_BYTES:
            raise ValueError(
                f"the frames would take {size:,} bytes, over the limit of {MAX_RENDER_BYTES:,}"
            )
        return tuple(map(self._painter.frame, cells, starts, goals))

    @property
    def model(self) -> GridModel:
        return self._model

    @property
    def s(self) -> Ints:
        """Each agent's state index, as a new array."""
        return self._batch.positions()[0]

    @property
    def agent_xy(self) -> Ints:
        return self._xy(self.s)

    @property
    def start_xy(self) -> Ints:
        return self._xy(self._batch.positions()[1])

    @property
    def goal_xy(self) -> Ints:
        return self._xy(self._batch.positions()[2])

    @property
    def slip_probability(self) -> float | Floats:
        """As it was set: a number, or a read-only array."""
        if isinstance(self._slip, float):
            return self._slip
        return np.broadcast_to(self._slip, self._slip.shape)

    @slip_probability.setter
    def slip_probability(self, value: ArrayLike) -> None:
        slip: float | Floats
        if np.ndim(value) == 0:
            slip = validate.real(value, "slip_probability", 0.0, 1.0)
        else:
            given = np.asarray(value)
            if given.shape != (self.num_envs,):
                raise ValueError(
                    f"slip_probability has shape {given.shape}, expected () or ({self.num_envs},)"
                )
            if given.dtype.kind not in "iuf":
                raise TypeError(f"slip_probability must be numbers, got {reprlib.repr(value)}")
            for extreme in (given.min(), given.max()):
                validate.real(extreme.item(), "slip_probability", 0.0, 1.0)
            slip = given.astype(np.float64)
        self._batch.set_slips(slip)
        self._slip = slip

    @property
    def np_random(self) -> np.random.Generator:
        """Each env has a stream of its own. Assigning a Generator reseeds them all from it."""
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise TypeError(f"np_random must be a numpy.random.Generator, got {generator!r}")
        self._seed_from(generator)
        self._np_random, self._np_random_seed = generator, -1

    def _seed_from(self, generator: np.random.Generator) -> None:
        seeds = generator.integers(WORD - 1, size=self.num_envs, dtype=np.uint64)
        self._batch.seed(self._mask(None), np.zeros_like(seeds), seeds)
        self._has_streams = True

    def _xy(self, cells: Ints) -> Ints:
        return np.stack(np.divmod(cells, self._model.ncol), axis=1)

    def _line(self, env: int, cell: int, goal: int, step_count: int) -> str:
        action, reward = None, 0.0
        if step_count and self._last_step is not None:
            action, reward = (field[env].item() for field in self._last_step)
        return text_line(step_count, *self._model.to_xy(cell), reward, cell == goal, action)

    def _mask(self, value: ArrayLike | None) -> Mask:
        if value is None:
            return np.ones(self.num_envs, np.bool_)
        mask = np.asarray(value)
        if mask.dtype != np.bool_ or mask.shape != (self.num_envs,):
            raise ValueError(
                f"reset_mask must be a bool array of shape ({self.num_envs},), "
                f"got {mask.dtype} of shape {mask.shape}"
            )
        if not mask.any():
            raise ValueError("reset_mask selects no env")
        return np.ascontiguousarray(mask)

    def _cells(self, location: Any, name: str, default: int, mask: Mask) -> NDArray[np.intc]:
        """A cell for each env. Those outside the mask are not checked."""
        n, model = self.num_envs, self._model
        given = np.asarray(location)
        is_one_pair = given.shape == (2,) and not (n == 2 and isinstance(location, np.ndarray))
        if given.ndim == 0 or is_one_pair:
            return np.full(
                n, default if location is None else model.locate(location, name), np.intc
            )
        if given.shape not in ((n,), (n, 2)) or given.dtype.kind not in "iu":
            raise ValueError(
                f"{name} must be one location, or integers of shape ({n},) or ({n}, 2), "
                f"got {given.dtype} of shape {given.shape}"
            )
        wide = given.astype(np.int64)
        rows, cols = wide.T if given.ndim == 2 else np.divmod(wide, model.ncol)
        inside = (rows >= 0) & (rows < model.nrow) & (cols >= 0) & (cols < model.ncol)
        cells = np.where(inside, rows * model.ncol + cols, 0).astype(np.intc)
        for env in np.flatnonzero(mask & (~inside | (model.grid.ravel()[cells] == 1))):
            model.locate(given[env].tolist(), f"{name} of env {env}")  # raises, saying why
        return cells

    def _seeds(self, seed: Any) -> tuple[Mask, Words, Words]:
        """Which envs get a seed, and the upper and lower 64 bits of the seeds."""
        n, largest = self.num_envs, validate.MAX_SEED
        if np.ndim(seed) == 0:
            first = validate.integer(seed, "seed", 0, largest - n + 1)
            high, low = map(np.uint64, divmod(first, WORD))
            lows = np.arange(n, dtype=np.uint64) + low
            return self._mask(None), (lows < low).astype(np.uint64) + high, lows
        if len(seed) != n:
            raise ValueError(f"a list of seeds must have one for each of {n} envs, got {len(seed)}")
        values = [0 if one is None else validate.integer(one, "seed", 0, largest) for one in seed]
        highs, lows = np.array([divmod(value, WORD) for value in values], np.uint64).T.copy()
        return np.array([one is not None for one in seed]), highs, lows
