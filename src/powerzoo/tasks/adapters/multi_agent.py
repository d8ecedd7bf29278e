"""The one adapter behind every multi-agent task."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from powerzoo._dicts import AgentDicts, RowReader
from powerzoo._sharing import CheapCopy, Shared
from powerzoo._types import Info, Observation
from powerzoo.envs import GridEnv, ResourceEnv
from powerzoo.envs.base import overrides
from powerzoo.envs.engine.attributes import ConstraintsOfGrid, OfGrid, TunablesOfGrid
from powerzoo.envs.engine.interface import Interface
from powerzoo.envs.engine.model import box_of
from powerzoo.envs.metadata import OwnMetadata
from powerzoo.envs.rendering import RENDER_METADATA
from powerzoo.tasks.adapters.stacked import StackedAgents

Observations = dict[str, Observation]
Step = tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], dict[str, Info]]


class _Layout(Shared):
    """How a model's row is handed out to its agents."""

    def __init__(self, interface: Interface) -> None:
        self.interface = interface
        model, info = interface.model, interface.model.info
        agents = list(model.agents)
        # What grows with the number of agents stays out of each agent's info.
        floats = {key: column for key, column in info.floats.items() if "/" not in key}
        vectors = {k: info.vectors[k] for k in ("constraint_costs", "selected_constraint_costs")}
        selected = model.selected_constraint_names
        costs = dict(zip(selected, vectors["selected_constraint_costs"], strict=True))
        own = [model.actors[agent].info for agent in agents]
        self.dicts = AgentDicts(
            agents,
            interface.action_widths,
            RowReader(floats, info.flags, info.counts, {}),
            RowReader(costs, {}, {}, {}),
            [RowReader(o.floats, o.flags, o.counts, o.vectors | vectors) for o in own],
        )
        self.hosted = [agent for agent in agents if agent in model.hosted]
        self.rewards = RowReader({a: model.agents[a].reward for a in agents}, {}, {}, {})
        self.endings = [dict.fromkeys([*agents, "__all__"], ended) for ended in (False, True)]
        self.state = Interface(model, model.fields_of(model.observations), ())


class TaskMultiAgentEnv(CheapCopy, ConstraintsOfGrid, TunablesOfGrid, gym.Env[Any, Any]):
    """Agents that act at once, with dicts keyed by agent as RLlib has them.

    Every agent must act in every step, and all end together, with ``"__all__"`` set among the
    terminations or truncations. Costs are the team's: ``info[agent]["cost"]`` is the same for
    all, and ``"costs"`` has its parts by name. The rest of an agent's info is the scenario's,
    and its own device's status.

    Attributes:
        stacked: the same env, with arrays in place of dicts.
    """

    metadata: Any = OwnMetadata(RENDER_METADATA)
    _np_random: Any = OfGrid()
    _np_random_seed: Any = OfGrid()

    def __init__(self, stacked: StackedAgents) -> None:
        self.stacked = stacked
        self.possible_agents = stacked.possible_agents
        self.agents = stacked.possible_agents
        self._layout = _Layout(stacked.interface)

    @property
    def base_env(self) -> Any:
        """The scenario that the agents act in."""
        return self.stacked.unwrapped

    @property
    def grid(self) -> GridEnv:
        return self.stacked.grid

    @property
    def resources(self) -> dict[str, ResourceEnv]:
        return self.stacked.resources

    @property
    def render_mode(self) -> str | None:  # type: ignore[override]
        return self.grid.render_mode

    @property
    def task(self) -> Any:
        return getattr(self.base_env, "task", None)

    @property
    def cost_threshold(self) -> float | None:
        return self.stacked.cost_threshold

    @property
    def time_step(self) -> int:
        return self.stacked.time_step

    @property
    def delta_t_minutes(self) -> int:
        return self.stacked.delta_t_minutes

    # Spaces are made on demand: each holds a sampler, which a copy of the env must copy too.
    @cached_property
    def observation_spaces(self) -> dict[str, spaces.Space[Any]]:
        return {name: box_of(agent.observed) for name, agent in self.grid.model.agents.items()}

    @cached_property
    def action_spaces(self) -> dict[str, spaces.Space[Any]]:
        box: Any = self.stacked.action_space
        widths = self.stacked.interface.action_widths
        return {
            agent: spaces.Box(box.low[row, : widths[row]], box.high[row, : widths[row]])
            for row, agent in enumerate(self.possible_agents)
        }

    @cached_property
    def observation_space(self) -> spaces.Dict:  # type: ignore[override]
        return spaces.Dict(list(self.observation_spaces.items()))

    @cached_property
    def action_space(self) -> spaces.Dict:  # type: ignore[override]
        return spaces.Dict(list(self.action_spaces.items()))

    @cached_property
    def state_space(self) -> spaces.Box:
        return self._layout.state.observation_space()

    def get_observation_fields(self) -> tuple[str, ...]:
        """The name of each entry of an observation, which is the same for all agents."""
        return self.stacked.get_observation_fields()

    def get_state_fields(self) -> tuple[str, ...]:
        return self._layout.state.observation_names

    def state(self) -> Observation:
        """The whole scenario as one vector, for a central critic."""
        interface, simulator = self._layout.state, self.grid._place()[0]
        if simulator.model is not interface.model:
            raise gym.error.ResetNeeded("call reset() before state(): the resources have changed")
        state = np.empty(interface.observation_shape, np.float32)
        simulator.run(interface.look_program, None, state)
        return state

    def get_episode_data(self) -> dict[str, Any]:
        """The steps so far, with each agent's return and each constraint's summed cost.

        It leaves out what a wrapper or an overridden ``step`` adds.
        """
        model, table = self.grid.model, self.grid._place()[0].table
        sums = iter(table[0, model.spans["episode_sums"]].tolist())
        columns = dict.fromkeys(agent.reward for agent in model.agents.values())
        returns = dict(zip(columns, sums, strict=False))
        return {
            "steps": self.time_step,
            "returns": {name: returns[agent.reward] for name, agent in model.agents.items()},
            "costs": dict(zip(self.grid.constraint_names(), sums, strict=True)),
        }

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Info]]:
        observations, info = self.stacked.reset(seed=seed, options=options)
        if self._layout.interface is not self.stacked.interface:
            self._layout = _Layout(self.stacked.interface)
            vars(self).pop("state_space", None)
        return self._layout.dicts.by_agent(observations), self._infos(info, self._unspent_costs())

    def step(self, actions: Mapping[str, Any]) -> Step:  # type: ignore[override]
        stacked, layout = self.stacked, self._layout
        simulator = stacked._running_simulator()
        action = layout.dicts.stack_actions(actions)
        if stacked.is_direct:
            observations = stacked._step_kernels(simulator, action)
            table, (_, terminated_at, truncated_at) = (
                simulator.table,
                layout.interface.outcome_columns,
            )
            terminated, truncated = table.item(terminated_at) != 0, table.item(truncated_at) != 0
            rewards = layout.rewards.read(table, 0)
            infos = layout.dicts.infos(table, stacked.grid._hosted_costs)
            if layout.hosted:
                self._add_statuses(infos)
        else:
            observations, _, terminated, truncated, info = stacked._step_through(action)
            rewards = layout.dicts.by_agent(info["agent_rewards"].tolist())
            infos = self._infos(info, self.grid._hosted_costs)
        ends = layout.endings[bool(terminated)].copy(), layout.endings[bool(truncated)].copy()
        return layout.dicts.by_agent(observations), rewards, *ends, infos

    def render(self) -> Any:
        return self.stacked.render()

    def close(self) -> None:
        self.stacked.close()

    def _unspent_costs(self) -> dict[str, float]:
        """Zero for each cost of a Python device: TorchRL takes a step's keys from the reset."""
        costs: dict[str, float] = {}
        for name in self.grid.model.hosted:
            device = self.resources[name]
            keys = [*device.status(), *["cost_custom"] * overrides(device, ResourceEnv, ["cost"])]
            costs |= {f"{name}/{key}": 0.0 for key in keys if key.startswith("cost_")}
        return costs

    def _infos(self, info: Info, hosted_costs: dict[str, float]) -> dict[str, Info]:
        known = self.stacked.interface.model.info
        extras = {k: v for k, v in info.items() if k not in known.vectors and "/" not in str(k)}
        table = self.grid._place()[0].table
        infos = self._layout.dicts.infos(table, extras | hosted_costs)
        self._add_statuses(infos)
        return infos

    def _add_statuses(self, infos: dict[str, Info]) -> None:
        for agent in self._layout.hosted:
            infos[agent] = self.resources[agent].status() | infos[agent]
