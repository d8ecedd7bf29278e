"""Runs resources that are written in Python, or that override a built-in one, within a step."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from powerzoo._arrays import as_action
from powerzoo._delivery import STORE_FIELDS
from powerzoo._validate import number
from powerzoo.envs.base import BaseEnv, overrides
from powerzoo.envs.engine.model import Field, Model, box_of
from powerzoo.envs.objective import Objective
from powerzoo.envs.resource.base import ResourceEnv
from powerzoo.envs.resource.compiled import CompiledResource

if TYPE_CHECKING:
    from powerzoo.envs.grid import GridEnv

_UNBOUNDED = float(np.finfo(np.float32).max)
_OWN_BRANCH = 1  # NumPy ignores trailing zeros in a seed, which would repeat a reset's stream


def declare(model: Model, name: str, resource: ResourceEnv, probe: GridEnv | None) -> list[Field]:
    """Give the resource its columns, and return the fields that its twin on ``probe`` observes."""
    model.hosted[name] = copy.deepcopy(resource.action_space)
    if isinstance(resource, CompiledResource):
        commands = resource._commands()
        if model.hosted[name] == box_of(commands):
            model.hosted_commands[name] = resource._in_model(commands, f"{name}/")
    else:
        model.add_record(STORE_FIELDS, f"{name}/")
    counted = [f"counted_{key}" for key in resource._named_costs()]
    for quantity in ("p_mw", "q_mvar", "cost", "operating_cost", "stored_gain_mwh", *counted):
        if f"{name}/{quantity}" not in model.spans:
            model.add(f"{name}/{quantity}")
    bounds = [] if probe is None else _observation_bounds(probe.sub_resources[name])
    model.add(f"{name}/obs", len(bounds))
    model.hosted_keys[name] = dict.fromkeys(key for key, _, _ in bounds)
    return [
        Field(f"{name}/{key}", f"{name}/obs", low=low, high=high, position=position)
        for position, (key, low, high) in enumerate(bounds)
    ]


def probe_of(grid: GridEnv, methods: list[str]) -> GridEnv | None:
    """A twin that has been reset, if Python resources have ``methods`` to ask. It observes none."""
    observers = (r for r in grid.sub_resources.values() if not r._is_stock())
    if grid._is_probe or not any(overrides(r, ResourceEnv, methods) for r in observers):
        return None
    probe = copy.copy(grid)
    vars(probe).update(_is_probe=True, _owner=None, _simulator=None, _objective=Objective())
    probe.sub_resources = copy.deepcopy(grid.sub_resources, {id(grid): probe})
    probe.reset(seed=0)
    return probe


def stores_energy(resource: ResourceEnv, probe: GridEnv | None) -> bool:
    """Every Python resource has a column for its gain, so only its status tells."""
    if isinstance(resource, CompiledResource) and "stored_gain_mwh" in resource.STATUS:
        return True
    if probe is None:
        return False
    return "stored_gain_mwh" in probe.sub_resources[str(resource.resource_id)].status()


def checked_hosted_action(resource: ResourceEnv, action: Any) -> Any:
    """An array is checked against a Box and clipped. Anything else is the resource's business."""
    name, space = f"action of {resource.resource_id}", resource.action_space
    if action is None:
        return None
    if isinstance(action, Mapping) and isinstance(resource, CompiledResource):
        # A step of the user's own may know further keys.
        has_own_step = overrides(resource, resource._stock_class(), ["step"])
        known = [field.name for field in resource._commands()] if has_own_step else action
        resource._requests({key: action[key] for key in known if key in action}, name)
    if isinstance(action, Mapping) or not isinstance(space, spaces.Box) or space.shape == (0,):
        values = action.values() if isinstance(action, Mapping) else [action]
        if any(np.any(value != value) for value in values):
            raise ValueError(f"{name} has NaN")
        return action
    return np.clip(as_action(action, space.shape, name), space.low, space.high)


def reset_hosted(grid: GridEnv, options: Mapping[str, Any]) -> None:
    simulator, env, _ = grid._place()
    episode_seed = int(simulator.table.item(env, simulator.model["episode_seed"]))
    grid._hosted_costs = {}
    reseed_hosted(grid, episode_seed)  # for what a reset draws before it calls its parent's
    for position, name in enumerate(simulator.model.hosted):
        resource = grid.sub_resources[name]
        resource.reset(seed=episode_seed + position, options=dict(options) or None)
        _set_clock(resource, 0)
        _record(grid, name, {})


def reseed_hosted(grid: GridEnv, seed: int) -> None:
    for position, name in enumerate(grid.model.hosted):
        grid.sub_resources[name].np_random = np.random.default_rng([seed, position, _OWN_BRANCH])


def step_hosted(grid: GridEnv, actions: Mapping[str, Any]) -> None:
    model, grid._hosted_costs = grid.model, {}
    _step([name for name in model.hosted if name not in model.hosted_last], grid, actions)


def step_hosted_last(grid: GridEnv, actions: Mapping[str, Any]) -> None:
    _step(grid.model.hosted_last, grid, actions)


def _step(names: list[str], grid: GridEnv, actions: Mapping[str, Any]) -> None:
    time_step, action_spaces = grid.time_step, grid.model.hosted
    for name in names:
        resource, action = grid.sub_resources[name], actions.get(name)
        if isinstance(action, np.ndarray) and _is_whole(space := action_spaces[name]):
            action = np.rint(action).astype(space.dtype)
        resource._step_on_grid(action)
        _set_clock(resource, time_step + 1)
        status = resource.status()
        if overrides(resource, BaseEnv, ["cost"]):
            status = {**status, "cost_custom": resource.cost(resource.obs(), status)}
        _record(grid, name, status)


def _is_whole(space: Any) -> bool:
    return isinstance(space, spaces.Box) and space.low.dtype.kind in "iu"


def observe_hosted(grid: GridEnv, given: Mapping[str, Any]) -> None:
    simulator, env, _ = grid._place()
    for name in simulator.model.hosted:
        span = simulator.model.spans[f"{name}/obs"]
        if span.start < span.stop:
            seen = _flat(grid.sub_resources[name].obs())
            keys = simulator.model.hosted_keys[name]
            if seen.keys() != keys.keys():
                raise ValueError(f"{name}.obs() gave {list(keys)} at first, and now {list(seen)}")
            values = [seen[key] for key in keys]
            simulator.table[env, span] = as_action(values, (len(keys),), f"{name}.obs()")


def _record(grid: GridEnv, name: str, status: Mapping[str, Any]) -> None:
    simulator, env, _ = grid._place()
    model, row, resource = simulator.model, simulator.table[env], grid.sub_resources[name]
    costs = {
        f"{name}/{key}": number(_plain(value), f"{key} of {name}", 0)
        for key, value in status.items()
        if key.startswith("cost_")
    }
    grid._hosted_costs |= costs
    for key in resource._named_costs():
        row[model[f"{name}/counted_{key}"]] = costs.pop(f"{name}/{key}", 0.0)
    row[model[f"{name}/cost"]] = math.fsum(costs.values())
    row[model[f"{name}/p_mw"]] = number(_plain(resource.current_p_mw), f"{name}.current_p_mw")
    row[model[f"{name}/q_mvar"]] = number(_plain(resource.current_q_mvar), f"{name}.current_q_mvar")
    is_own = not isinstance(resource, CompiledResource)
    if is_own or "operating_cost" in status:
        money = number(_plain(status.get("operating_cost", 0.0)), f"operating_cost of {name}")
        row[model[f"{name}/operating_cost"]] = money
    if "stored_gain_mwh" in status:
        gain_mwh = number(_plain(status["stored_gain_mwh"]), f"stored_gain_mwh of {name}")
        if is_own:
            gain_mwh -= row[model[f"{name}/lost_gain_mwh"]]
            before_mwh = row[model[f"{name}/stored_gain_mwh"]]
            row[model[f"{name}/charged_mwh"]] = max(gain_mwh - before_mwh, 0.0)
        row[model[f"{name}/stored_gain_mwh"]] = gain_mwh


def _plain(value: Any) -> Any:
    """Arithmetic on a one-number action gives a one-number array, and a comparison a bool."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    return float(value) if isinstance(value, bool) else value


def _set_clock(resource: ResourceEnv, time_step: int) -> None:
    if not isinstance(resource, CompiledResource):  # those read the grid's clock
        resource.time_step = time_step


def _flat(observation: Any) -> dict[str, Any]:
    if not isinstance(observation, Mapping):
        return {f"obs_{k}": value for k, value in enumerate(np.ravel(observation))}
    flat = {}
    for key, value in observation.items():
        if isinstance(value, float) or np.size(value) == 1:
            flat[key] = _plain(value)
        else:
            flat |= {f"{key}_{k}": item for k, item in enumerate(np.ravel(value))}
    return flat


def _observation_bounds(resource: ResourceEnv) -> list[tuple[str, float, float]]:
    """The keys of ``obs()``, with the bounds that the resource declares."""
    if not overrides(resource, ResourceEnv, ["obs"]):
        return []
    keys = list(_flat(resource.obs()))

    space = getattr(resource, "observation_space", None)
    declared: dict[str, Any] = {}
    if isinstance(space, spaces.Box) and space.low.size == len(keys):
        declared = dict(zip(keys, zip(space.low.flat, space.high.flat, strict=True), strict=True))
    elif isinstance(space, spaces.Box):
        raise ValueError(
            f"{resource.resource_id}.obs() gives {len(keys)} numbers, "
            f"but its observation_space has {space.low.size}"
        )
    elif isinstance(space, spaces.Dict):
        boxes = {key: box for key, box in space.items() if isinstance(box, spaces.Box)}
        declared = {key: (box.low.min(), box.high.max()) for key, box in boxes.items()}
    bounds = [declared.get(key, (-_UNBOUNDED, _UNBOUNDED)) for key in keys]
    return [(key, float(low), float(high)) for key, (low, high) in zip(keys, bounds, strict=True)]
