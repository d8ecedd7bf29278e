from typing import Any

from ns_gym._random import Streams
from ns_gym._tabular import Table

class Simulator: ...

class TableSimulator(Simulator):
    def __init__(
        self, actions: range, horizon: float, streams: Streams, table: Table, state: Any
    ) -> None: ...

class EnvSimulator(Simulator):
    def __init__(self, actions: range, horizon: float, streams: Streams, env: Any) -> None: ...

class DeterministicSimulator(EnvSimulator): ...
