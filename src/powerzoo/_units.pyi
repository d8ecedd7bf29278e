from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from powerzoo._stage import Stage

UNIT: np.dtype[np.void]
SEGMENT: np.dtype[np.void]
ACCOUNT_FIELDS: tuple[str, ...]
UNIT_ARRAYS: tuple[str, ...]

class UnitStage(Stage): ...

class Commit(UnitStage):
    def __init__(
        self, units: NDArray[np.void], account: int, step_hours: float, *, scored: bool
    ) -> None: ...

class Share(UnitStage):
    def __init__(
        self,
        units: NDArray[np.void],
        account: int,
        step_hours: float,
        *,
        n_bus: int,
        load_mw: int,
        served_mw: int | None,
        p_mw: int,
        q_mvar: int,
        shunt_mw: float,
        device_bus: Sequence[int],
        device_p_mw: Sequence[int],
    ) -> None: ...

class Settle(UnitStage):
    def __init__(
        self,
        units: NDArray[np.void],
        account: int,
        step_hours: float,
        *,
        segments: NDArray[np.void],
        n_bus: int,
        load_mw: int,
        served_mw: int | None,
        p_loss_mw: int,
        shunt_mw: float,
        lost_load_price: float,
        reserve_factor: float,
        converged: int,
        cheapest: float,
        dearest: float,
    ) -> None: ...

class MarginalPrices(UnitStage):
    def __init__(
        self,
        units: NDArray[np.void],
        account: int,
        step_hours: float,
        *,
        segments: NDArray[np.void],
        cheapest: float,
        dearest: float,
        lmp: Sequence[int],
        stores: Sequence[int],
        out: int,
    ) -> None: ...
