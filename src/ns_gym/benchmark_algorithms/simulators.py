"""Chooses the quickest way to replay an env that gives the same results as copying it."""

import math
from typing import Any

from gymnasium import ObservationWrapper, Wrapper, wrappers
from gymnasium.error import ResetNeeded

from ns_gym._copying import layers
from ns_gym._random import Streams
from ns_gym._tabular import transition_table
from ns_gym.base import stock
from ns_gym.base.wrapper import Env, NSWrapper
from ns_gym.benchmark_algorithms._simulators import (
    DeterministicSimulator,
    EnvSimulator,
    Simulator,
    TableSimulator,
)
from ns_gym.wrappers import DriftWrapper, FlatObservation

MAX_SNAPSHOTS = 100_000  # each is a copy of the env, of a few kB

# Wrappers that change neither actions, nor rewards, nor endings, but for a time limit.
_TRANSPARENT = {
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.HumanRendering,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    FlatObservation,
}
# By name, so that none of them has to be imported. A subclass's own step has another name.
_TABULAR_STEPS = {
    "FrozenLakeEnv.step",
    "CliffWalkingEnv.step",
    "TaxiEnv.step",
    "SimpleGridEnv.step",
}
_DETERMINISTIC_STEPS = {"CartPoleEnv.step", "MountainCarEnv.step", "AcrobotEnv.step"}
# Taxi's and Acrobot's options add randomness, and SimpleGrid's hooks may read more than the cell.
_UNUSUAL_IF_SET = ("fickle_passenger", "torque_noise_max", "_hooked")


def simulator_for(env: Env, actions: range, simulations: int, streams: Streams) -> Simulator:
    core, horizon = _peel(env)
    is_usual = not any(getattr(core, name, 0) for name in _UNUSUAL_IF_SET)
    step_name = getattr(core.step, "__qualname__", None) if is_usual else None
    if step_name in _TABULAR_STEPS or _promises_table(core):
        if not hasattr(core, "s"):
            raise ResetNeeded("call reset() before planning")
        if stock.entry_for(core, {"SimpleGridEnv": True}) and core.max_steps is not None:
            horizon = min(horizon, core.max_steps - core.step_count)
        return TableSimulator(actions, horizon, streams, transition_table(core), core.s)
    if step_name in _DETERMINISTIC_STEPS and simulations <= MAX_SNAPSHOTS:
        return DeterministicSimulator(actions, horizon, streams, core)
    return EnvSimulator(actions, horizon, streams, core)


def check_wrappers_follow_table(env: Env) -> None:
    """Refuse an env whose wrappers may make its steps differ from its base env's table."""
    for layer in layers(env)[:-1]:
        passes_on = type(layer).step in (Wrapper.step, ObservationWrapper.step)
        if not (passes_on or _is_transparent(layer) or isinstance(layer, NSWrapper)):
            raise TypeError(
                f"{type(layer).__name__} may change actions, rewards or endings, which a table "
                "does not show: use MCTS, or set follows_table = True on it if it changes none"
            )


def _peel(env: Any) -> tuple[Any, float]:
    """The env without the outer wrappers that a search can do without, and the steps left."""
    horizon = math.inf
    while _is_transparent(env) or _is_still(env):
        if not getattr(env, "has_reset", True):
            raise ResetNeeded("call reset() before planning")
        if type(env) is wrappers.TimeLimit:
            horizon = min(horizon, env._max_episode_steps - (env._elapsed_steps or 0))
        env = env.env
    return env, horizon


def _is_transparent(layer: Any) -> bool:
    return type(layer) in _TRANSPARENT or (isinstance(layer, Wrapper) and _promises_table(layer))


def _is_still(layer: Any) -> bool:
    """Whether this is a drifting wrapper whose copies would only count the steps."""
    cls: Any = type(layer)
    return (
        cls.step is DriftWrapper.step
        and cls.__deepcopy__ is DriftWrapper.__deepcopy__
        and (layer.frozen or not layer.in_sim_change)
    )


def _promises_table(env: Any) -> bool:
    """A subclass with a ``step`` of its own has to set ``follows_table`` again."""
    for members in (vars(env), *map(vars, type(env).__mro__)):
        if "follows_table" in members or "step" in members:
            return bool(members.get("follows_table"))
    return False
