"""Uvicorn's HTTP, with the limits that it lacks on a request that is still arriving."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from taxolearn._web.limits import MAX_HEAD_BYTES, STALL_SECONDS


class Connection(HttpToolsProtocol):
    _clock: asyncio.TimerHandle | None = None  # runs while it is the client's turn
    _patience = STALL_SECONDS
    _head_bytes: int | None = 0  # None while the body arrives

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._restart_clock()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_clock()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._clock is None:
            self._restart_clock()
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if (self._head_bytes or 0) > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are over the limit of {MAX_HEAD_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._restart_clock()
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if not (self.cycle and self.cycle.response_complete):  # after an early refusal, no other clock runs
            self._stop_clock()
        super().on_message_complete()

    def shutdown(self) -> None:
        self._patience = 1.0
        if self._clock is not None:
            self._restart_clock()
        super().shutdown()

    def _restart_clock(self) -> None:
        self._stop_clock()
        self._clock = self.loop.call_later(self._patience, self.transport.close)

    def _stop_clock(self) -> None:
        if self._clock is not None:
            self._clock.cancel()
            self._clock = None
