"""Running pure jobs, or a whole workflow, on a Dask cluster that the user already has."""

from __future__ import annotations

import logging
import operator
import pkgutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from taxolearn._runtime.errors import InputError, import_extra
from taxolearn._runtime.progress import Advance, log, progress, showing
from taxolearn._runtime.workers import CLUSTER, Job, Result

if TYPE_CHECKING:
    from distributed import Client, Future

_ATTEMPTS = 5
_VERSION = "taxolearn:__version__"  # asked for by a function of the standard library, which all have
_DYING = "The cluster's workers keep dying. Give them more memory, or work without it."
_PATIENCE = 60  # seconds to wait for a worker


@contextmanager
def use_cluster(scheduler: Any) -> Iterator[None]:
    """Within the block, train and classify large batches on a Dask cluster.

    `scheduler` is an address or a `distributed.Client`. No cluster is started or stopped. The scheduler
    and its workers need this version of taxolearn.
    """
    distributed = import_extra("distributed", "cluster")
    with ExitStack() as stack:
        client = scheduler
        if isinstance(scheduler, str) and scheduler.strip():
            try:
                client = stack.enter_context(distributed.Client(scheduler, timeout=10, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"No Dask scheduler answers at {scheduler}. Check the address.") from error
        elif not isinstance(scheduler, distributed.Client):  # Dask would start a cluster of its own
            raise InputError(f"A scheduler is an address or a distributed.Client, not {scheduler!r}.")
        stack.callback(CLUSTER.reset, CLUSTER.set(Cluster(client)))
        yield


class Cluster:
    def __init__(self, client: Client) -> None:
        self.client, self._checked = client, set[str]()
        try:
            version = client.run_on_scheduler(pkgutil.resolve_name, _VERSION)
        except ImportError as error:
            version = error
        _check_version("The Dask scheduler", version)
        self._check_workers()

    def _check_workers(self) -> None:
        """Those that have joined since the last time. One that has just died is no fault."""
        if new := sorted(self.client.nthreads().keys() - self._checked):
            versions = self.client.run(pkgutil.resolve_name, _VERSION, workers=new, on_error="return")
            for address, version in versions.items():
                if isinstance(version, str | ImportError):
                    _check_version(f"The Dask worker {address}", version)
                    self._checked.add(address)

    def submit(self, work: Callable[..., Result], *inputs: object) -> Future[Result]:
        """A future. The scheduler keeps `work`, so it can make the result again if its worker is lost."""
        return self.client.submit(work, *inputs, pure=False)

    def fetch(self, future: Future[Result]) -> Result:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker as error:
            raise InputError(_DYING) from error

    def fetch_all(self, futures: Sequence[Future[Result]], title: str | None = None) -> list[Result]:
        results = []
        with progress(title, len(futures)) as advance:
            for future in futures:
                results.append(self.fetch(future))
                advance(1)
        return results

    def map(self, work: Callable[[Job], Result], jobs: Sequence[Job], title: str | None) -> list[Result]:
        """`work`, and whatever it holds, is sent once."""

        def submit(at: int, sent: list[Future]) -> Future[Result]:
            return self.client.submit(operator.call, sent[0], sent[1 + at], pure=False)

        return self.complete([work, *jobs], submit, [1.0] * len(jobs), title)

    def complete(
        self,
        data: Sequence[object],
        submit: Callable[[int, list[Future]], Future[Result]],
        sizes: Sequence[float],
        title: str | None,
    ) -> list[Result]:
        """Dask reruns a dead worker's tasks, but cannot bring back data that was sent to it. This does."""
        from distributed import KilledWorker, as_completed

        sent: list = [None] * len(data)
        results: dict[int, Result] = {}
        with progress(title, sum(sizes)) as advance:
            for _ in range(_ATTEMPTS):
                try:
                    self._send_missing(data, sent)
                    waiting = sorted(set(range(len(sizes))) - results.keys(), key=lambda at: -sizes[at])
                    futures = {submit(at, sent): at for at in waiting}
                    for future in as_completed(list(futures), loop=self.client.loop):
                        at = futures.pop(future)
                        with suppress(CancelledError, KilledWorker):
                            results[at] = future.result()
                            advance(sizes[at])
                except (CancelledError, ConnectionError):
                    continue
                if len(results) == len(sizes):
                    return [results[at] for at in range(len(sizes))]
        raise InputError(_DYING)

    def wait_for_a_worker(self) -> None:
        try:
            self.client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError as error:
            raise InputError("The Dask scheduler has no workers. Start one with `dask worker`.") from error
        self._check_workers()

    def _send_missing(self, data: Sequence[object], sent: list) -> None:
        self.wait_for_a_worker()
        missing = [at for at, future in enumerate(sent) if future is None or future.status != "finished"]
        if missing:
            for at, future in zip(
                missing, self.client.scatter([data[at] for at in missing], hash=False), strict=True
            ):
                sent[at] = future


def _check_version(place: str, version: str | ImportError) -> None:
    own = pkgutil.resolve_name(_VERSION)
    if version != own:
        fault = f"has taxolearn {version}" if isinstance(version, str) else "cannot import taxolearn"
        raise InputError(f"{place} {fault}. Install taxolearn {own} there, as it is here, and restart it.")


def delegated(cluster: Cluster, work: Callable[[int], Result]) -> Result:
    """`work(threads)`. Its notes and progress show here, and it stops if this is interrupted."""
    from distributed import Queue

    cluster.wait_for_a_worker()
    news = Queue(client=cluster.client)
    future = cluster.submit(partial(_direct, work, news.name))
    try:
        with ExitStack() as stack:
            stack.callback(news.close)
            bars: list[tuple[ExitStack, Advance]] = []
            while not future.done() or news.qsize():
                # Not with a timeout, for which the scheduler would log a traceback each time.
                if not (items := news.get(batch=True)):
                    time.sleep(0.1)
                for item in items:
                    _show(item, bars, stack)
        return cluster.fetch(future)
    except KeyboardInterrupt:
        future.cancel()
        raise


def _show(item: tuple, bars: list[tuple[ExitStack, Advance]], stack: ExitStack) -> None:
    match item:
        case "note", level, message:
            log.log(level, message)
        case "open", title, total:
            bar = stack.enter_context(ExitStack())
            bars.append((bar, bar.enter_context(progress(title, total))))
        case "advance", done:
            bars[-1][1](done)
        case _:
            bars.pop()[0].close()


def _direct(work: Callable[[int], Result], queue: str) -> Result:
    from distributed import Queue, get_worker, worker_client

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    with worker_client() as client, use_cluster(client):
        news = Queue(queue, client=client)

        def tell(*item: object) -> None:
            if task.state == "cancelled":  # Dask cannot stop a thread
                raise CancelledError
            news.put(item)

        with _noting(tell), showing(partial(_bar, tell)):
            return work(worker.state.nthreads)


@contextmanager
def _bar(tell: Callable[..., None], title: str, total: float | None) -> Iterator[Advance]:
    tell("open", title, total and float(total))
    yield lambda done: tell("advance", float(done))
    tell("close")


@contextmanager
def _noting(tell: Callable[..., None]) -> Iterator[None]:
    thread = threading.get_ident()

    def passed_on(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            tell("note", record.levelno, record.getMessage())
        return record.thread != thread

    log.setLevel(logging.INFO)
    log.addFilter(passed_on)
    try:
        yield
    finally:
        log.removeFilter(passed_on)
