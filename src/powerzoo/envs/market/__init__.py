"""A battery that trades in a market with nodal prices, which it can move."""

from powerzoo.envs.market.base import MarketEnv
from powerzoo.envs.market.battery import BidBasedMarketEnv, CostBasedMarketEnv

__all__ = ["BidBasedMarketEnv", "CostBasedMarketEnv", "MarketEnv"]
