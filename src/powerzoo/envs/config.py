"""Reads a scenario, given as a dict or as YAML, into a grid with its resources and objective."""

import copy
import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any

from powerzoo._validate import choice, integer, number, positive, section, step_minutes
from powerzoo.envs.grid import DistGridEnv, GridEnv, IslandGridEnv, JointGridEnv, TransGridEnv
from powerzoo.envs.grid.market import MarketGridEnv
from powerzoo.envs.objective import Objective
from powerzoo.envs.resource import (
    BatteryEnv,
    DataCenterEnv,
    DieselResource,
    FlexLoad,
    ResourceEnv,
    SolarEnv,
    VehicleEnv,
    WindEnv,
)
from powerzoo.envs.rewards import REWARDS

SECTIONS = (
    "name",
    "description",
    "grid",
    "resources",
    "episode",
    "reward",
    "constraints",
    "observation",
)
GRID_TYPES: dict[str, type[GridEnv]] = {
    "distribution": DistGridEnv,
    "transmission": TransGridEnv,
    "market": MarketGridEnv,
    "joint": JointGridEnv,
    "island": IslandGridEnv,
}
RESOURCE_TYPES: dict[str, type[ResourceEnv]] = {
    kind.resource_type: kind
    for kind in (BatteryEnv, VehicleEnv, SolarEnv, WindEnv, FlexLoad, DataCenterEnv, DieselResource)
}
MAX_LOOKAHEAD = 10_000


def build_grid(config: Mapping[str, Any]) -> GridEnv:
    kind, settings = _typed(config.get("grid"), "grid", GRID_TYPES, GridEnv, default="distribution")
    for key in ("loss_penalty_weight", "reward_scale"):
        if key in settings:
            raise ValueError(f"grid.{key} is for a bare grid: a scenario has reward.scale instead")
    episode = section(config.get("episode"), "episode", ("max_steps", "max_hours"))
    lengths = {key: value for key, value in episode.items() if value is not None}
    if len(lengths) + (settings.get("max_episode_steps") is not None) > 1:
        raise ValueError("give one of episode.max_steps, max_hours and grid.max_episode_steps")
    if "max_steps" in lengths:
        settings["max_episode_steps"] = integer(lengths["max_steps"], "max_steps", 1)
    elif lengths:
        minutes = step_minutes(settings.get("delta_t_minutes", 30))
        steps = round(60 * positive(lengths["max_hours"], "max_hours") / minutes, 9)
        settings["max_episode_steps"] = integer(steps, "the number of steps in max_hours", 1)
    grid: GridEnv = kind(**settings)
    return grid


def attach_resources(grid: GridEnv, entries: Any) -> None:
    if not isinstance(entries, list | tuple | None):
        raise TypeError(f"resources must be a list, got {type(entries).__name__}")
    for position, entry in enumerate(entries or ()):
        if isinstance(entry, ResourceEnv):
            entry.attach(grid)
            continue
        where = f"resources[{position}]"
        kind, settings = _typed(entry, where, RESOURCE_TYPES, ResourceEnv, ("bus_id", "name"))
        if "bus_id" not in settings:
            raise ValueError(f"{where} needs a bus_id")
        bus_id, name = settings.pop("bus_id"), settings.pop("name", None)
        kind(**settings).attach(grid, bus_id, name)


def with_own_resources(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """A scenario with free copies of its resource instances, so that it can be built again.

    A reward that is an object, or a method of one, is copied along and so reads the copies.
    """
    entries, reward = config.get("resources"), config.get("reward")
    listed = entries if isinstance(entries, list | tuple) else ()
    given = {id(entry): entry for entry in listed if isinstance(entry, ResourceEnv)}
    if not given:
        return config
    if inspect.isfunction(reward):
        seen = inspect.getclosurevars(reward)
        for name, value in {**seen.globals, **seen.nonlocals}.items():
            if id(value) in given:
                raise ValueError(
                    f"the reward reads the resource {name}, but each env of a task steps its own "
                    "copy of that: read state['resources'] instead"
                )
    copies, reward = copy.deepcopy((given, reward))
    for resource in copies.values():
        resource.detach()  # from the copy of a grid that the original is on
    return {**config, "reward": reward, "resources": [copies.get(id(e), e) for e in listed]}


def build_objective(config: Mapping[str, Any]) -> Objective:
    reward = config.get("reward")
    if isinstance(reward, str):
        reward = {"type": reward}
    reward = section(None if callable(reward) else reward, "reward", ("type", "scale"))
    name = choice(reward.get("type", "zero"), "reward", REWARDS)
    keys = ("price_hours", "load_forecast_steps")
    ahead = {"price_hours": 24 if REWARDS[name].needs_prices else 0}
    ahead |= section(config.get("observation"), "observation", keys)
    weights = config.get("constraints")
    if isinstance(weights, list | tuple):
        weights = dict.fromkeys(map(str, weights), 1.0)
    if not isinstance(weights, Mapping | None):
        raise TypeError("constraints must be a list of names, or map each name to its weight")
    if weights is not None and not weights:
        raise ValueError("constraints is empty: name one or more, or leave it out to count all")
    return Objective(
        reward=name,
        reward_scale=number(reward.get("scale", 1.0), "the reward's scale"),
        constraint_weights={
            k: number(w, f"the weight of {k}", 0) for k, w in (weights or {}).items()
        },
        **{key: _steps_ahead(value, key) for key, value in ahead.items()},
    )


def _steps_ahead(value: Any, name: str) -> Any:
    return integer(value, name, 0, MAX_LOOKAHEAD)


def _typed(
    entry: Any,
    name: str,
    types: Mapping[str, type],
    base: type,
    extra_keys: tuple[str, ...] = (),
    default: str | None = None,
) -> tuple[Any, dict[str, Any]]:
    """The class that an entry's "type" names or is, and the arguments for it."""
    if not isinstance(entry, Mapping | None):
        raise TypeError(f"{name} must be a mapping, got {type(entry).__name__}")
    kind = next((v for key, v in (entry or {}).items() if str(key).casefold() == "type"), default)
    if not (isinstance(kind, type) and issubclass(kind, base)):
        kind = types[choice(kind, f"type of {name}", types)]
    aliases = getattr(kind, "ALIASES", {})
    settings = section(entry, name, ("type", *extra_keys, *keywords(kind), *aliases))
    settings.pop("type", None)
    for alias in settings.keys() & aliases.keys():
        if aliases[alias] in settings:
            raise ValueError(f"{name} gives both {alias} and {aliases[alias]}, which are the same")
        settings[aliases[alias]] = settings.pop(alias)
    return kind, settings


@cache
def keywords(kind: type) -> tuple[str, ...]:
    """The constructor's keywords, and those of the parents that it hands ``**kwargs`` to.

    A class lists in ``EXTRA_KEYWORDS`` what it takes out of ``**kwargs`` itself.
    """
    names: list[str] = list(getattr(kind, "EXTRA_KEYWORDS", ()))
    for owner in kind.__mro__[:-1]:
        if "__init__" in vars(owner):
            _, *taken = inspect.signature(vars(owner)["__init__"]).parameters.values()
            names += [p.name for p in taken if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
            if not any(p.kind is p.VAR_KEYWORD for p in taken):
                break
    return tuple(name for name in dict.fromkeys(names) if name != "parent")
