"""Uvicorn's processes: several behind one port, each with limits on a request that is still arriving."""

import asyncio
import gc
import os
import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from starlette.types import ASGIApp
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors.multiprocess import SIGNALS, Multiprocess

from taxolearn._web.guards import HostCheck
from taxolearn._web.limits import MAX_HEAD_BYTES, STALL_SECONDS
from taxolearn._web.model.watching import SHARED_COPIES

SHARED_METRICS = "PROMETHEUS_MULTIPROC_DIR"  # read when a process imports prometheus_client


class Connection(HttpToolsProtocol):
    """Uvicorn's HTTP protocol, changed to drop a client that stalls or sends overlong headers."""

    _clock: asyncio.TimerHandle | None = None  # runs while it is the client's turn
    _patience = STALL_SECONDS
    _head_bytes: int | None = 0  # None while the body arrives

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Start the clock for the first request."""
        super().connection_made(transport)
        self._restart_clock()

    def connection_lost(self, exc: Exception | None) -> None:
        """Stop the clock, since the client has gone."""
        self._stop_clock()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """Parse more of a request, and refuse it once its headers are over the limit."""
        if self._clock is None:
            self._restart_clock()
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if (self._head_bytes or 0) > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are over the limit of {MAX_HEAD_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        """Stop counting bytes against the limit on headers."""
        self._head_bytes = None
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        """Take part of the body, and give the client more time for the next."""
        self._restart_clock()
        super().on_body(body)

    def on_message_complete(self) -> None:
        """Stop the clock while the server answers, now that the whole request is in."""
        self._head_bytes = 0
        if not (self.cycle and self.cycle.response_complete):  # after an early refusal, no other clock runs
            self._stop_clock()
        super().on_message_complete()

    def shutdown(self) -> None:
        """Begin to close, and give a request that is still arriving only a second more."""
        self._patience = 1.0
        if self._clock is not None:
            self._restart_clock()
        super().shutdown()

    def _restart_clock(self) -> None:
        """Close the connection after the time allowed, counting from now."""
        self._stop_clock()
        self._clock = self.loop.call_later(self._patience, self.transport.close)

    def _stop_clock(self) -> None:
        """Cancel the timer that would close the connection."""
        if self._clock is not None:
            self._clock.cancel()
            self._clock = None


def worker_app(make_app: Callable[[], ASGIApp], hosts: list[str]) -> ASGIApp:
    """Build a worker process's application, behind the Host check."""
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
