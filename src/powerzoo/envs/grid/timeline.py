"""The days on which a grid's episodes can start."""

from datetime import date, timedelta

from powerzoo._clock import Calendar
from powerzoo._sharing import Shared
from powerzoo._validate import MINUTES_PER_DAY
from powerzoo.data import Profiles
from powerzoo.data.splits import Block


class Timeline(Shared):
    """Episodes of ``horizon`` steps, each wholly inside one of the blocks of days."""

    def __init__(
        self, data: Profiles, blocks: list[Block], step_minutes: int, horizon: int, any_hour: bool
    ) -> None:
        self._steps_per_day = per_day = MINUTES_PER_DAY // step_minutes
        self._horizon = horizon
        self._first_rows: list[int] = []
        self._max_delays: list[int] = []
        longest = 0
        for first, last in blocks:
            start = data.step_of(first, step_minutes)
            stop = min(data.step_of(last, step_minutes) + per_day, data.n_minutes // step_minutes)
            longest = max(longest, stop - start)
            for row in range(start, stop - horizon + 1, per_day):
                self._first_rows.append(row)
                self._max_delays.append(min(per_day - 1, stop - horizon - row) if any_hour else 0)
        if not self._first_rows:
            raise ValueError(
                f"an episode of {horizon} steps does not fit: the longest run of days chosen "
                f"has {longest} steps of {step_minutes} minutes"
            )
        self.days: tuple[date, ...] = tuple(
            data.start + timedelta(row // per_day) for row in self._first_rows
        )

    def calendar(self, terminates: bool) -> Calendar:
        return Calendar(
            self._first_rows,
            self._max_delays,
            steps_per_day=self._steps_per_day,
            horizon=self._horizon,
            terminates=terminates,
        )
