"""Frames that refuse edits, since an edit to a case's frame would never reach a solver."""

from typing import Any, NoReturn

import pandas as pd

from powerzoo._types import Floats

_WHOLE_NUMBERS = {"id", "type", "area", "zone", "bus_id", "from_bus", "to_bus"}


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError(
        "a case is read-only: edit a copy of the frame and pass it to case.replace(), "
        "as in case.replace(nodes=case.nodes.assign(Pd=...))"
    )


class _ReadOnlyIndexer:
    def __init__(self, indexer: Any) -> None:
        self._indexer = indexer

    def __getitem__(self, key: Any) -> Any:
        return self._indexer[key]

    def __call__(self, axis: Any = None) -> "_ReadOnlyIndexer":
        return _ReadOnlyIndexer(self._indexer(axis))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._indexer, name)

    __setitem__ = _refuse


def _guarded(indexer_name: str) -> Any:
    indexer = getattr(pd.DataFrame, indexer_name)
    return property(lambda frame: _ReadOnlyIndexer(indexer.fget(frame)))


class _ReadOnlyFrame(pd.DataFrame):
    """Anything derived from it, such as a copy, is an ordinary frame."""

    loc = _guarded("loc")
    iloc = _guarded("iloc")
    at = _guarded("at")
    iat = _guarded("iat")
    __setitem__ = __delitem__ = insert = _update_inplace = _refuse  # type: ignore[misc]

    def __setattr__(self, name: str, value: Any) -> None:
        # pandas would turn the refusal of frame.Pd = ... into a new attribute.
        if not name.startswith("_") and (name in ("index", "columns") or name in self.columns):
            _refuse()
        super().__setattr__(name, value)


def read_only_frame(table: Floats, names: list[str]) -> pd.DataFrame:
    columns = {
        name: values.astype(int if name in _WHOLE_NUMBERS else float)
        for name, values in zip(names, table.T, strict=True)
    }
    for values in columns.values():
        values.flags.writeable = False
    return _ReadOnlyFrame(columns, copy=False)
