"""Audits an episode's energy, money and safety from the manual's rules, with no kernel of ours.

It reads only what users can: the config, the state, the info and the devices' status. PYPOWER
solves the networks.
"""

from collections import Counter

import numpy as np
import pytest
import reference
from scenarios import Tank, extreme_actions

from powerzoo import PowerEnv
from powerzoo.case.columns import Branch, Bus, Gen
from powerzoo.envs import (
    BatteryEnv,
    DataCenterEnv,
    DieselResource,
    FlexLoad,
    SolarEnv,
    VehicleEnv,
    WindEnv,
)

CELLS, PLANTS = (BatteryEnv, VehicleEnv), (SolarEnv, WindEnv)
SLIGHT = 1e-6


def near(value, slack=1e-5):
    return pytest.approx(value, rel=1e-6, abs=slack)


def audit(scenario):
    """Play the scenario and check every step. Returns how often each kind of event came up."""
    env = PowerEnv(scenario.config)
    env.reset(seed=0)
    ledger = Ledger(env, scenario.config)
    actions = extreme_actions(env.action_space, scenario.action_seed)
    for scale, action in zip(scenario.load_scales, actions, strict=False):
        env.load_scale = scale
        before = env.get_resource_status()
        _, reward, terminated, truncated, info = env.step(action)
        ledger.check_step(before, reward, terminated or truncated, info)
    has_store = any("stored_gain_mwh" in status for status in env.get_resource_status().values())
    assert terminated or not (has_store and ledger.settles)
    if ledger.reward["type"] in ("network_loss", "economic_dispatch", "unit_commitment"):
        assert terminated == has_store
    return ledger.events


class Ledger:
    def __init__(self, env, config):
        self.env, self.grid, self.settings = env, env.grid, config["grid"]
        self.kind, self.reward = self.settings["type"], config["reward"]
        self.devices, self.hours = env.resources, env.step_hours
        self.events, self.gains_mwh = Counter(), dict.fromkeys(self.devices, 0.0)
        self.upstream = self.settings.get("transmission", self.settings)
        self.nodal_prices = []
        self.settles = self.reward["type"] not in (
            *("zero", "safety_only", "voltage_control", "renewable_penetration", "market_profit"),
        )

    def check_step(self, before, reward, is_last, info):
        self.info, self.state = info, self.grid.state()
        self.status = self.env.get_resource_status()
        self.p_mw = {name: device.current_p_mw for name, device in self.devices.items()}
        self.delivered_mw, self.violations = dict(self.p_mw), Counter()
        getattr(self, f"balance_{'transmission' if self.kind == 'market' else self.kind}")()
        self.check_stores(before)
        self.check_safety()
        self.check_money(reward, is_last)

    # Energy

    def series(self, signal):
        return self.settings["data"].series(signal)[:, 0]

    def now(self, signal):
        return self.series(signal)[self.info["episode_step"] - 1]

    def load_share(self, signal, peak_ratio):
        return self.env.load_scale * peak_ratio * self.now(signal) / self.series(signal).max()

    def by_bus(self, case, values):
        buses = case.bus_rows([device.bus_id for device in self.devices.values()])
        return np.bincount(buses, list(values), case.n_bus)

    def check_relief(self, load_mw):
        flexible = [s for name, s in self.status.items() if "shift_out_mw" in s]
        assert sum(s["curtail_mw"] + s["shift_out_mw"] for s in flexible) <= load_mw + SLIGHT

    def trace(self, names, net_mw, unserved_mw):
        """Share out what a bus was not served, or if that is negative what it spilled."""
        relief = [name for name in names if isinstance(self.devices[name], FlexLoad)]
        sources = [name for name in names if name not in relief and self.p_mw[name] > 0]
        consumers = [name for name in names if self.p_mw[name] < 0]
        if unserved_mw > SLIGHT and consumers:
            self.events["a device goes short"] += 1
            drawn_mw = -sum(self.p_mw[name] for name in consumers)
            others_mw = net_mw + sum(self.p_mw[name] for name in sources) - drawn_mw
            for name in consumers:
                self.delivered_mw[name] *= max(1 - unserved_mw / (drawn_mw + max(others_mw, 0)), 0)
        if unserved_mw < -SLIGHT:
            self.spill(sources, -unserved_mw)

    def spill(self, names, spilled_mw):
        names = [name for name in names if self.p_mw[name] > 0]
        self.events["a device spills"] += bool(names) and spilled_mw > SLIGHT
        given_mw = sum(self.p_mw[name] for name in names)
        for name in names:
            self.delivered_mw[name] *= max(1 - spilled_mw / given_mw, 0)

    def drop_into(self, surplus_mw, names):
        self.spill([name for name in names if isinstance(self.devices[name], FlexLoad)], surplus_mw)

    def balance_island(self):
        info = self.info
        load_mw = self.load_share("load", self.settings["load_mw"])
        net_mw = load_mw - sum(self.p_mw.values())
        self.check_relief(load_mw)
        deficit_mw, spill_mw = info["power_deficit_mw"], info["power_spill_mw"]
        assert (deficit_mw, spill_mw) == near((max(net_mw, 0), max(-net_mw, 0)))
        self.violations["power_deficit"] = deficit_mw * self.hours
        for name, device in self.devices.items():
            if isinstance(device, FlexLoad):
                load_mw -= self.p_mw[name]
            elif not isinstance(device, BatteryEnv):
                load_mw -= min(self.p_mw[name], 0)
            if isinstance(device, CELLS):
                assert min(-self.p_mw[name], deficit_mw) < SLIGHT
        assert info["p_load_mw"] == near(load_mw)
        self.trace(self.devices, net_mw, net_mw)
        self.drop_into(spill_mw, self.devices)

    def balance_distribution(self):
        case, share = self.settings["case"], self.load_share("load", 0.9)
        self.check_relief(share * case.bus[:, Bus.Pd].clip(0).sum())
        q_mvar = [device.current_q_mvar for device in self.devices.values()]
        demand = (
            share * case.bus[:, Bus.Pd] - self.by_bus(case, self.p_mw.values()),
            share * case.bus[:, Bus.Qd] - self.by_bus(case, q_mvar),
        )
        assert self.state["bus_p_mw"] == near(demand[0])
        self.loss_mw = np.abs(demand[0]).sum()
        if flow := self.solved(case, *demand):
            assert self.info["p_slack_MW"] == near(flow.p_slack_mw)
            running = case.gen[1:][case.gen[1:, Gen.status] > 0]
            supplied_mw = self.info["p_slack_MW"] + running[:, Gen.Pg].sum()
            shunts_mw = case.bus[:, Bus.Gs] @ flow.vm_pu**2
            assert supplied_mw == near(demand[0].sum() + shunts_mw + self.info["p_loss_MW"])

    def solved(self, case, p_mw, q_mvar):
        """The AC flow with its losses and violations noted, or None in a blackout."""
        if not self.info["pf_converged"]:
            self.events["a flow fails"] += 1
            self.violations["pf_failure"] = 1000
            self.violations["voltage_violation"] = self.band(case)[0].sum()
            return None
        # Near the nose a flat start can find the lower solution, so it starts at our magnitudes.
        start = self.grid.cal_pf()
        flow = reference.newton(case, p_mw, q_mvar, start)
        assert self.state["vm_pu"] == near(flow.vm_pu)
        low_pu, high_pu = self.band(case)
        outside_pu = np.maximum(low_pu - flow.vm_pu, flow.vm_pu - high_pu)
        self.violations["voltage_violation"] = outside_pu.clip(0).sum()
        self.note_overloads(case, flow.worse_end_mva)
        self.loss_mw = flow.p_loss_mw
        return flow

    def band(self, case):
        low_pu = np.broadcast_to(self.settings.get("v_min", case.bus[:, Bus.Vmin]), case.n_bus)
        return low_pu, case.bus[:, Bus.Vmax]

    def note_overloads(self, case, flows_mva):
        ratings = case.branch[:, Branch.rateA]
        over_mw = ((flows_mva - ratings) * (ratings > 0)).clip(0).sum()
        self.violations["thermal_overload"] += over_mw
        self.events["a line is overloaded"] += over_mw > SLIGHT

    def balance_transmission(self):
        case, self.loss_mw = self.settings["case"], 0.0
        injected_mw = self.by_bus(case, self.p_mw.values())
        load_mw, unserved_mw = self.dispatch(case, injected_mw, "")
        self.check_relief((load_mw + injected_mw).sum())
        for row, bus_id in enumerate(case.bus_ids):
            here = [name for name, device in self.devices.items() if device.bus_id == bus_id]
            self.trace(here, load_mw[row], unserved_mw[row])
        is_flooded = dict(zip(case.bus_ids, self.is_flooded, strict=True))
        near_surplus = [name for name, device in self.devices.items() if is_flooded[device.bus_id]]
        self.drop_into(-unserved_mw.clip(max=0).sum(), near_surplus)

    def balance_joint(self):
        self.balance_distribution()
        case, import_mw = self.upstream["case"], self.info["p_slack_MW"]
        at_feeder = np.equal(case.bus_ids, self.settings["feeder_bus_id"])
        load_mw, unserved_mw = self.dispatch(case, -import_mw * at_feeder, "trans_")
        [net_mw], [gap_mw] = load_mw[at_feeder], unserved_mw[at_feeder]
        if import_mw > 0 and gap_mw > 0:
            self.trace(self.devices, import_mw, gap_mw * import_mw / net_mw)
        elif self.is_flooded[at_feeder]:
            self.trace(self.devices, import_mw, unserved_mw.clip(max=0).sum())
            self.drop_into(-unserved_mw.clip(max=0).sum(), self.devices)

    def dispatch(self, case, injected_mw, prefix):
        """Each bus's net load, and how much of that it was not served."""
        info = {
            key.removeprefix(prefix): v for key, v in self.info.items() if key.startswith(prefix)
        }
        units_mw, p_max_mw = info["unit_power_mw"], case.gen[:, Gen.p_max]
        is_on = self.state.get("committed", np.ones(len(units_mw)))
        assert (units_mw <= is_on * p_max_mw + SLIGHT).all()
        assert (units_mw >= is_on * case.gen[:, Gen.p_min] - SLIGHT).all()
        peak_mw = self.upstream["max_load_ratio"] * p_max_mw.sum()
        shares = case.bus[:, Bus.Pd] / case.bus[:, Bus.Pd].sum()
        load_mw = self.load_share("system_load", peak_mw) * shares - injected_mw
        assert self.state[f"{prefix}bus_load_mw"] == near(load_mw)

        # What each bus was served follows from the lines' flows, by Kirchhoff's current law.
        generated_mw = np.bincount(case.bus_rows(case.gen[:, Gen.bus_id]), units_mw, case.n_bus)
        if self.settings.get("physics") == "ac":
            net_mw = self.state["bus_p_mw"]
            self.loss_mw = np.abs(load_mw).sum()
            self.solved(reference.committed(case, is_on), net_mw, self.state["bus_q_mvar"])
        else:
            flows_mw, ends = self.state[f"{prefix}p_from_mw"], case.branch[:, :2].T
            leaving, arriving = (np.bincount(case.bus_rows(e), flows_mw, case.n_bus) for e in ends)
            net_mw = arriving - leaving
            assert flows_mw == near(reference.dc(case, net_mw).p_from_mw)
            self.note_overloads(case, np.abs(flows_mw))
        unserved_mw = load_mw - (net_mw + generated_mw)
        short_mw, surplus_mw = unserved_mw.clip(0).sum(), -unserved_mw.clip(max=0).sum()
        assert units_mw.sum() + short_mw == near(load_mw.sum() + surplus_mw)
        self.violations["power_balance"] = short_mw + surplus_mw
        self.is_flooded = info.get("lmp", -np.ones(case.n_bus)) < 0
        loss_mw = self.loss_mw if self.settings.get("physics") == "ac" else 0
        if not (prefix or self.info["pf_converged"]):
            short_mw, loss_mw = load_mw.clip(0).sum(), 0
        assert info["unserved_mw"] == near(short_mw)
        self.violations["power_balance"] += max(units_mw.sum() + loss_mw - is_on @ p_max_mw, 0)

        curves = [
            np.polyval(row[4:], p_mw) for row, p_mw in zip(case.gencost, units_mw, strict=True)
        ]
        self.unit_costs = is_on * curves * self.hours
        self.supply_cost = self.unit_costs.sum() + 1000 * short_mw * self.hours
        self.supply_cost += sum(info.get(f"{k}_cost", 0) for k in ("startup", "no_load"))
        squares, slopes = case.gencost[:, 4:6].T
        price = (squares * units_mw + slopes) @ units_mw / max(units_mw.sum(), SLIGHT)
        self.supply_cost += max(price, slopes.min()) * loss_mw * self.hours
        assert info["total_cost"] == near(self.supply_cost, 1e-3)
        return load_mw, unserved_mw

    def check_stores(self, before):
        """A store gains what it was served, less its losses, and nothing else."""
        for name, device in self.devices.items():
            p_mw, status = self.p_mw[name], self.status[name]
            served_mwh = -self.delivered_mw[name] * self.hours * self.info["pf_converged"]
            moved_mwh = served_mwh if p_mw < 0 else -p_mw * self.hours
            if isinstance(device, CELLS):
                moved_mwh *= device.eta_charge if p_mw < 0 else 1 / device.eta_discharge
                trip_mwh = status.get("trip_energy_mwh", 0)
                left_soc = max(before[name]["soc"] - trip_mwh / device.capacity_mwh, device.soc_min)
                assert (status["soc"] - left_soc) * device.capacity_mwh == near(moved_mwh)
                assert -device.charge_mw - SLIGHT <= p_mw <= device.discharge_mw + SLIGHT
                self.gains_mwh[name] += moved_mwh - trip_mwh
                assert status["stored_gain_mwh"] == near(self.gains_mwh[name])
            elif isinstance(device, Tank) and "stored_gain_mwh" in status:
                self.gains_mwh[name] += moved_mwh
            elif isinstance(device, DataCenterEnv):
                self.gains_mwh[name] = status["stored_gain_mwh"]

    # Safety

    def check_safety(self):
        info = self.info
        for name, violation in self.violations.items():
            assert info[f"cost_{name}"] == near(violation, 1e-4), name
        own = [v for s in self.status.values() for k, v in s.items() if k.startswith("cost_")]
        harm = sum(self.violations.values()) + sum(own)
        assert info["cost"] == near(harm, 1e-4)
        if not SLIGHT / 100 < harm < 100 * SLIGHT:
            assert info["is_safe"] == (harm < SLIGHT)
        self.events["a step is safe"] += info["is_safe"]

    # Money

    def check_money(self, reward, is_last):
        name = self.reward["type"]
        items = self.items_of_step(name)
        least, most = self.settlement(name) if is_last else ([], [])
        if not self.info["pf_converged"]:
            items, least, most = (np.minimum(part, 0) for part in (items, least, most))
        earned = reward / self.reward["scale"] - np.sum(items)
        slack = 1e-3 + 1e-6 * np.abs(items).sum()
        assert np.sum(least) - slack <= earned <= np.sum(most) + slack
        self.events[name] += 1

    def trades(self, prices):
        items = []
        for (name, device), price in zip(self.devices.items(), prices, strict=True):
            items.append(price * self.delivered_mw[name] * self.hours)
            if self.p_mw[name] < 0 and not isinstance(device, CELLS):
                items.append(
                    max(price, 0) * (self.p_mw[name] - self.delivered_mw[name]) * self.hours
                )
        return items

    def items_of_step(self, reward):
        price, hours, info = self.now("price"), self.hours, self.info
        running = [-status.get("operating_cost", 0) for status in self.status.values()]
        plants = {name: d for name, d in self.devices.items() if isinstance(d, PLANTS)}
        loss_mw = getattr(self, "loss_mw", 0)
        if reward in ("economic_dispatch", "unit_commitment", "joint"):
            lost_mw = loss_mw if self.kind == "joint" and not info["pf_converged"] else 0
            supply = [-self.supply_cost, -1000 * lost_mw * hours]
        if "lmp" in info:
            buses = [device.bus_id for device in self.devices.values()]
            self.nodal_prices.append(info["lmp"][self.grid.case.bus_rows(buses)])
        match reward:
            case "zero" | "safety_only":
                return []
            case "network_loss":
                return [-loss_mw * hours]
            case "voltage_control":
                return list(-hours * (self.state.get("vm_pu", np.ones(1)) - 1) ** 2)
            case "renewable_penetration":
                return [self.delivered_mw[name] * hours for name in plants]
            case "network_cost":
                curtailed_mw = sum(
                    plant.capacity_mw * self.now(plant.resource_type) - self.p_mw[name]
                    for name, plant in plants.items()
                )
                return [-price * loss_mw * hours, -max(price, 0) * curtailed_mw * hours, *running]
            case "battery_arbitrage" | "ev_arbitrage" | "dc_scheduling":
                return self.trades([price] * len(self.devices)) + running
            case "battery_lmp_arbitrage":
                return self.trades(self.nodal_prices[-1]) + running
            case "economic_dispatch" | "unit_commitment":
                return supply + running
            case "joint":
                return (
                    self.trades([price] * len(self.devices)) + running + [s / 100 for s in supply]
                )
            case "market_profit":
                case = self.settings["case"]
                prices = info["lmp"][case.bus_rows(case.gen[:, Gen.bus_id])]
                profits = prices * info["unit_power_mw"] * hours - self.unit_costs
                return list(profits) if "max_markup" in self.settings else []
            case "island_cost":
                carbon_kg = sum(status.get("carbon_kg", 0) for status in self.status.values())
                return [*running, -3000 * info["power_deficit_mw"] * hours, -0.08 * carbon_kg]
        raise AssertionError(f"the ledger does not know the reward {reward}")

    def stored_losses_mwh(self, gains_mwh):
        """Bounds, from PYPOWER's slope of the losses at each bus under the mean load."""
        case, is_feeder = self.settings["case"], self.kind != "transmission"
        load, p_max_mw = self.series("load" if is_feeder else "system_load"), case.gen[:, Gen.p_max]
        peak = self.settings.get("max_load_ratio", 0.9)
        peak *= 1 if is_feeder else p_max_mw.sum() / case.bus[:, Bus.Pd].sum()
        p_mw, q_mvar = peak * load.mean() / load.max() * case.bus[:, [Bus.Pd, Bus.Qd]].T

        def loss_mw(p_mw):
            outputs_mw = case.gen[:, Gen.Pg] if is_feeder else p_mw.sum() * p_max_mw / sum(p_max_mw)
            running = reference.edited(case, "gen", slice(None), Pg=outputs_mw)
            return reference.newton(running, p_mw, q_mvar).p_loss_mw

        nudge_mw = 1e-4 * p_mw.sum()
        nudges = [np.equal(case.bus_ids, device.bus_id) for device in self.devices.values()]
        slopes = [(loss_mw(p_mw + nudge_mw * at) - loss_mw(p_mw)) / nudge_mw for at in nudges]
        values, slack = gains_mwh * slopes, 1e-3 * np.abs(gains_mwh)
        return values - slack, values + slack

    def settlement(self, reward):
        """The least and the most that each store's gain may be settled at."""
        gains_mwh, mean_price = np.array(list(self.gains_mwh.values())), self.series("price").mean()
        has_losses = self.kind in ("distribution", "joint") or self.settings.get("physics") == "ac"
        prices = {"network_cost": 0.05 * has_losses * mean_price}
        prices |= dict.fromkeys(("battery_arbitrage", "ev_arbitrage", "dc_scheduling"), mean_price)
        prices["joint"] = mean_price
        if reward == "battery_lmp_arbitrage":
            prices[reward] = np.mean(self.nodal_prices, axis=0)
        elif reward == "network_loss" and has_losses and gains_mwh.any():
            return self.stored_losses_mwh(gains_mwh)
        elif reward == "island_cost":
            has_diesel = any(isinstance(d, DieselResource) for d in self.devices.values())
            shares = [getattr(device, "eta_discharge", 1) for device in self.devices.values()]
            prices[reward] = np.multiply(shares, 300 + 0.08 * 800 if has_diesel else 3000)
        elif reward in ("economic_dispatch", "unit_commitment"):
            case = self.upstream["case"]
            squares, slopes = case.gencost[:, 4:6].T
            ends = slopes.min(), (slopes + 2 * squares * case.gen[:, Gen.p_max]).max()
            values = np.outer(ends, gains_mwh)
            return values.min(axis=0), values.max(axis=0)
        return (prices.get(reward, 0) * gains_mwh,) * 2
