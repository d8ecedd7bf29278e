"""How an oracle says that it has no plan."""

from collections.abc import Mapping

PROVED_EXCESS = 1e-5  # a smaller one may come from the solvers' tolerances


class OracleError(RuntimeError, ValueError):
    """An oracle has no plan for an episode that keeps the thresholds and is near its own bound.

    The message begins with "infeasible" only if it is proved that no policy can keep them.
    """


def refute(least_costs: Mapping[str, float], budgets: Mapping[str, float]) -> None:
    """Raise if any cost that no plan can go below is over its threshold."""
    if broken := [
        f"{name} is at least {cost:.4g}, against a threshold of {budgets[name]:.4g}"
        for name, cost in least_costs.items()
        if name in budgets and cost > budgets[name] + PROVED_EXCESS
    ]:
        raise OracleError(f"infeasible: under any plan {'; '.join(broken)}")
