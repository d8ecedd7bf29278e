from collections.abc import Sequence

from powerzoo._stage import Stage

VOLTAGE_SUMMARY_FIELDS: tuple[str, ...]

class Sum(Stage):
    def __init__(self, columns: Sequence[int], out: int, weight: float = 1.0) -> None: ...

class Tally(Stage):
    def __init__(self, columns: Sequence[int], out: int) -> None: ...

class VoltageSummary(Stage):
    def __init__(self, columns: Sequence[int], out: int) -> None: ...
