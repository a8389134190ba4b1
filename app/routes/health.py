"""For operators' probes. They need no key, and tell nothing about any key's work."""

from typing import Literal

import anyio
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from app import problems
from app.dependencies import Db
from store.errors import UnavailableError

router = APIRouter(tags=["operations"], responses=problems.documented(403, 503))

_PROBE_SECONDS = 3


class Health(BaseModel):
    status: Literal["ok"]


@router.get("/healthz")
async def health() -> Health:
    """The process lives."""
    return Health(status="ok")


@router.get("/readyz")
async def readiness(request: Request, db: Db) -> Health:
    """The database and the broker answer."""
    for name, ping in [("database", db.ping), ("broker", request.app.state.broker.ping)]:
        with anyio.move_on_after(_PROBE_SECONDS) as deadline:
            await anyio.to_thread.run_sync(ping, abandon_on_cancel=True)
        if deadline.cancelled_caught:
            raise UnavailableError(f"The {name} does not answer.")
    return Health(status="ok")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Requests, jobs, the queue and storage, for Prometheus."""
    text = generate_latest(request.app.state.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
