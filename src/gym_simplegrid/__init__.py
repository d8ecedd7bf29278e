"""A fast gridworld for Gymnasium. Importing the package registers its IDs."""

import gymnasium as gym

from gym_simplegrid.envs import SimpleGridEnv, SimpleGridVectorEnv
from gym_simplegrid.maps import MAP_4x4, MAP_8x8, generate_random_map

__all__ = ["MAP_4x4", "MAP_8x8", "SimpleGridEnv", "SimpleGridVectorEnv", "generate_random_map"]

for _env_id, _kwargs in {
    "SimpleGrid-v0": {},
    "SimpleGrid-4x4-v0": {"obstacle_map": "4x4"},
    "SimpleGrid-8x8-v0": {"obstacle_map": "8x8"},
}.items():
    gym.register(
        _env_id,
        entry_point="gym_simplegrid.envs:SimpleGridEnv",
        vector_entry_point="gym_simplegrid.envs:SimpleGridVectorEnv",
        max_episode_steps=200,
        kwargs=_kwargs,
        # The env makes these checks itself; their wrappers would cost more than its step.
        order_enforce=False,
        disable_env_checker=True,
    )
