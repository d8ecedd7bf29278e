"""Builds what a step returns, showing the agent only what its notification level allows."""

import numpy as np

from libc.float cimport FLT_MAX
from libc.math cimport fabs

from ns_gym.base.reward import Reward

cdef object new_float64 = np.float64.__new__


def notify(wrapper, state, reward, info, env_change, delta_change):
    """The observation, reward and info for a wrapper whose ``t`` has already advanced."""
    cdef dict given_flags = as_dict(env_change), given_deltas = as_dict(delta_change)
    cdef bint sized = wrapper.delta_change_notification
    cdef bint told = given_flags and wrapper.change_notification and wrapper.drifting
    cdef dict true_flags = {}, true_deltas = {}, flags = {}, deltas = {}, marks = {}
    cdef double size, total_size = 0
    cdef bint changed
    for name in as_dict(wrapper.tunable_params):
        changed, delta = given_flags.get(name), float(given_deltas.get(name) or 0.0)
        true_flags[name], true_deltas[name] = <int> changed, delta
        changed, delta = changed and told, delta if told and sized else 0.0
        flags[name], marks[name], deltas[name] = <int> changed, changed, delta
        size = fabs(delta)
        if size > FLT_MAX:  # the space is float32
            deltas[name] = FLT_MAX if delta > 0 else -FLT_MAX
        total_size += size
    t = wrapper.t
    observation = {"state": state, "env_change": flags, "delta_change": deltas, "relative_time": t}

    cdef dict full_info = as_dict(info).copy()
    full_info["Ground Truth Env Change"] = true_flags
    full_info["Ground Truth Delta Change"] = true_deltas
    if wrapper.scalar_reward:
        return observation, float(reward), full_info

    # The frozen dataclass's own constructor takes several times as long.
    paid = new_float64(Reward, float(reward))
    cdef dict fields = paid.__dict__
    fields["reward"] = reward
    fields["env_change"] = marks
    fields["delta_change"] = total_size if sized else None
    fields["relative_time"] = t
    return observation, paid, full_info


cdef inline dict as_dict(mapping):
    return mapping if type(mapping) is dict else dict(mapping or ())
