"""Which days belong to training, validation and test."""

import re
import reprlib
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from itertools import groupby, pairwise
from typing import Any, TypeAlias

import numpy as np

SPLITS = ("train", "val", "test")

DateLike: TypeAlias = str | date | np.datetime64
Block: TypeAlias = tuple[date, date]  # first and last day, both included
SplitDates: TypeAlias = Mapping[str, Sequence[DateLike] | Sequence[Sequence[DateLike]]]

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ]00:00(?::00(?:\.0+)?)?)?")


def as_date(value: Any, name: str) -> date:
    """A calendar day. Text must give the year first, as 01/02/2016 could be either of two days."""
    if isinstance(value, date) and not isinstance(value, datetime):
        return value
    text = str(value).strip() if isinstance(value, str | date | np.datetime64) else ""
    match = _YEAR_FIRST.fullmatch(text)
    if not match:
        raise ValueError(f"{name} must be a day written as YYYY-MM-DD, got {reprlib.repr(value)}")
    try:
        return date(*map(int, match.groups()))
    except ValueError as error:
        raise ValueError(f"{name} {text!r} is not a day: {error}") from None


def as_blocks(split_dates: SplitDates) -> dict[str, tuple[Block, ...]]:
    """Each split's blocks in time order, from one (first, last) pair or a list of them."""
    if not isinstance(split_dates, Mapping):
        raise TypeError("split_dates must map each split's name to its (first, last) days")
    splits = {}
    for split, given in split_dates.items():
        name = f"split_dates[{split!r}]"
        is_one_pair = isinstance(given, list | tuple) and not any(map(_is_pair, given))
        pairs: Any = [given] if is_one_pair else given
        if not isinstance(pairs, list | tuple) or not all(map(_is_pair, pairs)):
            raise ValueError(f"{name} must be a (first, last) pair of days, or a list of pairs")
        blocks = sorted((as_date(first, name), as_date(last, name)) for first, last in pairs)
        if any(first > last for first, last in blocks):
            raise ValueError(f"{name} ends before it starts")
        splits[str(split)] = tuple(blocks)
    in_order = sorted((block, split) for split, blocks in splits.items() for block in blocks)
    for ((_, last), earlier), ((first, _), later) in pairwise(in_order):
        if first <= last:
            raise ValueError(f"splits {earlier!r} and {later!r} overlap on {first}")
    return splits


def interleaved_weeks(start: DateLike) -> dict[str, list[Block]]:
    """A year's 52 weeks as 36 to train, 8 to validate and 8 to test, each spread over the year."""
    split_of_week = ["train"] * 52
    for eighth in range(8):
        split_of_week[int(6.5 * eighth + 1.5)] = "val"
        split_of_week[int(6.5 * eighth + 4.5)] = "test"
    runs = [(split, 7 * len(list(weeks))) for split, weeks in groupby(split_of_week)]
    return _lay_out(as_date(start, "start"), runs)


def in_time_order(start: date, n_days: int) -> dict[str, list[Block]]:
    """The first 70% of the days to train, then 15% each to validate and to test."""
    held_out = round(0.15 * n_days)
    return _lay_out(
        start, list(zip(SPLITS, (n_days - 2 * held_out, held_out, held_out), strict=True))
    )


def without_days(blocks: Sequence[Block], sorted_days: Sequence[date]) -> list[Block]:
    """The runs that are left of the blocks, none of them empty."""
    runs = []
    for first, last in blocks:
        for day in sorted_days[bisect_left(sorted_days, first) : bisect_right(sorted_days, last)]:
            runs.append((first, day - timedelta(1)))
            first = day + timedelta(1)
        runs.append((first, last))
    return [(first, last) for first, last in runs if first <= last]


def _lay_out(first: date, runs: list[tuple[str, int]]) -> dict[str, list[Block]]:
    splits: dict[str, list[Block]] = {split: [] for split in SPLITS}
    for split, n_days in runs:
        if n_days:
            splits[split].append((first, first + timedelta(n_days - 1)))
        first += timedelta(n_days)
    return {split: blocks for split, blocks in splits.items() if blocks}


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2
