"""The distribution's argument checks, loaded on first use so that importing us imports no grid."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from powerzoo._validate import choice, flag, integer, number, positive

__all__ = ["choice", "flag", "integer", "number", "positive"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module("powerzoo._validate"), name)
        return globals()[name]
