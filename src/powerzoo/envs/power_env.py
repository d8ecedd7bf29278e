"""A whole scenario as one Gymnasium env."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from gymnasium import spaces

from powerzoo._types import Info
from powerzoo._validate import choice, section
from powerzoo.envs.config import SECTIONS, attach_resources, build_grid, build_objective
from powerzoo.envs.engine.attributes import Fixed, OfGrid
from powerzoo.envs.engine.model import box_of
from powerzoo.envs.engine.simulator import with_day
from powerzoo.envs.grid_owner import GridOwner
from powerzoo.envs.objective import RewardFunction
from powerzoo.envs.rendering import RENDER_METADATA
from powerzoo.envs.resource import ResourceEnv


class PowerEnv(GridOwner):
    """A grid, its resources and a reward, built from a config (see docs/scenarios.md).

    Action: a dict from resource ids to arrays within their action spaces, or to dicts of physical
        values. Resources that are left out idle.
    Observation: a dict of float32 vectors: ``grid``, ``resources`` (sorted by id), ``time``, and
        ``outlook`` if the scenario shows prices or forecasts.
    Reward: the one that the config names, or ``reward_fn(state, info)``.
    End: after the episode's steps; ``terminated`` if the reward settles stored energy, and
        otherwise ``truncated``.

    >>> env = PowerEnv({
    ...     "grid": {"type": "distribution", "case": "Case33bw"},
    ...     "resources": [{"type": "battery", "bus_id": 6, "capacity_mwh": 2, "power_mw": 1}],
    ...     "reward": {"type": "battery_arbitrage"},
    ... })
    >>> _ = env.reset(day_id=0)
    >>> _, reward, _, _, info = env.step({"battery_0": {"p_mw": 1.0}})
    >>> info["price"], reward
    (23.86, 11.93)
    """

    reward_fn = Fixed[RewardFunction | None]()
    metadata = RENDER_METADATA
    render_mode: Any = OfGrid()
    task: Any = None  # the task that built this env, if one did

    def __init__(self, config: Mapping[str, Any], reward_fn: RewardFunction | None = None) -> None:
        config = section(config, "the scenario", SECTIONS)
        if reward_fn is None and callable(config.get("reward")):
            reward_fn = config["reward"]
        if reward_fn is not None and not callable(reward_fn):
            raise TypeError(f"reward_fn must be callable, got {type(reward_fn).__name__}")
        self.name = str(config.get("name") or "scenario")
        self.reward_fn = reward_fn
        self._own(build_grid(config))
        super().__init__(self.grid.delta_t_minutes)
        self.grid._objective = build_objective(config)
        try:
            attach_resources(self.grid, config.get("resources"))
            self.grid._place()
        except Exception:
            for resource in list(self.resources.values()):
                resource.detach()  # the caller's own instances stay free to use
            raise

    @classmethod
    def from_yaml(
        cls, path: str | os.PathLike[str], reward_fn: RewardFunction | None = None
    ) -> PowerEnv:
        from powerzoo.envs.yaml_file import read_scenario

        return cls(read_scenario(Path(path).expanduser()), reward_fn)

    @property
    def resources(self) -> dict[str, ResourceEnv]:
        return self.grid.sub_resources

    @property
    def cost_threshold(self) -> float | None:
        """The task's limit on an episode's sum of ``info["cost"]``."""
        spec = self.task and self.task.constraint_spec()
        return None if spec is None else float(spec.cost_threshold)

    @cached_property
    def observation_space(self) -> Any:  # type: ignore[override]
        groups = self.grid.model.observations
        boxes = {group: box_of(fields) for group, fields in groups.items()}
        return spaces.Dict(list((boxes | {"grid": self.grid.observation_space}).items()))

    @cached_property
    def action_space(self) -> Any:  # type: ignore[override]
        return self.grid.action_space

    def reset(
        self,
        *,
        seed: int | None = None,
        options: Mapping[str, Any] | None = None,
        day_id: int | None = None,
    ) -> tuple[Any, Info]:
        options = with_day(options, day_id)
        state, info = self.grid.reset(seed=seed, options=options)
        return self.obs(state), info

    def step(self, action: Mapping[str, Any] | None = None) -> tuple[Any, float, bool, bool, Info]:
        state, reward, terminated, truncated, info = self.grid.step(action)
        return self.obs(state), reward, terminated, truncated, info

    def obs(self, state: Any = None) -> Any:
        state = self.grid.state() if state is None else state
        return state["observation"] | {"grid": self.grid.obs(state)}

    def render(self) -> Any:
        return self.grid.render()

    def get_resource_status(self) -> dict[str, dict[str, Any]]:
        return {name: resource.status() for name, resource in self.resources.items()}

    def get_resource_metadata(self, resource_id: str) -> dict[str, Any]:
        resource = self.resources[choice(resource_id, "resource", self.resources)]
        return {
            "name": resource.resource_id,
            "type": resource._id_stem(),
            "bus_id": resource.bus_id,
        }
