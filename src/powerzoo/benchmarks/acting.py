"""Calls a policy, whichever of the usual forms it has."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np


def actor_of(policy: Any) -> Callable[[Any, Mapping[str, Any]], Any]:
    if isinstance(policy, type):
        raise TypeError(f"the policy is the class {policy.__name__}: pass an instance of it")
    if hasattr(policy, "predict") and not hasattr(policy, "act"):
        return partial(_predict, policy)
    act = getattr(policy, "act", policy)
    if not callable(act):
        raise TypeError(
            f"a policy has act(obs, info) or predict(obs), or is a function of obs; got {policy!r}"
        )
    for second in list(_parameters(act).values())[1:2]:
        is_required = second.default is second.empty and second.kind < second.VAR_POSITIONAL
        if is_required or second.name == "info":
            return act  # type: ignore[no-any-return]
    return lambda observation, info: act(observation)


def _predict(model: Any, observation: Any, info: Mapping[str, Any]) -> Any:
    """Stable-Baselines3's way. A model with one agent's spaces acts for every agent."""
    if isinstance(observation, Mapping) and isinstance(next(iter(info.values())), Mapping):
        actions = _predict(model, np.stack(list(observation.values())), {})
        return dict(zip(observation, actions, strict=True))
    shape = getattr(getattr(model, "observation_space", None), "shape", None)
    if not shape or np.ndim(observation) <= len(shape) + 1:
        return model.predict(observation, deterministic=True)[0]
    actions = model.predict(observation.reshape(-1, *shape), deterministic=True)[0]
    return actions.reshape(*observation.shape[: -len(shape)], *actions.shape[1:])


def reset_policy(policy: Any, seed: int) -> None:
    if reset := getattr(policy, "reset", None):
        reset(**{"seed": seed} if "seed" in _parameters(reset) else {})


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # a compiled function, which does not tell
        return {}
