"""A native batch as a Stable-Baselines3 ``VecEnv``. Importing this module imports torch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.vec_env import VecEnv

from powerzoo._types import Info
from powerzoo._validate import choices
from powerzoo.envs.vector import BatchEnv

_USUAL_KEYS = ("cost", "is_safe")


class SB3Batch(VecEnv):  # type: ignore[misc]
    """What ``to_sb3`` returns.

    Attributes:
        batch: the Gymnasium ``VectorEnv``.
        batch_info: the last step's whole info, as arrays with a row for each env of the batch.
    """

    def __init__(self, batch: VectorEnv[Any, Any, Any], info_keys: Sequence[str] | str | None):
        self.batch, self._info_keys = batch, info_keys
        core = batch.unwrapped
        self._is_team = isinstance(core, BatchEnv) and len(core.interface.action_shape) == 2
        own = [batch.single_observation_space, batch.single_action_space]
        self.n_agents = own[1].shape[0] if self._is_team else 1  # type: ignore[index]
        self._same_step = batch.metadata.get("autoreset_mode") is AutoresetMode.SAME_STEP
        self.batch_info: Info = {}
        n_slots = batch.num_envs * self.n_agents
        self._returns, self._lengths = np.zeros(n_slots), np.zeros(n_slots, int)
        super().__init__(n_slots, *(map(_of_any_agent, own) if self._is_team else own))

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
        observations, self.batch_info = self.batch.reset(
            seed=self._seeds[0], options=merged or None
        )
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        self.reset_infos = self._infos(self.batch_info)
        return self._by_slot(observations)

    def step_async(self, actions: Any) -> None:
        shape = self.batch.num_envs, self.n_agents, -1
        self._actions = np.reshape(actions, shape) if self._is_team else actions

    def step_wait(self) -> tuple[Any, Any, Any, list[Info]]:
        observations, rewards, terminated, truncated, info = self.batch.step(self._actions)
        ended, last = terminated | truncated, observations
        if self._same_step and ended.any():
            last, info = info["final_obs"], _with_endings(info, ended)
        elif ended.any():
            last = observations.copy()
            observations, _ = self.batch.reset(options={"reset_mask": ended})
        self.batch_info, infos = info, self._infos(info)
        rewards = np.array(info["agent_rewards"] if self._is_team else rewards, float).ravel()
        self._returns += rewards
        self._lengths += 1

        dones = np.repeat(ended, self.n_agents)
        for slot in np.flatnonzero(dones).tolist():
            env, agent = divmod(slot, self.n_agents)
            infos[slot] |= {
                "terminal_observation": last[env][agent] if self._is_team else last[env],
                "TimeLimit.truncated": bool(truncated[env] and not terminated[env]),
                "episode": {"r": self._returns.item(slot), "l": self._lengths.item(slot)},
            }
        self._returns[dones] = self._lengths[dones] = 0
        return self._by_slot(observations), rewards.astype(np.float32), dones, infos

    def _by_slot(self, observations: Any) -> Any:
        return observations.reshape(self.num_envs, -1) if self._is_team else observations

    def _infos(self, info: Info) -> list[Info]:
        known = [key for key in info if not key.startswith(("_", "final_"))]
        keys: Sequence[str] = [key for key in _USUAL_KEYS if key in info]
        if self._info_keys is not None:
            keys = choices(None if self._info_keys == "all" else self._info_keys, "info key", known)
        infos: list[Info] = [{} for _ in range(self.num_envs)]
        for key in keys:
            values = np.repeat(info[key], self.n_agents, axis=0)
            for own, value in zip(
                infos, values.tolist() if values.ndim == 1 else values, strict=True
            ):
                own[key] = value
        return infos

    def close(self) -> None:
        self.batch.close()

    def get_images(self) -> Any:
        return [frame for frame in self.batch.render() or () for _ in range(self.n_agents)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """A tunable such as ``"load_scale"`` by env; any other attribute is the whole batch's."""
        core, slots = self.batch.unwrapped, self._get_indices(indices)
        if isinstance(core, BatchEnv) and attr_name in core.interface.model.tunables:
            values = core.get_attr(attr_name).tolist()
            return [values[slot // self.n_agents] for slot in slots]
        return [getattr(core, attr_name) for _ in slots]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        core = self.batch.unwrapped
        if not isinstance(core, BatchEnv):
            raise AttributeError(f"{type(core).__name__} has no attributes that can be set by env")
        values = core.get_attr(attr_name).tolist()
        for slot in self._get_indices(indices):
            values[slot // self.n_agents] = value
        core.set_attr(attr_name, values)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        raise NotImplementedError(
            f"a native batch has no separate envs to call {method_name} on: use its .batch"
        )

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _of_any_agent(stacked: Any) -> spaces.Box:
    return spaces.Box(stacked.low.min(axis=0), stacked.high.max(axis=0))


def _with_endings(info: Info, ended: Any) -> Info:
    """The info of the step itself, where that of an ended env has been replaced by its reset's."""
    merged = {key: values for key, values in info.items() if "final_" not in key}
    for key, final in info["final_info"].items():
        merged[key] = np.where(ended, final.T, merged.get(key, final).T).T
    return merged
