"""Makes some of a scenario's actors into agents, each with its own view and reward."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from powerzoo._derived import Sum, Tally
from powerzoo._sharing import Shared
from powerzoo._validate import choice
from powerzoo.envs import GridEnv, hooks
from powerzoo.envs.engine.model import Agent, Field, Model
from powerzoo.envs.rewards import reward_stage
from powerzoo.tasks.features import FEATURES
from powerzoo.tasks.lens import Feature, Lens, constant

MAX_OBSERVED = 5_000_000


@dataclass(frozen=True, eq=False)
class Team(Shared):
    """The last step in putting a multi-agent model together.

    The team's reward is the mean of the agents' rewards. With ``shared_reward`` each gets the
    scenario's; otherwise each gets what the scenario's reward pays for its device alone.
    """

    agents: Sequence[str]
    features: Sequence[str] | None = None  # by default all that the devices observe
    forecast_steps: int = 0
    shared_reward: bool = True
    own_features: Mapping[str, Feature] = field(default_factory=dict)

    def __call__(self, model: Model, grid: GridEnv) -> None:
        if not self.agents:
            raise ValueError("a multi-agent env needs at least one resource or unit that acts")
        if gone := [agent for agent in self.agents if agent not in model.actors]:
            raise ValueError(f"{gone[0]} is an agent of this env, so it must stay on the grid")
        views = self._views(Lens(model, grid, self.forecast_steps))
        rewards = self._add_rewards(model, grid)
        model.agents = dict(zip(self.agents, map(Agent, views, rewards), strict=True))
        model.info.vectors["agent_rewards"] = rewards
        tallied = [*dict.fromkeys(rewards), *model.info.vectors["constraint_costs"]]
        model.add_stage(Tally(tallied, model.add("episode_sums", len(tallied))))

    def _views(self, lens: Lens) -> list[list[Field]]:
        actors, catalog = lens.model.actors, FEATURES | dict(self.own_features)
        own = dict.fromkeys(name for agent in self.agents for name in actors[agent].observed)
        names = [*own, "episode_progress"] if self.features is None else self.features
        names = [choice(name, "feature", {*catalog, *own}) for name in dict.fromkeys(names)]

        def fields_of(name: str, agent: str) -> list[Field]:
            if name in catalog and (self.features is not None or name not in own):
                return catalog[name](lens, agent)
            return [actors[agent].observed.get(name, constant(name, 0))._replace(name=name)]

        views = []
        for agent in self.agents:
            views.append([f for name in names for f in fields_of(name, agent)])
            if len(self.agents) * len(views[-1]) > MAX_OBSERVED:
                raise ValueError(
                    f"the agents' observations may have {MAX_OBSERVED:,} numbers in all"
                )
        if not views[0] or len({tuple(f.name for f in view) for view in views}) > 1:
            raise ValueError("the features must give every agent the same one or more fields")
        # One space for all lets agents share a policy.
        lows = [min(f.low for f in across) for across in zip(*views, strict=True)]
        highs = [max(f.high for f in across) for across in zip(*views, strict=True)]
        return [
            [
                f if f[4:6] == (low, high) else f._replace(low=low, high=high)
                for f, low, high in zip(view, lows, highs, strict=True)
            ]
            for view in views
        ]

    def _add_rewards(self, model: Model, grid: GridEnv) -> list[int]:
        if self.shared_reward:
            model.alias("team_reward", model["reward"])
            return [model["reward"]] * len(self.agents)
        if hooks.has_own_reward(grid):
            raise ValueError("a reward function pays the whole team: use reward_type='shared'")
        objective = grid._objective
        rewards = [model.add(f"{agent}/reward") for agent in self.agents]
        for agent, out in zip(self.agents, rewards, strict=True):
            model.add_stage(
                reward_stage(model, objective.reward, objective.reward_scale, [agent], out)
            )
        model.add_stage(Sum(rewards, model.add("team_reward"), 1 / len(rewards)))
        return rewards
