"""Deep copies that are cheap enough to plan with: they copy state and share the model."""

from typing import Any, TypeVar

from powerzoo._copying import copy_attributes

T = TypeVar("T")


class Shared:
    """Part of the model: it never changes, so a deep copy is the object itself."""

    def __deepcopy__(self: T, memo: dict[int, Any]) -> T:
        return self


class CheapCopy:
    """``copy.deepcopy`` with the same outcome as usual, less its slow general machinery."""

    __deepcopy__ = copy_attributes
