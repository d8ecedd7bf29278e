"""Starts jobs on a ``concurrent.futures`` executor or on Ray."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any


def submitter(executor: Any) -> Callable[..., tuple[Future[Any], Callable[[], Any]]]:
    """What starts a job, and gives its future and the way to call it off."""
    if isinstance(executor, Executor):
        return lambda *call: (job := executor.submit(*call), job.cancel)
    if getattr(executor, "__name__", executor) != "ray":
        raise TypeError(
            f"executor must be a concurrent.futures executor or 'ray', got {executor!r}"
        )
    import ray

    if not ray.is_initialized():  # Ray would start itself, and listen on every interface
        raise RuntimeError(
            "executor='ray' needs a running Ray: start one with wrappers.local_ray()"
        )

    def submit(work: Callable[..., Any], *arguments: Any) -> Any:
        job = ray.remote(work).remote(*arguments)
        return job.future(), partial(ray.cancel, job)

    return submit
