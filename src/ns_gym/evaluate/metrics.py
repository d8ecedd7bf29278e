"""Measures of how hard a drifting env, or a change of env, is."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from gymnasium.spaces import Discrete

from ns_gym import _check
from ns_gym._copying import clone
from ns_gym._random import Streams
from ns_gym._tabular import transition_table
from ns_gym.base import Evaluator, StableBaselineWrapper
from ns_gym.base.wrapper import Env, drifting_layer
from ns_gym.benchmark_algorithms import MCTS
from ns_gym.evaluate.episode import DEFAULT_MAX_STEPS, check_agent, play

__all__ = ["EnsembleMetric", "PAMCTS_Bound"]


class PAMCTS_Bound(Evaluator):
    """The largest gap in any ``P(next state | state, action)`` between two tabular envs.

    >>> import gymnasium as gym
    >>> firm, icy = (gym.make("FrozenLake-v1", success_rate=rate) for rate in (1.0, 0.75))
    >>> PAMCTS_Bound().evaluate(firm, icy, verbose=False)
    0.25
    """

    def evaluate(self, env_1: Env, env_2: Env, verbose: bool = True) -> float:
        first, second = (_check.environment(env).unwrapped for env in (env_1, env_2))
        if type(first) is not type(second):
            raise ValueError(f"the envs differ in class: {first} and {second}")
        for role in ("observation_space", "action_space"):
            space, other = getattr(first, role), getattr(second, role)
            if not isinstance(space, Discrete):
                raise NotImplementedError(f"the bound needs a Discrete {role}, got {space}")
            if space != other:
                raise ValueError(f"the envs differ in {role}: {space} and {other}")

        bound, second_table = 0.0, transition_table(second)
        for state, row in transition_table(first).items():
            second_row = second_table[state]
            for action, outcomes in row.items():
                gaps = defaultdict[Any, float](float)
                for sign, side in ((1, outcomes), (-1, second_row[action])):
                    for probability, entered, _, _ in side:
                        gaps[entered] += sign * probability
                bound = max(bound, *map(abs, gaps.values()))
        if verbose:
            print(f"PAMCTS bound: {bound:.6g}")
        return float(bound)


class EnsembleMetric(Evaluator):
    """How well a set of agents does in an env: the lower, the harder the env.

    Args:
        agents: agents by name. See ``ns_gym.base.Agent`` for what each is given.
    """

    def __init__(self, agents: Mapping[str, Any] | None = None) -> None:
        if not isinstance(agents, Mapping | None):
            raise TypeError(f"agents must be a dict by name, got {type(agents).__name__}")
        self.agents = dict(agents or {})
        for agent in self.agents.values():
            check_agent(agent)

    def evaluate(  # type: ignore[override]
        self,
        env: Env,
        M: int = 100,
        include_MCTS: bool = False,
        include_RL: bool = True,
        include_AlphaZero: bool = False,
        verbose: bool = True,
        *,
        seed: int = 0,
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> tuple[float, dict[str, float]]:
        """The mean over the agents, and each agent's mean return in the same ``M`` episodes.

        Args:
            include_MCTS: add an agent named "MCTS", with d=50, m=100, c=1.4 and gamma=0.99.
            include_RL: False leaves out the agents that are ``StableBaselineWrapper``.
            include_AlphaZero: not supported.
            seed: episode i is reset with ``seed + i``.
            max_steps: where an episode is cut off.
        """
        _check.environment(env)
        first_seed = _check.integer(seed, "seed", 0)
        seeds = range(first_seed, first_seed + _check.integer(M, "M", 1))
        max_steps = _check.integer(max_steps, "max_steps", 1)
        if _check.flag(include_AlphaZero, "include_AlphaZero"):
            raise ValueError("include_AlphaZero is not supported: pass such an agent in agents")
        agents = dict(self.agents)
        if not _check.flag(include_RL, "include_RL"):
            agents = {k: v for k, v in agents.items() if not isinstance(v, StableBaselineWrapper)}
        if _check.flag(include_MCTS, "include_MCTS"):
            agents.setdefault("MCTS", MCTS(env, None, d=50, m=100, c=1.4, gamma=0.99))
        if not agents:
            raise ValueError("there are no agents: pass some, or set include_MCTS=True")

        returns = {}
        for name, agent in agents.items():
            own_env = _from_the_same_start(env, first_seed)
            episodes = (play(own_env, agent, episode_seed, max_steps) for episode_seed in seeds)
            returns[name] = fmean(sum(step.reward for step in steps) for steps in episodes)
            if verbose:
                print(f"{name}: mean return {returns[name]:.6g} in {M} episodes")
        return fmean(returns.values()), returns


def _from_the_same_start(env: Env, seed: int) -> Env:
    """A copy where the drift outlasts a reset, or an agent would begin where the last one ended."""
    drifting = drifting_layer(env)
    if drifting is None or not drifting.persistent_params:
        return env
    copies: dict[int, Any] = {}
    twin = clone(env, Streams.from_seed(seed), copies)
    copies[id(drifting)].is_sim_env = drifting.is_sim_env
    return twin
