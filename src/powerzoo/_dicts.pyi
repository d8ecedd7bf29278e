from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from powerzoo._stage import Stage
from powerzoo._types import Floats, Info

T = TypeVar("T")

class RowReader(Stage):
    def __init__(
        self,
        floats: dict[str, int],
        flags: dict[str, int],
        counts: dict[str, int],
        vectors: dict[str, list[int]],
    ) -> None: ...
    def read(self, table: Floats, env: int) -> Info: ...

class AgentDicts(Stage):
    def __init__(
        self,
        agents: Sequence[str],
        action_widths: Sequence[int],
        shared: RowReader,
        costs: RowReader,
        own: Sequence[RowReader],
    ) -> None: ...
    def stack_actions(self, actions: Any) -> Floats: ...
    def by_agent(self, rows: Iterable[T]) -> dict[str, T]: ...
    def infos(self, table: Floats, extras: Info) -> dict[str, Info]: ...
