from typing import Any

from ns_gym._copying import Shared
from ns_gym._random import Streams

class Snapshot(Shared):
    def __init__(self, owner: object, kept: tuple[str, ...]) -> None: ...

def call_update(function: object, param: Any, t: float) -> tuple[Any, int, float]: ...
def rewind(owner: object, streams: Streams) -> None: ...
