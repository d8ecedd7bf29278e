"""Makes agents of the generators or resources of any grid."""

from typing import Any

import gymnasium as gym

from powerzoo._validate import choice
from powerzoo.envs import GridEnv
from powerzoo.envs.any_batch import wrappers_of
from powerzoo.tasks.adapters import StackedAgents, TaskMultiAgentEnv
from powerzoo.tasks.interfaces.pettingzoo import TaskPettingZooWrapper
from powerzoo.tasks.team import Team

_COMMON = ("local_bus_voltage", "total_load_norm", "time_of_day", "episode_progress")


class MARLWrapper(TaskPettingZooWrapper):
    """A grid or a ``PowerEnv`` as a PettingZoo parallel env whose agents share its reward.

    Each agent sees the fields of its own device, with zeros for those that only other kinds have;
    then its bus's voltage, the total load and the time. ``state()`` is the whole scenario.

    Args:
        agent_type: ``"generators"`` or ``"resources"``; by default the generators, if the grid
            has any that take actions.
    """

    def __init__(self, env: gym.Env[Any, Any], agent_type: str | None = None) -> None:
        inner = getattr(env, "unwrapped", None)
        grid = getattr(inner, "grid", inner)
        if not isinstance(grid, GridEnv):
            raise TypeError(f"MARLWrapper wraps a PowerEnv or a grid, got {env}")
        for wrapper in wrappers_of(env):
            if isinstance(wrapper, gym.ObservationWrapper) or (
                wrapper.observation_space != wrapper.env.observation_space
            ):
                raise TypeError(
                    f"agents see their devices' own fields, so {type(wrapper).__name__} would do "
                    "nothing: wrap the PettingZoo env instead"
                )
        actors = grid.model.those_that_act(grid.model.actors)
        teams = {
            "generators": [name for name in actors if name not in grid.sub_resources],
            "resources": [name for name in actors if name in grid.sub_resources],
        }
        if agent_type is None:
            agent_type = "generators" if teams["generators"] else "resources"
        if not (agents := teams[choice(agent_type, "agent_type", teams)]):
            raise ValueError(f"this grid has no {agent_type} that take actions")
        own = [name for agent in agents for name in grid.model.actors[agent].observed]
        super().__init__(TaskMultiAgentEnv(StackedAgents(env, Team(agents, [*own, *_COMMON]))))
