"""Turns the grid that a batch was made from into a description of it, with no state of its own."""

from functools import cache
from typing import Any, NoReturn

from powerzoo.envs.engine.simulator import Simulator
from powerzoo.envs.grid import GridEnv


def make_template(grid: GridEnv, batch: Simulator) -> None:
    """Leave it its days, case and ratings. Whatever would miss the batch's envs then raises."""
    grid._simulator = _Stateless(batch)
    for device in grid.sub_resources.values():
        if not device._is_stock():  # the others keep all their state in the simulator
            device.__class__ = _sealed(type(device))
    grid.__class__ = _sealed(type(grid))


def _refuse(*arguments: Any, **keywords: Any) -> NoReturn:
    raise RuntimeError(
        "a batch's grid and its resources only describe the envs, and have no state of their "
        "own: use the batch's set_attr, get_attr, reset and step, or make a new batch"
    )


class _Stateless(Simulator):
    """Has the batch's model, and those of its tunables that are the same in every env."""

    table: Any = property(_refuse)

    def __init__(self, batch: Simulator) -> None:
        self.model, self._batch = batch.model, batch

    def tunable(self, env: int, name: str) -> float:
        values = self._batch.table[:, self.model[name]]
        if (values != values[0]).any():
            raise RuntimeError(f"{name} differs between the batch's envs: use get_attr({name!r})")
        return float(values[0])


class _Sealed:
    """Put before the class of a grid or a Python device, so that running envs pay for no check."""

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            _refuse()
        super().__setattr__(name, value)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle cannot find the sealed class by name, so it is given the one that was sealed."""
        return _blank, (type(self).__bases__[1],), super().__reduce_ex__(2)[2]

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


_OF_RUNNING_ENVS = (
    *("reset", "step", "reseed", "obs", "status", "render", "set_render_mode"),
    *("register_resource", "unregister_resource", "_set_objective"),
)


@cache
def _sealed(kind: type) -> Any:
    refusals = {name: _refuse for name in _OF_RUNNING_ENVS if hasattr(kind, name)}
    return type(kind.__name__, (_Sealed, kind), refusals)


def _blank(kind: type) -> Any:
    return object.__new__(_sealed(kind))
