"""The parent class of market envs."""

from abc import abstractmethod
from typing import Any

from powerzoo.envs.base import BaseEnv


class MarketEnv(BaseEnv):
    """An env whose ``step`` clears a market, settles it, and pays the agent its revenue."""

    @abstractmethod
    def clear(self, *args: Any, **kwargs: Any) -> Any:
        """The dispatch and the prices for some demand and offers."""

    @abstractmethod
    def settle(self, *args: Any, **kwargs: Any) -> Any:
        """Who paid whom in the last step."""

    @abstractmethod
    def revenue(self, *args: Any, **kwargs: Any) -> float:
        """What the market paid the agent in the last step."""
