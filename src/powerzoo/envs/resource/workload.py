"""What a data center is asked to do, and in what weather. All of it is synthetic."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from powerzoo._types import Floats
from powerzoo._validate import MINUTES_PER_DAY, integer, number, section

MAX_GPUS = 10**9
MAX_HOURS = 10**9
SHORTEST_INTERVAL_HOURS = 1e-3  # each arrival is an event, so this bounds a step's work


class JobClass(NamedTuple):
    """Jobs that arrive as a Poisson stream, with uniform sizes and durations.

    A job is due ``deadline_slack`` times its duration after it arrives, and keeps its GPUs at
    ``gpu_eta`` of their full load.
    """

    arrival_interval_hours: float
    gpu_range: tuple[int, int]
    duration_range_hours: tuple[float, float]
    deadline_slack: float
    gpu_eta: float

    def changed(self, changes: "JobClass | Mapping[str, Any] | None", name: str) -> "JobClass":
        """The class with a user's entries, which an error calls ``name``."""
        given = changes._asdict() if isinstance(changes, JobClass) else changes
        entries = self._asdict() | section(given, name, self._fields)

        def scalar(key: str, low: float, high: float) -> float:
            return number(entries[key], f"{key} of {name}", low, high)

        def span(key: str, check: Any, low: float, high: float) -> Any:
            ends, label = entries[key], f"{key} of {name}"
            if not isinstance(ends, list | tuple) or len(ends) != 2:
                raise TypeError(f"{label} must be a pair (lowest, highest)")
            lowest = check(ends[0], label, low, high)
            return lowest, check(ends[1], f"the end of {label}", lowest, high)

        return JobClass(
            scalar("arrival_interval_hours", SHORTEST_INTERVAL_HOURS, MAX_HOURS),
            span("gpu_range", integer, 1, MAX_GPUS),
            span("duration_range_hours", number, 1e-6, MAX_HOURS),
            scalar("deadline_slack", 1, 10**6),
            scalar("gpu_eta", 0, 1),
        )

    def ratings(self) -> list[float]:
        """In the order of the kernel's ``Workload``."""
        sizes = *self.gpu_range, *self.duration_range_hours
        return [1 / self.arrival_interval_hours, *sizes, self.deadline_slack, self.gpu_eta]


TRAINING = JobClass(40 / 60, (50, 200), (50 / 60, 250 / 60), 2.0, 0.9)
FINETUNING = JobClass(20 / 60, (10, 50), (25 / 60, 100 / 60), 3.0, 0.75)


def daily_wave(mean: float, swing: float, step_minutes: int, lowest: float = -np.inf) -> Floats:
    """Each step's mean of a sine that peaks at 14:00."""
    hours = (np.arange(MINUTES_PER_DAY) + 0.5) / 60
    wave = np.maximum(mean + swing * np.sin(2 * np.pi * (hours - 8) / 24), lowest)
    means: Floats = wave.reshape(-1, step_minutes).mean(axis=1)
    return means


def usual_inference(step_minutes: int) -> Floats:
    """As a share of its peak."""
    return daily_wave(0.5, 0.5, step_minutes, lowest=0.1)


def usual_weather(step_minutes: int) -> Floats:
    """The outdoor temperature in degrees Celsius."""
    return daily_wave(20, 8, step_minutes)
