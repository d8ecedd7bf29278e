"""Puts a grid, its resources and its objective together as one model. The order is the step."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

from powerzoo._cost import TOTAL_FIELDS, CostTotals
from powerzoo._delivery import STORE_FIELDS, LostGain
from powerzoo._derived import Sum
from powerzoo._series import SeriesRow
from powerzoo._stage import Stage
from powerzoo._storage import LostCharge
from powerzoo._validate import choice
from powerzoo.case.columns import Bus
from powerzoo.envs import hooks, hosting
from powerzoo.envs.engine.attributes import declare_tunables
from powerzoo.envs.engine.model import Actor, Field, Model
from powerzoo.envs.grid.marginal_loss import marginal_losses
from powerzoo.envs.outlook import PROGRESS, add_load_outlook, add_price_outlook
from powerzoo.envs.resource import FlexLoad
from powerzoo.envs.resource.compiled import TIME_FIELDS, CompiledResource, injection_of
from powerzoo.envs.resource.storage import StorageResource
from powerzoo.envs.rewards import DISPATCH, REWARDS, columns_of, has_losses, reward_stage

if TYPE_CHECKING:
    from powerzoo.envs.grid import GridEnv


class _Cells(NamedTuple):
    names: list[str]
    kernel: Stage


def assemble(grid: GridEnv) -> Model:
    if (names := sorted(grid.sub_resources, key=_natural_order)) != list(grid.sub_resources):
        grid.sub_resources = {name: grid.sub_resources[name] for name in names}
    objective = grid._objective
    reward = REWARDS[objective.reward]
    model = Model(grid.delta_t_minutes)
    model.n_days, model.n_steps = len(grid.days), grid.max_episode_steps
    model.settles_at_marginal_cost = reward is DISPATCH
    declare_tunables(model, grid)

    _add_series(model, grid)
    probe = hosting.probe_of(grid, ["obs", "status"] if reward.only_with_stores else ["obs"])
    device_fields, device_costs, stores = _add_devices(model, grid, probe)
    devices = grid.sub_resources.values()
    settles = reward.settles(any(hosting.stores_energy(device, probe) for device in devices))
    # An episode that is settled is over; bootstrapping past it would count its value twice.
    calendar = grid._timeline.calendar(terminates=settles)
    model.reset_stages.insert(0, calendar)
    grid._add_network(model)
    if grid._has_own_safety_check():
        model.step_stages.append(hooks.check_with_override)
    model.step_stages.append(calendar)
    _add_lost_energy(model, stores)
    outlook = [PROGRESS] if settles else []
    if reward.needs_prices or objective.price_hours:
        outlook += add_price_outlook(model, grid, objective.price_hours)
    outlook += add_load_outlook(model, grid, objective.load_forecast_steps)
    outlook += grid._add_outlook(model)
    if model.hosted:
        model.add_stage(hosting.observe_hosted)
    _add_costs(model, grid, device_costs)
    _add_reward(model, grid)

    of_clock = tuple(f"/{field.name}" for field in TIME_FIELDS)
    model.observations["grid"] += [f for f in device_fields if not f.name.endswith(of_clock)]
    model.observations["grid"] += TIME_FIELDS
    model.observations |= {"resources": device_fields, "time": TIME_FIELDS, "outlook": outlook}
    model.observations = {group: fields for group, fields in model.observations.items() if fields}
    model.add("delta_t_minutes", initial=grid.delta_t_minutes)
    counts = ("episode_step", "episode_day", "step_within_day", "start_day_id", "delta_t_minutes")
    model.info.counts |= {name: model[name] for name in counts}
    if objective.team is not None:
        objective.team(model, grid)
    return model


def _add_series(model: Model, grid: GridEnv) -> None:
    loads = grid._loads
    out = model.add("load_shapes", loads.actual.shape[1] - 1)
    model.info.floats["load_ratio"] = model.add("load_ratio")
    model.add_stage(SeriesRow(loads.actual, loads.forecast, scale=model["load_scale"], out=out))
    if "price" in grid.data.columns:
        price = grid.data.series("price", grid.delta_t_minutes)
        out = model.info.floats["price"] = model.add("price")
        model.add_stage(SeriesRow(price, price, scale=model["price_scale"], out=out))


def _add_devices(
    model: Model, grid: GridEnv, probe: GridEnv | None
) -> tuple[list[Field], dict[str, list[int]], list[_Cells]]:
    """Returns their observation fields, their costs' columns by kind, and the kernels of cells."""
    stores: list[_Cells] = []
    fields: list[Field] = []
    costs: dict[str, list[int]] = defaultdict(list)
    fleets: dict[type[CompiledResource], dict[int, CompiledResource]] = {}
    for name, device in grid.sub_resources.items():
        prefix = f"{name}/"
        column = device._declare(model, prefix) if isinstance(device, CompiledResource) else 0
        if isinstance(device, CompiledResource) and device._is_stock():
            fleets.setdefault(device._stock_class(), {})[column] = device
            model.actions[name] = device._in_model(device._commands(), prefix)
            own = device._in_model(device._observation_fields(), prefix)
            info = model.statuses[prefix]
            for key in device._named_costs():
                model.info.floats[prefix + key] = model[prefix + key]
                costs[key.removeprefix("cost_")].append(model[prefix + key])
        else:
            own, info = hosting.declare(model, name, device, probe), injection_of(model, prefix)
            for key in device._named_costs():
                costs[key.removeprefix("cost_")].append(model[f"{prefix}counted_{key}"])
            costs["other_resource"].append(model[f"{prefix}cost"])
            if isinstance(device, StorageResource):
                stores.append(_Cells([name], device._own_kernel(model, prefix)))
        fields += own
        observed = {field.name.removeprefix(prefix): field for field in own}
        model.actors[name] = Actor(device._id_stem(), device.bus_id, observed, info)
    loads = {name: load for name, load in grid.sub_resources.items() if isinstance(load, FlexLoad)}
    FlexLoad.share_out(model, loads, grid.load_factor * grid.case.bus[:, Bus.Pd].clip(0).sum())
    if model.hosted:
        model.reset_stages.append(hosting.reset_hosted)
        model.step_stages.append(hosting.step_hosted)
    for kind, fleet in fleets.items():
        model.add_stage(kernel := kind._kernel(list(fleet.values()), list(fleet), model.step_hours))
        if issubclass(kind, StorageResource):
            stores.append(_Cells([str(cell.resource_id) for cell in fleet.values()], kernel))
    return fields, dict(costs), stores


def _add_lost_energy(model: Model, stores: list[_Cells]) -> None:
    """No device keeps what it drew and was not served."""
    converged = model["converged"]
    for names, kernel in stores:
        unserved_mw = columns_of(model, names, "unserved_mw") or None
        model.step_stages.append(LostCharge(kernel, converged, unserved_mw))
    if own := [name for name in model.hosted if f"{name}/lost_gain_mwh" in model.spans]:
        model.add_stage(
            LostGain(
                tallies=columns_of(model, own, STORE_FIELDS[0]),
                p_mw=columns_of(model, own, "p_mw"),
                unserved_mw=columns_of(model, own, "unserved_mw") or [model["zero"]] * len(own),
                converged=converged,
            )
        )


def _add_costs(model: Model, grid: GridEnv, device_costs: dict[str, list[int]]) -> None:
    has_own_cost = hooks.has_hook(grid, "cost")
    chosen = grid._objective.constraint_weights
    # Choosing one kind of the devices' costs lists every kind, in place of their sum.
    is_itemised = any(name.casefold() in device_costs for name in chosen or ())
    names = (
        *grid.network_costs,
        *(device_costs if is_itemised else ["resource"]),
        "pf_failure",
        *(["custom"] if has_own_cost else []),
    )
    weights = chosen or dict.fromkeys(names, 1.0)
    selected = tuple(choice(name, "constraint", [*names, *device_costs]) for name in weights)
    for kind in device_costs if is_itemised else ():
        model.add_stage(Sum(device_costs[kind], model.add(f"cost_{kind}")))
    out = model.add_record(TOTAL_FIELDS)
    model.add("cost_custom")
    columns = {name: model[f"cost_{name}"] for name in names}
    totals = CostTotals(
        device_costs=[column for kind in device_costs.values() for column in kind],
        constraints=list(columns.values()),
        selected=[columns[name] for name in selected],
        weights=list(weights.values()),
        converged=model["converged"],
        out=out,
    )
    if has_own_cost:  # the hook sees the totals without its own share
        model.add_stage(hooks.clear_own_cost)
        model.step_stages += [totals, hooks.add_own_cost]
    model.add_stage(totals)

    info = model.info
    info.floats |= {f"cost_{name}": column for name, column in columns.items()}
    sums = ("cost_resource", "cost_sum", "selected_cost_sum", "cost")
    info.floats |= {name: model[name] for name in sums}
    info.flags["is_safe"] = model["is_safe"]
    info.vectors["constraint_costs"] = list(columns.values())
    info.vectors["selected_constraint_costs"] = [columns[name] for name in selected]
    model.constraint_names, model.selected_constraint_names = names, selected


def _add_reward(model: Model, grid: GridEnv) -> None:
    objective, devices = grid._objective, list(grid.sub_resources | model.actors)
    if objective.reward == "network_loss" and has_losses(model):
        _add_marginal_losses(model, grid)
    out = model.add("reward")
    model.add_stage(reward_stage(model, objective.reward, objective.reward_scale, devices, out))
    if hooks.has_own_reward(grid):
        model.step_stages.append(hooks.apply_own_reward)


def _add_marginal_losses(model: Model, grid: GridEnv) -> None:
    """At each store's bus, under the mean load of the data."""
    stores = [name for name in grid.sub_resources if f"{name}/stored_gain_mwh" in model.spans]
    if stores:
        buses = grid.case.bus_rows([grid.sub_resources[name].bus_id for name in stores])
        load = grid.load_factor * grid._loads.actual[:, -1].mean()
        per_mw = marginal_losses(grid.case, load, buses, grid._supply_by_bus())
        for name, own in zip(stores, per_mw.tolist(), strict=True):
            model.add(f"{name}/marginal_loss", initial=own)


def _natural_order(name: str) -> list[str | int]:
    """A sort key that puts bat_2 before bat_10."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name))]
