"""A bundle is a JSON document and named arrays, stored as rows small enough to fetch one by one.

Format 1: each array is its bytes in C order, cut into chunks. The entry with the empty name is the
manifest, a JSON object with `format`, `chunk_bytes`, each array's `dtype` and `shape`, and
`document`.
"""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Select, Table, bindparam, select

from core.result import Array
from store.database import Database
from store.errors import NotFoundError, ServiceError

FORMAT = 1
_CHUNK_BYTES = 128 * 1024  # a page of a table fetches one or two, in well under a millisecond
_CHUNKS_PER_QUERY = 64  # bounds the memory that the driver takes
_MANIFEST = ""


def save(
    connection: Connection, table: Table, owner_id: str, document: Any, arrays: Mapping[str, Array]
) -> int:
    """Write a bundle, and return its size in bytes."""
    contents = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    if any(array.dtype.kind not in "biuf" for array in contents.values()):
        raise TypeError("only arrays of real numbers can be stored")
    layouts = {name: {"dtype": a.dtype.str, "shape": a.shape} for name, a in contents.items()}
    manifest = {"format": FORMAT, "chunk_bytes": _CHUNK_BYTES, "arrays": layouts}
    text = json.dumps(manifest | {"document": document}, allow_nan=False)
    contents[_MANIFEST] = np.frombuffer(text.encode(), np.uint8)

    rows = (
        {"owner_id": owner_id, "name": name, "position": position, "data": data}
        for name, array in contents.items()
        for position, data in enumerate(_cut(array))
    )
    while batch := list(islice(rows, _CHUNKS_PER_QUERY)):
        connection.execute(table.insert(), batch)
    return sum(array.nbytes for array in contents.values())


def load(db: Database, table: Table, owner_id: str) -> tuple[Any, dict[str, "StoredArray"]]:
    """Read a bundle's document. Its arrays are read when they are indexed."""
    query = select(table.c.data).filter_by(owner_id=owner_id, name=_MANIFEST)
    with db.connect() as connection:
        text = b"".join(connection.scalars(query.order_by(table.c.position)))
    if not text:
        raise _deleted()
    manifest = json.loads(text)
    if manifest["format"] > FORMAT:
        raise ServiceError("This was stored by a later release of STANE. Upgrade to read it.")
    size = manifest["chunk_bytes"]
    return manifest["document"], {
        name: StoredArray(db, table, owner_id, name, size, np.dtype(a["dtype"]), tuple(a["shape"]))
        for name, a in manifest["arrays"].items()
    }


@dataclass(frozen=True, eq=False)
class StoredArray:
    """Indexes as a NumPy array does. Leading integers and one slice narrow what is fetched."""

    db: Database
    table: Table
    owner_id: str
    name: str
    chunk_bytes: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[()], dtype)

    def __getitem__(self, key: Any, /) -> NDArray[Any]:
        rest = key if isinstance(key, tuple) else (key,)
        shape, first = self.shape, 0
        while rest and isinstance(rest[0], int | np.integer):
            first += range(shape[0])[rest[0]] * math.prod(shape[1:])
            shape, rest = shape[1:], rest[1:]
        if rest and isinstance(rest[0], slice) and rest[0].step in (None, 1):
            rows = range(shape[0])[rest[0]]
            first += rows.start * math.prod(shape[1:])
            shape, rest = (len(rows), *shape[1:]), (slice(None), *rest[1:])
        block = np.empty(shape, self.dtype)
        self._fill(block.reshape(-1).view(np.uint8), first * self.dtype.itemsize)
        return block[rest]

    def _fill(self, target: NDArray[np.uint8], start: int) -> None:
        if not len(target):
            return
        first, skip = divmod(start, self.chunk_bytes)
        stop = (start + len(target) - 1) // self.chunk_bytes + 1
        filled = 0
        with self.db.connect() as connection:
            for low in range(first, stop, _CHUNKS_PER_QUERY):
                high = min(low + _CHUNKS_PER_QUERY, stop)
                wanted = {"owner_id": self.owner_id, "name": self.name, "low": low, "high": high}
                for data in connection.scalars(_range_of(self.table), wanted).all():
                    piece = np.frombuffer(data, np.uint8)[skip : skip + len(target) - filled]
                    target[filled : filled + len(piece)] = piece
                    filled, skip = filled + len(piece), 0
        if filled < len(target):
            raise _deleted()


@cache
def _range_of(table: Table) -> Select[Any]:
    return (
        select(table.c.data)
        .filter_by(owner_id=bindparam("owner_id"), name=bindparam("name"))
        .where(table.c.position >= bindparam("low"), table.c.position < bindparam("high"))
        .order_by(table.c.position)
        .execution_options(binary=True)
    )


def _cut(array: NDArray[Any]) -> Iterator[memoryview]:
    data = array.reshape(-1).view(np.uint8).data
    return (data[start : start + _CHUNK_BYTES] for start in range(0, len(data), _CHUNK_BYTES))


def _deleted() -> NotFoundError:
    return NotFoundError("This was deleted while it was being read.")
