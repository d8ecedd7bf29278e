"""What acts in a drifting env, and what rates one."""

import reprlib
from abc import ABC
from collections.abc import Callable
from importlib import import_module
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ns_gym.base.observation import flatten, has_notifications


class Agent(ABC):  # noqa: B024
    """Base class of agents.

    ``ns_gym.evaluate`` passes ``act`` the bare state, or the whole observation, notifications
    included, if ``full_observation`` is set. If ``act`` has an argument named ``env``, that
    gets a planning env. A method ``seed(seed)``, if there is one, is called before each episode.
    """

    full_observation = False

    def act(self, obs: Any, *args: Any, **kwargs: Any) -> Any:
        """The action to take."""
        raise NotImplementedError(f"{type(self).__name__} must override act")


class StableBaselineWrapper:
    """A trained Stable-Baselines3 model as an agent.

    The model may have been trained on the base env or on ``FlatObservation``; its observation
    space tells which. For any other input, pass ``obs_fn(obs, env)``, which builds it.
    """

    full_observation = True

    def __init__(self, model: Any, obs_fn: Callable[[Any, Any], Any] | None = None) -> None:
        if not callable(getattr(model, "predict", None)):
            raise TypeError(f"model must have a predict method, got {reprlib.repr(model)}")
        self.model = model
        self.obs_fn = obs_fn

    def act(self, obs: Any, env: Any = None, *args: Any, **kwargs: Any) -> Any:
        """The model's action, by default its deterministic one; an int where they are discrete."""
        kwargs.setdefault("deterministic", True)
        action, _ = self.model.predict(self._model_input(obs, env), *args, **kwargs)
        is_index = np.ndim(action) == 0 and np.issubdtype(np.asarray(action).dtype, np.integer)
        return int(action) if is_index else action

    def q_values(self, obs: Any, env: Any = None) -> NDArray[np.float32]:
        """The value of each action, from a model with a Q-network such as DQN."""
        if not hasattr(self.model, "q_net"):
            raise ValueError(f"{type(self.model).__name__} has no q_net; use a model such as DQN")
        tensor, _ = self.model.policy.obs_to_tensor(self._model_input(obs, env))
        with import_module("torch").no_grad():
            return np.asarray(self.model.q_net(tensor).cpu().numpy(), np.float32).ravel()

    def _model_input(self, obs: Any, env: Any) -> Any:
        if self.obs_fn is not None:
            return self.obs_fn(obs, env)
        if not has_notifications(obs):
            return obs
        state, space = obs["state"], getattr(self.model, "observation_space", None)
        if not isinstance(space, spaces.Box) or space.shape == np.shape(state):
            return state
        return flatten(obs, np.ravel(state) if np.ndim(state) else int(state), space.shape[0])


class Evaluator(ABC):  # noqa: B024
    """Base class of measures of how hard a change of env is. Calling one evaluates it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:  # noqa: B027
        pass

    def evaluate(
        self, env_1: gym.Env[Any, Any], env_2: gym.Env[Any, Any], *args: Any, **kwargs: Any
    ) -> float:
        """How hard the shift from ``env_1`` to ``env_2`` is."""
        raise NotImplementedError(f"{type(self).__name__} must override evaluate")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.evaluate(*args, **kwargs)
