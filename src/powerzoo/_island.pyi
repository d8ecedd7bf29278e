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

class CutBack(Bus):
    def __init__(
        self,
        *,
        injections: Sequence[int],
        load_ratio: int,
        load_mw: float,
        ratings: Sequence[Sequence[float]],
        cells: Sequence[int],
        step_hours: float,
    ) -> None: ...

class Draws(Stage):
    def __init__(
        self,
        *,
        load_mw: float,
        load_ratio: int,
        relief: Sequence[int],
        consumers: Sequence[int],
        out: int,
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
