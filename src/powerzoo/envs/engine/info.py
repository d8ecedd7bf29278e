"""Which columns the info reports, as a dict of one env or as the arrays of a batch."""

from functools import cached_property

from powerzoo._dicts import RowReader


class InfoLayout:
    """Maps info keys to columns, by type. It has no text, which no tensor library could take."""

    def __init__(self) -> None:
        self.floats: dict[str, int] = {}
        self.flags: dict[str, int] = {}
        self.counts: dict[str, int] = {}
        self.vectors: dict[str, list[int]] = {}

    @cached_property
    def reader(self) -> RowReader:
        return RowReader(self.floats, self.flags, self.counts, self.vectors)

    @cached_property
    def report_columns(self) -> list[int]:
        """The columns that a batch's report has a row for."""
        scalars = [*self.floats.values(), *self.flags.values(), *self.counts.values()]
        return scalars + [column for columns in self.vectors.values() for column in columns]
