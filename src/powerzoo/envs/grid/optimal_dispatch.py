"""The Python stage that hands an env's row to the DC optimal power flow."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from powerzoo._derived import Tally
from powerzoo._sharing import Shared
from powerzoo.envs.engine.model import Model
from powerzoo.powerflow import Dispatcher

if TYPE_CHECKING:
    from powerzoo.envs.grid.base import GridEnv


class OptimalDispatch(Shared):
    """Pins each unit's range to its optimal output. If the solver fails, they share the load.

    Where the model has ``offer_price`` columns, they replace the prices of the dispatcher's costs.
    """

    def __init__(self, dispatcher: Dispatcher, model: Model, prefix: str) -> None:
        n_bus = len(model.columns(f"{prefix}bus_load_mw"))
        for name in ("bus_served_mw", "lmp"):
            model.add(prefix + name, n_bus)
        self._dispatcher, self._step_hours = dispatcher, model.step_hours
        self._cost = model.add(f"{prefix}opf_cost")
        self._converged = model.add(f"{prefix}opf_converged")
        self._rating_scale = model["line_rating_scale"]
        self._offers = model.spans.get(f"{prefix}offer_price")
        self._load, self._served, self._low, self._high, self._lmp = (
            model.spans[prefix + name]
            for name in ("bus_load_mw", "bus_served_mw", "unit_low_mw", "unit_high_mw", "lmp")
        )
        model.add_stage(self)
        lmp = model.columns(f"{prefix}lmp")
        model.add_stage(Tally(lmp, model.add(f"{prefix}lmp_sum", n_bus)))

    def __call__(self, grid: GridEnv, given: Mapping[str, Any]) -> None:
        simulator, env, _ = grid._place()
        row = simulator.table[env]
        load_mw, low_mw, high_mw = row[self._load], row[self._low], row[self._high]
        best = None
        if low_mw.tolist() != high_mw.tolist():  # otherwise nothing is chosen, and has no price
            best = self._dispatcher.solve(
                load_mw,
                p_min_mw=low_mw,
                p_max_mw=high_mw,
                prices=self._offers and row[self._offers],
                rating_scale=row.item(self._rating_scale),
            )
        if best is None or not best.converged:
            row[self._served], row[self._lmp] = load_mw, 0
            row[self._cost] = row[self._converged] = 0
            return
        low_mw[:] = high_mw[:] = np.minimum(np.maximum(best.p_gen_mw, low_mw), high_mw)
        np.subtract(load_mw, best.unserved_mw, out=row[self._served])
        row[self._lmp] = best.lmp
        row[self._cost], row[self._converged] = best.cost * self._step_hours, 1.0
