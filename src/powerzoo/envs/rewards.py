"""The rewards that a scenario can ask for by name. Each is a rate an hour, times the step."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from powerzoo._reward import Reward
from powerzoo.envs.engine.model import Model

# Where only losses are paid for, a stored MWh is worth the losses that delivering it would cause.
MARGINAL_LOSS = 0.05
# In the joint reward the units' money counts in hundreds, or it would drown the resources'.
JOINT_UNIT = 100


class Term(NamedTuple):
    """weight (left - centre) (right - centre), where left and right are columns."""

    weight: float
    left: int
    right: int
    centre: float = 0.0
    can_earn: bool = True  # otherwise it counts only where it is a loss


Terms = Callable[[Model, Sequence[str]], list[Term]]


def _nothing(model: Model, devices: Sequence[str]) -> list[Term]:
    return []


class NamedReward(NamedTuple):
    each_step: Terms
    settlement: Terms = _nothing
    at_day_ahead_price: bool = True  # of the settlement
    only_with_stores: bool = False  # without one its episodes are cut off, not settled

    def settles(self, has_stores: bool) -> bool:
        return self.settlement is not _nothing and (has_stores or not self.only_with_stores)

    @property
    def needs_prices(self) -> bool:
        return self.settlement is not _nothing and self.at_day_ahead_price


def _lost_energy(model: Model, devices: Sequence[str]) -> list[Term]:
    return [Term(-model.step_hours, model["p_loss_mw"], model["one"])]


def _voltage_deviation(model: Model, devices: Sequence[str]) -> list[Term]:
    return [Term(-model.step_hours, bus, bus, centre=1.0) for bus in model.columns("vm_pu")]


def _renewable_energy(model: Model, devices: Sequence[str]) -> list[Term]:
    plants = [name for name in devices if f"{name}/available_cf" in model.spans]
    return [Term(model.step_hours, _delivered(model, name), model["one"]) for name in plants]


def _delivered(model: Model, device: str) -> int:
    """A feeder's source takes and gives all, so there it is what the device exchanges."""
    return (columns_of(model, [device], "delivered_mw") or [model[f"{device}/p_mw"]])[0]


def _trade(model: Model, device: str, price: int) -> list[Term]:
    """Unserved power is billed as well, unless a cell has gone without it. It never earns."""
    if f"{device}/p_mw" not in model.spans:
        return []
    unserved = [] if f"{device}/soc" in model.spans else columns_of(model, [device], "unserved_mw")
    bills = [Term(-model.step_hours, price, column, can_earn=False) for column in unserved]
    return [Term(model.step_hours, price, _delivered(model, device)), *bills]


def _operating_costs(model: Model, devices: Sequence[str]) -> list[Term]:
    return [Term(-1, cost, model["one"]) for cost in columns_of(model, devices, "operating_cost")]


def _sales(model: Model, devices: Sequence[str]) -> list[Term]:
    sales = [term for name in devices for term in _trade(model, name, model["price"])]
    return sales + _operating_costs(model, devices)


def _network_cost(model: Model, devices: Sequence[str]) -> list[Term]:
    losses = Term(-model.step_hours, model["price"], model["p_loss_mw"])
    # A plant's owner loses its sales, except at a negative price.
    lost_sales = [
        Term(-model.step_hours, model["price"], curtailed, can_earn=False)
        for curtailed in columns_of(model, devices, "curtailed_mw")
    ]
    return [losses, *lost_sales, *_operating_costs(model, devices)]


def _system_cost(model: Model, devices: Sequence[str]) -> list[Term]:
    if "total_cost" not in model.spans:
        raise ValueError("this reward is the cost of running units: it needs a transmission grid")
    return _cost_of_supply(model, 1) + _operating_costs(model, devices)


def _cost_of_supply(model: Model, weight: float) -> list[Term]:
    """On a joint grid a failed feeder's demand is lost load, though the units never see it."""
    terms = [Term(-weight, model["total_cost"], model["one"])]
    if "lost_load_price" in model.spans:
        price = model.initial_row[model["lost_load_price"]] * model.step_hours * weight
        failures = (model["is_diverged"], model["voltage_collapse"])
        terms += [Term(-price, model["p_loss_mw"], failure) for failure in failures]
    return terms


def _stored_fuel(model: Model, devices: Sequence[str]) -> list[Term]:
    """A gain at what one more MWh would have cost, and a loss at what one less would have saved."""
    return [
        Term(1 / model.n_steps, model[price], gain, can_earn=price == "increment_price_sum")
        for gain in columns_of(model, devices, "stored_gain_mwh")
        for price in ("increment_price_sum", "price_spread_sum")
    ]


def _stored_losses(model: Model, devices: Sequence[str]) -> list[Term]:
    stores = [name for name in devices if f"{name}/marginal_loss" in model.spans]
    return [
        Term(1.0, model[f"{name}/marginal_loss"], model[f"{name}/stored_gain_mwh"])
        for name in stores
    ]


def _priced_stored_losses(model: Model, devices: Sequence[str]) -> list[Term]:
    gains = columns_of(model, devices, "stored_gain_mwh") if has_losses(model) else []
    return [Term(MARGINAL_LOSS, model["price_day_mean"], gain) for gain in gains]


def has_losses(model: Model) -> bool:
    return "q_from_mvar" in model.spans


def _stored_value(model: Model, devices: Sequence[str]) -> list[Term]:
    gains = columns_of(model, devices, "stored_gain_mwh")
    return [Term(1.0, model["price_day_mean"], gain) for gain in gains]


def _nodal_sales(model: Model, devices: Sequence[str]) -> list[Term]:
    if "unit_profit" not in model.spans:  # elsewhere an action can fix the units, and so the price
        raise ValueError("this reward needs nodal prices: give the grid the type 'market'")
    traders = [name for name in devices if f"{name}/lmp" in model.spans]
    sales = [term for name in traders for term in _trade(model, name, model[f"{name}/lmp"])]
    return sales + _operating_costs(model, devices)


def _nodal_stored_value(model: Model, devices: Sequence[str]) -> list[Term]:
    """At the episode's mean price at each device's bus."""
    stores = [name for name in devices if f"{name}/stored_gain_mwh" in model.spans]
    return [
        Term(1 / model.n_steps, model[f"{name}/lmp_sum"], model[f"{name}/stored_gain_mwh"])
        for name in stores
    ]


def _market_profit(model: Model, devices: Sequence[str]) -> list[Term]:
    if "unit_profit" not in model.spans:
        raise ValueError("this reward is the generators' profit: it needs a market")
    return [Term(1, profit, model["one"]) for profit in columns_of(model, devices, "profit")]


def _joint_money(model: Model, devices: Sequence[str]) -> list[Term]:
    """Units pay for the system, and resources trade."""
    if "lost_load_price" not in model.spans:
        raise ValueError("this reward needs a joint grid")
    terms = _sales(model, devices)
    if any(model.actors[name].kind == "unit" for name in devices if name in model.actors):
        terms += _cost_of_supply(model, 1 / JOINT_UNIT)
    return terms


def _island_cost(model: Model, devices: Sequence[str]) -> list[Term]:
    if "reward_money" not in model.spans:
        raise ValueError("this reward is the cost of running an island: it needs an island grid")
    parts = (("w_cost", "reward_money"), ("w_carbon", "reward_carbon"))
    return [Term(1, model[weight], model[part]) for weight, part in parts]


def _settled_in_its_parts(model: Model, devices: Sequence[str]) -> list[Term]:
    return []


def columns_of(model: Model, devices: Sequence[str], name: str) -> list[int]:
    return [model[f"{device}/{name}"] for device in devices if f"{device}/{name}" in model.spans]


DISPATCH = NamedReward(_system_cost, _stored_fuel, False, only_with_stores=True)
REWARDS = {
    "zero": NamedReward(_nothing),
    "safety_only": NamedReward(_nothing),
    "network_loss": NamedReward(_lost_energy, _stored_losses, False, only_with_stores=True),
    "voltage_control": NamedReward(_voltage_deviation),
    "renewable_penetration": NamedReward(_renewable_energy),
    "network_cost": NamedReward(_network_cost, _priced_stored_losses),
    "economic_dispatch": DISPATCH,
    "unit_commitment": DISPATCH,
    "battery_arbitrage": NamedReward(_sales, _stored_value),
    "ev_arbitrage": NamedReward(_sales, _stored_value),
    "battery_lmp_arbitrage": NamedReward(_nodal_sales, _nodal_stored_value, False),
    "market_profit": NamedReward(_market_profit),
    "joint": NamedReward(_joint_money, _stored_value),
    "dc_scheduling": NamedReward(_sales, _stored_value),
    "island_cost": NamedReward(_island_cost, _settled_in_its_parts, False),
}


def reward_stage(model: Model, name: str, scale: float, devices: Sequence[str], out: int) -> Reward:
    each_step, settlement = (
        [term._replace(weight=scale * term.weight) for term in terms(model, devices)]
        for terms in REWARDS[name][:2]
    )
    return Reward(each_step, settlement, converged=model["converged"], out=out)
