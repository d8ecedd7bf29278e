"""Many envs as one Gymnasium ``VectorEnv``, advanced together by the kernels."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from powerzoo._arrays import as_action
from powerzoo._batch_info import BatchInfo
from powerzoo._exports import FinalObservations
from powerzoo._threads import slice_size, thread_count
from powerzoo._types import Floats, Indices, Info, Observation
from powerzoo._validate import choice, integer
from powerzoo.envs.batch import Batch, Mask, Seeds, as_autoreset_mode
from powerzoo.envs.engine.attributes import ConstraintsOfGrid
from powerzoo.envs.engine.interface import Interface
from powerzoo.envs.engine.simulator import MAX_ENVS, MAX_STATE_BYTES, Simulator
from powerzoo.envs.grid import GridEnv
from powerzoo.envs.rendering import RENDER_METADATA, frame, recording
from powerzoo.envs.template import make_template

_OUTCOME_ROWS = 3  # of a report: reward, terminated and truncated


class BatchEnv(Batch, ConstraintsOfGrid, VectorEnv[Any, Any, Any]):
    """``num_envs`` copies of a grid behind one interface.

    Env ``i`` of a batch seeded ``s`` replays the single env seeded ``s + i``, bit for bit and
    whatever ``threads`` is. Reset options are ``day_id`` (one, or one for each env),
    ``randomize_soc`` and ``reset_mask``.

    Attributes:
        grid: describes the envs: their days, case and ratings. It has no state of its own.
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
        self.metadata = {"autoreset_mode": self.autoreset_mode, **copy.deepcopy(RENDER_METADATA)}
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
        for name in interface.model.tunables:
            column = interface.model[name]
            simulator.table[:, column] = grid._place()[0].table[0, column]
        self._batch_info = BatchInfo(interface.model.info, _OUTCOME_ROWS, self.num_envs)
        make_template(grid, simulator)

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
        name, checked = self._checked_tunable(model, name, values)
        was_in_step, self._is_in_step = self._is_in_step, False
        self._simulator.table[:, model[name]] = checked
        self._simulator.run(model.refresh_program)
        self._is_in_step = was_in_step

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, Info]:
        simulator = self._simulator
        own_options, mask = self._checked_options(options)
        requests = simulator.checked_options(own_options)
        seeds = self._checked_seeds(seed)
        first = self._first_seed(seeds, simulator.is_seeded)
        envs = np.flatnonzero(mask)
        self._is_in_step = False
        self._seed(first, seeds, envs)
        simulator.request(requests, envs)

        observations, report = self._new_outputs()
        self._run("reset", observations, report, envs, given=[own_options] * self.num_envs)
        if not mask.all():
            self._run("look", observations, report, np.flatnonzero(~mask))
        self._note_endings(report)
        info = self._info(report, None if mask.all() else mask)
        self._is_in_step = True
        return observations, info

    def step(self, actions: Any) -> tuple[Observation, Floats, Mask, Mask, Info]:
        self._check_can_step()
        actions = as_action(actions, (self.num_envs, *self.interface.action_shape), "actions")
        given = self.interface.hosted_actions(actions)
        observations, report = self._new_outputs()
        ended, self._is_in_step = self._ended, False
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
        self._is_in_step = True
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
        self._simulator.run(program, actions, observations, report, envs, given)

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
            "final_obs": final_obs.view(FinalObservations),
            "_final_obs": ended.copy(),
            "final_info": self._info(report, ended),
            "_final_info": ended.copy(),
        }

    def _seed(self, first: int | None, seeds: Seeds, envs: Indices) -> None:
        simulator, views = self._simulator, self._simulator.views
        if first is not None:
            for env in envs.tolist() if views else ():
                views[env]._restart_np_random(first + env)
            simulator.seed_each(first, envs)
        if isinstance(seeds, list):
            for env in envs.tolist():
                if (own := seeds[env]) is not None:
                    simulator.seed(own, env)
                    if views:
                        views[env]._restart_np_random(own)
