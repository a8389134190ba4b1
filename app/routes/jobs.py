"""Submit jobs, follow them, and stop them."""

import hashlib
import logging
import re
from collections.abc import AsyncIterable, Callable
from contextlib import suppress
from enum import StrEnum
from functools import partial
from operator import attrgetter
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel, ConfigDict

from app import problems
from app.dependencies import PRINTABLE, Db, IdempotencyKey, JobId, KeyId
from app.paging import CursorPaging, paged
from core.methods import METHODS, Spec
from store import jobs
from store.database import Database
from store.errors import NotFoundError, UnavailableError
from store.jobs import Job, Status
from store.owned import Origin

log = logging.getLogger(__name__)
router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

MAX_WAIT_SECONDS = 600
_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', re.IGNORECASE)
_CSV_COLUMNS: dict[str, Callable[[Job], Any]] = {
    "id": attrgetter("id"),
    "network_id": attrgetter("network_id"),
    "method": attrgetter("spec.method"),
    **{name: attrgetter(name) for name in ("status", "attempts", "created_at", "finished_at")},
    "error": lambda job: job.error and job.error.detail,
}


MethodName = StrEnum("MethodName", list(METHODS))  # type: ignore[misc]


class JobRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    network_id: str
    spec: Spec


async def _patience(
    prefer: Annotated[
        str | None,
        Header(
            description="`wait=SECONDS` holds the answer until the job ends, for at most that "
            f"long, and never more than {MAX_WAIT_SECONDS} seconds."
        ),
    ] = None,
) -> float:
    asked = _WAIT.search(prefer or "")
    return min(float(asked[1]), MAX_WAIT_SECONDS) if asked else 0


Patience = Annotated[float, Depends(_patience)]


@router.post("", status_code=202, responses=problems.documented(429))
async def submit_job(
    body: JobRequest,
    request: Request,
    response: Response,
    db: Db,
    key_id: KeyId,
    patience: Patience,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Queue an analysis. A spec needs only `method`."""

    def submit() -> Job:
        digest = hashlib.sha256(repr(body.model_dump()).encode()).hexdigest()
        job_id = jobs.submit(
            db, Origin(key_id, idempotency_key, digest), body.network_id, body.spec
        )
        request.app.state.sweep.now()
        log.info("job accepted", extra={"job_id": job_id, "method": body.spec.method})
        return jobs.get(db, key_id, job_id)

    job = await to_thread.run_sync(submit)
    response.headers["Location"] = f"{router.prefix}/{job.id}"
    with suppress(UnavailableError):  # the job is accepted, whatever happens to the wait
        job = await _await_end(request, db, key_id, job, patience)
    return job


@router.get("", **paged(Job))
def list_jobs(
    db: Db,
    key_id: KeyId,
    paging: CursorPaging,
    status: Status | None = None,
    method: MethodName | None = None,
    network_id: Annotated[str | None, Query(pattern=PRINTABLE)] = None,
) -> Response:
    """Your jobs, newest first."""
    filters = {"status": status, "method": method, "network_id": network_id}
    return paging.respond(partial(jobs.page, db, key_id, filters), "jobs", _CSV_COLUMNS)


def _job(db: Db, key_id: KeyId, job_id: JobId) -> Job:
    return jobs.get(db, key_id, job_id)


OwnJob = Annotated[Job, Depends(_job)]


@router.get("/{job_id}")
async def get_job(request: Request, db: Db, key_id: KeyId, job: OwnJob, patience: Patience) -> Job:
    """A job's status and progress."""
    return await _await_end(request, db, key_id, job, patience)


@router.get("/{job_id}/events", response_class=EventSourceResponse)
async def follow_job(request: Request, db: Db, key_id: KeyId, job: OwnJob) -> AsyncIterable[Job]:
    """Server-sent events: the job, now and whenever it changes. The stream ends with the job."""
    yield job
    with suppress(NotFoundError, UnavailableError):
        async for _ in request.app.state.watcher.changes(job.id):
            latest = await to_thread.run_sync(jobs.get, db, key_id, job.id)
            if latest != job:
                job = latest
                yield job


@router.post("/{job_id}/cancel")
def cancel_job(db: Db, key_id: KeyId, job_id: JobId) -> Job:
    """Stop a job and free its workers. A job that has already ended stays as it is."""
    jobs.cancel(db, key_id, job_id)
    return jobs.get(db, key_id, job_id)


@router.delete("/{job_id}", status_code=204)
def delete_job(db: Db, key_id: KeyId, job_id: JobId) -> None:
    """Delete a job and its result. If it is running, it stops."""
    jobs.delete(db, key_id, job_id)


async def _await_end(request: Request, db: Database, key_id: str, job: Job, seconds: float) -> Job:
    if not seconds or job.status not in jobs.UNFINISHED:
        return job
    await request.app.state.watcher.wait(job.id, seconds)
    return await to_thread.run_sync(jobs.get, db, key_id, job.id)
