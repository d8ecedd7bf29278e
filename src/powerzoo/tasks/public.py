"""The stable benchmark surface, described from the tasks' own declarations."""

from typing import Any

from powerzoo._gym_ids import BUILTIN_TASKS
from powerzoo._validate import choice
from powerzoo.tasks.make import FRAMEWORKS, make_task
from powerzoo.tasks.registry import get_task_class, get_task_info

PUBLIC_TASKS = tuple(name for name in BUILTIN_TASKS if get_task_class(name).card)


def list_public_tasks() -> list[str]:
    return list(PUBLIC_TASKS)


def get_public_task_info(name: str) -> dict[str, Any]:
    """A task's catalog entry, in plain values that JSON can hold."""
    name = choice(name, "public task", PUBLIC_TASKS)
    task = make_task(name)
    config, grid, spec = (
        task.get_scenario_config(),
        task.create_scenario().grid,
        task.constraint_spec(),
    )
    if spec is None:
        raise ValueError(f"{name} declares no constraints, so it cannot be a public task")
    return {
        "task_id": name,
        **get_task_info(name),
        "public": True,
        "gymnasium_id": f"PowerZoo/{name}-v0",
        "grid_type": config["grid"]["type"],
        "grid_case": grid.case.name,
        "delta_t_minutes": grid.delta_t_minutes,
        "default_episode_horizon_steps": grid.max_episode_steps,
        "default_observation_mode": getattr(task, "obs_mode", "flattened"),
        "supported_observation_modes": list(getattr(task, "supported_modes", ["flattened"])),
        "route": "make_task_env",
        "frameworks": [f for f in FRAMEWORKS if f != "pettingzoo" or task.agent_mode == "multi"],
        "training_contract": "maximise the return while each cost stays within its threshold",
        **task.card,
        "constraint_names": list(spec.selected_names),
        "cost_thresholds": list(spec.thresholds),
        "fallback_weights": list(spec.weights.values()),
        "cost_threshold": spec.cost_threshold,
        "has_splits": True,
        "split_dates": {
            split: [[str(first), str(last)] for first, last in blocks]
            for split, blocks in grid.data.split_dates.items()
        },
        "eval_protocol": dict(task.eval_protocol),
    }


def get_public_task_catalog() -> list[dict[str, Any]]:
    return [get_public_task_info(name) for name in PUBLIC_TASKS]
