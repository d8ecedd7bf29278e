"""Controllers that trade with batteries and vehicles."""

import numpy as np

from powerzoo._types import Floats
from powerzoo.benchmarks.rules.support import first_within_limits
from powerzoo.benchmarks.scene import Scene
from powerzoo.envs.outlook import day_prices

WINDOW_HOURS = 8


class _Cells:
    """The batteries and vehicles of a scene, as ``(n_envs, n_devices)`` arrays."""

    def __init__(self, scene: Scene) -> None:
        self.names = names = scene.devices("battery", "vehicle")
        self.soc = scene.read_each(names, "soc")
        self.eta_in = scene.read_each(names, "eta_charge")
        self.eta_out = scene.read_each(names, "eta_discharge")
        self.charge_mw = scene.ratings(names, "charge_mw")
        self.discharge_mw = scene.ratings(names, "discharge_mw")
        capacity = scene.ratings(names, "capacity_mwh") * scene.read_each(names, "capacity_scale")
        self.swing_mw = capacity / scene.model.step_hours  # empties it in one step
        # The power that would fill or empty it in one step.
        self.room_mw = (scene.ratings(names, "soc_max") - self.soc) * self.swing_mw / self.eta_in
        self.stock_mw = (self.soc - scene.ratings(names, "soc_min")) * self.swing_mw * self.eta_out


def follow_prices(scene: Scene) -> Floats:
    """Charge in the cheapest of the coming hours, and discharge in the dearest."""
    cells, actions = _Cells(scene), scene.idle()
    scene.ask(actions, cells.names, "p_request_mw", _trades_mw(scene, cells))
    return actions


def follow_prices_within_band(scene: Scene) -> Floats:
    """As much of each trade as the forecast voltages allow; discharge if even none is too much."""
    cells = _Cells(scene)
    trades = np.multiply.outer([1, 0.8, 0.6, 0.4, 0.2, 0], _trades_mw(scene, cells))
    support = np.multiply.outer([0.1, 0.3, 1], np.minimum(cells.stock_mw, cells.discharge_mw))
    candidates = scene.idle(len(trades) + len(support))
    scene.ask(candidates, cells.names, "p_request_mw", np.concatenate([trades, support]))
    return first_within_limits(scene, candidates)


def follow_prices_and_be_ready(scene: Scene) -> Floats:
    """Trade, but never fall below the charge from which the planned departure can be met."""
    cells, actions = _Cells(scene), scene.idle()
    names, step_hours = cells.names, scene.model.step_hours
    steps_after = np.floor(scene.read_each(names, "time_to_departure_h") / step_hours + 1e-9) - 1
    catch_up = np.maximum(steps_after, 0) * cells.charge_mw * cells.eta_in / cells.swing_mw
    lowest_soc = scene.ratings(names, "soc_departure_min") + 1e-6 - catch_up
    spare_mw = (cells.soc - lowest_soc) * cells.swing_mw
    most_mw = np.where(spare_mw > 0, spare_mw * cells.eta_out, spare_mw / cells.eta_in)
    scene.ask(actions, names, "p_request_mw", np.minimum(_trades_mw(scene, cells), most_mw))
    return actions


def _trades_mw(scene: Scene, cells: _Cells) -> Floats:
    """Leave to better steps of the window what they can do, and do the rest now if it pays."""
    prices = day_prices(scene.grid.data, scene.grid.delta_t_minutes)
    now = scene.read("series_row").astype(int)
    last = now + scene.read("steps_left").astype(int) - 1
    rows = now + np.arange(max(round(WINDOW_HOURS / scene.model.step_hours), 2))
    # After the last step, energy is worth what it is settled at.
    window = np.where(rows <= last, prices.price[np.minimum(rows, last)], prices.day_mean[last])
    price, round_trip = window[:, :1], cells.eta_in * cells.eta_out
    cheaper, dearer = (sign.sum(1, keepdims=True) for sign in (window < price, window > price))
    buy_mw = np.clip(cells.room_mw - cheaper * cells.charge_mw, 0, cells.charge_mw)
    sell_mw = np.clip(cells.stock_mw - dearer * cells.discharge_mw, 0, cells.discharge_mw)
    buy_mw *= window.max(axis=1, keepdims=True) * round_trip > price
    sell_mw *= price * round_trip > window.min(axis=1, keepdims=True)
    trades: Floats = sell_mw - buy_mw
    return trades
