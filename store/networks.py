"""Stored networks. They never change, so each process keeps the ones it used last."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from datetime import datetime
from threading import Condition
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from sqlalchemy import Connection, bindparam, select

from core.network import Network, Outline
from core.readers import ReadAs, Reading
from store import bundles, owned
from store.database import AnyRow, Database
from store.models import network_chunks, networks

_ARRAYS = {"edges": np.int32, "weights": np.float64, "unobserved": np.int32, "presence": np.int32}
_CACHED_BYTES = 512 * 2**20
_BYTES_PER_NAME = 100  # of a Python string in a list, roughly
_ONE = select(networks).filter_by(id=bindparam("id"), key_id=bindparam("key_id"))
_EXISTS = _ONE.with_only_columns(networks.c.id)


class StoredNetwork(BaseModel):
    """A network, and how its files were read."""

    id: str
    name: str
    n_nodes: int
    n_snapshots: int
    n_edges: int = Field(description="Counts each distinct pair once in each snapshot.")
    directed: bool
    times: list[str] = Field(description="The label of each snapshot.")
    edges_per_snapshot: list[int]
    read_as: ReadAs
    notes: list[str] = Field(description="Everything that was dropped or merged.")
    created_at: datetime


def add(db: Database, origin: owned.Origin, name: str, reading: Reading) -> str:
    """Store a network, and return its id."""
    network, outline = reading.network, reading.network.outline
    document = {field.name: getattr(outline, field.name) for field in fields(outline)}
    row = {
        "name": name,
        "stored_bytes": 0,
        "n_nodes": network.n_nodes,
        "n_snapshots": network.n_snapshots,
        "n_edges": network.n_edges,
        "directed": network.directed,
        "details": {
            "times": outline.times,
            "edges_per_snapshot": outline.edges_per_snapshot,
            "read_as": reading.read_as.model_dump(mode="json"),
            "notes": reading.notes,
        },
    }
    with ThreadPoolExecutor(1) as pool:  # hashed here, or each worker's first job would wait for it
        sha256 = pool.submit(lambda: network.sha256)
        arrays = {array: _narrowed(getattr(network, array)) for array in _ARRAYS}
    arrays["sha256"] = np.frombuffer(bytes.fromhex(sha256.result()), np.uint8)

    def write(connection: Connection, made: str) -> None:
        connection.execute(owned.insert(networks), row | vars(origin) | {"id": made})
        size = bundles.save(connection, network_chunks, made, document, arrays)
        connection.execute(networks.update().filter_by(id=made).values(stored_bytes=size))

    return owned.create(db, networks, origin, write)


def get(db: Database, key_id: str, network_id: str) -> StoredNetwork:
    return _describe(owned.one(db, networks, _ONE, key_id, network_id))


def require(db: Database, key_id: str, network_id: str) -> None:
    """Raise `NotFoundError` unless the key has this network."""
    owned.one(db, networks, _EXISTS, key_id, network_id)


def page(
    db: Database, key_id: str, name: str | None, limit: int, cursor: str | None
) -> tuple[list[StoredNetwork], str | None]:
    query = select(networks).filter_by(key_id=key_id)
    if name is not None:
        query = query.where(networks.c.name.icontains(name, autoescape=True))
    rows, following = owned.page(db, networks, query, limit, cursor)
    return [_describe(row) for row in rows], following


def delete(db: Database, key_id: str, network_id: str) -> None:
    owned.delete(db, networks, key_id, network_id)


def _outline_bytes(outline: Outline) -> int:
    return _BYTES_PER_NAME * (outline.n_nodes * (1 + len(outline.attributes)) + len(outline.times))


def _network_bytes(network: Network) -> int:
    """A network that fills the cache is still kept, or each page of it would read it again."""
    copies = 2 if network.directed else 1  # it keeps its undirected form
    arrays = copies * sum(getattr(network, name).nbytes for name in _ARRAYS)
    return min(arrays + _outline_bytes(network.outline), _CACHED_BYTES)


@cached(LRUCache(_CACHED_BYTES // 2, _outline_bytes), condition=Condition())
def load_outline(db: Database, network_id: str) -> Outline:
    return Outline(**bundles.load(db, network_chunks, network_id)[0])


@cached(LRUCache(_CACHED_BYTES, _network_bytes), condition=Condition())
def load(db: Database, network_id: str) -> Network:
    document, arrays = bundles.load(db, network_chunks, network_id)
    del document["edges_per_snapshot"]
    widened = {name: arrays[name][:].astype(kind, copy=False) for name, kind in _ARRAYS.items()}
    network = Network(**document | widened)
    if "sha256" in arrays:  # version 0.1.0 stored none
        vars(network)["sha256"] = arrays["sha256"][:].tobytes().hex()
    return network


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """The same numbers in the smallest type that holds them: most networks shrink by over half."""
    if not array.size or array.min() < 0 or (most := array.max()) >= 2**32:
        return array
    narrow = array.astype(np.min_scalar_type(int(most)))
    return narrow if array.dtype.kind != "f" or np.array_equal(narrow, array) else array


def _describe(row: AnyRow) -> StoredNetwork:
    return StoredNetwork.model_validate(row._asdict() | row.details)
