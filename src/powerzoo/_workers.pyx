"""Lends a caller threads, and has them all back before it returns.

Python may raise KeyboardInterrupt between any two of its statements, even in a ``finally``.
Compiled code sees a signal only where it asks, so the hand-off and the wait cannot be cut short.
The GIL guards everything here; the locks are only for sleeping on.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_DECREF, Py_INCREF

import os
import sys

cdef extern from "pythread.h":
    ctypedef void* PyThread_type_lock
    int WAIT_LOCK
    unsigned long PYTHREAD_INVALID_THREAD_ID
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock lock)
    int PyThread_acquire_lock(PyThread_type_lock lock, int wait) nogil
    void PyThread_release_lock(PyThread_type_lock lock)
    unsigned long PyThread_start_new_thread(void (*run)(void*) noexcept nogil, void* argument)

cdef list idle_workers = []
cdef object is_finalizing = sys.is_finalizing

if hasattr(os, "register_at_fork"):
    # A forked child inherits the workers but none of their threads.
    os.register_at_fork(after_in_child=idle_workers.clear)


cdef class Bell:
    """Each ``ring`` ends one ``wait``, which no signal does."""

    cdef PyThread_type_lock lock

    def __cinit__(self):
        self.lock = PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError("cannot allocate a lock")
        PyThread_acquire_lock(self.lock, WAIT_LOCK)

    def __dealloc__(self):
        if self.lock != NULL:
            PyThread_free_lock(self.lock)

    cdef void ring(self) noexcept:
        PyThread_release_lock(self.lock)

    cdef void wait(self) noexcept:
        with nogil:
            PyThread_acquire_lock(self.lock, WAIT_LOCK)


cdef class Job:
    cdef object work, error
    cdef list results
    cdef Py_ssize_t next_start, count, size, n_workers
    cdef Bell all_back

    cdef int take_slices(self) except -1:
        cdef Py_ssize_t start, stop
        while self.next_start < self.count:
            start = self.next_start
            stop = self.next_start = start + min(self.size, self.count - start)
            self.results.append(self.work(start, stop))
            PyErr_CheckSignals()  # which does nothing outside the main thread
        return 0

    cdef void drop_other_slices(self) noexcept:
        self.next_start = self.count


cdef class Worker:
    cdef Job job
    cdef Bell has_job

    def __cinit__(self):
        self.has_job = Bell()
        Py_INCREF(self)  # for its thread, which never ends
        if PyThread_start_new_thread(serve, <void*>self) == PYTHREAD_INVALID_THREAD_ID:
            Py_DECREF(self)
            raise RuntimeError("cannot start another thread: ask for fewer with threads=")

    cdef void do_job(self) noexcept:
        cdef Job job = self.job
        try:
            job.take_slices()
        except BaseException as error:
            job.error = error
            job.drop_other_slices()
        self.job = None
        job.n_workers -= 1
        if not job.n_workers and job.all_back is not None:
            job.all_back.ring()
        idle_workers.append(self)


cdef void serve(void* worker) noexcept nogil:
    with gil:
        while True:
            (<Worker>worker).has_job.wait()
            (<Worker>worker).do_job()


def run_slices(work, Py_ssize_t count, Py_ssize_t size, Py_ssize_t n_workers):
    """Call ``work(start, stop)`` on each slice of ``range(count)``, here and in other threads."""
    if size < 1:
        raise ValueError(f"a slice needs a size of at least 1, got {size}")
    cdef Job job = Job()
    cdef Bell all_back = Bell()
    cdef Worker worker
    job.work, job.count, job.size, job.results = work, count, size, []
    if is_finalizing():  # no other thread will run again
        n_workers = 0
    try:
        for _ in range(n_workers):
            worker = idle_workers.pop() if idle_workers else Worker()
            worker.job = job
            job.n_workers += 1
            worker.has_job.ring()
        job.take_slices()
    finally:
        job.drop_other_slices()
        if job.n_workers:
            job.all_back = all_back
            all_back.wait()
    if job.error is not None:
        raise job.error
    return job.results
