"""Builds what a step returns, showing the agent only what its notification level allows."""

import numpy as np

from libc.math cimport fabs

from ns_gym.base.reward import Reward

cdef object new_float64 = np.float64.__new__


cdef dict zeros(names, zero):
    return {name: zero for name in names}


def notify(wrapper, state, reward, info, env_change, delta_change):
    """The observation, reward and info for a wrapper whose ``t`` has already advanced."""
    cdef dict names = wrapper.tunable_params
    cdef dict true_flags = zeros(names, 0), true_deltas = zeros(names, 0.0)
    if env_change:
        for name, flag in env_change.items():
            true_flags[name] = 1 if flag else 0
    if delta_change:
        for name, delta in delta_change.items():
            true_deltas[name] = 0.0 if delta is None else float(delta)

    cdef bint tell_sizes = wrapper.delta_change_notification
    cdef bint tell = wrapper.change_notification and wrapper.drifting
    cdef dict flags = true_flags.copy() if tell else zeros(names, 0)
    cdef dict deltas = true_deltas.copy() if tell and tell_sizes else zeros(names, 0.0)
    t = wrapper.t
    observation = {"state": state, "env_change": flags, "delta_change": deltas, "relative_time": t}

    cdef dict full_info = dict(info)
    full_info["Ground Truth Env Change"] = true_flags
    full_info["Ground Truth Delta Change"] = true_deltas
    if wrapper.scalar_reward:
        return observation, float(reward), full_info

    cdef double size, total_size = 0
    for size in deltas.values():
        total_size += fabs(size)
    # The frozen dataclass's own constructor takes several times as long.
    paid = new_float64(Reward, float(reward))
    cdef dict fields = paid.__dict__
    fields["reward"] = reward
    fields["env_change"] = {name: bool(flag) for name, flag in flags.items()}
    fields["delta_change"] = total_size if tell_sizes else None
    fields["relative_time"] = t
    return observation, paid, full_info
