"""Spreads a batch over ordinary threads. Kernels release the GIL, and nothing hangs after fork."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

from powerzoo._validate import integer

MAX_THREADS = 1024
# Waking a thread takes some 50 microseconds; below this many bus solves it does not pay.
_BUS_SOLVES_PER_THREAD = 20_000
_BUS_SOLVES_PER_SLICE = 100_000
LANES = 16  # as in _simd.pxd

T = TypeVar("T")


def thread_count(threads: int | None, bus_solves: int) -> int:
    """The threads to use: as asked, or for None as many as the work can keep busy."""
    if threads is not None:
        return integer(threads, "threads", 1, MAX_THREADS)
    if bus_solves < 2 * _BUS_SOLVES_PER_THREAD:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, bus_solves // _BUS_SOLVES_PER_THREAD)


def slice_size(n_bus: int) -> int:
    """How many scenarios a kernel may take at once, so that Ctrl-C is soon seen."""
    return LANES * max(_BUS_SOLVES_PER_SLICE // (LANES * n_bus), 1)


def run_chunks(work: Callable[[int, int], T], count: int, threads: int, most: int) -> list[T]:
    """Call ``work(start, stop)`` on slices of ``range(count)`` of at most ``most``, in threads."""
    n_slices = threads * max(-(-count // (threads * most)), 1)  # as many for each thread
    size = max(-(-count // n_slices), 1)
    size += -size % LANES if size > LANES else 0
    starts = deque(range(0, count, size))
    results: list[T] = []

    def take_slices() -> None:
        while True:
            try:
                start = starts.popleft()
            except IndexError:
                return
            results.append(work(start, min(start + size, count)))

    futures = [_pool().submit(take_slices) for _ in range(min(threads, len(starts)) - 1)]
    try:
        take_slices()
    finally:
        # Even after an error or Ctrl-C, no worker may go on writing to the caller's arrays.
        starts.clear()
        wait(futures)
    for future in futures:
        future.result()
    return results


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="powerzoo")


if hasattr(os, "register_at_fork"):
    # A forked child inherits the pool but none of its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
