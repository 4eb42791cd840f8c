"""Figures for Prometheus. Their labels come from fixed lists, so nothing that a client sends is shown."""

import os
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from taxolearn._model.predictions import ACCEPT, PARENT, REVIEW
from taxolearn._web.processes import SHARED_METRICS

_SECONDS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10
_CONFIDENCES = 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1


class Monitor:
    """The server's counters and histograms."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        own: dict = {"namespace": "taxolearn", "registry": self._registry}
        self._requests = Counter("requests", "Requests answered.", ["route", "status"], **own)
        self._seconds = Histogram("request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, **own)
        self._confidence = Histogram("confidence", "Of each row's best label.", buckets=_CONFIDENCES, **own)
        decisions = Counter("decisions", "Rows decided.", ["action"], **own)
        self._decisions = {action: decisions.labels(action) for action in (ACCEPT, PARENT, REVIEW)}
        self._drifted = Counter("drifted_rows", "Rows that got no promise, because of drift.", **own)
        own["multiprocess_mode"] = "mostrecent"
        self._generation = Gauge("model_generation", "Models served since the start.", **own)
        self._reload_failed = Gauge("model_reload_failed", "1 if the model file is bad or missing.", **own)

    def timing(self, app: ASGIApp) -> ASGIApp:
        """Wrap an application in middleware that counts and times its requests."""

        async def timed(scope: Scope, receive: Receive, send: Send) -> None:
            started, status = time.perf_counter(), 500

            async def noting(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            try:
                await app(scope, receive, noting)
            finally:
                if scope["type"] == "http":
                    route = getattr(scope.get("route"), "path", "other")
                    self._requests.labels(route, status).inc()
                    self._seconds.labels(route).observe(time.perf_counter() - started)

        return timed

    def count(self, rows: list[dict], promise: object) -> None:
        """Record the confidence, the decision and any drift of some answered rows."""
        if isinstance(promise, dict) and promise["drift"]:
            self._drifted.inc(len(rows))
        for row in rows:
            if row["suggestions"]:
                self._confidence.observe(row["suggestions"][0]["confidence"])
            if row["decision"]:
                self._decisions[row["decision"]["action"]].inc()

    def exposition(self, generation: int, reload_failed: bool) -> bytes:
        """Return all figures in Prometheus's text format, summed over the server's workers."""
        self._generation.set(generation)
        self._reload_failed.set(reload_failed)
        registry = self._registry
        if SHARED_METRICS in os.environ:
            MultiProcessCollector(registry := CollectorRegistry())
        return generate_latest(registry)
