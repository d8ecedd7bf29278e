"""The features that agents can observe. Each names columns, and adds any stage that they need.

In a name, t is the step to come: ``price_forecast_t+1`` is the price of the one after it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from powerzoo._derived import VOLTAGE_SUMMARY_FIELDS, VoltageSummary
from powerzoo._types import Floats, Indices
from powerzoo._validate import MINUTES_PER_DAY
from powerzoo.case import Case
from powerzoo.case.columns import Branch
from powerzoo.envs import GridEnv
from powerzoo.envs.engine.model import Field
from powerzoo.envs.outlook import PROGRESS, day_prices
from powerzoo.tasks.lens import Feature, Lens, constant


def _voltage(name: str, source: str, position: int = 0) -> Field:
    return Field(name, source, 10, -10, position=position)


def _time_of_day(lens: Lens, agent: str) -> list[Field]:
    return [Field("time_of_day", "time_of_day", low=0, high=1)]


def _progress(lens: Lens, agent: str) -> list[Field]:
    return [PROGRESS]


def _hours(grid: GridEnv) -> Floats:
    """The time of day at which each step of the data begins."""
    minutes = np.arange(0, grid.data.n_minutes, grid.delta_t_minutes)
    hours: Floats = minutes % MINUTES_PER_DAY / 60
    return hours


def _hour(lens: Lens, agent: str) -> list[Field]:
    lens.ahead("hour", lambda: np.floor(_hours(lens.grid)), range(1), "one")
    return [Field("hour_norm", "hour", 1 / 24, low=0, high=1)]


def _price_signal(lens: Lens, agent: str) -> list[Field]:
    """How far the coming step's price lies above the day's mean."""
    prices = day_prices(lens.grid.data, lens.grid.delta_t_minutes)
    lens.ahead("price_signal", lambda: prices.above_mean, range(1), "price_scale")
    return [Field("price_signal", "price_signal", 1 / prices.usual_spread)]


def _price_forecast(lens: Lens, agent: str) -> list[Field]:
    prices = day_prices(lens.grid.data, lens.grid.delta_t_minutes)
    field = Field("price_forecast", "price_forecast", 1 / prices.usual_spread)
    return lens.forecast(field, lambda: prices.above_mean, "price_scale")


def _price_third(name: str, sign: int, lens: Lens, agent: str) -> list[Field]:
    """Whether the coming step is among the dearest, or cheapest, third of its day."""
    prices = day_prices(lens.grid.data, lens.grid.delta_t_minutes)
    lens.ahead(name, lambda: 1.0 * (prices.third == sign), range(1), "one")
    return [Field(name, name, low=0, high=1)]


def _total_load(lens: Lens, agent: str) -> list[Field]:
    return [Field("total_load_norm", "load_ratio", 1 / lens.grid.max_load_ratio)]


def coming_load(lens: Lens, agent: str) -> list[Field]:
    """The forecast for the step to come, as a load ratio."""
    lens.ahead("coming_load", lambda: lens.grid._loads.forecast[:, -1], range(1), "load_scale")
    return [Field("load_forecast_t+0", "coming_load")]


def _load_forecast(lens: Lens, agent: str) -> list[Field]:
    field = Field("load_forecast", "load_forecast", 1 / lens.grid.max_load_ratio)
    return lens.forecast(field, lambda: lens.grid._loads.forecast[:, -1], "load_scale")


def _home_forecast(lens: Lens, agent: str) -> list[Field]:
    """Whether the planned trips leave the vehicle plugged in; the real ones may start late."""
    trips = getattr(lens.grid.sub_resources.get(agent), "trips", ())

    def planned() -> Floats:
        step_ends = _hours(lens.grid) + lens.model.step_hours - 1e-9
        away = [(step_ends - trip.departure_hour) % 24 < trip.duration_hours for trip in trips]
        return 1.0 - sum(away, np.zeros(len(step_ends)))

    return lens.forecast(Field("home_forecast", f"home on {trips}", low=0, high=1), planned)


def _local_voltage(lens: Lens, agent: str) -> list[Field]:
    return [_voltage("local_bus_voltage", "vm_pu", lens.bus_row(agent))]


def _voltage_summary(lens: Lens, prefix: str, buses: Callable[[], Any]) -> None:
    model = lens.model
    if prefix + VOLTAGE_SUMMARY_FIELDS[0] not in model.spans:
        out = model.add_record(VOLTAGE_SUMMARY_FIELDS, prefix)
        model.add_stage(VoltageSummary(model["vm_pu"] + buses(), out))


def _feeder_of_buses(case: Case) -> Indices:
    from scipy.sparse import coo_array, csgraph

    closed = case.branch[case.branch[:, Branch.status] != 0]
    # SciPy 1.11 labels the components only if the indices have 32 bits.
    start, end = (
        case.bus_rows(closed[:, side]).astype(np.int32) for side in (Branch.from_bus, Branch.to_bus)
    )
    lines = coo_array((np.ones(len(closed)), (start, end)), shape=(case.n_bus, case.n_bus))
    return csgraph.connected_components(lines, directed=False)[1].astype(np.intp)


def _feeder_voltage(lens: Lens, agent: str) -> list[Field]:
    """The lowest, mean and highest voltage of the buses that the agent's source feeds."""
    feeders = lens.once("feeders", partial(_feeder_of_buses, lens.grid.case))
    own = feeders[lens.bus_row(agent)]
    prefix = f"voltage of feeder {own}: "
    _voltage_summary(lens, prefix, lambda: np.flatnonzero(feeders == own))
    names = {"min": "lowest", "mean": "mean", "max": "highest"}
    return [_voltage(f"feeder_voltage_{label}", prefix + name) for label, name in names.items()]


def _deviation(name: str, quantity: str, lens: Lens, agent: str) -> list[Field]:
    _voltage_summary(lens, "voltage: ", partial(np.arange, lens.grid.case.n_bus))
    return [Field(name, f"voltage: {quantity}", 10, low=0)]


def _rating(name: str, attribute: str, lens: Lens, agent: str) -> list[Field]:
    """A device's rating as a share of the largest on the grid."""
    devices = lens.grid.sub_resources
    largest = lens.once(attribute, lambda: max(getattr(d, attribute, 0) for d in devices.values()))
    return [constant(name, getattr(devices.get(agent), attribute, 0) / (largest or 1))]


def _target_soc(lens: Lens, agent: str) -> list[Field]:
    """The charge at which the settlement is zero."""
    return [constant("target_soc", getattr(lens.grid.sub_resources.get(agent), "initial_soc", 0))]


def _ders_state(lens: Lens, agent: str) -> list[Field]:
    """Five numbers whose meaning depends on the kind of device."""
    actor, device = lens.model.actors[agent], lens.grid.sub_resources.get(agent)
    own, zero = actor.observed, constant("", 0)
    reactive = own.get("q_mvar_norm", zero)
    if "soc" in own and hasattr(device, "soc_max"):
        room = own["soc"]._replace(scale=-1, offset=getattr(device, "soc_max", 1))
        reserve = own["soc"]._replace(offset=-getattr(device, "soc_min", 0))
        fields = [own["soc"], own.get("p_mw_norm", zero), reactive, room, reserve]
    elif f"{agent}/curtailment" in lens.model.spans:
        curtailed = Field("", f"{agent}/curtailment", low=0, high=1)
        fields = [own["available_cf"], own["p_mw_norm"], reactive, curtailed, zero]
    else:
        fields = [*own.values(), *[zero] * 5][:5]
    return [field._replace(name=f"ders_state_{k}") for k, field in enumerate(fields)]


def _plug_limit(name: str, quantity: str, lens: Lens, agent: str) -> list[Field]:
    """The most that the next step can exchange, as a share of the rating."""
    device = lens.grid.sub_resources.get(agent)
    if f"{agent}/{quantity}" not in lens.model.spans:
        return [constant(name, 0)]
    rating_mw = max(getattr(device, "charge_mw", 0), getattr(device, "discharge_mw", 0))
    return [Field(name, f"{agent}/{quantity}", 1 / rating_mw, low=0, high=1)]


FEATURES: dict[str, Feature] = {
    "time_of_day": _time_of_day,
    "hour_norm": _hour,
    "episode_progress": _progress,
    "price_signal": _price_signal,
    "is_peak": partial(_price_third, "is_peak", 1),
    "is_offpeak": partial(_price_third, "is_offpeak", -1),
    "price_forecast": _price_forecast,
    "load_forecast": _load_forecast,
    "home_forecast": _home_forecast,
    "total_load_norm": _total_load,
    "mean_voltage_dev": partial(_deviation, "mean_voltage_dev", "mean_deviation"),
    "grid_stress": partial(_deviation, "grid_stress", "max_deviation"),
    "local_bus_voltage": _local_voltage,
    "feeder_voltage": _feeder_voltage,
    "power_limit_norm": partial(_rating, "power_limit_norm", "discharge_mw"),
    "capacity_norm": partial(_rating, "capacity_norm", "capacity_mwh"),
    "charge_max_norm": partial(_plug_limit, "charge_max_norm", "p_charge_max_mw"),
    "discharge_max_norm": partial(_plug_limit, "discharge_max_norm", "p_discharge_max_mw"),
    "target_soc": _target_soc,
    "ders_state": _ders_state,
}
