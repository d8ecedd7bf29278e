"""Spreads a batch over ordinary threads. Kernels release the GIL, and nothing hangs after fork."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from typing import TypeVar

from powerzoo._validate import integer

MAX_THREADS = 1024
# Waking a thread takes some 50 microseconds; below this many bus solves it does not pay.
_BUS_SOLVES_PER_THREAD = 20_000

T = TypeVar("T")


def thread_count(threads: int | None, bus_solves: int) -> int:
    """The threads to use: as asked, or for None as many as the work can keep busy."""
    if threads is not None:
        return integer(threads, "threads", 1, MAX_THREADS)
    if bus_solves < 2 * _BUS_SOLVES_PER_THREAD:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, bus_solves // _BUS_SOLVES_PER_THREAD)


def run_chunks(work: Callable[[int, int], T], count: int, threads: int) -> list[T]:
    """Call ``work(start, stop)`` on one share of ``range(count)`` in each thread."""
    shares = max(1, min(threads, count))
    first, *others = pairwise(count * share // shares for share in range(shares + 1))
    futures = [_pool().submit(work, *bounds) for bounds in others]
    try:
        result = work(*first)
    finally:
        # Even after an error or Ctrl-C, no worker may go on writing to the caller's arrays.
        wait(futures)
    return [result, *(future.result() for future in futures)]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="powerzoo")


if hasattr(os, "register_at_fork"):
    # A forked child inherits the pool but none of its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
