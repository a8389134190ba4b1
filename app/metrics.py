"""What the service measures and logs about requests and the queue."""

import logging
import time
from collections.abc import Iterator
from http import HTTPMethod
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from store import census
from store.database import Database
from store.errors import UnavailableError
from store.jobs import Status

log = logging.getLogger(__name__)

_PROBES = ("/healthz", "/readyz", "/metrics")  # logged only when they fail


class Metrics(Collector):
    """The figures about jobs come from the database, so they cover every worker."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.registry = registry = CollectorRegistry()
        labels = ["method", "route"]
        self.requests = Counter(
            "stane_http_requests", "Requests answered.", [*labels, "status"], registry=registry
        )
        self.seconds = Histogram(
            "stane_http_request_seconds", "Time to answer.", labels, registry=registry
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            now = census.take(self._db)
        except UnavailableError:
            now = None
        yield GaugeMetricFamily("stane_database_up", "Whether it answers.", float(now is not None))
        if now is None:
            return
        jobs = GaugeMetricFamily("stane_jobs", "Stored jobs.", labels=["status"])
        for status in get_args(Status):
            jobs.add_metric([status], now.jobs_by_status.get(status, 0))
        tasks = GaugeMetricFamily("stane_tasks", "Jobs and parts of jobs.", labels=["state"])
        for state in ("queued", "running"):
            tasks.add_metric([state], now.tasks_by_state.get(state, 0))
        yield from (jobs, tasks)
        age = now.oldest_queued_seconds
        yield GaugeMetricFamily("stane_oldest_queued_seconds", "The longest wait.", age)
        yield GaugeMetricFamily("stane_networks", "Stored networks.", now.n_networks)
        yield GaugeMetricFamily("stane_stored_bytes", "Networks and results.", now.stored_bytes)


class Observe:
    """Middleware that counts and logs each request. Labels are route templates, never ids."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_noting_status)
        finally:
            self._record(scope, status, time.perf_counter() - start)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self._metrics.requests.labels(method, route, status).inc()
        self._metrics.seconds.labels(method, route).observe(seconds)
        if route not in _PROBES or status != 200:
            fields = {"method": method, "path": scope["path"], "status": status}
            fields["seconds"] = round(seconds, 4)
            ids = {k: v for k, v in scope.get("path_params", {}).items() if k.endswith("_id")}
            if key_id := scope.get("state", {}).get("key_id"):
                ids["key_id"] = key_id
            log.info("request", extra=fields | ids)
