from typing import Any, TypeVar

import gymnasium as gym

from ns_gym._random import Streams

_T = TypeVar("_T")

STREAMS: str
ENV_CONSTANTS: frozenset[str]

class Shared: ...
class Constant(Shared, tuple[_T, ...]): ...

def clone(value: _T, streams: Streams, memo: dict[Any, Any]) -> _T: ...
def clone_env(env: _T, streams: Streams, memo: dict[Any, Any], shared: frozenset[str]) -> _T: ...
def layers(env: gym.Env[Any, Any]) -> list[gym.Env[Any, Any]]: ...
