from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from ns_gym._copying import Constant, Shared

_Cells: TypeAlias = Constant[tuple[int, tuple[tuple[int, float, bool], ...]]]
_Row: TypeAlias = dict[int, list[tuple[float, int, float, bool]]]

class SlipTable(Shared, Mapping[int, _Row]):
    cells: _Cells
    zones: list[list[float]]
    def __init__(self, cells: _Cells, *zones: Sequence[float]) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[int]: ...
    def __getitem__(self, state: int) -> _Row: ...
