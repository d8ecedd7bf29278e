"""One battery in a market that clears on costs, or on offers."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from powerzoo._market import LEDGER_FIELDS
from powerzoo._types import Info, Observation
from powerzoo._validate import MINUTES_PER_DAY, flag, number, positive, refuse
from powerzoo.case import CaseLike
from powerzoo.envs.engine.interface import Interface
from powerzoo.envs.engine.model import Field
from powerzoo.envs.engine.simulator import with_day
from powerzoo.envs.flat_env import FlatEnv
from powerzoo.envs.grid.market import MarketGridEnv
from powerzoo.envs.grid_owner import GridOwner
from powerzoo.envs.market.base import MarketEnv
from powerzoo.envs.outlook import PROGRESS
from powerzoo.envs.power_env import PowerEnv
from powerzoo.envs.resource.compiled import TIME_FIELDS
from powerzoo.powerflow import Dispatch

BATTERY = "battery_0"


class _TraderView(FlatEnv):
    def __init__(self, env: PowerEnv, lmp_scale: float) -> None:
        super().__init__(env)
        self._per_price = 1 / lmp_scale
        self._bind()

    def _bind(self) -> None:
        grid, model = self.grid, self.grid.model
        fields = [
            Field("soc", f"{BATTERY}/soc", low=0, high=1),
            Field("lmp_norm", f"{BATTERY}/lmp", self._per_price),
            *TIME_FIELDS,
            Field("total_demand_norm", "load_ratio", 1 / grid.max_load_ratio),
        ]
        if "mean_offer_price" in model.spans:
            fields.append(Field("mean_offer_price_norm", "mean_offer_price", self._per_price))
        is_one_day = grid.max_episode_steps * grid.delta_t_minutes == MINUTES_PER_DAY
        if grid.randomize_start_time or not is_one_day:
            fields.append(PROGRESS)  # the time of day no longer tells when the settlement comes
        self.is_direct, self.interface = True, Interface(model, fields, [BATTERY])
        self.observation_space = self.interface.observation_space()
        self.action_space = self.interface.action_space()


class CostBasedMarketEnv(GridOwner, MarketEnv):
    """A battery trades at its bus's price, in a market that clears on the units' true costs.

    Action: the share of the battery's rating in [-1, 1]; positive discharges.
    Observation: ``soc``; the last price at its bus over ``lmp_scale``; the time of day; the last
        demand as a share of its peak. Also the progress, unless episodes run midnight to midnight.
    Reward: its bus's price, which its own injection moves, times the delivered energy. At the end
        the change in stored energy is settled at the episode's mean price there.
    Cost: MW over the lines' ratings.
    End: terminates after a day.

    Args:
        grid_kwargs: those of ``MarketGridEnv``.

    >>> market = CostBasedMarketEnv(time_series=[1.0] * 48, max_load_ratio=1000 / 1530)
    >>> _ = market.reset()
    >>> _, reward, _, _, info = market.step([1.0])
    >>> round(float(info["lmp"][1]), 2), round(reward, 1)
    (26.38, 659.6)
    """

    grid: MarketGridEnv

    def __init__(
        self,
        case: CaseLike | None = None,
        battery_bus_id: int = 2,
        battery_capacity_mwh: float = 200.0,
        battery_power_mw: float = 50.0,
        lmp_scale: float = 100.0,
        difficulty: str | None = None,
        normalize_actions: bool = True,
        *,
        degradation_cost_per_mwh: float = 0.0,
        **grid_kwargs: Any,
    ) -> None:
        refuse(grid_kwargs.get("max_markup"), "max_markup", "units bid in the gencos_bidding task")
        refuse(not grid_kwargs.get("control_der", True), "control_der=False", "the battery acts")
        battery = {
            "type": "battery",
            "name": BATTERY,
            "bus_id": battery_bus_id,
            "capacity_mwh": battery_capacity_mwh,
            "power_mw": battery_power_mw,
            "cycle_cost_per_mwh": number(degradation_cost_per_mwh, "degradation_cost_per_mwh", 0),
            "normalize_actions": normalize_actions,
        }
        scale = grid_kwargs.pop("reward_scale", 1.0)
        scenario = PowerEnv(
            {
                "grid": {"type": "market", "case": case, "difficulty": difficulty, **grid_kwargs},
                "resources": [battery],
                "reward": {"type": "battery_lmp_arbitrage", "scale": scale},
                "constraints": ["thermal_overload", "power_balance"],
            }
        )
        self._own(scenario.grid)
        super().__init__(self.grid.delta_t_minutes)
        self.battery: Any = scenario.resources[BATTERY]
        self._view = _TraderView(scenario, positive(lmp_scale, "lmp_scale"))

    @property
    def observation_space(self) -> Any:  # type: ignore[override]
        return self._view.observation_space

    @property
    def action_space(self) -> Any:  # type: ignore[override]
        return self._view.action_space

    def get_observation_fields(self) -> tuple[str, ...]:
        return self._view.get_observation_fields()

    def reset(
        self,
        *,
        seed: int | None = None,
        options: Mapping[str, Any] | None = None,
        day_id: int | None = None,
    ) -> tuple[Observation, Info]:
        return self._view.reset(seed=seed, options=with_day(options, day_id))

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        return self._view.step(action)

    def obs(self, state: Any = None) -> Observation:
        return self._view._join(state)

    def clear(self, p_mw: ArrayLike | None = None, prices: ArrayLike | None = None) -> Dispatch:
        """Clear the market for a net demand by bus and the segments' prices, with no ramps.

        By default they are those of the last step. It changes no state.
        """
        spans = self.grid.model.spans
        if prices is None and "offer_price" in spans:
            prices = self._read("offer_price")
        dispatch: Dispatch = self.grid.system.dispatcher.solve(
            self._read("bus_load_mw") if p_mw is None else p_mw,
            prices=prices,
            rating_scale=self.grid.line_rating_scale,
        )
        return dispatch

    def settle(self) -> dict[str, Any]:
        """The last step's money. Consumers pay for the demand net of the battery's injection."""
        money = {name: self._read(name).item() for name in LEDGER_FIELDS}
        return money | {"unit_profit": self._read("unit_profit"), "battery_revenue": self.revenue()}

    def revenue(self) -> float:
        return float(self._read(f"{BATTERY}/lmp")[0] * self.battery.current_p_mw * self.step_hours)

    def _read(self, name: str) -> Any:
        simulator = self.grid._place()[0]
        return simulator.table[0, simulator.model.spans[name]].copy()


class BidBasedMarketEnv(CostBasedMarketEnv):
    """``CostBasedMarketEnv`` where the market clears on offers, which the seed marks up.

    The observation also has the offers' mean price over ``lmp_scale``.

    Args:
        n_segments, markup_std: see ``MarketGridEnv``.
        infeasible_penalty: the price of a MWh that the market cannot serve, and so its cap.
    """

    def __init__(
        self,
        case: CaseLike | None = None,
        *battery_args: Any,
        n_segments: int = 5,
        markup_std: float = 0.05,
        skip_grid_opf: bool = True,
        action_smooth_cost: float = 0.0,
        infeasible_penalty: float | None = None,
        **kwargs: Any,
    ) -> None:
        refuse(
            not flag(skip_grid_opf, "skip_grid_opf"), "skip_grid_opf=False", "a step clears once"
        )
        refuse(action_smooth_cost, "action_smooth_cost", "the reward is money alone")
        if infeasible_penalty is not None:
            refuse(kwargs.get("lost_load_price"), "lost_load_price with it", "they are the same")
            kwargs["lost_load_price"] = positive(infeasible_penalty, "infeasible_penalty")
        super().__init__(
            case, *battery_args, n_segments=n_segments, markup_std=markup_std, **kwargs
        )
