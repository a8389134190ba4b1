"""The queue is the `tasks` table: workers claim a task, renew their lease on it, and finish it.

Every write by a worker names its lease, so one that has lost the lease changes nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, bindparam, exists, func, select

from core.methods import Part
from core.result import Result
from store import jobs, models, owned, results
from store.database import Database, Now
from store.errors import Problem, ServiceError, WorkerLostError
from store.models import api_keys, tasks

MAX_ATTEMPTS = 3
_WORKER_LOST = WorkerLostError(
    "The worker died or fell silent while running this job. The usual cause is that it ran out of "
    "memory: ask for less, or give the workers more memory."
)


@dataclass(frozen=True)
class Claim:
    """One attempt at one task."""

    task_id: str
    job_id: str
    lease: str

    @property
    def fence(self) -> dict[str, str]:
        return {"task_id": self.task_id, "held": self.lease}


@dataclass(frozen=True)
class Work:
    """What a claim asks for."""

    claim: Claim
    network_id: str
    options: dict[str, Any]
    kind: Literal["whole", "part", "merge"]
    position: int
    attempt: int
    engine_version: str


@dataclass(frozen=True)
class Renewal:
    job_seconds: float  # how long all of the job's tasks have run, together
    neighbours: int  # how many tasks run on this machine, this one included


_other = tasks.alias("other")
_held = (tasks.c.id == bindparam("task_id")) & (tasks.c.lease == bindparam("held"))
_UNHELD = {"lease": None, "lease_until": None, "holder": None, "machine": None, "stage": None}

_busy = (
    select(_other.c.key_id, func.count().label("n_running"))
    .filter_by(state="running")
    .group_by(_other.c.key_id)
    .subquery()
)
# A lone worker never sees another task running, so ties go to the key that has waited longest.
_NEXT = (
    select(*tasks.c["id", "job_id", "key_id", "kind", "position", "attempts", "engine_version"])
    .join(api_keys, api_keys.c.id == tasks.c.key_id)
    .outerjoin(_busy, _busy.c.key_id == tasks.c.key_id)
    .where(tasks.c.state == "queued")
    .order_by(func.coalesce(_busy.c.n_running, 0), api_keys.c.served_at)
    .order_by(tasks.c.created_at, tasks.c.position)
    .limit(1)
    .with_for_update(of=tasks, skip_locked=True)
)
_TAKE = (
    tasks.update()
    .filter_by(id=bindparam("task_id"))
    .values(
        state="running",
        stage="starting",
        attempts=tasks.c.attempts + 1,
        started_at=func.coalesce(tasks.c.started_at, Now()),
        lease_until=Now() + bindparam("lease_seconds"),
    )
)
_SERVED = api_keys.update().filter_by(id=bindparam("key_id")).values(served_at=Now())
_JOB = select(*models.jobs.c["network_id", "spec"]).filter_by(id=bindparam("id"))
_RENEW = tasks.update().where(_held).values(lease_until=Now() + bindparam("lease_seconds"))
_SURROUNDINGS = select(
    select(func.sum(_other.c.seconds)).filter_by(job_id=tasks.c.job_id).scalar_subquery(),
    select(func.count(_other.c.id))
    .filter_by(state="running", machine=tasks.c.machine)
    .scalar_subquery(),
).where(_held)
_lapsed = (tasks.c.lease_until < Now()).label("lapsed")
_LOCK = select(tasks.c.attempts, _lapsed).where(_held).with_for_update()
_REQUEUE = tasks.update().where(_held).values(state="queued", fraction=0, seconds=0, **_UNHELD)
_N_QUEUED = select(func.count(tasks.c.id)).filter_by(state="queued")
_RUNNING = select(*tasks.c["id", "job_id", "lease"]).filter_by(state="running")


def claim(db: Database, holder: str, machine: str) -> Work | None:
    """Take the oldest task of the key that has the fewest running."""
    lease = owned.new_id()
    mine = {"lease": lease, "holder": holder, "machine": machine}
    with db.transaction() as connection:
        if (task := connection.execute(_NEXT).first()) is None:
            return None
        seconds = db.settings.lease_seconds
        connection.execute(_TAKE, {"task_id": task.id, "lease_seconds": seconds, **mine})
        job = connection.execute(_JOB, {"id": task.job_id}).one()
        connection.execute(_SERVED, {"key_id": task.key_id})
    held = Claim(task.id, task.job_id, lease)
    attempt, version = task.attempts + 1, task.engine_version
    return Work(held, job.network_id, job.spec, task.kind, task.position, attempt, version)


def renew(db: Database, held: Claim, fraction: float, stage: str, seconds: float) -> Renewal | None:
    """Extend the lease and record progress. None means that the work is no longer wanted."""
    values = {"fraction": fraction, "stage": stage, "seconds": seconds}
    with db.connect() as connection:
        lease = {"lease_seconds": db.settings.lease_seconds}
        connection.execute(_RENEW, held.fence | lease | values)
        row = connection.execute(_SURROUNDINGS, held.fence).first()
    return Renewal(*row) if row else None


def succeed(db: Database, held: Claim, result: Result) -> bool:
    """Store the result and end the job, both or neither. False if the lease was lost."""
    with _holding(db, held) as connection:
        if connection:
            size = results.save(connection, held.job_id, result)
            jobs.end(connection, held.job_id, "succeeded", result_bytes=size)
    return connection is not None


def finish_part(db: Database, held: Claim, part: Part | None, seconds: float) -> bool:
    """Store a part. The last one queues the merge: the job's lock keeps two from both missing."""
    done = tasks.update().where(_held).values(state="done", fraction=1, seconds=seconds, **_UNHELD)
    unfinished = exists().where(
        _other.c.job_id == held.job_id, _other.c.state.in_(["queued", "running"])
    )
    merge = tasks.update().filter_by(job_id=held.job_id, state="waiting").where(~unfinished)
    with _holding(db, held) as connection:
        if connection:
            results.save_part(connection, held.task_id, part)
            connection.execute(done, held.fence)
            connection.execute(merge.values(state="queued"))
    return connection is not None


def fail(db: Database, held: Claim, problem: Problem) -> None:
    """End the job for a reason that another attempt would meet again."""
    with _holding(db, held) as connection:
        if connection:
            jobs.end(connection, held.job_id, "failed", problem)


def spend_attempt(db: Database, held: Claim, reason: ServiceError) -> None:
    """Queue the task again, or fail its job for this reason if that was the last attempt."""
    with _holding(db, held) as connection:
        if connection:
            _spend_attempt(connection, held, reason)


def release(db: Database, holder: str, *, orderly: bool) -> list[Claim]:
    """Queue again what a stopped process held. An orderly stop gives its attempt back."""
    claims = _running(db, tasks.c.holder == holder)
    for held in claims:
        if orderly:
            with db.connect() as connection:
                connection.execute(_REQUEUE.values(attempts=tasks.c.attempts - 1), held.fence)
        else:
            spend_attempt(db, held, _WORKER_LOST)
    return claims


def release_lapsed(db: Database) -> list[Claim]:
    """Take back the tasks of silent workers. One that is being saved just now is passed over."""
    released = []
    for held in _running(db, _lapsed):
        with db.transaction() as connection:
            if jobs.lock_unfinished(connection, held.job_id, wait=False):
                task = connection.execute(_LOCK, held.fence).first()
                if task and task.lapsed:
                    _spend_attempt(connection, held, _WORKER_LOST)
                    released.append(held)
    return released


def n_queued(db: Database) -> int:
    with db.connect() as connection:
        return connection.execute(_N_QUEUED).scalar_one()


@contextmanager
def _holding(db: Database, held: Claim) -> Iterator[Connection | None]:
    """A transaction with the job and the task locked, or None if the lease has been lost."""
    with db.transaction() as connection:
        unfinished = jobs.lock_unfinished(connection, held.job_id)
        yield connection if unfinished and connection.execute(_LOCK, held.fence).first() else None


def _spend_attempt(connection: Connection, held: Claim, reason: ServiceError) -> None:
    if connection.execute(_LOCK, held.fence).one().attempts < MAX_ATTEMPTS:
        connection.execute(_REQUEUE, held.fence)
    else:
        detail = f"Gave up after {MAX_ATTEMPTS} attempts. {reason}"
        problem = reason.problem.model_copy(update={"detail": detail})
        jobs.end(connection, held.job_id, "failed", problem)


def _running(db: Database, condition: ColumnElement[bool]) -> list[Claim]:
    with db.connect() as connection:
        return [Claim(*row) for row in connection.execute(_RUNNING.where(condition))]
