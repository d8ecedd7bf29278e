"""Plays one episode with any agent."""

import inspect
import reprlib
from collections.abc import Iterator
from copy import copy, deepcopy
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from ns_gym._random import Streams
from ns_gym.base import StableBaselineWrapper
from ns_gym.base.observation import bare_state
from ns_gym.base.wrapper import Env, planning_copy
from ns_gym.utils import neural_network_checker

DEFAULT_MAX_STEPS = 10_000  # some envs have no time limit


class Step(NamedTuple):
    state: Any
    action: Any
    reward: float
    next_state: Any


def check_agent(agent: Any) -> None:
    if not callable(getattr(agent, "act", None)):
        raise TypeError(f"an agent needs an act method, got {reprlib.repr(agent)}")


def play(env: Env, agent: Any, seed: int, max_steps: int, device: Any = None) -> Iterator[Step]:
    """The steps of the episode that the seed gives. With a device, the agent sees tensors."""
    observation, _ = env.reset(seed=seed)
    # The env's own seed would let a random agent echo the env's draws.
    streams = Streams.from_seed(seed).fork(-1)
    env.action_space.seed(streams.next_key() >> 32)
    if callable(getattr(agent, "seed", None)):
        agent.seed(streams.next_key() >> 32)
    plans = "env" in inspect.signature(agent.act).parameters
    if isinstance(agent, StableBaselineWrapper) and agent.obs_fn is None:
        plans = False  # it takes an env only to pass it on
    sees_all = getattr(agent, "full_observation", False)

    for _ in range(max_steps):
        state = deepcopy(bare_state(observation))  # an env may write into the same array again
        seen = observation if sees_all else bare_state(observation)
        if device is not None and not sees_all:
            seen = neural_network_checker(device, seen)
        chosen = agent.act(seen, env=planning_copy(env, streams)) if plans else agent.act(seen)
        action = _for_space(chosen, env.action_space)
        observation, reward, terminated, truncated, _ = env.step(action)
        yield Step(state, copy(action), float(reward), deepcopy(bare_state(observation)))
        if terminated or truncated:
            break


def _for_space(action: Any, space: gym.Space[Any]) -> Any:
    if action is None:
        raise TypeError("the agent's act returned None")
    if hasattr(action, "detach"):  # a torch tensor
        action = action.detach().cpu().numpy()
    if isinstance(space, gym.spaces.Discrete) and np.size(action) == 1:
        return np.asarray(action).item()
    return action
