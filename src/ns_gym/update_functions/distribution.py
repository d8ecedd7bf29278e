"""How a list of probabilities ``p`` changes. In a grid, ``p[0]`` is the chance of not slipping."""

import reprlib
from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any

from ns_gym import _check
from ns_gym._copying import Constant
from ns_gym._distributions import as_distribution, blend, shift_first, wasserstein_distance
from ns_gym.base.functions import Scheduler, Seed, UpdateDistributionFn
from ns_gym.schedulers import ContinuousScheduler
from ns_gym.update_functions.single_param import ListedUpdate


def _distributions(values: Iterable[Sequence[float]], name: str) -> Constant[tuple[float, ...]]:
    entries = _check.listed(values, name)
    checked = Constant(tuple(as_distribution(value, f"each entry of {name}")) for value in entries)
    if len({len(entry) for entry in checked}) > 1:
        raise ValueError(f"the entries of {name} differ in length")
    return checked


class DistributionNoUpdate(UpdateDistributionFn):
    """``p``, though the step counts as an update."""

    def _update(self, param: list[float], t: float) -> list[float]:
        return param


class DistributionIncrementUpdate(UpdateDistributionFn):
    """``p[0] + k``, kept within [0, 1]; the others share the rest evenly."""

    def __init__(self, scheduler: Scheduler, k: float) -> None:
        super().__init__(scheduler)
        self.k = _check.number(k, "k")

    def _update(self, param: list[float], t: float) -> list[float]:
        return shift_first(param, self.k)


class DistributionDecrementUpdate(UpdateDistributionFn):
    """``p[0] - k``, kept within [0, 1]; the others share the rest evenly."""

    def __init__(self, scheduler: Scheduler, k: float) -> None:
        super().__init__(scheduler)
        self.k = _check.number(k, "k")

    def _update(self, param: list[float], t: float) -> list[float]:
        return shift_first(param, -self.k)


class BudgetBoundedIncrement(DistributionIncrementUpdate):
    """An increment by ``k``, skipped if it would take ``total_change`` past the budget ``B``."""

    def __init__(self, scheduler: Scheduler, k: float, B: float) -> None:
        super().__init__(scheduler, k)
        self.B = _check.number(B, "B", 0)
        self.total_change = 0.0

    def __call__(self, param: Any, t: float) -> tuple[Any, int, float]:
        last_update = self.prev_time
        updated, flag, delta = super().__call__(param, t)
        if not self._spend(delta):
            self.prev_time = last_update
            return param, 0, 0.0
        return updated, flag, delta

    def _spend(self, size: float) -> bool:
        if self.total_change + size > self.B + 1e-12:  # rounding must not cost the last step
            return False
        self.total_change += size
        return True


class DistributionStepWiseUpdate(ListedUpdate, UpdateDistributionFn):
    """The next entry of ``update_values``; ``p`` once they are used up."""

    def __init__(self, scheduler: Scheduler, update_values: Iterable[Sequence[float]]) -> None:
        super().__init__(scheduler)
        self.update_values = _distributions(update_values, "update_values")
        self.size = len(self.update_values[0]) if self.update_values else 0

    def _update(self, param: list[float], t: float) -> list[float]:
        return list(self._next(self.update_values, param))


class DistributionCyclicUpdate(ListedUpdate, UpdateDistributionFn):
    """The next entry of ``dist_list``, starting over after the last."""

    def __init__(self, scheduler: Scheduler, dist_list: Iterable[Sequence[float]]) -> None:
        super().__init__(scheduler)
        self.dist_list = _distributions(dist_list, "dist_list")
        if not self.dist_list:
            raise ValueError("dist_list must not be empty")
        self.size = len(self.dist_list[0])

    def _update(self, param: list[float], t: float) -> list[float]:
        return list(self._next_in_cycle(self.dist_list))


class DistributionLinearInterpolation(UpdateDistributionFn):
    """A straight line from ``start_dist`` at step 0 to ``end_dist`` at step ``T``, then level."""

    def __init__(
        self, scheduler: Scheduler, start_dist: Sequence[float], end_dist: Sequence[float], T: float
    ) -> None:
        super().__init__(scheduler)
        self.start_dist = Constant(as_distribution(start_dist, "start_dist"))
        self.size = len(self.start_dist)
        self.end_dist = Constant(as_distribution(end_dist, "end_dist", self.size))
        self.T = _check.positive(T, "T")

    def _update(self, param: list[float], t: float) -> list[float]:
        return blend(self.start_dist, self.end_dist, min(t / self.T, 1))


class UniformDrift(UpdateDistributionFn):
    """``(1 - rate) * p + rate / len(p)``."""

    def __init__(self, scheduler: Scheduler, rate: float) -> None:
        super().__init__(scheduler)
        self.rate = _check.number(rate, "rate", 0, 1)

    def _update(self, param: list[float], t: float) -> list[float]:
        return blend(param, [1 / len(param)] * len(param), self.rate)


class TargetReversion(UpdateDistributionFn):
    """``p + theta * (target - p)``."""

    def __init__(self, scheduler: Scheduler, target: Sequence[float], theta: float) -> None:
        super().__init__(scheduler)
        self.target = Constant(as_distribution(target, "target"))
        self.size = len(self.target)
        self.theta = _check.number(theta, "theta", 0, 1)

    def _update(self, param: list[float], t: float) -> list[float]:
        return blend(param, self.target, self.theta)


class RandomCategorical(UpdateDistributionFn):
    """A draw from the flat Dirichlet distribution."""

    def __init__(self, scheduler: Scheduler, seed: Seed = None) -> None:
        super().__init__(scheduler)
        self._start_rng(seed)

    def _update(self, param: list[float], t: float) -> list[float]:
        # Normalised exponentials are that distribution, and far quicker than rng.dirichlet.
        weights = self.rng.standard_exponential(len(param)).tolist()
        total = sum(weights)
        return [weight / total for weight in weights]


class LCBoundedDistrubutionUpdate(UpdateDistributionFn):
    """Moves towards a proposal, by at most ``L`` for each step since the last update.

    Args:
        L: the Lipschitz constant, in Wasserstein-1 distance a step.
        update_fn: makes the proposals: a distribution update, or its class if that needs only a
            scheduler. By default ``RandomCategorical``. Its own scheduler is not asked.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        L: float,
        update_fn: UpdateDistributionFn | type[UpdateDistributionFn] | None = None,
        seed: Seed = None,
    ) -> None:
        super().__init__(scheduler)
        self.L = _check.number(L, "L", 0)
        proposer = RandomCategorical if update_fn is None else update_fn
        if isinstance(proposer, type) and issubclass(proposer, UpdateDistributionFn):
            proposer = proposer(ContinuousScheduler())
        if not isinstance(proposer, UpdateDistributionFn):
            raise TypeError(f"update_fn must update distributions, got {reprlib.repr(update_fn)}")
        self.update_fn = deepcopy(proposer)
        self.size = proposer.size
        if seed is not None:
            self.update_fn.seed(seed)

    def _update(self, param: list[float], t: float) -> list[float]:
        proposal = as_distribution(self.update_fn._update(list(param), t), "the proposal")
        # Time going back means a new episode that kept its parameters: one step has passed.
        reach = self.L * (t - self.prev_time if t > self.prev_time else 1)
        distance = wasserstein_distance(param, proposal)
        # The distance grows in proportion along a straight line; stop just short of rounding.
        share = 1.0 if distance <= reach else reach / distance * (1 - 1e-9)
        proposer = self.update_fn
        if isinstance(proposer, BudgetBoundedIncrement) and not proposer._spend(share * distance):
            return param
        return blend(param, proposal, share)
