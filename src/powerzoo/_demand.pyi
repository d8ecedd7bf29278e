from numpy.typing import ArrayLike

from powerzoo._stage import Stage

class BusDemand(Stage):
    def __init__(
        self,
        peak_mw: ArrayLike,
        peak_mvar: ArrayLike,
        *,
        shape_of_bus: ArrayLike,
        device_bus: ArrayLike,
        device_p_mw: ArrayLike,
        device_q_mvar: ArrayLike,
        p_mw: int,
        q_mvar: int,
    ) -> None: ...
