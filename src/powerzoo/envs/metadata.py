"""Gives each env its own ``metadata``, which Gymnasium's vector envs and RLlib write into."""

import copy
from collections.abc import Mapping
from typing import Any


class OwnMetadata:
    """A class's metadata, of which each instance takes a copy when it is first asked."""

    def __init__(self, metadata: Mapping[str, Any]) -> None:
        self._of_class = copy.deepcopy(dict(metadata))

    def __get__(self, env: object, owner: type) -> dict[str, Any]:
        if env is None:
            return self._of_class
        own: dict[str, Any] = vars(env).setdefault("metadata", copy.deepcopy(self._of_class))
        return own
