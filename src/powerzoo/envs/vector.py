"""Many envs as one Gymnasium ``VectorEnv``, advanced together by the kernels."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from powerzoo._arrays import as_action
from powerzoo._batch_info import BatchInfo
from powerzoo._threads import slice_size, thread_count
from powerzoo._types import Floats, Indices, Info, Observation
from powerzoo._validate import choice, integer
from powerzoo.envs.engine.attributes import ConstraintsOfGrid
from powerzoo.envs.engine.interface import Interface
from powerzoo.envs.engine.model import Model
from powerzoo.envs.engine.simulator import MAX_ENVS, MAX_STATE_BYTES, Simulator, checked_seed
from powerzoo.envs.grid import GridEnv
from powerzoo.envs.rendering import RENDER_METADATA, frame, recording

Mask = NDArray[np.bool_]

_OUTCOME_ROWS = 3  # of a report: reward, terminated and truncated


class BatchEnv(ConstraintsOfGrid, VectorEnv[Any, Any, Any]):
    """``num_envs`` copies of a grid behind one interface.

    Env ``i`` of a batch seeded ``s`` replays the single env seeded ``s + i``, bit for bit and
    whatever ``threads`` is. Reset options are ``day_id`` (one, or one for each env),
    ``randomize_soc`` and ``reset_mask``.

    Attributes:
        grid: the env that the batch was made from. It is not one of the batch.
    """

    def __init__(
        self,
        grid: GridEnv,
        interface: Interface,
        num_envs: int,
        threads: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        self.num_envs = integer(num_envs, "num_envs", 1, MAX_ENVS)
        self.autoreset_mode = as_autoreset_mode(autoreset_mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode, **RENDER_METADATA}
        self.render_mode = grid.render_mode
        if 4 * self.num_envs * len(interface.observed) > MAX_STATE_BYTES:
            raise ValueError(
                f"the observations of {num_envs:,} envs would be over the 16 GiB limit"
            )
        self.grid = grid
        self.interface = interface
        self.single_observation_space = interface.observation_space()
        self.single_action_space = interface.action_space()
        threads = thread_count(threads, self.num_envs * grid.case.n_bus)
        simulator = Simulator(interface.model, self.num_envs, threads, slice_size(grid.case.n_bus))
        self._simulator = simulator = recording(simulator, grid)
        if interface.model.runs_python:
            for env in range(self.num_envs):
                simulator.views.append(copy.deepcopy(grid, {id(grid._simulator): simulator}))
                simulator.views[env]._env = env
                simulator.views[env]._restart_np_random(None)
        for name in interface.model.tunables:
            column = interface.model[name]
            simulator.table[:, column] = grid._place()[0].table[0, column]
        self._batch_info = BatchInfo(interface.model.info, _OUTCOME_ROWS, self.num_envs)
        self._has_reset = False
        self._ended: Mask | None = None  # None while every env is running

    # Batched spaces take more memory than the state does, and most programs never ask for them.
    @cached_property
    def observation_space(self) -> Any:  # type: ignore[override]
        return batch_space(self.single_observation_space, self.num_envs)

    @cached_property
    def action_space(self) -> Any:  # type: ignore[override]
        return batch_space(self.single_action_space, self.num_envs)

    def get_observation_fields(self) -> tuple[str, ...]:
        return self.interface.observation_names

    def get_attr(self, name: str) -> Floats:
        """Each env's value of a tunable: ``"load_scale"``, ``"battery_0/eta_charge"`` and so on."""
        model = self._simulator.model
        return self._simulator.table[:, model[choice(name, "tunable", model.tunables)]].copy()

    def set_attr(self, name: str, values: Any) -> None:
        """Set a tunable to one value, or to one for each env."""
        model = self._simulator.model
        name, checked = checked_tunable(model, name, values, self.num_envs)
        self._simulator.table[:, model[name]] = checked
        self._simulator.run(model.refresh_program)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, Info]:
        simulator = self._simulator
        own_options = {
            key: value for key, value in dict(options or {}).items() if key != "reset_mask"
        }
        requests = simulator.checked_options(own_options)
        mask = self._checked_mask(options.get("reset_mask") if options else None)
        envs = np.flatnonzero(mask)
        self._seed(seed, envs)
        simulator.request(requests, envs)

        observations, report = self._new_outputs()
        self._run("reset", observations, report, envs, given=[own_options] * self.num_envs)
        if not mask.all():
            self._run("look", observations, report, np.flatnonzero(~mask))
        self._has_reset = True
        self._note_endings(report)
        return observations, self._info(report, None if mask.all() else mask)

    def step(self, actions: Any) -> tuple[Observation, Floats, Mask, Mask, Info]:
        ended = self._ended
        if not self._has_reset:
            raise gym.error.ResetNeeded("call reset() before step()")
        if ended is not None and self.autoreset_mode is AutoresetMode.DISABLED:
            raise gym.error.ResetNeeded(
                f"env {ended.argmax()} has ended: call reset(options={{'reset_mask': ...}})"
            )
        actions = as_action(actions, (self.num_envs, *self.interface.action_shape), "actions")
        given = self.interface.hosted_actions(actions)
        observations, report = self._new_outputs()
        if ended is None:
            self._run("step", observations, report, None, actions, given)
        else:
            self._run("step", observations, report, np.flatnonzero(~ended), actions, given)
            self._run("reset", observations, report, np.flatnonzero(ended))
        # A copy, so that keeping the rewards does not keep the whole report alive.
        rewards = report[0].copy()
        terminations, truncations = self._note_endings(report)

        final: Info = {}
        if self._ended is not None and self.autoreset_mode is AutoresetMode.SAME_STEP:
            final = self._final_info(observations, report, self._ended)
            self._run("reset", observations, report, np.flatnonzero(self._ended))
            self._ended = None
        info = self._info(report)
        info.update(final)
        return observations, rewards, terminations, truncations, info

    def render(self) -> tuple[Any, ...] | None:
        """Each env's episode so far as pixels, or None without a ``render_mode``."""
        if self.render_mode is None:
            return None
        return tuple(frame(self._simulator, self.grid, env) for env in range(self.num_envs))

    def _new_outputs(self) -> tuple[Observation, Floats]:
        n_rows = _OUTCOME_ROWS + len(self.interface.model.info.report_columns)
        observations = np.empty((self.num_envs, *self.interface.observation_shape), np.float32)
        return observations, np.empty((n_rows, self.num_envs))

    def _run(
        self,
        phase: str,
        observations: Observation,
        report: Floats,
        envs: Indices | None,
        actions: Floats | None = None,
        given: Sequence[dict[str, Any]] | None = None,
    ) -> None:
        program = self.interface.batch_programs[phase]
        try:
            self._simulator.run(program, actions, observations, report, envs, given)
        except BaseException:
            self._has_reset = False  # Ctrl-C or a user's error has left some envs a step behind
            raise

    def _note_endings(self, report: Floats) -> Mask:
        endings = report[1:_OUTCOME_ROWS].astype(bool)
        self._ended = endings[0] | endings[1] if np.count_nonzero(endings) else None
        return endings

    def _info(self, report: Floats, present: Mask | None = None) -> Info:
        info = self._batch_info.read(report, present)
        for env, view in enumerate(self._simulator.views):
            if present is None or present[env]:
                self._add_info(info, view._hosted_costs, env)
        return info

    def _final_info(self, observations: Observation, report: Floats, ended: Mask) -> Info:
        final_obs = np.full(self.num_envs, None, object)
        final_obs[ended] = np.fromiter(observations[ended], object)
        return {
            "final_obs": final_obs,
            "_final_obs": ended.copy(),
            "final_info": self._info(report, ended),
            "_final_info": ended.copy(),
        }

    def _checked_mask(self, mask: Any) -> Mask:
        if mask is None:
            return np.ones(self.num_envs, bool)
        checked: Mask = np.asarray(mask)
        if checked.dtype != bool or checked.shape != (self.num_envs,) or not checked.any():
            raise ValueError(f"reset_mask must be {self.num_envs} bools, at least one of them true")
        if not (self._has_reset or checked.all()):
            raise gym.error.ResetNeeded("reset every env once before using reset_mask")
        return checked

    def _seed(self, seed: Any, envs: Indices) -> None:
        seeds = checked_seeds(seed, self.num_envs)
        if isinstance(seeds, int):
            super().reset(seed=seeds)
            self._seed_from(seeds, envs)
        elif seeds is not None:
            for env in envs.tolist():
                if (own := seeds[env]) is not None:
                    self._seed_from(own - env, np.array([env]))

    def _seed_from(self, first: int, envs: Indices) -> None:
        self._simulator.seed(first, envs)
        if views := self._simulator.views:
            for env in envs.tolist():
                views[env]._restart_np_random(first + env)


def checked_seeds(seed: Any, num_envs: int) -> int | list[int | None] | None:
    """The first env's seed, or one for each."""
    if not isinstance(seed, list | tuple) and np.ndim(seed) == 0:
        return checked_seed(seed)
    if len(seed) != num_envs:
        raise ValueError(f"seed has {len(seed)} entries for {num_envs} envs")
    return [checked_seed(own) for own in seed]


def checked_tunable(model: Model, name: str, values: Any, num_envs: int) -> tuple[str, list[float]]:
    """Its name, and one value or one for each env."""
    name = choice(name, "tunable", model.tunables)
    if np.shape(values) not in ((), (num_envs,)):
        raise ValueError(f"{name} has shape {np.shape(values)}: give one value, or one per env")
    return name, [model.tunables[name](value, name) for value in np.ravel(values).tolist()]


def as_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    spellings = {text: known for known in AutoresetMode for text in (known.name, known.value)}
    return spellings[choice(mode, "autoreset_mode", spellings)]
