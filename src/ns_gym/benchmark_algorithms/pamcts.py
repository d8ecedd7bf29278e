"""Policy-augmented Monte Carlo tree search."""

import reprlib
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ns_gym import _check
from ns_gym.base import Agent
from ns_gym.base.observation import bare_state
from ns_gym.base.wrapper import Env
from ns_gym.benchmark_algorithms.mcts import MCTS, action_range

Values = NDArray[np.float64]


class PAMCTS(Agent):
    """Blends action values learned before the drift with those of a search on the present model.

    Args:
        alpha: the weight of the learned values, from 0 (only search) to 1 (no search).
        mcts_iter, mcts_search_depth, mcts_discount_factor, mcts_exploration_constant: ``m``,
            ``d``, ``gamma`` and ``c`` of ``MCTS``.
        state_space_size: the length of ``DDQN_model``'s input; a discrete state goes in one-hot.
        DDQN_model: a torch module from a state to action values, with its weights loaded.
        DDQN_model_path: not supported, since torch's files are pickles.
        q_value_fn: ``q_value_fn(state, env)`` gives the learned values, in place of a module.
            ``StableBaselineWrapper(model).q_values`` fits, and gets the whole observation.
    """

    full_observation = True

    def __init__(
        self,
        alpha: float,
        mcts_iter: int,
        mcts_search_depth: int,
        mcts_discount_factor: float,
        mcts_exploration_constant: float,
        state_space_size: int,
        action_space_size: int,
        DDQN_model: Any = None,
        DDQN_model_path: None = None,
        q_value_fn: Callable[[Any, Any], ArrayLike] | None = None,
        seed: int | None = 0,
    ) -> None:
        if DDQN_model_path is not None:
            raise ValueError(
                "DDQN_model_path is not supported: load the weights with "
                "DDQN_model.load_state_dict(...), and pass only DDQN_model"
            )
        if (DDQN_model is None) == (q_value_fn is None):
            raise ValueError("give the learned values as one of q_value_fn and DDQN_model")
        if not callable(source := DDQN_model if q_value_fn is None else q_value_fn):
            raise TypeError(f"the learned values need a callable, got {reprlib.repr(source)}")
        self.alpha = _check.number(alpha, "alpha", 0, 1)
        self.state_space_size = _check.integer(state_space_size, "state_space_size", 1)
        self.action_space_size = _check.integer(action_space_size, "action_space_size", 1)
        self.DDQN_model, self.q_value_fn = DDQN_model, q_value_fn
        self.mcts = MCTS(
            None,
            None,
            d=mcts_search_depth,
            m=mcts_iter,
            c=mcts_exploration_constant,
            gamma=mcts_discount_factor,
            seed=seed,
        )

    def seed(self, seed: int | None = None) -> None:
        self.mcts.seed(seed)

    def search(self, state: Any, env: Env, normalize: bool = True) -> tuple[int, Values]:
        """The best action and the blend. ``normalize`` first scales both parts to [0, 1]."""
        actions = action_range(_check.environment(env).action_space)
        if len(actions) != self.action_space_size:
            raise ValueError(f"action_space_size is {self.action_space_size}, not {len(actions)}")
        scale = _min_max if _check.flag(normalize, "normalize") else np.asarray
        blend: Values = self.alpha * scale(self._learned_values(state, env))
        if self.alpha < 1:
            self.mcts.env = env
            searched_best, values = self.mcts.search()
            blend += (1 - self.alpha) * scale(np.array(values))
            if blend[actions.index(searched_best)] == blend.max():  # the search breaks ties
                return searched_best, blend
        return actions[int(blend.argmax())], blend

    def act(self, state: Any, env: Env, normalize: bool = True) -> int:
        return self.search(state, env, normalize)[0]

    def _learned_values(self, observation: Any, env: Env) -> Values:
        if self.q_value_fn is None:
            given = self._network_values(bare_state(observation))
        else:
            owner = getattr(self.q_value_fn, "__self__", None)
            wants_all = getattr(owner, "full_observation", False)
            given = self.q_value_fn(observation if wants_all else bare_state(observation), env)
        values = np.asarray(given, np.float64).ravel()
        if values.size != self.action_space_size or not np.isfinite(values).all():
            raise ValueError(
                f"the learned values must be {self.action_space_size} finite numbers, "
                f"got {reprlib.repr(given)}"
            )
        return values

    def _network_values(self, state: Any) -> Any:
        torch = import_module("torch")
        if np.ndim(state) == 0 and self.state_space_size > 1:
            state = np.arange(self.state_space_size) == state
        weight = next(self.DDQN_model.parameters())
        batch = torch.tensor(np.ravel(state)[None], dtype=weight.dtype, device=weight.device)
        with torch.no_grad():
            return self.DDQN_model(batch).cpu().numpy()


def _min_max(values: Values) -> Values:
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread else np.zeros_like(values)
