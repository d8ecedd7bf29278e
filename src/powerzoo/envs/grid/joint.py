"""A transmission grid and one of the feeders that it supplies, in one model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from powerzoo._demand import BusDemand
from powerzoo._derived import Sum
from powerzoo._series import SeriesRow
from powerzoo._sharing import Shared
from powerzoo._validate import integer, section
from powerzoo.case import CaseLike
from powerzoo.case.columns import Bus, BusType
from powerzoo.envs.engine.attributes import Fixed
from powerzoo.envs.engine.model import Model
from powerzoo.envs.grid.delivery import Connection, add_delivery, connections_of
from powerzoo.envs.grid.dist import DistGridEnv
from powerzoo.envs.grid.loads import Loads
from powerzoo.envs.grid.trans import TransGridEnv
from powerzoo.envs.grid.with_units import GridWithUnits

PREFIX = "trans_"
_EXPORT = "feeder/export"  # no resource has a "/" in its name
TRANSMISSION_KEYS = (
    "case",
    "max_load_ratio",
    "min_load_ratio",
    "solver_mode",
    "action_mode",
    "normalize_actions",
    "units",
    "costs",
    "lost_load_price",
)


class _Upstream(Shared):
    """What the model needs of the transmission grid, beside its units."""

    def __init__(self, grid: TransGridEnv, bus_id: int) -> None:
        self.loads = grid._loads
        self.peaks = grid.load_factor * grid.case.bus[:, [Bus.Pd, Bus.Qd]].T
        self.feeder_row = grid.case.bus_rows(bus_id)
        self.largest_bus_load_mw = grid.largest_bus_load_mw
        self.max_load_ratio = grid.max_load_ratio


class JointGridEnv(GridWithUnits, DistGridEnv):
    """A feeder whose exchange is demand at one bus of a DC transmission grid.

    ``case``, the resources and the unprefixed info are the feeder's. The transmission grid's
    columns and info keys start with ``trans_``. The overloads of both are one cost.

    Args:
        transmission: arguments of ``TransGridEnv``, out of ``TRANSMISSION_KEYS``.
        feeder_bus_id: the transmission bus that supplies the feeder.
        dist_kwargs: those of ``DistGridEnv``.
    """

    feeder_bus_id = Fixed[int]()
    network_costs = (*DistGridEnv.network_costs, "power_balance")
    state_columns = (
        *DistGridEnv.state_columns,
        *(PREFIX + name for name in ("unit_power_mw", "bus_load_mw", "p_from_mw", "line_loading")),
    )

    def __init__(
        self,
        case: CaseLike | None = None,
        *grid_args: Any,
        transmission: Mapping[str, Any] | None = None,
        feeder_bus_id: int = 3,
        **dist_kwargs: Any,
    ) -> None:
        super().__init__(case, *grid_args, **dist_kwargs)
        upstream = TransGridEnv(
            data=self.data,
            delta_t_minutes=self.delta_t_minutes,
            max_episode_steps=1,
            **section(transmission, "transmission", TRANSMISSION_KEYS),
        )
        self.feeder_bus_id = integer(feeder_bus_id, "feeder_bus_id")
        self.system, self.control_der = upstream.system, True
        self._upstream = _Upstream(upstream, self.feeder_bus_id)

    @property
    def _system_loads(self) -> Loads:
        return self._upstream.loads

    def _add_network(self, model: Model) -> None:
        super()._add_network(model)
        self._add_system_demand(model)
        model.add(f"{PREFIX}slack_voltage_pu", initial=1.0)
        model.add("lost_load_price", initial=self.system.lost_load_price)
        feeder = Connection(int(self._upstream.feeder_row[0]), _EXPORT)
        self.system.add_to(model, PREFIX, devices=[feeder])
        # What its bus cannot serve, and any surplus, fall on all of the feeder's devices.
        served_mw = model.add("feeder_served_mw")
        model.add_stage(Sum([model[f"{_EXPORT}/unserved_mw"]], served_mw, weight=-1))
        surplus_mw = model[f"{PREFIX}bus_surplus_mw"] + feeder.bus_row
        model.add_stage(Sum([served_mw, model["p_slack_mw"], surplus_mw], served_mw))
        add_delivery(
            model, connections_of(self.sub_resources, None), model["p_slack_mw"], served_mw
        )
        model.observations["grid"] += self.system.fields(self._upstream.largest_bus_load_mw, PREFIX)

        # What only the transmission grid has also goes by its plain name, as on a TransGridEnv.
        for name in [name for name in model.spans if name.startswith(PREFIX)]:
            model.spans.setdefault(name.removeprefix(PREFIX), model.spans[name])
        overloads = [model[f"{prefix}cost_thermal_overload"] for prefix in ("", PREFIX)]
        model.add_stage(Sum(overloads, model.add("cost_thermal_overload")))
        # Seen from the feeder, every unit lies behind its source.
        source = self.case.bus_ids[int((self.case.bus[:, Bus.type] == BusType.SLACK).argmax())]
        for name in self.system.units.names:
            model.actors[name] = model.actors[name]._replace(bus_id=source)

    def _add_system_demand(self, model: Model) -> None:
        upstream, n_bus = self._upstream, self.system.case.n_bus
        loads = upstream.loads
        shapes = model.add(f"{PREFIX}load_shapes", loads.actual.shape[1] - 1)
        model.info.floats[f"{PREFIX}load_ratio"] = model.add(f"{PREFIX}load_ratio")
        model.add_stage(
            SeriesRow(loads.actual, loads.forecast, scale=model["load_scale"], out=shapes)
        )
        model.add_stage(Sum([model["p_slack_mw"]], model.add(f"{_EXPORT}/p_mw"), weight=-1))
        model.add_stage(
            BusDemand(
                upstream.peaks[0],
                upstream.peaks[1],
                shape_of_bus=shapes + loads.shape_of_bus,
                device_bus=upstream.feeder_row,
                device_p_mw=[model[f"{_EXPORT}/p_mw"]],
                device_q_mvar=[model["zero"]],
                p_mw=model.add(f"{PREFIX}bus_load_mw", n_bus),
                q_mvar=model.add(f"{PREFIX}bus_q_mvar", n_bus),
            )
        )
