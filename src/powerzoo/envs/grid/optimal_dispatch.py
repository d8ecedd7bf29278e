"""The Python stage that hands an env's row to the DC optimal power flow."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from powerzoo._derived import Tally
from powerzoo._sharing import Shared
from powerzoo.envs.engine.model import Model
from powerzoo.powerflow import Dispatch, Dispatcher

if TYPE_CHECKING:
    from powerzoo.envs.grid.base import GridEnv

_ROUNDING_MW = 1e-6


class OptimalDispatch(Shared):
    """Pins each unit's range to its optimal output. If the solver fails, they share the load.

    Where the model has ``offer_price`` columns, they replace the prices of the dispatcher's costs.
    ``bus_served_mw`` comes in with any mismatch of the whole system spread pro rata.
    """

    def __init__(
        self, dispatcher: Dispatcher, model: Model, prefix: str, has_islands: bool
    ) -> None:
        n_bus = len(model.columns(f"{prefix}bus_load_mw"))
        model.add(f"{prefix}lmp", n_bus)
        self._has_islands = has_islands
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
        load_mw, served_mw = row[self._load], row[self._served]
        low_mw, high_mw = row[self._low], row[self._high]
        solve = partial(
            self._dispatcher.solve,
            p_min_mw=low_mw,
            p_max_mw=high_mw,
            prices=self._offers and row[self._offers],
            rating_scale=row.item(self._rating_scale),
        )
        # Where every output is fixed nothing is chosen, and so nothing has a price.
        is_open = self._has_islands or low_mw.tolist() != high_mw.tolist()
        best = solve(load_mw) if is_open else None
        if best is None or not best.converged:
            row[self._lmp] = row[self._cost] = row[self._converged] = 0
            return
        row[self._lmp] = best.lmp
        row[self._cost], row[self._converged] = best.cost * self._step_hours, 1.0
        if served_mw.tolist() != load_mw.tolist() and _is_clean(fair := solve(served_mw)):
            best = fair  # as cheap, and the order of the buses does not pick who goes without
        else:
            np.subtract(load_mw, best.unserved_mw, out=served_mw)
        low_mw[:] = high_mw[:] = np.minimum(np.maximum(best.p_gen_mw, low_mw), high_mw)


def _is_clean(dispatch: Dispatch) -> bool:
    return bool(np.abs(dispatch.unserved_mw).sum() + dispatch.overload_mw < _ROUNDING_MW)
