"""Attributes of grids and resources that are views of the model or of the state table."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from powerzoo.envs.engine.model import Check, Model
from powerzoo.envs.engine.simulator import Simulator

T = TypeVar("T")


class View(Protocol):
    """Something whose state is part of a simulator's row."""

    def _place(self) -> tuple[Simulator, int, str]:
        """Its simulator, which is built if need be, its row, and the prefix of its columns."""

    def _is_built(self) -> bool: ...

    def _refresh(self) -> None: ...


class _Attribute(Generic[T]):
    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name


class Fixed(_Attribute[T]):
    """A constructor argument. Kernels hold a copy of it, so a later change is refused."""

    if TYPE_CHECKING:  # at run time, reads go straight to the instance's dict

        def __get__(self, view: object, owner: type) -> T: ...

    def __set__(self, view: object, value: T) -> None:
        if self.name in vars(view):
            raise AttributeError(f"{self.name} is fixed: pass it to {type(view).__name__}(...)")
        vars(view)[self.name] = value


class Reading(_Attribute[T]):
    """A column that the kernels write."""

    def __init__(self, convert: Callable[[float], T], column: str = "") -> None:
        self._convert = convert
        self._column = column

    def __get__(self, view: View | None, owner: type) -> T:
        if view is None:
            return self  # type: ignore[return-value]
        simulator, env, prefix = view._place()
        column = simulator.model[self._column or prefix + self.name]
        return self._convert(simulator.table.item(env, column))

    def __set__(self, view: View, value: T) -> None:
        raise AttributeError(f"{self.name} is a result of the simulation, and cannot be set")


class Tunable(Reading[T]):
    """A parameter in the env's own state: it may change between steps, and outlasts a reset."""

    def __init__(self, check: Check, convert: Callable[[float], T]) -> None:
        super().__init__(convert)
        self.check = check

    def __get__(self, view: View | None, owner: type) -> T:
        if view is None:
            return self  # type: ignore[return-value]
        if not view._is_built():
            return self._convert(vars(view)[self.name])
        simulator, env, prefix = view._place()
        return self._convert(simulator.tunable(env, prefix + self.name))

    def __set__(self, view: View, value: T) -> None:
        checked = self.check(value, self.name)
        if view._is_built():
            write(view, self.name, checked)
        # The instance keeps the value too, for when attaching a resource rebuilds the table.
        vars(view)[self.name] = checked


class OfGrid(_Attribute[Any]):
    """An attribute that an env shares with its grid."""

    def __get__(self, env: Any, owner: type) -> Any:
        return self if env is None else getattr(env.grid, self.name)

    def __set__(self, env: Any, value: Any) -> None:
        setattr(env.grid, self.name, value)


class TunablesOfGrid:
    """For an env around a grid, where setting one of these would otherwise do nothing."""

    load_scale, price_scale, solar_scale, wind_scale = OfGrid(), OfGrid(), OfGrid(), OfGrid()
    line_rating_scale, line_resistance_scale = OfGrid(), OfGrid()
    slack_voltage_pu, use_forecast = OfGrid(), OfGrid()


class TunablesOfWrapped(TunablesOfGrid):
    """The same for a Gymnasium wrapper."""

    unwrapped: Any

    @property
    def grid(self) -> Any:
        return getattr(self.unwrapped, "grid", self.unwrapped)


class ConstraintsOfGrid:
    """For an env around a grid: what the entries of its info's vectors of costs are called."""

    grid: Any

    def constraint_names(self) -> tuple[str, ...]:
        """The names of the entries of ``info["constraint_costs"]``."""
        return tuple(self.grid.constraint_names())

    def selected_constraint_names(self) -> tuple[str, ...]:
        """The names of the entries of ``info["selected_constraint_costs"]``."""
        return tuple(self.grid.selected_constraint_names())


class TunablesByName:
    """Lets Gymnasium's wrappers and vector envs reach a name such as "battery_0/eta_charge"."""

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(*self._holder(name))

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(*self._holder(name))

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        is_known = self.has_wrapper_attr(name)
        if "/" in name and not is_known:
            raise ValueError(f"unknown attribute {name!r}: write a resource's id, '/' and its name")
        if is_known or force:
            setattr(*self._holder(name), value)
        return is_known or force

    def _holder(self, name: str) -> tuple[Any, str]:
        device, _, attribute = name.rpartition("/")
        grid: Any = getattr(self, "grid", self)
        resources = grid.sub_resources
        return (resources[device], attribute) if device in resources else (self, name)


def refuse_hidden_tunables(cls: type) -> None:
    for owner in cls.__mro__[1:]:
        for name, attribute in vars(owner).items():
            if isinstance(attribute, Tunable) and not isinstance(getattr(cls, name), Tunable):
                raise TypeError(
                    f"steps would not see {cls.__name__}.{name}: set self.{name} after "
                    "super().__init__(), not in the class"
                )


def write(view: View, name: str, value: float) -> None:
    simulator, env, prefix = view._place()
    simulator.table[env, simulator.model[prefix + name]] = value
    view._refresh()


def declare_tunables(model: Model, view: Any, prefix: str = "") -> None:
    """Give each of the view's tunables a column, if it has none, and its present value there."""
    for owner in type(view).__mro__:
        for name, attribute in vars(owner).items():
            if isinstance(attribute, Tunable):
                if prefix + name not in model.spans:
                    model.add(prefix + name)
                model.initial_row[model[prefix + name]] = vars(view)[name]
                model.tunables[prefix + name] = attribute.check
