"""The tables. Times are Unix seconds on the database's clock.

Deleting a row deletes everything below it: network, jobs, tasks, and the chunks of each. Writers
lock rows in that order, and a key's row last, so they cannot deadlock.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)
from sqlalchemy.sql.schema import SchemaItem

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _owned() -> list[SchemaItem]:
    """The columns of anything that a key creates with a POST."""
    return [
        Column("id", Text, primary_key=True),
        _required("key_id", ForeignKey("api_keys.id")),
        _required("created_at", Double),
        _required("stored_bytes", BigInteger),
        Column("idempotency_key", Text),
        Column("request_sha256", Text),
        UniqueConstraint("key_id", "idempotency_key"),
        Index(None, "key_id", "created_at", "id"),
    ]


def _chunks(name: str, owner: str) -> Table:
    """Holds the bundles of `store.bundles`."""
    return Table(
        name,
        metadata,
        Column("owner_id", ForeignKey(owner, ondelete="CASCADE"), primary_key=True),
        Column("name", Text, primary_key=True),
        Column("position", Integer, primary_key=True),
        _required("data", LargeBinary),
    )


api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    _required("name", Text, unique=True),
    Column("sha256", Text, unique=True),  # NULL for the default key, until it is issued
    Column("prefix", Text),
    Column("created_at", Double),
    Column("revoked_at", Double),
    _required("served_at", Double),  # when a worker last took one of its tasks
)

networks = Table(
    "networks",
    metadata,
    *_owned(),
    _required("name", Text),
    _required("n_nodes", Integer),
    _required("n_snapshots", Integer),
    _required("n_edges", BigInteger),
    _required("directed", Boolean),
    _required("details", JSON),
)

# Until a job ends, its state is derived from its tasks, and the columns from `status` on are NULL.
jobs = Table(
    "jobs",
    metadata,
    *_owned(),
    _required("network_id", ForeignKey("networks.id", ondelete="CASCADE"), index=True),
    _required("method", Text),
    _required("spec", JSON),
    Column("status", Text),
    Column("fraction", Double),
    Column("stage", Text),
    Column("attempts", Integer),
    Column("error", JSON(none_as_null=True)),
    Column("started_at", Double),
    Column("finished_at", Double),
)

# The queue: one task for a whole job, or one for each part and one that merges them.
tasks = Table(
    "tasks",
    metadata,
    Column("id", Text, primary_key=True),
    _required("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), index=True),
    _required("key_id", Text),
    _required("created_at", Double),
    _required("kind", Text),  # whole, part or merge
    _required("position", Integer),
    _required("engine_version", Text),  # of the release that split the job
    _required("state", Text, index=True),  # waiting (for the parts), queued, running or done
    _required("weight", Double),  # its share of the job's progress
    _required("fraction", Double),
    Column("stage", Text),
    _required("seconds", Double),  # how long its latest attempt has run
    _required("attempts", Integer),
    Column("started_at", Double),
    Column("lease", Text),  # new at each claim, so that it fences out any earlier holder
    Column("lease_until", Double),
    Column("holder", Text),
    Column("machine", Text),
)

network_chunks = _chunks("network_chunks", "networks.id")
result_chunks = _chunks("result_chunks", "jobs.id")
part_chunks = _chunks("part_chunks", "tasks.id")
