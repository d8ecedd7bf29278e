"""A microgrid of one bus, with no connection to a network."""

from __future__ import annotations

import math
from datetime import date
from functools import lru_cache
from types import UnionType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from powerzoo._derived import Sum
from powerzoo._island import IMBALANCE_FIELDS, Balance, CutBack, Draws, StorageRoom
from powerzoo._reward import Reward
from powerzoo._series import Lookahead
from powerzoo._stage import Pipeline
from powerzoo._storage import CELL_FIELDS, Batteries
from powerzoo._validate import MINUTES_PER_DAY, number
from powerzoo.case import Case
from powerzoo.data import Profiles
from powerzoo.data.splits import DateLike, SplitDates
from powerzoo.envs.base import overrides
from powerzoo.envs.engine.attributes import Fixed
from powerzoo.envs.engine.model import Field, Model
from powerzoo.envs.grid.base import GridEnv
from powerzoo.envs.grid.delivery import add_delivery, connections_of
from powerzoo.envs.hosting import step_hosted_last
from powerzoo.envs.objective import Objective
from powerzoo.envs.resource import (
    BatteryEnv,
    DataCenterEnv,
    DieselResource,
    FlexLoad,
    SolarEnv,
    VehicleEnv,
)
from powerzoo.envs.resource.compiled import MAX_RATING, CompiledResource
from powerzoo.envs.rewards import Term, columns_of
from powerzoo.powerflow import PowerFlow, solve

SOLAR_FORECAST_HOURS = (0, 2, 4, 8, 12)


class IslandGridEnv(GridEnv):
    """Devices on bus 1, which has only them to draw on.

    What they fail to supply goes unserved, and a surplus is spilled. Batteries act last: they
    charge only from a surplus and discharge only into a shortfall, up to what they were asked for.
    Vehicles do likewise, and may also exchange power with the batteries.

    Observation: the load, the deficit and the spill as shares of the largest device; the resources'
        own fields; the time of day. The outlook has a forecast of the first solar plant.
    Reward: ``w_cost`` times the money and ``w_carbon`` times the kg of carbon, negated. The money
        is the devices' operating costs and ``unserved_cost_per_mwh``. At the end, stored energy
        and deferred work are settled as if by the cheapest diesel generator, or with none at the
        price of unserved energy. ``info["reward_vector"]`` is minus [MWh used, money, kg].
    Costs: ``power_deficit``, the MWh not served, and the resources' costs.

    Args:
        load_mw: the peak of a load that follows the data's ``load`` series.
    """

    solvers = ()
    state_columns = ("bus_p_mw",)
    network_costs = ("power_deficit",)

    load_mw = Fixed[float]()
    unserved_cost_per_mwh = Fixed[float]()
    w_cost = Fixed[float]()
    w_carbon = Fixed[float]()

    def __init__(
        self,
        load_mw: float = 0.0,
        unserved_cost_per_mwh: float = 3000.0,
        w_cost: float = 1.0,
        w_carbon: float = 0.08,
        *,
        delta_t_minutes: float = 30,
        max_episode_steps: int | None = None,
        data: Profiles | None = None,
        split: str | None = None,
        start_date: DateLike | None = None,
        end_date: DateLike | None = None,
        split_dates: SplitDates | None = None,
    ) -> None:
        self.load_mw = number(load_mw, "load_mw", 0, MAX_RATING)
        self.unserved_cost_per_mwh = number(
            unserved_cost_per_mwh, "unserved_cost_per_mwh", 0, MAX_RATING
        )
        self.w_cost = number(w_cost, "w_cost", 0, MAX_RATING)
        self.w_carbon = number(w_carbon, "w_carbon", 0, MAX_RATING)
        super().__init__(
            _one_bus(self.load_mw),
            delta_t_minutes=delta_t_minutes,
            start_date=start_date,
            end_date=end_date,
            max_load_ratio=1.0,
            max_episode_steps=max_episode_steps,
            data=data,
            split=split,
            split_dates=split_dates,
        )
        self._objective = Objective("island_cost")

    def cal_pf(self, p_mw: ArrayLike | None = None, q_mvar: ArrayLike | None = None) -> PowerFlow:
        """Its ``p_slack_mw`` is the deficit, or if negative the spill."""
        return solve(self.case, self.state()["bus_p_mw"] if p_mw is None else p_mw, q_mvar)

    def cost_of_one_mwh(self) -> tuple[float, float]:
        """The money and the kg of carbon at which energy is settled."""
        engines = [d for d in self.sub_resources.values() if isinstance(d, DieselResource)]
        return min(
            [(engine.fuel_cost_per_mwh, 1000 * engine.emission_factor) for engine in engines],
            default=(self.unserved_cost_per_mwh, 0.0),
        )

    def _load_data(self) -> Profiles:
        if self.load_mw:
            return self.data
        return _flat_load(self.data.start, math.ceil(self.data.n_minutes / MINUTES_PER_DAY))

    def _add_network(self, model: Model) -> None:
        if overrides(self, IslandGridEnv, ["cal_pf"]):
            raise TypeError("an island solves no power flow, so cal_pf cannot be overridden")
        del model.tunables["line_rating_scale"]
        if not self.load_mw:
            del model.tunables["load_scale"]
        self._add_balance(model)
        self._add_info(model)
        devices = [d for d in self.sub_resources.values() if isinstance(d, CompiledResource)]
        loads = [d._largest_mva() for d in devices if isinstance(d, DataCenterEnv)]
        size_mw = self.load_mw + sum(loads) or max((d._largest_mva() for d in devices), default=1)
        per_mw = 1 / max(size_mw, 1e-9)
        model.observations["grid"] = [
            Field("load_norm", "p_load_mw", per_mw),
            Field("deficit_norm", "power_deficit_mw", per_mw, low=0),
            Field("spill_norm", "power_spill_mw", per_mw, low=0),
        ]

    def _add_balance(self, model: Model) -> None:
        def bus(devices: list[str]) -> dict[str, Any]:
            injections = columns_of(model, devices, "p_mw")
            return {"injections": injections, "load_ratio": ratio, "load_mw": self.load_mw}

        def room(cells: list[str], waiting: list[str]) -> StorageRoom:
            return StorageRoom(
                requests=columns_of(model, cells, "p_request_mw"),
                **bus(sorted(self.sub_resources.keys() - {*cells, *waiting})),
                most_charge=columns_of(model, cells, "p_charge_max_mw"),
                most_discharge=columns_of(model, cells, "p_discharge_max_mw"),
            )

        ratio, batteries = model["load_ratio"], self._named(BatteryEnv)
        cells = [name for name in batteries if name not in model.hosted]
        # Batteries that run in Python take their turns before the others share what is left.
        model.hosted_last = own = [name for name in batteries if name in model.hosted]
        for turn, name in enumerate(own):
            battery: Any = self.sub_resources[name]
            stages = [room([name], own[turn + 1 :] + cells), battery._own_kernel(model, f"{name}/")]
            model.solo_pipelines[f"{name}/", "step"] = Pipeline(stages)
        if own:
            model.step_stages.append(step_hosted_last)
        if cells:
            [fleet] = [stage for stage in model.step_stages if isinstance(stage, Batteries)]
            model.step_stages.remove(fleet)
            model.step_stages += [room(cells, []), fleet]
        # To the batteries a vehicle is a load like any other, but it is the first to go without.
        if late := [*self._named(VehicleEnv), *own]:
            stores: list[Any] = [self.sub_resources[name] for name in late]
            model.step_stages.append(
                CutBack(
                    **bus(list(self.sub_resources)),
                    ratings=[store.cell_ratings() for store in stores],
                    cells=columns_of(model, late, CELL_FIELDS[0]),
                    step_hours=model.step_hours,
                )
            )
        model.add_stage(
            Balance(
                **bus(list(self.sub_resources)),
                step_hours=model.step_hours,
                net_mw=model.add("bus_p_mw"),
                out=model.add_record(IMBALANCE_FIELDS),
            )
        )
        connections = connections_of(self.sub_resources, None)
        add_delivery(model, connections, asked_mw=model["bus_p_mw"], served_mw=model["zero"])

    def _add_info(self, model: Model) -> None:
        """There is no network to fail, so its keys are constants."""
        for name, value in {
            "converged": 1,
            "vm_pu": 1,
            "p_loss_mw": 0,
            "cost_pf_failure": 0,
        }.items():
            model.add(name, initial=value)
        info, zero = model.info, model["zero"]
        info.flags["pf_converged"] = model["converged"]
        info.flags |= dict.fromkeys(("is_diverged", "voltage_collapse", "cost_exception"), zero)
        of_network = ("cost_thermal_overload", "cost_voltage_violation")
        info.floats |= dict.fromkeys((*of_network, "p_slack_MW", "q_slack_MVAr"), zero)
        del info.floats["load_ratio"]
        info.floats.pop("price", None)

        sites = self._named(DataCenterEnv)
        totals = {
            "p_pv_mw": columns_of(model, self._named(SolarEnv), "p_mw"),
            "p_batt_mw": columns_of(model, self._named(BatteryEnv), "p_mw"),
            "p_dg_mw": columns_of(model, self._named(DieselResource), "p_mw"),
            "fuel_cost": columns_of(model, self._named(DieselResource), "operating_cost"),
            "battery_deg_cost": columns_of(model, self._named(BatteryEnv), "operating_cost"),
            "dropped_work_cost": columns_of(model, sites, "operating_cost"),
            "carbon_kg": columns_of(model, self._named(DieselResource), "carbon_kg"),
        }
        for name, columns in totals.items():
            if len(columns) == 1:
                model.alias(name, columns[0])
            else:
                model.add_stage(Sum(columns, model.add(name)))
        self._add_load(model)
        balance = ("p_load_mw", "power_deficit_mw", "power_spill_mw")
        info.floats |= {key: model[key] for key in (*totals, *balance)}
        if len(sites) == 1:
            keys = ("t_outdoor", "t_zone", "pue", "gpu_util")
            info.floats |= {key: model[f"{sites[0]}/{key}"] for key in keys}
            info.counts["sla_violations"] = model[f"{sites[0]}/jobs_missed"]
        for key, kind, own in (("solar_cf", SolarEnv, "available_cf"), ("soc", BatteryEnv, "soc")):
            if len(columns := columns_of(model, self._named(kind), own)) == 1:
                info.floats[key] = columns[0]

    def _add_load(self, model: Model) -> None:
        """All that is drawn, except by the kinds that have an entry of their own in the info."""
        apart = set(self._named(BatteryEnv | DieselResource | SolarEnv | FlexLoad))
        consumers = [name for name in self.sub_resources if name not in apart]
        model.add_stage(
            Draws(
                load_mw=self.load_mw,
                load_ratio=model["load_ratio"],
                relief=columns_of(model, self._named(FlexLoad), "p_mw"),
                consumers=columns_of(model, consumers, "p_mw"),
                out=model.add("p_load_mw"),
            )
        )

    def _add_outlook(self, model: Model) -> list[Field]:
        self._add_reward_vector(model)
        plants = [plant for plant in self.sub_resources.values() if isinstance(plant, SolarEnv)]
        if not plants:
            return []
        _, _, forecast, is_dated = plants[0]._series()
        n_rows = self.data.n_minutes // self.delta_t_minutes if is_dated else self.max_episode_steps
        if len(forecast) != n_rows:
            forecast = np.resize(forecast, n_rows)
        offsets = sorted({60 * hours // self.delta_t_minutes for hours in SOLAR_FORECAST_HOURS})
        model.on_demand["solar_ahead"] = Lookahead(
            np.ascontiguousarray(forecast),
            offsets,
            scale=model["solar_scale"],
            out=model.add("solar_ahead", len(offsets)),
            by_episode=not is_dated,
        )
        return [
            Field(f"solar_forecast_t+{offset}", "solar_ahead", low=0, high=1, position=k)
            for k, offset in enumerate(offsets)
        ]

    def _add_reward_vector(self, model: Model) -> None:
        one, devices = model["one"], list(self.sub_resources)
        money_per_mwh, kg_per_mwh = self.cost_of_one_mwh()
        costs = [Term(-1, cost, one) for cost in columns_of(model, devices, "operating_cost")]
        costs.append(Term(-self.unserved_cost_per_mwh, model["cost_power_deficit"], one))
        parts = {
            "reward_energy": ([Term(-model.step_hours, model["p_load_mw"], one)], 1.0),
            "reward_money": (costs, money_per_mwh),
            "reward_carbon": ([Term(-1, model["carbon_kg"], one)], kg_per_mwh),
        }
        for name, (each_step, per_mwh) in parts.items():
            # A battery shifts energy, and only deferred work changes how much is used.
            owners = self._named(DataCenterEnv) if name == "reward_energy" else devices
            settlement = [
                Term(per_mwh, gain, next(iter(columns_of(model, [owner], "eta_discharge")), one))
                for owner in owners
                for gain in columns_of(model, [owner], "stored_gain_mwh")
            ]
            model.add_stage(Reward(each_step, settlement, converged=one, out=model.add(name)))
        model.info.vectors["reward_vector"] = [model[name] for name in parts]
        model.add("w_cost", initial=self.w_cost)
        model.add("w_carbon", initial=self.w_carbon)

    def _named(self, kind: type | UnionType) -> list[str]:
        return [name for name, device in self.sub_resources.items() if isinstance(device, kind)]


@lru_cache(maxsize=8)
def _one_bus(load_mw: float) -> Case:
    bus = [[1, 3, load_mw, 0, 0, 0, 1, 1, 0, 0.4, 1, 1.1, 0.9]]
    source = [[1, 0, 0, 0, 0, 1, 1, 1, 0, 0]]
    return Case("Island", 1.0, np.array(bus), np.array(source), np.empty((0, 11)))


@lru_cache(maxsize=8)
def _flat_load(start: date, n_days: int) -> Profiles:
    """Stands in for the load series of an island that has no use for one."""
    return Profiles(start, MINUTES_PER_DAY, load=np.ones(n_days))
