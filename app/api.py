"""Puts the API together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from app import problems
from app.access import Access
from app.dependencies import refuse_unknown_query
from app.metrics import Metrics, Observe
from app.routes import examples, health, jobs, networks, page, report, results, stability, stane
from app.sweep import Sweep
from app.uploads import Uploads
from app.watcher import Watcher
from core.result import ENGINE_VERSION
from store.database import Database
from worker.broker import Broker

OPEN_ROUTERS = [health.router, page.router]  # outside /v1, where no key is needed
ROUTERS = [networks.router, jobs.router, examples.router]
# below /v1/jobs/{job_id}
RESULT_ROUTERS = [results.router, report.router, stane.router, stability.router]

_DESCRIPTION = """\
Find out when a network changed, who changed, and which communities hold at which time-scale.

Upload edges to `/v1/networks`, post a spec to `/v1/jobs`, and read the result below
`/v1/jobs/{job_id}`. Errors are problem documents whose `detail` names the cause and the cure.
"""


def create_app(db: Database, *, loopback: bool) -> FastAPI:
    """`loopback` says that only this machine can connect, so keys may be done without."""
    app = FastAPIOffline(  # serves the files of /docs itself
        title="STANE",
        version=ENGINE_VERSION,
        description=_DESCRIPTION,
        lifespan=_lifespan,
        redoc_url=None,
        static_url="/docs/static",
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.db = db
    app.state.broker = Broker(db.settings)
    app.state.metrics = Metrics(db)
    app.state.sweep = Sweep(db, app.state.broker)
    app.state.uploads = Uploads(db.settings)
    app.state.watcher = Watcher(db)

    # `Access` checks the key. `HTTPBearer` only tells the OpenAPI page to ask for one.
    checks = [Depends(HTTPBearer(auto_error=False)), Depends(refuse_unknown_query)]
    refusals = problems.documented(400, 401, 403, 404, 408, 413, 422, 503, 507)
    for router in ROUTERS:
        app.include_router(router, dependencies=checks, responses=refusals)
    for router in RESULT_ROUTERS:
        unfinished = problems.documented(409)
        app.include_router(router, dependencies=checks, responses=refusals | unfinished)
    for router in OPEN_ROUTERS:
        app.include_router(router)

    problems.install(app)
    app.add_middleware(Access, db=db, loopback=loopback)
    app.add_middleware(Observe, metrics=app.state.metrics)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    warming = asyncio.create_task(app.state.uploads.warm_up())
    with app.state.sweep:
        yield
    warming.cancel()
