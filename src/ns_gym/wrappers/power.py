"""Drift for PowerZoo's tasks. Importing this module does not import PowerZoo."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from ns_gym.wrappers.drift import DriftWrapper
from ns_gym.wrappers.tunable import Range, Tunable

__all__ = ["NSPowerWrapper"]

Self = TypeVar("Self", bound="NSPowerWrapper")

MAX_SCALE = 1e6
SCALE = Range(0, MAX_SCALE)


def _grid_of(env: Any) -> Any:
    return getattr(env, "grid", env)


def _always(grid: Any) -> bool:
    return True


def _has_plant(kind: str, grid: Any) -> bool:
    return any(device.resource_type == kind for device in grid.sub_resources.values())


def _uses_prices(grid: Any) -> bool:
    """Whether the data's prices are settled, shown, or open to a reward written in Python."""
    from powerzoo.envs.hooks import has_own_reward

    model = grid.model
    shown = chain(*model.observations.values(), *(a.observed for a in model.agents.values()))
    return "price" in model.spans and (
        "price_day_mean" in model.spans
        or any(field.source.startswith("price") for field in shown)
        or has_own_reward(grid)
    )


def _has_ratings(grid: Any) -> bool:
    from powerzoo.case.columns import Branch

    cases = grid.case, getattr(grid, "system", grid).case
    return any((case.branch[:, Branch.rateA] > 0).any() for case in cases)


# Each grid attribute with its range, and whether a grid that has it has anything for it to scale.
GRID_SCALES: dict[str, tuple[Range, Callable[[Any], bool]]] = {
    "load_scale": (SCALE, _always),
    "solar_scale": (SCALE, partial(_has_plant, "solar")),
    "wind_scale": (SCALE, partial(_has_plant, "wind")),
    "price_scale": (SCALE, _uses_prices),
    "slack_voltage_pu": (Range(0.5, 1.5), _always),
    "line_resistance_scale": (SCALE, _always),
    "line_rating_scale": (Range(0, MAX_SCALE, open_low=True), _has_ratings),
}


@dataclass(frozen=True)
class Fleet:
    """One number for all batteries: the product of some attributes of the leading one.

    Every battery's attributes move in proportion, from the values that they were built with.
    """

    built: dict[str, dict[str, float]]  # by battery and attribute
    leader: str
    ceiling: float  # of each attribute

    def get(self, env: Any) -> float:
        battery = _grid_of(env).sub_resources[self.leader]
        return float(math.prod([getattr(battery, name) for name in self.built[self.leader]]))

    def set(self, env: Any, value: float) -> None:
        batteries, leading = _grid_of(env).sub_resources, self.built[self.leader].values()
        factor = (value / math.prod(leading)) ** (1 / len(leading))
        for battery, attributes in self.built.items():
            for name, built in attributes.items():
                setattr(batteries[battery], name, min(built * factor, self.ceiling))


def _fleet_tunable(batteries: dict[str, Any], names: tuple[str, ...], ceiling: float) -> Tunable:
    built = {key: {name: getattr(cell, name) for name in names} for key, cell in batteries.items()}
    products = {key: math.prod(attributes.values()) for key, attributes in built.items()}
    fleet = Fleet(built, max(products, key=products.__getitem__), ceiling)
    headroom = ceiling / max(max(attributes.values()) for attributes in built.values())
    highest = round(products[fleet.leader] * headroom ** len(names), 12)
    return Tunable(fleet.get, fleet.set, Range(1e-6, highest))


class NSPowerWrapper(DriftWrapper):
    """A PowerZoo task, seen as a Gymnasium env, whose grid and batteries drift.

    ``tunables`` holds the parameters that the task has, out of:

    - ``load_scale``, ``solar_scale``, ``wind_scale``, ``price_scale``: factors on the series.
    - ``slack_voltage_pu``, ``line_resistance_scale``, ``line_rating_scale``: the network.
    - ``battery_capacity_scale`` and ``battery_efficiency``, the round trip. They move all
      batteries and vehicles in proportion, and where those differ, give the highest value.

    A planning env runs on the forecasts of load, sun and wind. A deep copy runs on the real series.
    """

    def declare_tunables(self) -> Mapping[str, Tunable]:
        from powerzoo.envs.grid import GridEnv
        from powerzoo.envs.resource.storage import StorageResource

        if self.env.has_wrapper_attr("returns_six_values"):
            raise TypeError(
                "a wrapper that returns six values goes outside, as in "
                "SafeRLWrapper(FlatObservation(NSPowerWrapper(env, ...)))"
            )
        grid = _grid_of(self.unwrapped)
        if not isinstance(grid, GridEnv):
            raise TypeError(
                f"NSPowerWrapper wraps gym.make('PowerZoo/<task>-v0'), "
                f"not {type(self.unwrapped).__name__}"
            )
        owner = "" if grid is self.unwrapped else "grid."
        tunables = {
            name: Tunable.attribute(owner + name, allowed)
            for name, (allowed, applies) in GRID_SCALES.items()
            if name in grid.model.tunables and applies(grid)
        }
        cells = {
            k: cell for k, cell in grid.sub_resources.items() if isinstance(cell, StorageResource)
        }
        if cells:
            capacity, each_way = ("capacity_scale",), ("eta_charge", "eta_discharge")
            tunables["battery_capacity_scale"] = _fleet_tunable(cells, capacity, MAX_SCALE)
            tunables["battery_efficiency"] = _fleet_tunable(cells, each_way, 1.0)
        return tunables

    def __deepcopy__(self: Self, memo: dict[Any, Any]) -> Self:
        twin = super().__deepcopy__(memo)
        # A larger seed would be hashed, which a planner would feel.
        _grid_of(twin.unwrapped).reseed(twin._streams.next_key() % 2**53)
        return twin

    def get_planning_env(self: Self) -> Self:
        twin = super().get_planning_env()
        _grid_of(twin.unwrapped).use_forecast = True
        return twin
