"""`stane migrate`, which every command that uses the database does first."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from store.database import Database


def migrate() -> None:
    """Bring the database up to date."""
    open_database()


def open_database() -> "Database":
    import migrations
    from store.database import Database
    from store.settings import Settings

    db = Database(Settings())
    migrations.upgrade(db)
    return db
