"""Totals over all keys, for monitoring."""

from dataclasses import dataclass

from sqlalchemy import func, select

from store.database import Database, Now
from store.jobs import STATE
from store.models import jobs, networks, tasks


@dataclass(frozen=True)
class Census:
    jobs_by_status: dict[str, int]
    tasks_by_state: dict[str, int]
    oldest_queued_seconds: float
    n_networks: int
    stored_bytes: int


def take(db: Database) -> Census:
    statuses = select(STATE["status"], jobs.c.stored_bytes).subquery()
    by_status = select(statuses.c.status, func.count(), func.sum(statuses.c.stored_bytes))
    by_state = select(tasks.c.state, func.count()).group_by(tasks.c.state)
    oldest = select(Now() - func.min(tasks.c.created_at)).where(tasks.c.state == "queued")
    stored = select(func.count(), func.sum(networks.c.stored_bytes))
    with db.connect() as connection:
        job_rows = connection.execute(by_status.group_by(statuses.c.status)).all()
        n_networks, network_bytes = connection.execute(stored).one()
        return Census(
            jobs_by_status={status: count for status, count, _ in job_rows},
            tasks_by_state=dict(connection.execute(by_state).all()),
            oldest_queued_seconds=connection.scalar(oldest) or 0,
            n_networks=n_networks,
            stored_bytes=int(network_bytes or 0) + sum(int(size) for *_, size in job_rows),
        )
