"""What a baseline controller knows of an env, and how it tries actions out."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np

from powerzoo._types import Floats
from powerzoo.benchmarks.layers import core_of, layers_of, task_of
from powerzoo.envs import GridEnv
from powerzoo.envs.engine.simulator import Simulator
from powerzoo.envs.flat_env import FlatEnv
from powerzoo.envs.vector import BatchEnv
from powerzoo.tasks import Task, get_task_class
from powerzoo.tasks.adapters import TaskMultiAgentEnv

T = TypeVar("T")

_ACTION_WRAPPERS = (gym.ActionWrapper, gym.vector.VectorActionWrapper)

# The grid of the env that ``evaluate`` is playing in this thread.
PLAYED: ContextVar[GridEnv | None] = ContextVar("PLAYED", default=None)


class Scene:
    """The present state of a single env or a native batch, always with an env axis.

    A controller may also use day-ahead prices and forecasts, but never the actual future.
    """

    def __init__(self, env: Any) -> None:
        if (core := core_of(env)) is None:
            raise TypeError(f"expected the env of a task, or a native batch of one, got {env}")
        for layer in layers_of(env):
            if isinstance(layer, _ACTION_WRAPPERS) and type(layer).__name__ != "ClipAction":
                raise TypeError(f"a baseline's actions would be changed by {type(layer).__name__}")
        self._core: FlatEnv | BatchEnv = core
        self._has_dicts = any(isinstance(layer, TaskMultiAgentEnv) for layer in layers_of(env))
        self.grid: GridEnv = self._core.grid
        self.interface = self._core.interface
        self.model = self.interface.model
        self.task = task_of(env)
        self._commands = {field.source: k for k, field in enumerate(self.interface.commanded)}

    @property
    def is_batch(self) -> bool:
        return isinstance(self._core, BatchEnv)

    @property
    def simulator(self) -> Simulator:
        core = self._core
        return core._simulator if isinstance(core, BatchEnv) else core.grid._place()[0]

    def entry_in(self, table: Mapping[str, T], kind: str) -> T:
        """That of the env's task, or of the built-in task that it derives from."""
        for ancestor in type(self.task).__mro__:
            name = vars(ancestor).get("name", "") if issubclass(ancestor, Task) else ""
            if name in table and ancestor is get_task_class(name):
                return table[name]
        raise ValueError(f"there is no {kind} baseline for this env, only for {', '.join(table)}")

    def devices(self, *kinds: str) -> list[str]:
        """The controlled actors of some kinds, such as ``"battery"``."""
        actors = self.model.actors
        return [name for name in self.interface.controlled if actors[name].kind in kinds]

    def read(self, name: str, table: Floats | None = None) -> Floats:
        """A quantity as ``(n_envs, width)``, from the present state or from a trial's table."""
        return (self.simulator.table if table is None else table)[..., self.model.spans[name]]

    def read_each(self, devices: Sequence[str], quantity: str) -> Floats:
        """A quantity of each device as ``(n_envs, n_devices)``."""
        return self.simulator.table[:, [self.model[f"{name}/{quantity}"] for name in devices]]

    def ratings(self, devices: Sequence[str], attribute: str) -> Floats:
        return np.array([getattr(self.grid.sub_resources[name], attribute) for name in devices])

    def idle(self, *leading: int) -> Floats:
        """Flat actions that ask for nothing, as ``(*leading, n_envs, width)``."""
        shape = (*leading, len(self.simulator.table), 1)
        return np.tile(self.interface.idle_action.ravel(), shape)

    def ask(self, actions: Floats, devices: Sequence[str], request: str, values: Any) -> None:
        """Put physical ``values`` for each device's column ``request`` into flat ``actions``."""
        requests = [f"{name}/{request}" for name in devices]
        if request == "p_request_mw" and not self._commands.keys() >= set(requests):
            # A vehicle takes a share of its rating, which differs by direction.
            is_share = [source not in self._commands for source in requests]
            charge_mw, discharge_mw = (
                np.where(is_share, self.ratings(devices, rating), 1)
                for rating in ("charge_mw", "discharge_mw")
            )
            values = values / np.maximum(np.where(values > 0, discharge_mw, charge_mw), 1e-12)
            shares = [f"{name}/share_request" for name in devices]
            requests = np.where(is_share, shares, requests).tolist()
        self.ask_at(actions, [self._commands[source] for source in requests], values)

    def ask_at(self, actions: Floats, places: Sequence[int], values: Any) -> None:
        scale, offset, low, high = self.interface.action_maps[:, places]
        actions[..., places] = np.clip((values - offset) / np.where(scale, scale, 1), low, high)

    def can_ask(self, device: str, request: str) -> bool:
        return f"{device}/{request}" in self._commands

    def try_out(self, candidates: Floats) -> Floats:
        """The state after each of ``(k, n_envs, width)`` actions, if the forecasts came true.

        The load forecast is corrected by its error in the last step.
        """
        if self.model.runs_python:
            raise ValueError("this baseline plans with the kernels, but the env has Python parts")
        model, table = self.model, self.simulator.table.copy()
        forecast = self.grid._loads.forecast[:, -1]
        last = table[:, model["series_row"]] - (table[:, model["episode_step"]] > 0)
        expected = forecast[last.astype(int)]
        np.divide(
            table[:, model["load_ratio"]],
            expected,
            out=table[:, model["load_scale"]],
            where=expected > 0,
        )
        table[:, model["use_forecast"]] = True
        trial = np.tile(table, (len(candidates), 1))
        self.advance(trial, candidates)
        return trial.reshape(len(candidates), *table.shape)

    def advance(self, table: Floats, actions: Floats) -> None:
        """Take one step in each row of a trial's table."""
        for pipeline in self.interface.blind_step_program:
            pipeline.run(table, None, np.ascontiguousarray(actions), None, None, 0, len(table))  # type: ignore[union-attr]

    def package(self, actions: Floats) -> Any:
        """Flat ``(n_envs, width)`` actions as the env takes them."""
        shaped = actions.reshape(len(actions), *self.interface.action_shape).astype(np.float32)
        if self.is_batch:
            return shaped
        if not self._has_dicts:
            return shaped[0]
        rows = zip(self.model.agents, shaped[0], self.interface.action_widths, strict=True)
        return {agent: row[:width] for agent, row, width in rows}

    def check_is_of(self, info: Mapping[str, Any] | None) -> None:
        """Refuse to act in another env, which the controller would be blind to."""
        if info and self._has_dicts:
            info = next(iter(info.values()))
        keys = [key for key in ("episode_step", "start_day_id") if key in (info or ())]
        if not (info and keys):
            is_own = PLAYED.get() in (None, self.grid)
        else:
            is_own = all(self._agrees_with(info, key) for key in keys)
        if not is_own:
            raise ValueError(
                "this baseline reads the state of the env that it was made for, but the step "
                "is from another: make one for this env with baseline(kind, env)"
            )

    def _agrees_with(self, info: Mapping[str, Any], key: str) -> bool:
        own, given = self.read(key)[:, 0], np.ravel(info[key])
        return len(own) == len(given) and not ((own != given) & info.get(f"_{key}", True)).any()
