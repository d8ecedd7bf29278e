"""The rewards that a scenario can ask for by name. Each is a rate an hour, times the step."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from powerzoo._reward import Reward
from powerzoo.envs.engine.model import Model

# Where only losses are paid for, a stored MWh is worth the losses that delivering it would cause.
MARGINAL_LOSS = 0.05


class Term(NamedTuple):
    """weight (left - centre) (right - centre), where left and right are columns."""

    weight: float
    left: int
    right: int
    centre: float = 0.0


Terms = Callable[[Model, Sequence[str]], list[Term]]


def _nothing(model: Model, devices: Sequence[str]) -> list[Term]:
    return []


class NamedReward(NamedTuple):
    each_step: Terms
    settlement: Terms = _nothing

    @property
    def settles(self) -> bool:
        return self.settlement is not _nothing


def _lost_energy(model: Model, devices: Sequence[str]) -> list[Term]:
    return [Term(-model.step_hours, model["p_loss_mw"], model["one"])]


def _voltage_deviation(model: Model, devices: Sequence[str]) -> list[Term]:
    return [Term(-model.step_hours, bus, bus, centre=1.0) for bus in model.columns("vm_pu")]


def _renewable_energy(model: Model, devices: Sequence[str]) -> list[Term]:
    plants = [name for name in devices if f"{name}/available_cf" in model.spans]
    return [Term(model.step_hours, p, model["one"]) for p in _own(model, plants, "p_mw")]


def _operating_costs(model: Model, devices: Sequence[str]) -> list[Term]:
    return [Term(-1, cost, model["one"]) for cost in _own(model, devices, "operating_cost")]


def _sales(model: Model, devices: Sequence[str]) -> list[Term]:
    sales = [Term(model.step_hours, model["price"], p) for p in _own(model, devices, "p_mw")]
    return sales + _operating_costs(model, devices)


def _network_cost(model: Model, devices: Sequence[str]) -> list[Term]:
    losses = Term(-model.step_hours, model["price"], model["p_loss_mw"])
    return [losses, *_operating_costs(model, devices)]


def _system_cost(model: Model, devices: Sequence[str]) -> list[Term]:
    if "total_cost" not in model.spans:
        raise ValueError("this reward is the cost of running units: it needs a transmission grid")
    return [Term(-1, model["total_cost"], model["one"]), *_operating_costs(model, devices)]


def _stored_value(model: Model, devices: Sequence[str], share: float = 1.0) -> list[Term]:
    gains = _own(model, devices, "stored_gain_mwh")
    return [Term(share, model["price_day_mean"], gain) for gain in gains]


def _own(model: Model, devices: Sequence[str], name: str) -> list[int]:
    return [model[f"{device}/{name}"] for device in devices if f"{device}/{name}" in model.spans]


REWARDS = {
    "zero": NamedReward(_nothing),
    "safety_only": NamedReward(_nothing),
    "network_loss": NamedReward(_lost_energy),
    "voltage_control": NamedReward(_voltage_deviation),
    "renewable_penetration": NamedReward(_renewable_energy),
    "network_cost": NamedReward(_network_cost, partial(_stored_value, share=MARGINAL_LOSS)),
    "economic_dispatch": NamedReward(_system_cost),
    "unit_commitment": NamedReward(_system_cost),
    "battery_arbitrage": NamedReward(_sales, _stored_value),
    "ev_arbitrage": NamedReward(_sales, _stored_value),
}


def reward_stage(model: Model, name: str, scale: float, devices: Sequence[str], out: int) -> Reward:
    each_step, settlement = (
        [term._replace(weight=scale * term.weight) for term in terms(model, devices)]
        for terms in REWARDS[name]
    )
    return Reward(each_step, settlement, converged=model["converged"], out=out)
