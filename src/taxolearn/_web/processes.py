"""Several processes behind one port."""

import gc
import os
import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from starlette.types import ASGIApp
from uvicorn import Config
from uvicorn.supervisors.multiprocess import SIGNALS, Multiprocess

from taxolearn._web.guards import HostCheck
from taxolearn._web.model.watching import SHARED_COPIES

SHARED_METRICS = "PROMETHEUS_MULTIPROC_DIR"  # read when a process imports prometheus_client


def worker_app(make_app: Callable[[], ASGIApp], hosts: list[str]) -> ASGIApp:
    app = HostCheck(make_app(), hosts)
    gc.freeze()
    return app


def supervise(config: Config, listener: socket.socket) -> None:
    """Start the workers, and replace any that dies, until interrupted."""
    with ExitStack() as stack:
        for name in {SHARED_METRICS, SHARED_COPIES}.difference(os.environ):
            os.environ[name] = stack.enter_context(TemporaryDirectory(prefix="taxolearn-"))
            stack.callback(os.environ.pop, name)
        for number in SIGNALS:  # Uvicorn leaves its own handlers in place
            stack.callback(signal.signal, number, signal.getsignal(number))
        Multiprocess(config, [listener]).run()
