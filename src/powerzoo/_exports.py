"""Containers in the info that tensor libraries can take, through DLPack, as arrays of numbers."""

from typing import Any

import numpy as np


class NamedCosts(dict[str, float]):
    """Costs by name; as a tensor, their values. TorchRL makes one of all that an info holds."""

    __slots__ = ()

    def __dlpack__(self, **request: Any) -> Any:
        return np.fromiter(self.values(), float).__dlpack__(**request)

    def __dlpack_device__(self) -> Any:
        return np.empty(0).__dlpack_device__()


class FinalObservations(np.ndarray[Any, np.dtype[np.object_]]):
    """Gymnasium's ``final_obs``, with None for each env that goes on; as a tensor, with zeros."""

    def __dlpack__(self, **request: Any) -> Any:
        blank = np.zeros_like(next((row for row in self if row is not None), 0.0))
        return np.stack([blank if row is None else row for row in self]).__dlpack__(**request)
