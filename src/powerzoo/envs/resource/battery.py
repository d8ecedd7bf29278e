"""A stationary battery."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from powerzoo._stage import Stage
from powerzoo._storage import CELL_FIELDS, Batteries
from powerzoo._validate import flag, number, positive
from powerzoo.envs.engine.attributes import Fixed
from powerzoo.envs.engine.model import Field
from powerzoo.envs.resource.compiled import MAX_RATING, TIME_FIELDS
from powerzoo.envs.resource.storage import CELL_STATUS, StorageResource, check_efficiency

if TYPE_CHECKING:
    from powerzoo.envs.grid import GridEnv


class BatteryEnv(StorageResource):
    """Stores energy, with a loss each way.

    Action: the share of ``power_mw`` in [-1, 1], where positive discharges; with
        ``enable_q_control`` also the share of ``s_rated_mva`` to inject as reactive power, which
        gets what the active power leaves. As a dict: ``p_mw`` and ``q_mvar``.
    Observation: ``soc``, then as shares of the rating ``p_mw_norm`` and the most that the next
        step can give and take, then the time of day, and ``q_mvar_norm`` if it is controlled.
    Cost: ``cost_clipped_power``, the MW asked for that a full or empty battery could not exchange.
    Start: at ``initial_soc``, or anywhere in its range with the reset option ``randomize_soc``.

    The efficiency is 0.95 each way. Give ``eta_charge`` and ``eta_discharge``, or the round trip
    as ``eta_roundtrip`` or ``efficiency``.

    >>> battery = BatteryEnv(capacity_mwh=4, power_mw=2, delta_t_minutes=30)
    >>> _ = battery.reset()
    >>> _ = battery.step({"p_mw": -1.0})
    >>> battery.soc
    0.61875
    """

    resource_type = "battery"
    RECORD = CELL_FIELDS
    STATUS = CELL_STATUS

    power_mw = Fixed[float]()
    enable_q_control = Fixed[bool]()

    def __init__(
        self,
        capacity_mwh: float = 50.0,
        power_mw: float = 20.0,
        eta_charge: float | None = None,
        eta_discharge: float | None = None,
        eta_roundtrip: float | None = None,
        efficiency: float | None = None,
        soc_min: float = 0.1,
        soc_max: float = 0.9,
        initial_soc: float = 0.5,
        cycle_cost_per_mwh: float = 0.0,
        enable_q_control: bool = False,
        s_rated_mva: float | None = None,
        parent: GridEnv | None = None,
        bus_id: int = -1,
        delta_t_minutes: float | None = None,
        normalize_actions: bool = True,
    ) -> None:
        self.capacity_mwh = positive(capacity_mwh, "capacity_mwh", MAX_RATING)
        self.power_mw = positive(power_mw, "power_mw", MAX_RATING)
        self.charge_mw = self.discharge_mw = self.power_mw
        self.s_rated_mva = self._checked_inverter(s_rated_mva, self.power_mw)
        self._set_soc_range(soc_min, soc_max, initial_soc, "initial_soc")
        self.cycle_cost_per_mwh = number(cycle_cost_per_mwh, "cycle_cost_per_mwh", 0)
        self.enable_q_control = flag(enable_q_control, "enable_q_control")
        one_way = _one_way_efficiency(eta_roundtrip, efficiency, eta_charge, eta_discharge)
        self.eta_charge = one_way if eta_charge is None else eta_charge
        self.eta_discharge = one_way if eta_discharge is None else eta_discharge
        super().__init__(parent, bus_id, delta_t_minutes, normalize_actions)

    @classmethod
    def _kernel(cls, devices: Sequence[Any], columns: list[int], step_hours: float) -> Stage:
        return Batteries([device.cell_ratings() for device in devices], columns, step_hours)

    def _action_fields(self) -> list[Field]:
        fields = [Field("p_mw", "p_request_mw", self.power_mw, low=-1, high=1)]
        if self.enable_q_control:
            fields.append(Field("q_mvar", "q_request_mvar", self.s_rated_mva, low=-1, high=1))
        return fields

    def _observation_fields(self) -> list[Field]:
        per_mw = 1 / self.power_mw
        fields = [
            Field("soc", "soc", low=0, high=1),
            Field("p_mw_norm", "p_mw", per_mw, low=-1, high=1),
            Field("p_discharge_max_norm", "p_discharge_max_mw", per_mw, low=0, high=1),
            Field("p_charge_max_norm", "p_charge_max_mw", per_mw, low=0, high=1),
            *TIME_FIELDS,
        ]
        if self.enable_q_control:
            fields.append(Field("q_mvar_norm", "q_mvar", 1 / self.s_rated_mva, low=-1, high=1))
        return fields


def _one_way_efficiency(
    eta_roundtrip: float | None, efficiency: float | None, *each_way: float | None
) -> float:
    round_trips = {"eta_roundtrip": eta_roundtrip, "efficiency": efficiency}
    given = {name: value for name, value in round_trips.items() if value is not None}
    if not given:
        return 0.95
    if len(given) > 1 or any(eta is not None for eta in each_way):
        raise ValueError(
            "give the efficiency once: eta_roundtrip, efficiency, or eta_charge and eta_discharge"
        )
    name, round_trip = given.popitem()
    return math.sqrt(check_efficiency(round_trip, name))
