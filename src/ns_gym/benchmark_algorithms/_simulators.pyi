from collections.abc import Callable
from typing import Any

from ns_gym._random import Streams
from ns_gym._tabular import Table

class Simulator:
    @property
    def n_actions(self) -> int: ...

class TableSimulator(Simulator):
    def __init__(
        self, table: Table, state: Any, actions: range, horizon: float, key: int
    ) -> None: ...

class EnvSimulator(Simulator):
    def __init__(
        self, env: Any, actions: range, streams: Streams, unwrap: Callable[[Any], Any]
    ) -> None: ...

def hashable(observation: Any) -> Any: ...
