"""The database's schema, version by version (Alembic)."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import Connection, func, select

from store.database import Database
from store.errors import ServiceError

_LOCK_ID = int.from_bytes(b"stane")  # of the advisory lock on Postgres


def upgrade(db: Database) -> None:
    """Bring the database up to date. Processes that start together take turns."""
    if db.file:
        _prepare_sqlite(db, db.file)
    with db.transaction() as connection:
        if not db.file:
            connection.execute(select(func.pg_advisory_xact_lock(_LOCK_ID)))
        try:
            command.upgrade(config(connection), "head")
        except CommandError as error:
            raise ServiceError(
                f"The database belongs to a later release of STANE: upgrade this one. ({error})"
            ) from error


def config(connection: Connection) -> Config:
    """What Alembic's commands need, such as `command.revision(…, autogenerate=True)`."""
    settings = Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return settings


def _prepare_sqlite(db: Database, file: Path) -> None:
    """Both settings are kept in the file. Changing the journal ignores SQLite's busy timeout."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(f"{file}.lock"), db.connect() as connection:
        connection.exec_driver_sql("PRAGMA auto_vacuum = FULL")  # deleting gives the disk back
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
