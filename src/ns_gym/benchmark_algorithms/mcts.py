"""Monte Carlo tree search."""

import reprlib
import zlib
from typing import Any

import gymnasium as gym

from ns_gym import _check
from ns_gym._random import Streams
from ns_gym.base import Agent
from ns_gym.base.observation import bare_state
from ns_gym.base.wrapper import Env, drifting_layer
from ns_gym.benchmark_algorithms import _uct
from ns_gym.benchmark_algorithms.simulators import simulator_for

MAX_SIMULATIONS = 10_000_000
MAX_ROLLOUT_STEPS = 1_000_000_000
MAX_ACTIONS = 1_000_000


def action_range(space: Any) -> range:
    if not isinstance(space, gym.spaces.Discrete):
        raise ValueError(f"this planner needs a Discrete action space, got {reprlib.repr(space)}")
    count = _check.integer(space.n, "the number of actions", 1, MAX_ACTIONS)
    return range(int(space.start), int(space.start) + count)


class MCTS(Agent):
    """UCT with chance nodes: each simulation descends by ``Q + c * sqrt(ln N(s) / N(s, a))``.

    It plans from the state that ``env`` is in, on what ``env`` knows, and leaves it as it is. So
    pass ``get_planning_env()``; the real env makes it an oracle. Where the env has a transition
    table and does not drift in copies, the whole search is compiled.

    Args:
        env: what ``search`` plans on. It may be None if only ``act`` is used.
        state: the observation at the root.
        d: the most steps of a random rollout.
        m: the number of simulations, up to ``MAX_SIMULATIONS``.
        c: the weight of exploration. It should be about the spread of the returns.
        gamma: the discount.
        seed: fixes the search. By default it follows from the seed of the env's reset.

    >>> env = gym.make("FrozenLake-v1", desc=["HSFG"], is_slippery=False)
    >>> state, _ = env.reset(seed=0)
    >>> MCTS(env, state, d=10, m=100, c=1.4, gamma=0.9).search()[0]
    2
    """

    def __init__(
        self,
        env: Env | None,
        state: Any,
        d: int,
        m: int,
        c: float,
        gamma: float,
        seed: int | None = None,
    ) -> None:
        if env is not None:
            action_range(_check.environment(env).action_space)
        self.env, self.state = env, bare_state(state)
        self.d = _check.integer(d, "d", 0, MAX_ROLLOUT_STEPS)
        self.m = _check.integer(m, "m", 1, MAX_SIMULATIONS)
        self.c = _check.number(c, "c", 0)
        self.gamma = _check.number(gamma, "gamma", 0, 1)
        self.seed(seed)

    def seed(self, seed: int | None = None) -> None:
        """Restart the searches' randomness; None hands it back to the env's seed."""
        self._streams = None if seed is None else Streams.from_seed(_check.integer(seed, "seed", 0))
        self._searches = 0

    def search(self) -> tuple[int, list[float]]:
        """The best action, and each action's mean return. An untried one gets the lowest."""
        env = _check.environment(self.env, "the env to plan on")
        actions, streams = action_range(env.action_space), self._fork(env)
        simulator = simulator_for(env, actions, self.m, streams)
        best, means = _uct.search(simulator, self.m, self.d, self.c, self.gamma, streams.next_key())
        lowest = min(mean for mean in means if mean is not None)
        return actions[best], [lowest if mean is None else mean for mean in means]

    def act(self, observation: Any, env: Env | None = None) -> int:
        """The best action of a new search on ``env``, or without one on the last env given."""
        self.env, self.state = self.env if env is None else env, bare_state(observation)
        return self.search()[0]

    def _fork(self, env: Env) -> Streams:
        """Randomness for one search, taken without advancing any that the env draws from."""
        drifting = drifting_layer(env)
        self._searches += 1
        if self._streams is not None:
            return self._streams.fork(self._searches)
        if drifting is not None:
            return drifting._streams.fork(drifting.t)
        position = repr(env.unwrapped.np_random.bit_generator.state)
        return Streams(zlib.crc32(position.encode())).fork(self._searches)
