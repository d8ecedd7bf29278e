"""What batteries and vehicles share: a cell whose capacity and efficiency can drift."""

from functools import partial
from typing import Any

from powerzoo._storage import RATING_FIELDS
from powerzoo._validate import number
from powerzoo.envs.engine.attributes import Fixed, Tunable, write
from powerzoo.envs.resource.compiled import CompiledResource

check_efficiency = partial(number, low=1e-9, high=1)

CELL_STATUS = (
    "soc",
    "p_discharge_max_mw",
    "p_charge_max_mw",
    "stored_gain_mwh",
    "operating_cost",
    "cost_clipped_power",
)


class StorageResource(CompiledResource):
    """A subclass sets the attributes below, which the kernels' ``RATING_FIELDS`` name."""

    capacity_mwh = Fixed[float]()
    charge_mw = Fixed[float]()
    discharge_mw = Fixed[float]()
    s_rated_mva = Fixed[float]()
    soc_min = Fixed[float]()
    soc_max = Fixed[float]()
    initial_soc = Fixed[float]()
    cycle_cost_per_mwh = Fixed[float]()
    capacity_scale = Tunable(partial(number, low=1e-9, high=10**6), float)
    eta_charge = Tunable(check_efficiency, float)
    eta_discharge = Tunable(check_efficiency, float)
    _is_stepping = False

    @property
    def soc(self) -> float:
        """The stored energy as a share of the capacity."""
        return self._read("soc")

    @soc.setter
    def soc(self, value: float) -> None:
        soc = number(value, "soc", self.soc_min, self.soc_max)
        if self._is_stepping:  # a subclass's own physics, such as a leak, counts in the settlement
            gain_mwh = (soc - self.soc) * self.capacity_mwh * self.capacity_scale
            self._write("stored_gain_mwh", self._read("stored_gain_mwh") + gain_mwh)
            self._write("charged_mwh", self._read("charged_mwh") + max(gain_mwh, 0.0))
        write(self, "soc", soc)

    def _step_on_grid(self, action: Any) -> None:
        for name in ("charged_mwh", "discharged_mwh"):  # the step may not call the kernel
            self._write(name, 0.0)
        self._is_stepping = True
        try:
            self.step(action)
        finally:
            self._is_stepping = False

    def _set_soc_range(self, soc_min: float, soc_max: float, initial: float, name: str) -> None:
        self.soc_min = number(soc_min, "soc_min", 0, 1)
        self.soc_max = number(soc_max, "soc_max", self.soc_min, 1)
        self.initial_soc = number(initial, name, self.soc_min, self.soc_max)
        self.capacity_scale = 1.0

    def cell_ratings(self) -> list[float]:
        return [getattr(self, name) for name in RATING_FIELDS]

    def _initial_record(self) -> dict[str, float]:
        return {"soc": self.initial_soc}

    def _largest_mva(self) -> float:
        return self.s_rated_mva
