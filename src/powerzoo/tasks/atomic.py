"""Presets of one grid or one device alone, for trying a part out. They are not benchmarks."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from powerzoo.case import Case
from powerzoo.envs.config import RESOURCE_TYPES, keywords
from powerzoo.tasks.base import SingleAgentTask
from powerzoo.tasks.constraints import ConstraintSpec
from powerzoo.tasks.dispatch import OPFTask
from powerzoo.tasks.feeders import WEAK_FEEDER, Sites, flexible_load, place
from powerzoo.tasks.transmission import TransmissionTask

# A source, a line rated 3 MVA, and a load of 1 MW and 0.3 MVAr, in MATPOWER's columns.
TWO_BUS = Case(
    "TwoBus",
    base_mva=10.0,
    bus=np.array(
        [
            [1, 3, 0, 0, 0, 0, 1, 1, 0, 12.66, 1, 1.05, 0.95],
            [2, 1, 1, 0.3, 0, 0, 1, 1, 0, 12.66, 1, 1.05, 0.95],
        ]
    ),
    gen=np.array([[1, 0, 0, 10, -10, 1, 10, 1, 10, -10]], float),
    branch=np.array([[1, 2, 0.1, 0.1, 0, 3, 0, 0, 0, 0, 1]]),
)
_SITE = Sites("devices", TWO_BUS.name, 1, (2,))


class _Preset(SingleAgentTask):
    default_baseline = "idle"


class AtomicTransmissionTask(TransmissionTask, _Preset):
    """The grid, reward and cost of ``marl_opf``, with one agent that gives every unit's score."""

    name = "atomic_transmission_grid"
    description = "A transmission grid alone: one agent shares the load among five generators"
    load_ratios = OPFTask.load_ratios
    overload_budgets_mw = OPFTask.overload_budgets_mw
    reward_scale = OPFTask.reward_scale


class _FeederPreset(_Preset):
    def constraint_spec(self) -> ConstraintSpec:
        return self.feeder_constraints(self.by_tightness(0.2, 0.05, 0.01), **self.device_limits())

    def device_limits(self) -> dict[str, float]:
        """The thresholds of a device's own costs."""
        return {}


class AtomicDistributionTask(_FeederPreset):
    """The feeder of ``battery_arbitrage`` with nothing on it, so the action is an empty array.

    Reward: minus the EUR of the line losses at the day-ahead price.
    """

    name = "atomic_distribution_grid"
    description = "A feeder alone: it has nothing to control, and reports its losses and voltages"

    def get_scenario_config(self) -> dict[str, Any]:
        return self.scenario(WEAK_FEEDER, reward={"type": "network_cost"})


def _device_keywords(kind: str) -> tuple[str, ...]:
    """The step is the task's keyword, and the bus the preset's."""
    taken = keywords(RESOURCE_TYPES[kind])
    return tuple(name for name in taken if name not in ("bus_id", "delta_t_minutes"))


class _DevicePreset(_FeederPreset):
    """One device at the load of a feeder of two buses. The device's arguments are keywords.

    Reward: the day-ahead price times the device's energy, less its operating cost, in EUR. What
        it has stored or put off is settled at the end.
    """

    EXTRA_KEYWORDS: ClassVar[tuple[str, ...]]
    device: ClassVar[Mapping[str, Any]]

    def __init__(
        self, constraint_tightness: str = "standard", *, bus_id: int | None = None, **settings: Any
    ) -> None:
        given = {key: settings.pop(key) for key in self.EXTRA_KEYWORDS if key in settings}
        super().__init__(constraint_tightness, **settings)
        (bus_id,) = place(_SITE, 1, None if bus_id is None else [bus_id], self.case or TWO_BUS)
        self._given = given | {"bus_id": bus_id}

    @property
    def budget_days(self) -> float:
        """A day's budget serves a shorter episode too."""
        return max(self.n_steps * self.step_minutes / 1440, 1)

    def usual_device(self) -> Mapping[str, Any]:
        return self.device

    def get_scenario_config(self) -> dict[str, Any]:
        return self.scenario(
            {"type": "distribution", "case": TWO_BUS, "v_min": 0.95, "v_max": 1.05},
            resources=[{**self.usual_device(), **self._given}],
            reward={"type": "battery_arbitrage"},
        )


class AtomicBatteryTask(_DevicePreset):
    name = "atomic_battery"
    description = "A battery alone: it trades on day-ahead prices"
    EXTRA_KEYWORDS = _device_keywords("battery")
    device: ClassVar = {"type": "battery", "capacity_mwh": 2.0, "power_mw": 1.0}


class AtomicSolarTask(_DevicePreset):
    name = "atomic_solar"
    description = "A solar plant alone: it sells what its line can carry"
    EXTRA_KEYWORDS = _device_keywords("solar")
    device: ClassVar = {"type": "solar", "capacity_mw": 6.0}


class AtomicWindTask(_DevicePreset):
    name = "atomic_wind"
    description = "A wind farm alone: it sells what its line can carry"
    EXTRA_KEYWORDS = _device_keywords("wind")
    device: ClassVar = {"type": "wind", "capacity_mw": 4.0}


class AtomicVehicleTask(_DevicePreset):
    name = "atomic_vehicle"
    description = "An electric vehicle alone: it trades, and must be charged for its daily trip"
    EXTRA_KEYWORDS = _device_keywords("vehicle")
    device: ClassVar = {"type": "vehicle", "soc_init": 0.6}

    def device_limits(self) -> dict[str, float]:
        return {"unmet_energy": self.budget_days * self.by_tightness(0.004, 0.001, 0.0)}


class AtomicFlexLoadTask(_DevicePreset):
    name = "atomic_flexload"
    description = "A flexible load alone: it drops or puts off demand when power is dear"
    EXTRA_KEYWORDS = _device_keywords("flexload")

    def usual_device(self) -> Mapping[str, Any]:
        return flexible_load(0.1, self.step_minutes)


class AtomicDataCenterTask(_DevicePreset):
    name = "atomic_datacenter"
    description = "A data center alone: it moves its jobs and cooling to cheap hours"
    EXTRA_KEYWORDS = _device_keywords("datacenter")
    device: ClassVar = {"type": "datacenter", "ua_cooling": 110.0}

    def device_limits(self) -> dict[str, float]:
        missed_jobs = self.by_tightness(12, 8, 6)
        return {"sla": self.budget_days * missed_jobs, "overtemp": self.budget_days * 0.5}
