"""Connections and transactions, and the few places where SQLite and Postgres differ."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Connection, Double, Row, Select, create_engine, event, exc, make_url
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

from store.errors import DiskFullError, UnavailableError
from store.settings import Settings, sqlite_file

AnyRow = Row[*tuple[Any, ...]]
AnySelect = Select[*tuple[Any, ...]]

_SQLITE_BUSY_SECONDS = 60  # a writer may have to wait for several large uploads
_SQLITE_LOG_BYTES = 2**24  # what the write-ahead log shrinks to after a large upload
_POSTGRES_DISK_FULL = "53100"
_POSTGRES_BINARY = 1  # `psycopg.pq.Format.BINARY`, which SQLite need not import
_POSTGRES_OPTIONS = {"connect_timeout": 5, "keepalives_idle": 30, "tcp_user_timeout": 30_000}
_MIN_IDLE_TRANSACTION_SECONDS = 5


class Database:
    """A pool of connections. Failures that may pass are raised as `UnavailableError`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.file = sqlite_file(settings.database)
        if self.file:
            url = URL.create("sqlite", database=str(self.file))
            options: dict[str, Any] = {"timeout": _SQLITE_BUSY_SECONDS}
            set_up = [
                "PRAGMA foreign_keys = ON",
                f"PRAGMA journal_size_limit = {_SQLITE_LOG_BYTES}",
            ]
        else:
            url = make_url(settings.database).set(drivername="postgresql+psycopg")
            options = {name: v for name, v in _POSTGRES_OPTIONS.items() if name not in url.query}
            # A process that freezes inside a transaction must lose its locks with its lease.
            idle = max(settings.lease_seconds, _MIN_IDLE_TRANSACTION_SECONDS)
            set_up = [f"SET idle_in_transaction_session_timeout = {round(idle * 1000)}"]
        self.engine = create_engine(
            url,
            connect_args=options,
            isolation_level="AUTOCOMMIT",
            pool_pre_ping=self.file is None,
            pool_size=10,
            max_overflow=10 if self.file is None else -1,
            hide_parameters=True,
        )

        @event.listens_for(self.engine, "connect")
        def prepare(connection: Any, _: object) -> None:
            for statement in set_up:
                connection.execute(statement)

        if not self.file:
            event.listen(self.engine, "before_cursor_execute", _fetch_in_binary, named=True)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection on which each statement commits by itself."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except exc.TimeoutError as error:
            raise UnavailableError("The database is overloaded. Try again shortly.") from error
        except exc.DBAPIError as error:
            if _disk_is_full(error.orig):
                raise DiskFullError from error
            if isinstance(error, exc.OperationalError) or error.connection_invalidated:
                raise UnavailableError("The database does not answer. Try again soon.") from error
            raise

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """All or nothing. SQLite has no row locks, so there it takes the write lock at once."""
        with self.connect() as connection, connection.begin():
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.file else "BEGIN")
            yield connection

    def ping(self) -> None:
        with self.connect() as connection:
            connection.exec_driver_sql("SELECT 1")


def _fetch_in_binary(cursor: Any, context: Any, **_: object) -> None:
    """For queries with the option `binary`. As text, each byte would be two hexadecimal digits."""
    if context.execution_options.get("binary"):
        cursor.format = _POSTGRES_BINARY


def _disk_is_full(error: BaseException | None) -> bool:
    return getattr(error, "sqlstate", None) == _POSTGRES_DISK_FULL or getattr(
        error, "sqlite_errorcode", None
    ) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)


class Now(FunctionElement[float]):
    """Unix time on the database's clock, the one clock that all processes share."""

    type = Double()
    inherit_cache = True


@compiles(Now, "postgresql")
def _postgres_now(*_: object, **__: object) -> str:
    return "date_part('epoch', statement_timestamp())"


@compiles(Now, "sqlite")
def _sqlite_now(*_: object, **__: object) -> str:
    return "round((julianday('now') - 2440587.5) * 86400, 3)"
