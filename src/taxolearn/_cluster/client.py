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
from typing import TYPE_CHECKING

from taxolearn._runtime.errors import InputError, import_extra
from taxolearn._runtime.progress import Advance, log, progress, showing
from taxolearn._runtime.workers import CLUSTER, Job, Result

if TYPE_CHECKING:
    from distributed import Client, Future

_ATTEMPTS = 5
_VERSION = "taxolearn:__version__"  # asked for by a function of the standard library, which all have
_WORKERS_DIE = "The cluster's workers keep dying. Give them more memory, or work without it."
_WORKER_TIMEOUT = 60  # seconds to wait for a worker


@contextmanager
def use_cluster(scheduler: str | Client) -> Iterator[None]:
    """Within the block, train and classify large batches on a Dask cluster.

    Models are the same as on one machine. No cluster is started or stopped. The scheduler and its workers
    need this version of taxolearn, with the extra `cluster`.

    Parameters
    ----------
    scheduler : str or distributed.Client
        The address of a running scheduler, or a client of one. A client that is given stays open.

    Returns
    -------
    context manager
        For a `with` statement. It yields None.

    Raises
    ------
    ValueError
        If no scheduler answers, or if it or a worker has another version of taxolearn.

    Examples
    --------
    >>> from taxolearn import TextClassifier, use_cluster
    >>> with use_cluster("tcp://scheduler:8786"):  # doctest: +SKIP
    ...     model = TextClassifier().fit(["green tea", "rye bread"], ["drink", "food"])
    """
    distributed = import_extra("distributed", "cluster")
    with ExitStack() as stack:
        if isinstance(scheduler, str) and scheduler.strip():
            try:
                client = stack.enter_context(distributed.Client(scheduler, timeout=10, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"No Dask scheduler answers at {scheduler}. Check the address.") from error
        elif isinstance(scheduler, distributed.Client):
            client = scheduler
        else:  # Dask would start a cluster of its own
            raise InputError(f"A scheduler is an address or a distributed.Client, not {scheduler!r}.")
        stack.callback(CLUSTER.reset, CLUSTER.set(Cluster(client)))
        yield


class Cluster:
    """A Dask client whose scheduler and workers are checked to have this version of taxolearn."""

    def __init__(self, client: Client) -> None:
        self.client, self._checked = client, set[str]()
        try:
            version = client.run_on_scheduler(pkgutil.resolve_name, _VERSION)
        except ImportError as error:
            version = error
        _check_version("The Dask scheduler", version)
        self._check_workers()

    def _check_workers(self) -> None:
        """Check the version on workers that have joined since the last check.

        One that has just died is no fault.
        """
        if new := sorted(self.client.nthreads().keys() - self._checked):
            versions = self.client.run(pkgutil.resolve_name, _VERSION, workers=new, on_error="return")
            for address, version in versions.items():
                if isinstance(version, str | ImportError):
                    _check_version(f"The Dask worker {address}", version)
                    self._checked.add(address)

    def submit(self, work: Callable[..., Result], *inputs: object) -> Future[Result]:
        """Start `work(*inputs)` on a worker, and return its future.

        The scheduler keeps `work`, so it can make the result again if its worker is lost.
        """
        return self.client.submit(work, *inputs, pure=False)

    def fetch(self, future: Future[Result]) -> Result:
        """Wait for a future, and return its result."""
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker as error:
            raise InputError(_WORKERS_DIE) from error

    def fetch_all(self, futures: Sequence[Future[Result]], title: str | None = None) -> list[Result]:
        """Return the futures' results in order, under a progress bar if there is a title."""
        results = []
        with progress(title, len(futures)) as advance:
            for future in futures:
                results.append(self.fetch(future))
                advance(1)
        return results

    def map(self, work: Callable[[Job], Result], jobs: Sequence[Job], title: str | None) -> list[Result]:
        """Return `work(job)` for each job, run on the workers. `work`, with all it holds, is sent once."""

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
        """Send `data` to the workers, run a job for each of `sizes`, and return the results in order.

        `submit(at, sent)` starts a job, given the data's futures. Dask reruns a dead worker's tasks, but
        cannot bring back data that was sent to it, so this sends it again.
        """
        from distributed import KilledWorker, as_completed

        sent: dict[int, Future] = {}
        results: dict[int, Result] = {}
        with progress(title, sum(sizes)) as advance:
            for _ in range(_ATTEMPTS):
                try:
                    self._send_missing(data, sent)
                    waiting = sorted(set(range(len(sizes))) - results.keys(), key=lambda at: -sizes[at])
                    in_order = [sent[at] for at in range(len(data))]
                    futures = {submit(at, in_order): at for at in waiting}
                    for future in as_completed(list(futures), loop=self.client.loop):
                        at = futures.pop(future)
                        with suppress(CancelledError, KilledWorker):
                            results[at] = future.result()
                            advance(sizes[at])
                except (CancelledError, ConnectionError):
                    continue
                if len(results) == len(sizes):
                    return [results[at] for at in range(len(sizes))]
        raise InputError(_WORKERS_DIE)

    def wait_for_a_worker(self) -> None:
        """Wait up to a minute for a worker, and check the version on those that are new."""
        try:
            self.client.wait_for_workers(1, timeout=_WORKER_TIMEOUT)
        except TimeoutError as error:
            raise InputError("The Dask scheduler has no workers. Start one with `dask worker`.") from error
        self._check_workers()

    def _send_missing(self, data: Sequence[object], sent: dict[int, Future]) -> None:
        """Send the data that is not on a worker, or no longer, and put its futures in `sent`."""
        self.wait_for_a_worker()
        missing = [at for at in range(len(data)) if at not in sent or sent[at].status != "finished"]
        if missing:
            futures = self.client.scatter([data[at] for at in missing], hash=False)
            sent.update(zip(missing, futures, strict=True))


def _check_version(place: str, version: str | ImportError) -> None:
    """Refuse a scheduler or worker that lacks taxolearn, or has another version."""
    own = pkgutil.resolve_name(_VERSION)
    if version != own:
        fault = f"has taxolearn {version}" if isinstance(version, str) else "cannot import taxolearn"
        raise InputError(f"{place} {fault}. Install taxolearn {own} there, as it is here, and restart it.")


def run_on_cluster(cluster: Cluster, work: Callable[[int], Result]) -> Result:
    """Run `work(threads)` on a worker, and return its result.

    Its log and progress show here, and it stops if this is interrupted.
    """
    from distributed import Queue

    cluster.wait_for_a_worker()
    reports = Queue(client=cluster.client)
    future = cluster.submit(partial(_run_on_worker, work, reports.name))
    try:
        with ExitStack() as stack:
            stack.callback(reports.close)
            bars: list[tuple[ExitStack, Advance]] = []
            while not future.done() or reports.qsize():
                # Not with a timeout, for which the scheduler would log a traceback each time.
                if not (items := reports.get(batch=True)):
                    time.sleep(0.1)
                for item in items:
                    _show(item, bars, stack)
        return cluster.fetch(future)
    except KeyboardInterrupt:
        future.cancel()
        raise


def _show(item: tuple, bars: list[tuple[ExitStack, Advance]], stack: ExitStack) -> None:
    """Show one of a worker's reports: log a message, or open, advance or close a progress bar."""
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


def _run_on_worker(work: Callable[[int], Result], queue: str) -> Result:
    """On a worker, run `work(threads)`, and report its log and progress to the named queue."""
    from distributed import Queue, get_worker, worker_client

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    with worker_client() as client, use_cluster(client):
        reports = Queue(queue, client=client)

        def tell(*item: object) -> None:
            if task.state == "cancelled":  # Dask cannot stop a thread
                raise CancelledError
            reports.put(item)

        with _forwarding_log(tell), showing(partial(_forwarded_bar, tell)):
            return work(worker.state.nthreads)


@contextmanager
def _forwarded_bar(tell: Callable[..., None], title: str, total: float | None) -> Iterator[Advance]:
    """Yield a progress bar that is not drawn here, but reported through `tell`."""
    tell("open", title, None if total is None else float(total))
    yield lambda done: tell("advance", float(done))
    tell("close")


@contextmanager
def _forwarding_log(tell: Callable[..., None]) -> Iterator[None]:
    """Within the block, pass this thread's log messages to `tell` instead of logging them."""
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
