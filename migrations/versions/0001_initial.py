"""Keys, networks, jobs, tasks and chunks."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    api_keys = op.create_table(
        "api_keys",
        sa.Column("id", sa.Text, primary_key=True),
        _required("name", sa.Text, unique=True),
        sa.Column("sha256", sa.Text, unique=True),
        sa.Column("prefix", sa.Text),
        sa.Column("created_at", sa.Double),
        sa.Column("revoked_at", sa.Double),
        _required("served_at", sa.Double),
    )
    op.bulk_insert(api_keys, [{"id": "default", "name": "default", "served_at": 0}])
    _create_owned(
        "networks",
        _required("name", sa.Text),
        _required("n_nodes", sa.Integer),
        _required("n_snapshots", sa.Integer),
        _required("n_edges", sa.BigInteger),
        _required("directed", sa.Boolean),
        _required("details", sa.JSON),
    )
    _create_owned(
        "jobs",
        _required("network_id", sa.Text, _child_of("networks"), index=True),
        _required("method", sa.Text),
        _required("spec", sa.JSON),
        sa.Column("status", sa.Text),
        sa.Column("fraction", sa.Double),
        sa.Column("stage", sa.Text),
        sa.Column("attempts", sa.Integer),
        sa.Column("error", sa.JSON),
        sa.Column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
    )
    op.create_table(
        "tasks",
        sa.Column("id", sa.Text, primary_key=True),
        _required("job_id", sa.Text, _child_of("jobs"), index=True),
        _required("key_id", sa.Text),
        _required("created_at", sa.Double),
        _required("kind", sa.Text),
        _required("position", sa.Integer),
        _required("engine_version", sa.Text),
        _required("state", sa.Text, index=True),
        _required("weight", sa.Double),
        _required("fraction", sa.Double),
        sa.Column("stage", sa.Text),
        _required("seconds", sa.Double),
        _required("attempts", sa.Integer),
        sa.Column("started_at", sa.Double),
        sa.Column("lease", sa.Text),
        sa.Column("lease_until", sa.Double),
        sa.Column("holder", sa.Text),
        sa.Column("machine", sa.Text),
    )
    _create_chunks("network_chunks", "networks")
    _create_chunks("result_chunks", "jobs")
    _create_chunks("part_chunks", "tasks")


def _create_owned(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        sa.Column("id", sa.Text, primary_key=True),
        _required("key_id", sa.Text, sa.ForeignKey("api_keys.id")),
        _required("created_at", sa.Double),
        _required("stored_bytes", sa.BigInteger),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("request_sha256", sa.Text),
        *columns,
        sa.UniqueConstraint("key_id", "idempotency_key"),
    )
    op.create_index(f"ix_{name}_key_id_created_at_id", name, ["key_id", "created_at", "id"])


def _create_chunks(name: str, owner: str) -> None:
    op.create_table(
        name,
        sa.Column("owner_id", sa.Text, _child_of(owner), primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        _required("data", sa.LargeBinary),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Postgres's own compression takes several times as long as the write.
        op.execute(f"ALTER TABLE {name} ALTER COLUMN data SET STORAGE EXTERNAL")


def _required(name: str, *details: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *details, nullable=False, **options)


def _child_of(table: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
