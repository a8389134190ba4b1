"""What networks and jobs have in common: an owner, a quota, idempotent creation and paged lists."""

import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from pydantic import ByteSize
from sqlalchemy import Connection, Insert, Table, bindparam, func, select, tuple_
from sqlalchemy.exc import IntegrityError

from store.database import AnyRow, AnySelect, Database, Now
from store.errors import IdempotencyError, InvalidInputError, NotFoundError, StorageQuotaError
from store.models import api_keys, jobs, networks

_ID = re.compile(r"[0-9a-f]{24}")
_CURSOR = re.compile(rf"([0-9]{{1,12}}\.[0-9]{{1,20}})_({_ID.pattern})")

_LOCK_KEY = (
    select(api_keys.c.id).filter_by(id=bindparam("key_id")).with_for_update(key_share=True)
)  # FOR NO KEY UPDATE: it does not wait for the key's other uploads
_STORED_BYTES = select(
    *(
        select(func.coalesce(func.sum(table.c.stored_bytes), 0))
        .filter_by(key_id=bindparam("key_id"))
        .scalar_subquery()
        for table in (networks, jobs)
    )
)


@dataclass(frozen=True)
class Origin:
    """The request that creates something."""

    key_id: str
    idempotency_key: str | None = None
    request_sha256: str | None = None


def new_id() -> str:
    return secrets.token_hex(12)


@cache
def insert(table: Table) -> Insert:
    return table.insert().values(created_at=Now())


def checked_id(table: Table, text: str) -> str:
    """Keep what cannot be an id away from the database, which would refuse a NUL in it."""
    if not _ID.fullmatch(text):
        raise not_found(table, text)
    return text


def not_found(table: Table, text: str) -> NotFoundError:
    """The same answer whether it never existed, was deleted, or is another key's."""
    kind = table.name.removesuffix("s")
    return NotFoundError(f"No {kind} has the id {text[:80]!r}. GET /v1/{table.name} lists yours.")


def one(db: Database, table: Table, query: AnySelect, key_id: str, row_id: str) -> AnyRow:
    """Run a query that takes the parameters `id` and `key_id`, and finds one row of the table."""
    with db.connect() as connection:
        row = connection.execute(query, {"id": checked_id(table, row_id), "key_id": key_id}).first()
    if row is None:
        raise not_found(table, row_id)
    return row


def created_before(db: Database, table: Table, origin: Origin) -> str | None:
    """The id of what an earlier request with the same Idempotency-Key created."""
    if origin.idempotency_key is None:
        return None
    query = select(table.c.id, table.c.request_sha256).filter_by(
        key_id=origin.key_id, idempotency_key=origin.idempotency_key
    )
    with db.connect() as connection:
        earlier = connection.execute(query).first()
    if earlier and earlier.request_sha256 != origin.request_sha256:
        raise IdempotencyError(
            "This Idempotency-Key was used for a different request. Give each request its own."
        )
    return earlier.id if earlier else None


def create(
    db: Database, table: Table, origin: Origin, write: Callable[[Connection, str], None]
) -> str:
    """Run `write` with a new id, within the key's quota. Of racing repeats, the first wins."""
    made = new_id()
    try:
        with db.transaction() as connection:
            write(connection, made)
            lock_key(connection, origin.key_id)
            check_storage(db, connection, origin.key_id)
    except IntegrityError:
        if earlier := created_before(db, table, origin):
            return earlier
        raise
    return made


def lock_key(connection: Connection, key_id: str) -> None:
    """Make a key's requests take turns until they commit, so that its quotas are exact."""
    connection.execute(_LOCK_KEY, {"key_id": key_id})


def check_storage(db: Database, connection: Connection, key_id: str) -> None:
    limit = db.settings.max_bytes_per_key
    if sum(connection.execute(_STORED_BYTES, {"key_id": key_id}).one()) > limit:
        raise StorageQuotaError(
            f"This key may store {ByteSize(limit).human_readable(separator=' ')}, and this would "
            "take it past that. Delete networks or jobs that you no longer need."
        )


def delete(db: Database, table: Table, key_id: str, row_id: str) -> None:
    """Delete the row and all below it. A worker that is busy with it loses its lease, and stops."""
    statement = table.delete().filter_by(id=checked_id(table, row_id), key_id=key_id)
    with db.connect() as connection:
        if not connection.execute(statement).rowcount:
            raise not_found(table, row_id)


def page(
    db: Database, table: Table, query: AnySelect, limit: int, cursor: str | None
) -> tuple[list[AnyRow], str | None]:
    """Rows newest first, and the next page's cursor, which new and deleted rows do not shift."""
    if cursor is not None:
        if not (last := _CURSOR.fullmatch(cursor)):
            raise InvalidInputError("cursor: take it from the `next` of the previous page.")
        query = query.where(tuple_(table.c.created_at, table.c.id) < (float(last[1]), last[2]))
    query = query.order_by(table.c.created_at.desc(), table.c.id.desc()).limit(limit + 1)
    with db.connect() as connection:
        rows = list(connection.execute(query))
    if len(rows) <= limit:
        return rows, None
    return rows[:limit], f"{rows[limit - 1].created_at!r}_{rows[limit - 1].id}"
