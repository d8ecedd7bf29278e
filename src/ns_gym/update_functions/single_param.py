"""How a scalar parameter changes. ``x`` is its value and ``t`` the step of the episode."""

import math
from collections.abc import Iterable
from typing import Any

from ns_gym import _check
from ns_gym._copying import Constant
from ns_gym.base.functions import Scheduler, Seed, UpdateFn


def _numbers(values: Iterable[float], name: str) -> Constant[float]:
    entries = _check.listed(values, name)
    return Constant(_check.number(value, f"each entry of {name}") for value in entries)


class NoUpdate(UpdateFn):
    """``x``, though the step counts as an update."""

    def _update(self, param: float, t: float) -> float:
        return param


class IncrementUpdate(UpdateFn):
    """``x + k``."""

    def __init__(self, scheduler: Scheduler, k: float) -> None:
        super().__init__(scheduler)
        self.k = _check.number(k, "k")

    def _update(self, param: float, t: float) -> float:
        return param + self.k


class DecrementUpdate(UpdateFn):
    """``x - k``."""

    def __init__(self, scheduler: Scheduler, k: float) -> None:
        super().__init__(scheduler)
        self.k = _check.number(k, "k")

    def _update(self, param: float, t: float) -> float:
        return param - self.k


class DeterministicTrend(UpdateFn):
    """``x + slope * t``."""

    def __init__(self, scheduler: Scheduler, slope: float) -> None:
        super().__init__(scheduler)
        self.slope = _check.number(slope, "slope")

    def _update(self, param: float, t: float) -> float:
        return param + self.slope * t


class PolynomialTrend(UpdateFn):
    """``x + coeffs[0] * t + coeffs[1] * t**2 + ...``."""

    def __init__(self, scheduler: Scheduler, coeffs: Iterable[float]) -> None:
        super().__init__(scheduler)
        self.coeffs = _numbers(coeffs, "coeffs")

    def _update(self, param: float, t: float) -> float:
        trend = 0.0
        for coefficient in reversed(self.coeffs):
            trend = (trend + coefficient) * t
        return param + trend


class GeometricProgression(UpdateFn):
    """``x * r``."""

    def __init__(self, scheduler: Scheduler, r: float) -> None:
        super().__init__(scheduler)
        self.r = _check.number(r, "r")

    def _update(self, param: float, t: float) -> float:
        return param * self.r


class ExponentialDecay(UpdateFn):
    """``x * exp(-decay_rate * t)``, so the decay compounds from one update to the next."""

    def __init__(self, scheduler: Scheduler, decay_rate: float) -> None:
        super().__init__(scheduler)
        self.decay_rate = _check.number(decay_rate, "decay_rate")

    def _update(self, param: float, t: float) -> float:
        exponent = -self.decay_rate * t
        return param * (math.exp(exponent) if exponent < 709 else math.inf)  # or exp would raise


class OscillatingUpdate(UpdateFn):
    """``x + delta * sin(t)``."""

    def __init__(self, scheduler: Scheduler, delta: float) -> None:
        super().__init__(scheduler)
        self.delta = _check.number(delta, "delta")

    def _update(self, param: float, t: float) -> float:
        return param + self.delta * math.sin(t)


class RandomWalk(UpdateFn):
    """``x + Normal(mu, sigma)``."""

    def __init__(
        self, scheduler: Scheduler, mu: float = 0, sigma: float = 1, seed: Seed = None
    ) -> None:
        super().__init__(scheduler)
        self.mu = _check.number(mu, "mu")
        self.sigma = _check.number(sigma, "sigma", 0)
        self._start_rng(seed)

    def _update(self, param: float, t: float) -> float:
        return param + self.rng.normal(self.mu, self.sigma)


class RandomWalkWithDrift(RandomWalk):
    """``x + alpha + Normal(mu, sigma)``."""

    def __init__(
        self, scheduler: Scheduler, alpha: float, mu: float, sigma: float, seed: Seed = None
    ) -> None:
        super().__init__(scheduler, mu, sigma, seed)
        self.alpha = _check.number(alpha, "alpha")

    def _update(self, param: float, t: float) -> float:
        return super()._update(param + self.alpha, t)


class RandomWalkWithDriftAndTrend(RandomWalkWithDrift):
    """``x + alpha + Normal(mu, sigma) + slope * t``."""

    def __init__(
        self,
        scheduler: Scheduler,
        alpha: float,
        mu: float,
        sigma: float,
        slope: float,
        seed: Seed = None,
    ) -> None:
        super().__init__(scheduler, alpha, mu, sigma, seed)
        self.slope = _check.number(slope, "slope")

    def _update(self, param: float, t: float) -> float:
        return super()._update(param, t) + self.slope * t


class BoundedRandomWalk(RandomWalk):
    """``x + Normal(mu, sigma)``, clipped to ``[lo, hi]``. Either bound may be infinite."""

    def __init__(
        self, scheduler: Scheduler, mu: float, sigma: float, lo: float, hi: float, seed: Seed = None
    ) -> None:
        super().__init__(scheduler, mu, sigma, seed)
        self.lo = lo if lo == -math.inf else _check.number(lo, "lo")
        self.hi = hi if hi == math.inf else _check.number(hi, "hi", self.lo)

    def _update(self, param: float, t: float) -> float:
        return min(max(super()._update(param, t), self.lo), self.hi)


class OrnsteinUhlenbeck(UpdateFn):
    """``x + theta * (mu - x) + Normal(0, sigma)``."""

    def __init__(
        self, scheduler: Scheduler, theta: float, mu: float, sigma: float = 0.0, seed: Seed = None
    ) -> None:
        super().__init__(scheduler)
        self.theta = _check.number(theta, "theta", 0)
        self.mu = _check.number(mu, "mu")
        self.sigma = _check.number(sigma, "sigma", 0)
        self._start_rng(seed)

    def _update(self, param: float, t: float) -> float:
        return param + self.theta * (self.mu - param) + self.rng.normal(0.0, self.sigma)


class SigmoidTransition(UpdateFn):
    """``a + (b - a) / (1 + exp(-k * (t - t0)))``."""

    def __init__(self, scheduler: Scheduler, a: float, b: float, k: float, t0: float) -> None:
        super().__init__(scheduler)
        self.a, self.b = _check.number(a, "a"), _check.number(b, "b")
        self.k, self.t0 = _check.number(k, "k"), _check.number(t0, "t0")

    def _update(self, param: float, t: float) -> float:
        # The same curve through tanh, which cannot overflow far from t0.
        return self.a + (self.b - self.a) * (1 + math.tanh(self.k * (t - self.t0) / 2)) / 2


class LinearInterpolation(UpdateFn):
    """A straight line from ``start_val`` at step 0 to ``end_val`` at step ``T``, then level."""

    def __init__(self, scheduler: Scheduler, start_val: float, end_val: float, T: float) -> None:
        super().__init__(scheduler)
        self.start_val = _check.number(start_val, "start_val")
        self.end_val = _check.number(end_val, "end_val")
        self.T = _check.positive(T, "T")

    def _update(self, param: float, t: float) -> float:
        if t >= self.T:
            return self.end_val  # exactly, in case it lies on the edge of a constraint
        return self.start_val + (self.end_val - self.start_val) * (t / self.T)


class ListedUpdate(UpdateFn):
    """Takes its values from a list, one for each update."""

    _cursor = 0

    def _next(self, values: Constant[Any], default: Any) -> Any:
        self._cursor += 1
        return values[self._cursor - 1] if self._cursor <= len(values) else default

    def _next_in_cycle(self, values: Constant[Any]) -> Any:
        self._cursor %= len(values)
        return self._next(values, None)


class StepWiseUpdate(ListedUpdate):
    """The next entry of ``param_list``; ``x`` once they are used up."""

    def __init__(self, scheduler: Scheduler, param_list: Iterable[float]) -> None:
        super().__init__(scheduler)
        self.param_list = _numbers(param_list, "param_list")

    def _update(self, param: float, t: float) -> Any:
        return self._next(self.param_list, param)


class CyclicUpdate(ListedUpdate):
    """The next entry of ``value_list``, starting over after the last."""

    def __init__(self, scheduler: Scheduler, value_list: Iterable[float]) -> None:
        super().__init__(scheduler)
        self.value_list = _numbers(value_list, "value_list")
        if not self.value_list:
            raise ValueError("value_list must not be empty")

    def _update(self, param: float, t: float) -> Any:
        return self._next_in_cycle(self.value_list)
