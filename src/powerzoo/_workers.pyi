from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

def run_slices(work: Callable[[int, int], T], count: int, size: int, n_workers: int) -> list[T]: ...
