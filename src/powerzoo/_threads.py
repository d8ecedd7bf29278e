"""Spreads a batch over ordinary threads. Kernels release the GIL, and nothing hangs after fork."""

import os
from collections.abc import Callable
from typing import TypeVar

from powerzoo._validate import integer
from powerzoo._workers import run_slices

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
    """Call ``work(start, stop)`` on slices of ``range(count)`` of at most ``most``, in threads.

    Even after an error or Ctrl-C, no thread goes on writing to the caller's arrays.
    """
    n_slices = threads * max(-(-count // (threads * most)), 1)  # as many for each thread
    size = max(-(-count // n_slices), 1)
    size += -size % LANES if size > LANES else 0
    return run_slices(work, count, size, min(threads, -(-count // size)) - 1)
