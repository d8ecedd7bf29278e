"""An electric vehicle that can also feed the grid."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from powerzoo._stage import Stage
from powerzoo._validate import number, positive, section
from powerzoo._vehicle import VEHICLE_FIELDS, Vehicles
from powerzoo.envs.engine.attributes import Fixed, Reading
from powerzoo.envs.engine.model import Field
from powerzoo.envs.resource.compiled import MAX_RATING, TIME_FIELDS
from powerzoo.envs.resource.storage import CELL_STATUS, StorageResource

if TYPE_CHECKING:
    from powerzoo.envs.grid import GridEnv

MAX_TRIPS_A_DAY = 96
USUAL_DELAY_HOURS, USUAL_ENERGY_SPREAD = 2.0, 0.25


class Trip(NamedTuple):
    departure_hour: float
    duration_hours: float
    energy_mwh: float


class VehicleEnv(StorageResource):
    """A battery that is unplugged during its daily trips.

    Action: from -1, which charges at ``p_charge_max_kW``, to 1, which discharges at
        ``p_discharge_max_kW``; each direction is a share of its own rating. As a dict: ``p_mw``.
    Observation: ``soc``, ``p_mw_norm``, ``is_home``, ``departure_ready``, the hours over 24 to the
        next planned departure and to the arrival, the time of day, ``soc_departure_min``.
    Costs: ``cost_unmet_energy``, the MWh that the battery lacked on leaving, to reach
        ``soc_departure_min`` or to finish the trip; ``cost_clipped_power`` as for a battery.

    A departure or an arrival takes effect for the whole step in which it falls.

    Args:
        commute_schedule: the daily trips, each ``{"departure": 8, "arrival": 18,
            "energy_kWh": 15}``, which is also the default. One may run past midnight.
        max_delay_hours, trip_energy_spread: each trip starts up to so much late, and uses up to
            this share more or less, as the seed has it. The default trip has 2 hours and 0.25; a
            schedule of your own is kept exactly unless you set them.

    >>> car = VehicleEnv(commute_schedule=[{"departure": 0, "arrival": 1, "energy_kWh": 6}])
    >>> _ = car.reset()
    >>> _ = car.step([-1.0])
    >>> car.is_home, round(car.soc, 6)
    (False, 0.7)
    """

    resource_type = "vehicle"
    ALIASES = {  # noqa: RUF012
        "capacity_kwh": "E_max_kWh",
        "charge_power_kw": "p_charge_max_kW",
        "discharge_power_kw": "p_discharge_max_kW",
        "initial_soc": "soc_init",
    }
    RECORD = VEHICLE_FIELDS
    STATUS = (*CELL_STATUS, "is_home", "departure_ready", "trip_energy_mwh", "cost_unmet_energy")
    FLAGS = ("is_home", "departure_ready")

    soc_departure_min = Fixed[float]()
    trips = Fixed[tuple[Trip, ...]]()
    max_delay_hours = Fixed[float]()
    trip_energy_spread = Fixed[float]()
    is_home = Reading(bool)

    def __init__(
        self,
        E_max_kWh: float = 60.0,
        soc_init: float = 0.8,
        soc_min: float = 0.1,
        soc_max: float = 0.95,
        soc_departure_min: float = 0.8,
        p_charge_max_kW: float = 7.0,
        p_discharge_max_kW: float = 7.0,
        eta_charge: float = 0.95,
        eta_discharge: float = 0.95,
        commute_schedule: Sequence[Mapping[str, float]] | None = None,
        parent: GridEnv | None = None,
        bus_id: int = -1,
        delta_t_minutes: float | None = None,
        normalize_actions: bool = True,
        *,
        max_delay_hours: float | None = None,
        trip_energy_spread: float | None = None,
    ) -> None:
        self.capacity_mwh = positive(E_max_kWh, "E_max_kWh", MAX_RATING) / 1000
        self.charge_mw = positive(p_charge_max_kW, "p_charge_max_kW", MAX_RATING) / 1000
        self.discharge_mw = number(p_discharge_max_kW, "p_discharge_max_kW", 0, MAX_RATING) / 1000
        self.s_rated_mva = max(self.charge_mw, self.discharge_mw)
        self.cycle_cost_per_mwh = 0.0
        self._set_soc_range(soc_min, soc_max, soc_init, "soc_init")
        self.soc_departure_min = number(soc_departure_min, "soc_departure_min", 0, self.soc_max)
        self.eta_charge, self.eta_discharge = eta_charge, eta_discharge
        varies = commute_schedule is None
        self.trips = (Trip(8, 10, 0.015),) if varies else _checked_trips(commute_schedule)
        if max_delay_hours is None:
            max_delay_hours = varies * USUAL_DELAY_HOURS
        if trip_energy_spread is None:
            trip_energy_spread = varies * USUAL_ENERGY_SPREAD
        self.max_delay_hours = number(max_delay_hours, "max_delay_hours", 0, 12)
        self.trip_energy_spread = number(trip_energy_spread, "trip_energy_spread", 0, 1)
        super().__init__(parent, bus_id, delta_t_minutes, normalize_actions)

    @property
    def E_max_kWh(self) -> float:
        return 1000 * self.capacity_mwh

    @classmethod
    def _kernel(cls, devices: Sequence[Any], columns: list[int], step_hours: float) -> Stage:
        ratings, trips = [], list[Trip]()
        for car in devices:
            habits = car.soc_departure_min, car.max_delay_hours, car.trip_energy_spread
            stream = zlib.crc32(ascii(car.resource_id).encode())
            ratings.append([*car.cell_ratings(), *habits, len(trips), len(car.trips), stream])
            trips += car.trips
        return Vehicles(ratings, columns, step_hours, trips)

    def _initial_record(self) -> dict[str, float]:
        return super()._initial_record() | {"is_home": 1}

    def _action_fields(self) -> list[Field]:
        return [Field("p_mw", "share_request", low=-1, high=1)]

    def _commands(self) -> list[Field]:
        if self.normalize_actions:
            return self._action_fields()
        return [Field("p_mw", "p_request_mw", low=-self.charge_mw, high=self.discharge_mw)]

    def _requests(self, action: Any, name: str) -> list[tuple[str, float]]:
        [(source, value)] = super()._requests(action, name)
        return [("p_request_mw" if isinstance(action, Mapping) else source, value)]

    def _observation_fields(self) -> list[Field]:
        return [
            Field("soc", "soc", low=0, high=1),
            Field("p_mw_norm", "p_mw", 1 / self.s_rated_mva, low=-1, high=1),
            Field("is_home", "is_home", low=0, high=1),
            Field("departure_ready", "departure_ready", low=0, high=1),
            Field("time_to_departure_norm", "time_to_departure_h", 1 / 24, low=0, high=1),
            Field("time_to_arrival_norm", "time_to_arrival_h", 1 / 24, low=0, high=1),
            *TIME_FIELDS,
            Field("soc_departure_min", "zero", offset=self.soc_departure_min, low=0, high=1),
        ]


def _checked_trips(schedule: Any) -> tuple[Trip, ...]:
    if not isinstance(schedule, list | tuple) or not 0 < len(schedule) <= MAX_TRIPS_A_DAY:
        raise ValueError(f"commute_schedule must be a list of 1 to {MAX_TRIPS_A_DAY} trips")
    trips, keys = [], ("departure", "arrival", "energy_kWh")
    for position, entry in enumerate(schedule):
        name = f"commute_schedule[{position}]"
        given = section(entry, name, keys)
        if missing := [key for key in keys if key not in given]:
            raise ValueError(f"{name} needs {' and '.join(missing)}")
        departure, arrival = (number(given[key], f"{key} of {name}", 0, 24) for key in keys[:2])
        if not (duration := (arrival - departure) % 24):
            raise ValueError(f"{name} arrives when it departs")
        energy_kwh = number(given["energy_kWh"], f"energy_kWh of {name}", 0, MAX_RATING)
        trips.append(Trip(departure % 24, duration, energy_kwh / 1000))
    trips.sort()
    tomorrow = trips[0]._replace(departure_hour=trips[0].departure_hour + 24)
    for earlier, later in pairwise([*trips, tomorrow]):
        if earlier.departure_hour + earlier.duration_hours > later.departure_hour + 1e-9:
            hours = f"{earlier.departure_hour:g} and {later.departure_hour % 24:g}"
            raise ValueError(f"the trips of commute_schedule that depart at {hours} overlap")
    return tuple(trips)
