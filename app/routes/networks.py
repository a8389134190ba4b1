"""Upload networks, and read them back."""

import logging
from functools import lru_cache, partial
from operator import attrgetter
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict

from app import problems, uploads
from app.dependencies import PRINTABLE, Db, IdempotencyKey, KeyId, NetworkId
from app.paging import CursorPaging, Paging, paged
from core import writers
from core.result import Table
from store import networks
from store.database import Database
from store.networks import StoredNetwork
from store.owned import Origin

log = logging.getLogger(__name__)
router = APIRouter(prefix="/v1/networks", tags=["networks"])

_CSV_COLUMNS = ("id", "name", "n_nodes", "n_snapshots", "n_edges", "directed")


class Node(BaseModel):
    """A node's name, and one more field for each of its attributes."""

    model_config = ConfigDict(extra="allow")

    node: str


class Edge(BaseModel):
    source: str
    target: str
    time: str
    weight: float


@router.post(
    "",
    status_code=201,
    responses=problems.documented(415, 429),
    openapi_extra={
        "requestBody": {
            "required": True,
            "content": {"multipart/form-data": {"schema": uploads.form_schema()}},
        }
    },
)
async def upload_network(
    request: Request,
    response: Response,
    db: Db,
    key_id: KeyId,
    idempotency_key: IdempotencyKey = None,
) -> StoredNetwork:
    """Read time-stamped edges and store them. Check `read_as` and `notes` in the answer."""
    network_id = await request.app.state.uploads.receive(request, Origin(key_id, idempotency_key))
    log.info("network stored", extra={"network_id": network_id})
    response.headers["Location"] = f"{router.prefix}/{network_id}"
    return await to_thread.run_sync(networks.get, db, key_id, network_id)


@router.get("", **paged(StoredNetwork))
def list_networks(
    db: Db,
    key_id: KeyId,
    paging: CursorPaging,
    name: Annotated[str | None, Query(pattern=PRINTABLE, description="Part of the name.")] = None,
) -> Response:
    """Your networks, newest first."""
    columns = {column: attrgetter(column) for column in (*_CSV_COLUMNS, "created_at")}
    return paging.respond(partial(networks.page, db, key_id, name), "networks", columns)


@router.get("/{network_id}")
def get_network(db: Db, key_id: KeyId, network_id: NetworkId) -> StoredNetwork:
    """A network's size and snapshots, and how it was read."""
    return networks.get(db, key_id, network_id)


@router.delete("/{network_id}", status_code=204)
def delete_network(db: Db, key_id: KeyId, network_id: NetworkId) -> None:
    """Delete a network with all its jobs and results. Jobs that are running stop."""
    networks.delete(db, key_id, network_id)


@router.get("/{network_id}/nodes", **paged(Node))
def list_nodes(db: Db, key_id: KeyId, network_id: NetworkId, paging: Paging) -> Response:
    """The nodes and their attributes. The CSV uploads again as `nodes`."""
    networks.require(db, key_id, network_id)
    return paging.respond(_node_table(db, network_id), "nodes")


@router.get("/{network_id}/edges", **paged(Edge))
def list_edges(db: Db, key_id: KeyId, network_id: NetworkId, paging: Paging) -> Response:
    """The edges in order of time. The CSV uploads again to the same network."""
    networks.require(db, key_id, network_id)
    return paging.respond(_edge_table(db, network_id, paging.format == "json"), "edges")


# Making a table takes a pass over the names, which its later pages should not repeat.
@lru_cache(8)
def _node_table(db: Database, network_id: str) -> Table:
    return writers.node_table(networks.load(db, network_id))


@lru_cache(2)
def _edge_table(db: Database, network_id: str, edges_only: bool) -> Table:
    return writers.edge_table(networks.load(db, network_id), edges_only=edges_only)
