"""Running pure jobs on threads, so that Ctrl-C stops them at once."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from numbers import Integral
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from taxolearn._runtime.errors import InputError
from taxolearn._runtime.progress import progress

if TYPE_CHECKING:
    from taxolearn._cluster.client import Cluster

Job = TypeVar("Job")
Result = TypeVar("Result")

CLUSTER: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)  # within `use_cluster`
_NEVER = np.zeros(1, np.uint8)
_this_thread = threading.local()


def thread_count(n_jobs: int | None) -> int:
    """Return the threads that `n_jobs` means: None is one, -1 all cores, and -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of threads, or -1 for all cores, not {n_jobs!r}.")
    if n_jobs > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores + 1 + int(n_jobs))


def stop_flag() -> np.ndarray:
    """Return one byte that is set when this thread's job is abandoned. A long kernel polls it and returns."""
    return getattr(_this_thread, "stop", _NEVER)


def run_jobs(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    threads: int,
    *,
    title: str | None = None,
    sizes: Sequence[float] | None = None,
) -> list[Result]:
    """Return `work(job)` for each job in order, starting the largest first.

    Even one job runs on a thread of its own: Python handles a signal only between calls, so the
    caller must stay out of compiled code. The pool ends with the call, which makes `fork` safe.
    """
    weights = [1.0] * len(jobs) if sizes is None else sizes
    waiting = deque(sorted(range(len(jobs)), key=lambda at: -weights[at]))
    stop = np.zeros(1, np.uint8) if stop_flag() is _NEVER else stop_flag()
    results: dict[int, Result] = {}
    unreported: deque[float] = deque()

    def drain() -> None:
        _this_thread.stop = stop
        while (at := _next_of(waiting)) is not None:
            results[at] = work(jobs[at])
            unreported.append(weights[at])

    pool = ThreadPoolExecutor(threads)
    try:
        with progress(title, sum(weights)) as advance:
            running = {pool.submit(drain) for _ in range(min(threads, len(jobs)))}
            while running:
                done, running = wait(running, timeout=0.1, return_when="FIRST_EXCEPTION")
                for future in done:
                    future.result()
                advance(sum(unreported.pop() for _ in range(len(unreported))))
    except BaseException:
        stop[0] = 1
        waiting.clear()
        pool.shutdown(wait=False)
        raise
    pool.shutdown()
    return [results[at] for at in range(len(jobs))]


def spread(
    work: Callable[[Job], Result], jobs: Sequence[Job], threads: int, *, title: str | None
) -> list[Result]:
    """Return `work(job)` for each job: from the cluster, if there is one and many jobs, or on threads."""
    if (cluster := CLUSTER.get()) is None or len(jobs) < 8:
        return run_jobs(work, jobs, threads, title=title)
    return cluster.map(work, jobs, title)


def overlapped(work: Callable[[Job], Result], jobs: Iterable[Job], threads: int) -> Iterator[Result]:
    """Yield `work(job)` in order. Threads work ahead while the caller makes jobs and uses results."""
    pool, running = ThreadPoolExecutor(threads), deque[Future[Result]]()
    try:
        for job in jobs:
            running.append(pool.submit(work, job))
            while running and (len(running) > 2 * threads or running[0].done()):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(wait=not running, cancel_futures=True)


def _next_of(waiting: deque[int]) -> int | None:
    """Take the first waiting job's number, or None if there is none."""
    try:
        return waiting.popleft()
    except IndexError:  # looking first would race with the other threads
        return None


def slices(length: int, size: int) -> list[slice]:
    """Return consecutive slices that cover `length`; one empty slice if that is zero."""
    return [slice(start, min(start + size, length)) for start in range(0, max(length, 1), size)]
