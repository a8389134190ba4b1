"""Reads and stores an upload. This runs in a process of its own: see `app.uploads`."""

import hashlib
import json
import signal
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from core.readers import ReadOptions, Upload, read_network
from store import machine, models, networks, owned
from store.database import Database
from store.settings import Settings


@dataclass(frozen=True)
class Spooled:
    field: str
    name: str
    path: Path


@dataclass(frozen=True)
class Delivery:
    """A form whose files are on disk."""

    name: str
    options: ReadOptions
    files: list[Spooled]

    @property
    def size(self) -> int:
        return sum(file.path.stat().st_size for file in self.files)

    def sha256(self) -> str:
        parts = [self.name, self.options.model_dump_json()]
        for file in self.files:
            with file.path.open("rb") as content:
                parts += [file.field, file.name, hashlib.file_digest(content, "sha256").hexdigest()]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def uploads(self, field: str) -> list[Upload]:
        return [Upload(f.name, f.path.read_bytes()) for f in self.files if f.field == field]


def warm_up() -> None:
    """Import what reading needs, so that the first upload does not wait for it."""
    _prepare_process()
    read_network(
        [Upload("a.csv", b"source,target,time\na,b,1\n")], ReadOptions(), Settings().limits
    )


def store(settings: Settings, origin: owned.Origin, delivery: Delivery) -> str:
    _prepare_process()
    db = _database(settings)
    if origin.idempotency_key:
        origin = replace(origin, request_sha256=delivery.sha256())
    if earlier := owned.created_before(db, models.networks, origin):
        return earlier
    tables = {field: next(iter(delivery.uploads(field)), None) for field in ("nodes", "unobserved")}
    reading = read_network(delivery.uploads("file"), delivery.options, settings.limits, **tables)
    return networks.add(db, origin, delivery.name, reading)


_database = cache(Database)


@cache
def _prepare_process() -> None:
    """Ctrl-C reaches the whole process group, but it is for the server to end an upload."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    machine.die_first_without_memory()
