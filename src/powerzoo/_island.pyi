from collections.abc import Sequence

from powerzoo._stage import Stage

IMBALANCE_FIELDS: tuple[str, ...]

class Bus(Stage): ...

class StorageRoom(Bus):
    def __init__(
        self,
        *,
        injections: Sequence[int],
        load_ratio: int,
        load_mw: float,
        requests: Sequence[int],
        most_charge: Sequence[int],
        most_discharge: Sequence[int],
    ) -> None: ...

class LoadRoom(Bus):
    def __init__(
        self, *, requests: Sequence[int], injections: Sequence[int], load_ratio: int, load_mw: float
    ) -> None: ...

class Balance(Bus):
    def __init__(
        self,
        *,
        injections: Sequence[int],
        load_ratio: int,
        load_mw: float,
        step_hours: float,
        net_mw: int,
        out: int,
    ) -> None: ...
