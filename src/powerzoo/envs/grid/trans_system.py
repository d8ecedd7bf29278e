"""A transmission system as part of a model: its units, their dispatch, and its power flow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from powerzoo._delivery import Surplus
from powerzoo._sharing import Shared
from powerzoo._types import Floats
from powerzoo._units import ACCOUNT_FIELDS, UNIT_ARRAYS, Commit, MarginalPrices, Settle, Share
from powerzoo.case import Case
from powerzoo.case.columns import Branch, Bus
from powerzoo.envs.engine.info import InfoLayout
from powerzoo.envs.engine.model import Actor, Field, Model
from powerzoo.envs.grid.bus_order import turns_of
from powerzoo.envs.grid.delivery import Connection, add_delivery
from powerzoo.envs.grid.limits import Band, add_limits, add_line_loading
from powerzoo.envs.grid.network_stages import add_power_flow, line_labels
from powerzoo.envs.grid.optimal_dispatch import OptimalDispatch
from powerzoo.envs.grid.units import Units
from powerzoo.powerflow import CostCurves, Dispatcher
from powerzoo.powerflow.mesh import committed_network, dc_network, mesh_of, undispatched
from powerzoo.powerflow.network import Network

TOL = 1e-8
# The optimal dispatch sheds load sooner than overload a line, and overloads only if it must.
OVERLOAD_PRICE_FACTOR = 1000

_ALL_UNITS = ("unit_power_mw", "commitment")
_UnitArguments: TypeAlias = tuple[NDArray[np.void], int, float]  # those of every UnitStage


@dataclass(frozen=True, eq=False)
class Transmission(Shared):
    """``TransGridEnv``'s physics, apart from the env so that another model can include it.

    The arguments are those of ``TransGridEnv``, checked; ``band_pu`` is None for DC physics.
    """

    case: Case
    units: Units
    band_pu: Band | None
    optimises: bool
    scored: bool
    normalized: bool
    commits: bool
    lost_load_price: float
    reserve_margin: float | None

    def __post_init__(self) -> None:
        if self.n_slack_buses > 1 and not self.optimises:
            raise ValueError(
                f"{self.case.name} has {self.n_slack_buses} islands or slack buses, and sharing "
                "one load would move power between them for free: keep one, or use DC physics "
                "with solver_mode='opf'"
            )

    @property
    def n_slack_buses(self) -> int:
        return len(mesh_of(undispatched(self.case)).slack_buses)

    @cached_property
    def network(self) -> Network:
        return (committed_network if self.band_pu else dc_network)(undispatched(self.case))

    @property
    def offered_costs(self) -> CostCurves:
        """What the optimal dispatch minimises."""
        return self.units.costs

    @property
    def action_keys(self) -> Sequence[str]:
        """The units' part of the grid's action space."""
        return _ALL_UNITS[: 1 + self.commits]

    @cached_property
    def reserved_names(self) -> frozenset[str]:
        return frozenset([*_ALL_UNITS, *self.action_keys, *self.units.names])

    @cached_property
    def dispatcher(self) -> Dispatcher:
        return Dispatcher(
            self.case,
            self.offered_costs,
            overload_price=OVERLOAD_PRICE_FACTOR * self.lost_load_price,
            imbalance_price=self.lost_load_price,
            imbalance_turns=turns_of(self.case),
        )

    @cached_property
    def ratings_mva(self) -> Floats:
        """What a line's loading is a share of: its rating, or else all the units' capacity."""
        ratings = self.case.branch[:, Branch.rateA]
        return np.where((ratings > 0) & np.isfinite(ratings), ratings, self.units.capacity_mw)

    @cached_property
    def _price_range(self) -> tuple[float, float]:
        """The cheapest and the dearest MWh of any unit."""
        first, last = np.compress(self.units.table["p_max_mw"] > 0, self.units.marginal_costs(), 1)
        return first.min(), last.max()

    @cached_property
    def shunt_mw(self) -> float:
        return float(self.case.bus[:, Bus.Gs].sum())

    def add_to(
        self,
        model: Model,
        prefix: str = "",
        overridden: bool = False,
        devices: Sequence[Connection] = (),
    ) -> None:
        """Add the stages that serve the columns ``bus_load_mw`` and ``bus_q_mvar``.

        ``prefix`` goes before those names, ``slack_voltage_pu``, and every column and info key
        that this adds. With ``overridden`` the grid's ``cal_pf`` solves the network. ``devices``
        are part of those loads.
        """
        account = model.add_record(ACCOUNT_FIELDS, prefix)
        for name in UNIT_ARRAYS:
            model.add(prefix + name, len(self.units.table))
        common = self.units.table, account, model.step_hours
        model.add_stage(Commit(*common, scored=self.scored))
        self._add_dispatch(model, prefix, common, devices)
        self._add_network(model, prefix, overridden)
        self._add_accounts(model, prefix, common)
        self._add_actors(model, prefix)
        self._add_info(model, prefix)

    def _add_dispatch(
        self, model: Model, prefix: str, common: _UnitArguments, devices: Sequence[Connection]
    ) -> None:
        n_bus, load_mw = self.case.n_bus, model[f"{prefix}bus_load_mw"]
        served_mw = model.add(f"{prefix}bus_served_mw", n_bus if devices or self.optimises else 0)
        sources = [device for device in devices if not device.is_relief]
        share = partial(
            Share,
            *common,
            n_bus=n_bus,
            p_mw=model.add(f"{prefix}bus_p_mw", n_bus),
            q_mvar=model[f"{prefix}bus_q_mvar"],
            shunt_mw=self.shunt_mw,
        )
        model.add_stage(
            share(
                load_mw=load_mw,
                served_mw=served_mw if devices or self.optimises else None,
                device_bus=[source.bus_row for source in sources],
                device_p_mw=[model[f"{source.name}/p_mw"] for source in sources],
            )
        )
        if self.optimises:
            OptimalDispatch(self.dispatcher, model, prefix, self.n_slack_buses > 1)
            model.add_stage(share(load_mw=served_mw, served_mw=None, device_bus=[], device_p_mw=[]))
        surplus_mw = None
        if prefix or len(sources) < len(devices):
            surplus_mw = model.add(f"{prefix}bus_surplus_mw", n_bus)
            lmp = model[f"{prefix}lmp"] if self.optimises else None
            model.add_stage(Surplus(load_mw, served_mw, n_bus, lmp, surplus_mw))
        add_delivery(model, devices, load_mw, served_mw, surplus_mw)

    def _add_accounts(self, model: Model, prefix: str, common: _UnitArguments) -> None:
        cheapest, dearest = self._price_range
        model.add_stage(
            Settle(
                *common,
                segments=self.units.segments,
                n_bus=self.case.n_bus,
                load_mw=model[f"{prefix}bus_load_mw"],
                served_mw=model[f"{prefix}bus_served_mw"] if self.optimises else None,
                p_loss_mw=model[f"{prefix}p_loss_mw"],
                shunt_mw=self.shunt_mw,
                lost_load_price=self.lost_load_price,
                reserve_factor=0 if self.reserve_margin is None else 1 + self.reserve_margin,
                converged=model[f"{prefix}converged"],
                cheapest=cheapest,
                dearest=dearest,
            )
        )
        stores = [n.rpartition("/")[0] for n in model.spans if n.endswith("/stored_gain_mwh")]
        if stores and model.settles_at_marginal_cost:
            cells = [name for name in stores if f"{name}/t_zone" not in model.spans]
            model.add_stage(
                MarginalPrices(
                    *common,
                    segments=self.units.segments,
                    cheapest=cheapest,
                    dearest=dearest,
                    stores=[model[f"{name}/p_mw"] for name in cells],
                    lmp=model.columns(f"{prefix}lmp") if self.optimises else [],
                    out=model.add_record(("increment_price_sum", "price_spread_sum"), prefix),
                )
            )

    def _add_network(self, model: Model, prefix: str, overridden: bool) -> None:
        case, network = self.case, self.network
        add_power_flow(
            model,
            network,
            TOL,
            network.max_iter,
            overridden=overridden,
            load_name="bus_load_mw",
            prefix=prefix,
            units_on=model[f"{prefix}committed"] if self.band_pu else None,
        )
        if not self.band_pu:
            model.add(f"{prefix}vm_pu", case.n_bus, initial=1.0)
        add_line_loading(model, case, self.ratings_mva, self.band_pu is not None, prefix)
        add_limits(model, case, self.band_pu, prefix)

    def _add_actors(self, model: Model, prefix: str) -> None:
        """Each unit acts on its own, and ``unit_power_mw`` and ``commitment`` act for them all."""
        units = range(len(self.units.names))
        powers = [self._power_command(unit, prefix) for unit in units]
        switches = [self._switch_command(unit, prefix) for unit in units]
        model.actions |= {"unit_power_mw": powers, "commitment": switches}
        for unit, name in enumerate(self.units.names):
            model.actions[name] = [powers[unit], switches[unit]][: 1 + self.commits]
            info = InfoLayout()
            info.floats["unit_power_mw"] = model[f"{prefix}unit_power_mw"] + unit
            if self.commits:
                info.flags["committed"] = model[f"{prefix}committed"] + unit
            observed = {field.name: field for field in self._unit_fields(unit, prefix)}
            model.actors[name] = Actor("unit", self.units.bus_ids[unit], observed, info)

    def _power_command(self, unit: int, prefix: str) -> Field:
        low, high = (-1.0, 1.0) if self.normalized else (0.0, 1.0)
        if not (self.normalized or self.scored):
            low, high = self.units.table[["p_min_mw", "p_max_mw"]].item(unit)
        scale = 1 / ((high - low) or 1)
        name = f"unit_{unit}/{'score' if self.scored else 'power'}"
        return Field(name, f"{prefix}unit_request", scale, 1 - low * scale, low, high, unit)

    def _switch_command(self, unit: int, prefix: str) -> Field:
        # On above 0 in [-1, 1], where the tiny offset makes 0 itself off; or from 0.5 in [0, 1].
        offset, low = (2.0**-100, -1.0) if self.normalized else (0.5, 0.0)
        return Field(f"unit_{unit}/on", f"{prefix}unit_off_request", -1, offset, low, 1, unit)

    @cached_property
    def _unit_scales(self) -> tuple[Floats, float]:
        table = self.units.table
        size_mw = np.maximum(np.abs(table["p_min_mw"]), np.abs(table["p_max_mw"]))
        longest_hours = max(table["min_up_hours"].max(), table["min_down_hours"].max())
        return 1 / np.where(size_mw > 0, size_mw, 1), 1 / float(longest_hours or 1)

    def _unit_fields(self, unit: int, prefix: str) -> list[Field]:
        per_mw, per_hour = self._unit_scales
        fields = [Field("p_norm", f"{prefix}unit_power_mw", per_mw.item(unit), 0, -1, 1, unit)]
        if self.commits:
            fields.append(Field("committed", f"{prefix}committed", 1, 0, 0, 1, unit))
            fields.append(Field("locked", f"{prefix}unit_locked_hours", per_hour, 0, 0, 1, unit))
        return fields

    def _add_info(self, model: Model, prefix: str) -> None:
        table, info = self.units.table, model.info
        floats = ["total_load_mw", "unserved_mw", "gen_cost", "lost_load_cost", "total_cost"]
        vectors = ["unit_power_mw"]
        for name in ("startup_cost", "shutdown_cost", "no_load_cost"):
            floats += [name] if self.commits or table[name].any() else []
        floats += ["loss_cost"] if self.band_pu else []
        vectors += ["committed"] if self.commits else []
        if self.optimises:
            floats.append("opf_cost")
            vectors.append("lmp")
            info.flags[f"{prefix}opf_converged"] = model[f"{prefix}opf_converged"]
        info.floats |= {prefix + name: model[prefix + name] for name in floats}
        info.vectors |= {prefix + name: list(model.columns(prefix + name)) for name in vectors}

    def fields(self, peak_mw: float, prefix: str = "") -> list[Field]:
        """The whole system as an observation; ``peak_mw`` is the largest load of any bus."""
        buses = list(enumerate(self.case.bus_ids))
        fields = [
            Field(f"line_loading_{label}", f"{prefix}line_loading", position=row)
            for row, label in line_labels(self.case).items()
        ]
        fields += [
            Field(f"bus_load_{bus_id}", f"{prefix}bus_load_mw", 1 / (peak_mw or 1), position=row)
            for row, bus_id in buses
        ]
        if self.band_pu:
            fields += [
                Field(f"voltage_{bus_id}", f"{prefix}vm_pu", 10.0, -10.0, position=row)
                for row, bus_id in buses
            ]
        by_unit = [self._unit_fields(unit, prefix) for unit in range(len(self.units.names))]
        return fields + [
            field._replace(name=f"unit_{field.position}/{field.name}")
            for same_kind in zip(*by_unit, strict=True)
            for field in same_kind
        ]
