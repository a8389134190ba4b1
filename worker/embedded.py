"""A Celery broker in an SQLite file, for a service that runs from one command.

Kombu's SQLAlchemy transport never deletes a message, and takes the write lock each time it polls.
This one polls with a single read, so it can afford to do so often.
"""

import json
import sqlite3
from pathlib import Path
from queue import Empty
from typing import Any

from filelock import FileLock
from kombu.transport import virtual

_POLL_SECONDS = 0.01
# Celery sends acknowledgements only between waits, and takes no new message until it has.
_LONGEST_WAIT_SECONDS = 0.05


class Channel(virtual.Channel):
    def __init__(self, connection: Any, **options: Any) -> None:
        super().__init__(connection, **options)
        file = Path(connection.client.transport_options["file"])
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._db = sqlite3.connect(file, isolation_level=None, check_same_thread=False)
        with FileLock(f"{file}.lock"):
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS messages"
                " (id INTEGER PRIMARY KEY AUTOINCREMENT, queue TEXT NOT NULL, body TEXT NOT NULL)"
            )

    def _put(self, queue: str, message: Any, **_: Any) -> None:
        self._db.execute("INSERT INTO messages VALUES (NULL, ?, ?)", (queue, json.dumps(message)))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        oldest = "SELECT id, body FROM messages WHERE queue = ? ORDER BY id LIMIT 1"
        for message_id, body in self._db.execute(oldest, (queue,)).fetchall():
            if self._db.execute("DELETE FROM messages WHERE id = ?", (message_id,)).rowcount:
                return json.loads(body)
        raise Empty

    def _size(self, queue: str) -> int:
        count = "SELECT count(*) FROM messages WHERE queue = ?"
        return self._db.execute(count, (queue,)).fetchall()[0][0]

    def _purge(self, queue: str) -> int:
        return self._db.execute("DELETE FROM messages WHERE queue = ?", (queue,)).rowcount

    def close(self) -> None:
        super().close()
        self._db.close()


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "sqlite"
    polling_interval = _POLL_SECONDS
    connection_errors = (*virtual.Transport.connection_errors, sqlite3.OperationalError)

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        super().drain_events(connection, timeout=_LONGEST_WAIT_SECONDS)
