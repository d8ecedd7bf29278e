"""The built-in tasks by name, so that their Gymnasium IDs exist before any of them is imported."""

import gymnasium as gym

BUILTIN_TASKS = {
    "battery_arbitrage": "powerzoo.tasks.battery_arbitrage:BatteryArbitrageTask",
}


def register_gym_id(task_name: str) -> None:
    """Make ``PowerZoo/<task_name>-v0`` known to ``gym.make`` and ``gym.make_vec``."""
    env_id = f"PowerZoo/{task_name}-v0"
    if env_id not in gym.registry:
        gym.register(
            env_id,
            entry_point="powerzoo.tasks:make_task_env",
            vector_entry_point="powerzoo.tasks:make_task_vec",
            kwargs={"name": task_name},
            # The envs make these checks themselves, without the cost of two more wrappers.
            order_enforce=False,
            disable_env_checker=True,
        )
