"""A batch as a Stable-Baselines3 ``VecEnv``. Importing this module imports torch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv

from powerzoo._types import Info
from powerzoo._validate import choices
from powerzoo.envs.any_batch import (
    AnyBatch,
    autoreset_mode_of,
    info_by_env,
    info_keys_of,
    info_of_step,
    members_of,
    reset_batch,
    reset_some,
    wrappers_of,
)
from powerzoo.envs.engine.attributes import OfGrid, TunablesOfGrid
from powerzoo.envs.vector import BatchEnv
from powerzoo.tasks.adapters import StackedAgents
from powerzoo.wrappers.team_rewards import TeamRewards

_USUAL_KEYS = ("cost", "is_safe")


class SB3Batch(VecEnv):  # type: ignore[misc]
    """What ``to_sb3`` returns.

    Attributes:
        batch: the Gymnasium ``VectorEnv``.
        batch_info: the last step's whole info, as arrays with a row for each env of the batch.
    """

    def __init__(self, batch: AnyBatch, info_keys: Sequence[str] | str | None):
        self.batch, self._info_keys = batch, info_keys
        self._members = members_of(batch)
        n_agents = _count_agents(batch, self._members)
        self._team = TeamRewards(batch, self._members) if n_agents else None
        self.n_agents = n_agents or 1
        self._same_step = autoreset_mode_of(batch) is AutoresetMode.SAME_STEP
        self.batch_info: Info = {}
        self._keys: Sequence[str] = ()
        n_slots = batch.num_envs * self.n_agents
        self._returns, self._lengths = np.zeros(n_slots), np.zeros(n_slots, int)
        own = [batch.single_observation_space, batch.single_action_space]
        super().__init__(n_slots, *(map(_of_any_agent, own) if self._team else own))

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(vars(TunablesOfGrid).get(name), OfGrid):
            self.set_attr(name, value)
        else:
            super().__setattr__(name, value)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Env ``i`` of the batch gets ``seed + i``, and so do all its agents."""
        first = super().seed(seed)[0]
        self._seeds = [first + slot // self.n_agents for slot in range(self.num_envs)]
        return self._seeds

    def reset(self) -> Any:
        options: list[Info] = self._options[:: self.n_agents]
        merged = options[0]
        if any(own != merged for own in options):
            if any(own.keys() != {"day_id"} for own in options):
                raise ValueError("the envs of a batch share their reset options, except day_id")
            merged = {"day_id": [own["day_id"] for own in options]}
        observations, self.batch_info = reset_batch(self.batch, self._seeds[0], merged or None)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        self._keys = known = info_keys_of(self.batch_info)
        if self._info_keys != "all":
            self._keys = (
                _USUAL_KEYS
                if self._info_keys is None
                else choices(self._info_keys, "info key", [*known, "episode"])
            )
        self.reset_infos = self._infos(self.batch_info, self._keys)
        return self._by_slot(observations)

    def step_async(self, actions: Any) -> None:
        shape = self.batch.num_envs, self.n_agents, -1
        self._actions = np.reshape(actions, shape) if self._team else actions

    def step_wait(self) -> tuple[Any, Any, Any, list[Info]]:
        observations, rewards, terminated, truncated, returned = self.batch.step(self._actions)
        self.batch_info = info = info_of_step(returned)
        infos = self._infos(info, info_keys_of(info) if self._info_keys == "all" else self._keys)
        if self._team:
            rewards = self._team.of_agents(rewards, info["agent_rewards"])
        rewards = np.array(rewards, float).ravel()
        self._returns += rewards
        self._lengths += 1

        ended = terminated | truncated
        dones = np.repeat(ended, self.n_agents)
        if ended.any():
            last = returned["final_obs"] if self._same_step else observations.copy()
            if not self._same_step:
                observations, returned = reset_some(self.batch, ended)
            reset_infos, timed_out = self._infos(returned, self._keys), truncated & ~terminated
            for slot in np.flatnonzero(dones).tolist():
                env, agent = divmod(slot, self.n_agents)
                self.reset_infos[slot] = reset_infos[slot]
                infos[slot] |= {
                    "terminal_observation": last[env][agent] if self._team else last[env],
                    "TimeLimit.truncated": timed_out.item(env),
                    "episode": {"r": self._returns.item(slot), "l": self._lengths.item(slot)},
                }
            self._returns[dones] = self._lengths[dones] = 0
        return self._by_slot(observations), rewards.astype(np.float32), dones, infos

    def _by_slot(self, observations: Any) -> Any:
        return observations.reshape(self.num_envs, -1) if self._team else observations

    def _infos(self, info: Info, keys: Sequence[str]) -> list[Info]:
        return info_by_env(info, keys, len(self._returns) // self.n_agents, self.n_agents)

    def close(self) -> None:
        self.batch.close()

    def get_images(self) -> Any:
        return [frame for frame in self.batch.render() or () for _ in range(self.n_agents)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """Each env's own value, as of ``"load_scale"``; any other attribute is the batch's."""
        values = self._values_by_env(attr_name)
        if values is None:
            values = [getattr(self.batch.unwrapped, attr_name)] * self.batch.num_envs
        return [values[slot // self.n_agents] for slot in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        core: Any = self.batch.unwrapped
        is_native = isinstance(core, BatchEnv)  # which names its tunables in its refusal
        values = core.get_attr(attr_name).tolist() if is_native else self._values_by_env(attr_name)
        if values is None:
            raise AttributeError(f"the envs of {type(core).__name__} have no {attr_name} to set")
        for env in {slot // self.n_agents for slot in self._get_indices(indices)}:
            values[env] = value
            if self._members:  # a bad value is refused here, as it would end an async worker
                self._members[env].set_wrapper_attr(attr_name, value)
        core.set_attr(attr_name, values)

    def _values_by_env(self, name: str) -> Any:
        """A list, or None if the envs have no such attribute."""
        core: Any = self.batch.unwrapped
        if isinstance(core, BatchEnv):
            return core.get_attr(name).tolist() if name in core.interface.model.tunables else None
        if self._members and all(core.call("has_wrapper_attr", name)):
            return list(core.call("get_wrapper_attr", name))
        return None

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        raise NotImplementedError(
            f"the envs of a batch move together, so {method_name} cannot be called on each: "
            "use its .batch"
        )

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _count_agents(batch: AnyBatch, members: list[Any]) -> int:
    """0 if an env is one agent, as a team is too once its observation has been flattened."""
    layers = [*wrappers_of(batch), batch.unwrapped, *(wrappers_of(members[0]) if members else ())]
    source = next((layer for layer in layers if isinstance(layer, BatchEnv | StackedAgents)), None)
    if source is None or len(source.interface.action_shape) != 2:
        return 0
    if len(batch.single_observation_space.shape or ()) == 1:
        return 0
    n_agents = source.interface.action_shape[0]

    def has_rows(layer: Any) -> bool:
        prefix = "single_" if hasattr(layer, "num_envs") else ""
        own = [getattr(layer, f"{prefix}{kind}_space") for kind in ("observation", "action")]
        return all(isinstance(s, spaces.Box) and s.shape[:-1] == (n_agents,) for s in own)

    if not has_rows(batch):
        cause = next(w for w in reversed(layers[: layers.index(source)]) if not has_rows(w))
        raise TypeError(
            f"{type(cause).__name__} leaves the observation or the action without a row for each "
            "agent: wrap the VecEnv that to_sb3 returns instead"
        )
    return n_agents


def _of_any_agent(stacked: Any) -> spaces.Box:
    return spaces.Box(stacked.low.min(axis=0), stacked.high.max(axis=0), dtype=stacked.dtype)
