"""Deep copies that are cheap enough to plan with: they copy state and share the model."""

import copy
from typing import Any, TypeVar

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box

T = TypeVar("T")

_IMMUTABLE = {int, float, bool, str, type(None), EnvSpec}


class Shared:
    """Part of the model: it never changes, so a deep copy is the object itself."""

    def __deepcopy__(self: T, memo: dict[int, Any]) -> T:
        return self


class CheapCopy:
    """``copy.deepcopy`` with the same outcome as usual, less its slow general machinery."""

    def __deepcopy__(self: T, memo: dict[int, Any]) -> T:
        twin = memo[id(self)] = object.__new__(type(self))
        attributes = twin.__dict__
        attributes.update(self.__dict__)
        for name, value in self.__dict__.items():
            if type(value) not in _IMMUTABLE:
                attributes[name] = _copy(value, memo)
        return twin


def _copy(value: Any, memo: dict[int, Any]) -> Any:
    if id(value) in memo:
        return memo[id(value)]
    twin: Any
    if isinstance(value, CheapCopy):
        return value.__deepcopy__(memo)
    if type(value) is Box:
        # Its bounds are constants; its sampler is state.
        twin = object.__new__(Box)
        twin.__dict__.update(value.__dict__)
        if value._np_random is not None:
            twin._np_random = _copy(value._np_random, memo)
    elif type(value) is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
        twin = np.random.Generator(np.random.PCG64(value.bit_generator.seed_seq))
        twin.bit_generator.state = value.bit_generator.state
    else:
        return copy.deepcopy(value, memo)
    memo[id(value)] = twin
    return twin
