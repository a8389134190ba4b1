"""Jobs as their owners see them. `store.queue` is the workers' side."""

import json
from collections.abc import Collection
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter
from sqlalchemy import Connection, ScalarSelect, bindparam, case, exists, func, select
from sqlalchemy.exc import IntegrityError

from core.methods import Spec
from core.result import ENGINE_VERSION
from store import networks, owned
from store.database import AnyRow, Database, Now
from store.errors import Problem, QueueQuotaError
from store.models import jobs, tasks

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")
SPEC: TypeAdapter[Spec] = TypeAdapter(Spec)

_MERGE_WEIGHT = 0.05  # the share of a split job's progress that merging takes
_IDS_PER_QUERY = 500
_NEW_TASK = {"engine_version": ENGINE_VERSION, "fraction": 0, "seconds": 0, "attempts": 0}


class JobProgress(BaseModel):
    fraction: float = Field(description="From 0 to 1. It starts again with a new attempt.")
    stage: str


class Job(BaseModel):
    """One analysis of one network."""

    id: str
    network_id: str
    spec: Spec
    status: Status
    progress: JobProgress
    error: Problem | None = Field(description="Why the job failed.")
    attempts: int = Field(description="How often it was started; for a split job, any one part.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


def _over_tasks(aggregate: Any, *conditions: Any) -> ScalarSelect[Any]:
    query = select(aggregate).where(tasks.c.job_id == jobs.c.id, *conditions)
    return query.correlate(jobs).scalar_subquery()


# Claims and heartbeats write only to a task, so an unfinished job's state is read from its tasks.
_begun = exists().where(tasks.c.job_id == jobs.c.id, tasks.c.state.in_(["running", "done"]))
_FROM_TASKS = {
    "status": case((_begun.correlate(jobs), "running"), else_="queued"),
    "fraction": _over_tasks(func.sum(tasks.c.weight * tasks.c.fraction)),
    "stage": _over_tasks(func.max(tasks.c.stage), tasks.c.state == "running"),
    "attempts": _over_tasks(func.max(tasks.c.attempts)),
    "started_at": _over_tasks(func.min(tasks.c.started_at)),
}
STATE = {name: func.coalesce(jobs.c[name], live).label(name) for name, live in _FROM_TASKS.items()}

_FIXED = ("id", "network_id", "spec", "error", "created_at", "finished_at")
_ALL = select(*(jobs.c[name] for name in _FIXED), *STATE.values())
_ONE = _ALL.where(jobs.c.id == bindparam("id"), jobs.c.key_id == bindparam("key_id"))
_BRIEF = _ONE.with_only_columns(jobs.c.id, jobs.c.network_id, jobs.c.method, STATE["status"])
_STATES = select(jobs.c.id, *STATE.values()).where(jobs.c.id.in_(bindparam("ids", expanding=True)))
_N_UNFINISHED = select(func.count(tasks.c.job_id.distinct())).filter_by(key_id=bindparam("key_id"))
_UNFINISHED = select(jobs.c.id).filter_by(id=bindparam("id"), status=None)
_END = (
    jobs.update()
    .filter_by(id=bindparam("job_id"))
    .values({name: _FROM_TASKS[name] for name in ("attempts", "started_at")})
    .values(
        status=bindparam("outcome"),
        stage=bindparam("outcome"),
        fraction=case((bindparam("whole"), 1.0), else_=_FROM_TASKS["fraction"]),
        error=bindparam("problem"),
        stored_bytes=jobs.c.stored_bytes + bindparam("result_bytes"),
        finished_at=Now(),
    )
)
_DROP_TASKS = tasks.delete().filter_by(job_id=bindparam("job_id"))


def submit(db: Database, origin: owned.Origin, network_id: str, spec: Spec) -> str:
    """Check the spec against the network, queue the job, and return its id."""
    if earlier := owned.created_before(db, jobs, origin):
        return earlier
    networks.require(db, origin.key_id, network_id)
    outline = networks.load_outline(db, network_id)
    spec.check(outline, db.settings.job_memory)
    options = spec.model_dump(mode="json")
    size = len(json.dumps(options))
    row = {"network_id": network_id, "method": spec.method, "spec": options, "stored_bytes": size}
    plan = _plan(spec.n_parts(outline))

    def write(connection: Connection, made: str) -> None:
        connection.execute(owned.insert(jobs), row | vars(origin) | {"id": made})
        common = _NEW_TASK | {"job_id": made, "key_id": origin.key_id}
        rows = [task | common | {"id": owned.new_id()} for task in plan]
        connection.execute(owned.insert(tasks), rows)
        _check_backlog(db, connection, origin.key_id)

    try:
        return owned.create(db, jobs, origin, write)
    except IntegrityError:
        networks.require(db, origin.key_id, network_id)  # it may have been deleted meanwhile
        raise


def _plan(n_parts: int) -> list[dict[str, Any]]:
    if n_parts <= 1:
        return [{"kind": "whole", "state": "queued", "position": 0, "weight": 1.0}]
    part = {"kind": "part", "state": "queued", "weight": (1 - _MERGE_WEIGHT) / n_parts}
    merge = {"kind": "merge", "state": "waiting", "position": n_parts, "weight": _MERGE_WEIGHT}
    return [*(part | {"position": position} for position in range(n_parts)), merge]


def _check_backlog(db: Database, connection: Connection, key_id: str) -> None:
    owned.lock_key(connection, key_id)
    limit = db.settings.max_jobs_per_key
    if connection.execute(_N_UNFINISHED, {"key_id": key_id}).scalar_one() > limit:
        raise QueueQuotaError(
            f"This key has {limit:,} unfinished jobs, which is its limit. "
            "Wait for some to end, or cancel some."
        )


def get(db: Database, key_id: str, job_id: str) -> Job:
    return _describe(owned.one(db, jobs, _ONE, key_id, job_id))


def brief(db: Database, key_id: str, job_id: str) -> AnyRow:
    """A job's `id`, `network_id`, `method` and `status`: cheap, however large its spec."""
    return owned.one(db, jobs, _BRIEF, key_id, job_id)


def states(db: Database, job_ids: Collection[str]) -> dict[str, AnyRow]:
    """The changing part of each job that still exists."""
    ids = list(job_ids)
    with db.connect() as connection:
        return {
            row.id: row
            for start in range(0, len(ids), _IDS_PER_QUERY)
            for row in connection.execute(_STATES, {"ids": ids[start : start + _IDS_PER_QUERY]})
        }


def page(
    db: Database, key_id: str, filters: dict[str, str | None], limit: int, cursor: str | None
) -> tuple[list[Job], str | None]:
    """List the jobs whose `status`, `method` or `network_id` are as in `filters`."""
    columns = {"status": STATE["status"], "method": jobs.c.method, "network_id": jobs.c.network_id}
    wanted = [columns[name] == value for name, value in filters.items() if value is not None]
    query = _ALL.where(jobs.c.key_id == key_id, *wanted)
    rows, following = owned.page(db, jobs, query, limit, cursor)
    return [_describe(row) for row in rows], following


def cancel(db: Database, key_id: str, job_id: str) -> None:
    """A job that has already ended stays as it is."""
    brief(db, key_id, job_id)
    with db.transaction() as connection:
        if lock_unfinished(connection, job_id):
            end(connection, job_id, "cancelled")


def delete(db: Database, key_id: str, job_id: str) -> None:
    owned.delete(db, jobs, key_id, job_id)


def lock_unfinished(connection: Connection, job_id: str, *, wait: bool = True) -> bool:
    """Whoever ends a job locks it first, so that it ends only once."""
    lock = _UNFINISHED.with_for_update(key_share=True, skip_locked=not wait)
    return connection.scalar(lock, {"id": job_id}) is not None


def end(
    connection: Connection,
    job_id: str,
    outcome: Status,
    problem: Problem | None = None,
    result_bytes: int = 0,
) -> None:
    """End a locked job. Its tasks go, and with them the leases of any workers still busy."""
    values = {"outcome": outcome, "whole": outcome == "succeeded", "result_bytes": result_bytes}
    error = problem.model_dump() if problem else None
    connection.execute(_END, values | {"job_id": job_id, "problem": error})
    connection.execute(_DROP_TASKS, {"job_id": job_id})


def parse_spec(options: dict[str, Any]) -> Spec:
    """Specs are strict, and only from JSON does a strict field take a list for a tuple."""
    return SPEC.validate_json(json.dumps(options))


def _describe(row: AnyRow) -> Job:
    progress = JobProgress(fraction=round(row.fraction, 4), stage=row.stage or "queued")
    return Job.model_validate(row._asdict() | {"spec": parse_spec(row.spec), "progress": progress})
