"""Puts a grid, its resources and its objective together as one model. The order is the step."""

from __future__ import annotations

from typing import TYPE_CHECKING

from powerzoo._cost import TOTAL_FIELDS, CostTotals
from powerzoo._series import SeriesRow
from powerzoo._validate import choice, natural_order
from powerzoo.envs import hooks, hosting
from powerzoo.envs.engine.attributes import declare_tunables
from powerzoo.envs.engine.model import Field, Model
from powerzoo.envs.outlook import PROGRESS, add_load_outlook, add_price_outlook
from powerzoo.envs.resource.compiled import TIME_FIELDS, CompiledResource
from powerzoo.envs.rewards import REWARDS, reward_stage

if TYPE_CHECKING:
    from powerzoo.envs.grid import GridEnv

CONSTRAINTS = ("voltage_violation", "thermal_overload", "resource", "pf_failure")


def assemble(grid: GridEnv) -> Model:
    for name in sorted(grid.sub_resources, key=natural_order):
        grid.sub_resources[name] = grid.sub_resources.pop(name)
    objective = grid._objective
    settles = REWARDS[objective.reward].settles
    model = Model(grid.delta_t_minutes)
    model.n_days = len(grid.days)
    declare_tunables(model, grid)

    # An episode that is settled is over; bootstrapping past it would count its value twice.
    calendar = grid._timeline.calendar(terminates=settles)
    model.reset_stages.append(calendar)
    _add_series(model, grid)
    device_fields, device_costs = _add_devices(model, grid)
    grid._add_network(model)
    model.step_stages.append(calendar)
    outlook = [PROGRESS] if settles else []
    if settles or objective.price_hours:
        outlook += add_price_outlook(model, grid, objective.price_hours)
    outlook += add_load_outlook(model, grid, objective.load_forecast_steps)
    if model.hosted:
        model.add_stage(hosting.observe_hosted)
    _add_costs(model, grid, device_costs)
    _add_reward(model, grid)

    clock_sources = {field.source for field in TIME_FIELDS}
    model.observations["grid"] += [f for f in device_fields if f.source not in clock_sources]
    model.observations["grid"] += TIME_FIELDS
    model.observations |= {"resources": device_fields, "time": TIME_FIELDS, "outlook": outlook}
    model.observations = {group: fields for group, fields in model.observations.items() if fields}
    model.add("delta_t_minutes", initial=grid.delta_t_minutes)
    counts = ("episode_step", "episode_day", "step_within_day", "start_day_id", "delta_t_minutes")
    model.info.counts |= {name: model[name] for name in counts}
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


def _add_devices(model: Model, grid: GridEnv) -> tuple[list[Field], list[int]]:
    """Returns the devices' observation fields and the columns of their costs."""
    fields: list[Field] = []
    costs: list[int] = []
    fleets: dict[type[CompiledResource], dict[int, CompiledResource]] = {}
    for name, device in grid.sub_resources.items():
        prefix = f"{name}/"
        if isinstance(device, CompiledResource):
            column = device._declare(model, prefix)
            if device._is_stock():
                fleets.setdefault(device._stock_class(), {})[column] = device
                model.actions[name] = device._in_model(device._commands(), prefix)
                fields += device._in_model(device._observation_fields(), prefix)
                own = {
                    prefix + k: model[prefix + k] for k in device.STATUS if k.startswith("cost_")
                }
                model.info.floats |= own
                costs += own.values()
                continue
        fields += hosting.declare(model, name, device)
        costs.append(model[f"{prefix}cost"])
    if model.hosted:  # first, so that if one of them raises, no kernel has moved yet
        model.reset_stages.append(hosting.reset_hosted)
        model.step_stages.append(hosting.step_hosted)
    for kind, fleet in fleets.items():
        model.add_stage(kind._kernel(list(fleet.values()), list(fleet), model.step_hours))
    return fields, costs


def _add_costs(model: Model, grid: GridEnv, device_costs: list[int]) -> None:
    has_own_cost = hooks.has_hook(grid, "cost")
    names = (*CONSTRAINTS, "custom") if has_own_cost else CONSTRAINTS
    weights = grid._objective.constraint_weights or dict.fromkeys(names, 1.0)
    selected = tuple(choice(name, "constraint", names) for name in weights)
    out = model.add_record(TOTAL_FIELDS)
    model.add("cost_custom")
    columns = {name: model[f"cost_{name}"] for name in names}
    totals = CostTotals(
        device_costs=device_costs,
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
    info.floats |= {name: model[name] for name in ("cost_sum", "selected_cost_sum", "cost")}
    info.flags["is_safe"] = model["is_safe"]
    info.vectors["constraint_costs"] = list(columns.values())
    info.vectors["selected_constraint_costs"] = [columns[name] for name in selected]
    info.constants |= {"constraint_names": names, "selected_constraint_names": selected}


def _add_reward(model: Model, grid: GridEnv) -> None:
    objective, devices = grid._objective, list(grid.sub_resources)
    out = model.add("reward")
    model.add_stage(reward_stage(model, objective.reward, objective.reward_scale, devices, out))
    if hooks.has_hook(grid, "reward") or getattr(grid._owner, "reward_fn", None):
        model.step_stages.append(hooks.apply_own_reward)
