"""The routes that the results of all methods share."""

from collections.abc import Iterator
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any

import numpy as np
import polars as pl
from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from app.dependencies import AnyResult
from app.paging import Paging, attachment, paged
from core.methods import AnySummary
from core.result import Result, Table
from core.stability import result as stability
from core.stane import result as stane
from store.errors import NotFoundError

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["results"])

_BLOCK_BYTES = 2**20
_MOST_NAMED = 30
_NPZ = "application/octet-stream"


class TableEntry(BaseModel):
    name: str
    n_rows: int
    url: str


@router.get("/result", response_model=AnySummary)
def get_result(result: AnyResult) -> Response:
    """The finding, with the spec in which every `"auto"` is resolved."""
    return Response(result.summary.model_dump_json(), media_type="application/json")


@router.get(
    "/result.npz",
    response_class=StreamingResponse,
    responses={200: {"content": {_NPZ: {"schema": {"type": "string", "format": "binary"}}}}},
)
def download_arrays(result: AnyResult) -> Response:
    """The result's arrays, for `numpy.load`. They hold no pickles."""
    file = SpooledTemporaryFile(16 * _BLOCK_BYTES)  # noqa: SIM115  # `_blocks` closes it
    np.savez(file, allow_pickle=False, **result.export())
    headers = attachment("result.npz") | {"Content-Length": str(file.tell())}
    return StreamingResponse(_blocks(file), media_type=_NPZ, headers=headers)


@router.get("/change-points", **paged(stane.ChangePoint | stability.ChangePoint))
def list_change_points(result: AnyResult, paging: Paging) -> Response:
    """When the network changed, in order of time. `strength` ranks the changes."""
    return paging.respond(_table(result, "change-points"), "change-points")


@router.get("/snapshots", **paged(stane.SnapshotRow | stability.SnapshotRow))
def list_snapshots(result: AnyResult, paging: Paging) -> Response:
    """A row for each snapshot, or in a stability result for each snapshot and tau."""
    return paging.respond(_table(result, "snapshots"), "snapshots")


@router.get("/tables", **paged(TableEntry))
def list_tables(request: Request, result: AnyResult, paging: Paging) -> Response:
    """Every table that this result has."""
    here = request.url.replace(query="")

    def read(start: int, stop: int) -> pl.DataFrame:
        tables = islice(result.tables.items(), start, stop)
        rows = [(name, table.n_rows, f"{here}/{name}") for name, table in tables]
        return pl.DataFrame(rows, list(TableEntry.model_fields), orient="row")

    return paging.respond(Table(len(result.tables), read), "tables")


@router.get("/tables/{name}", **paged(dict[str, Any]))
def read_table(
    name: Annotated[str, Path(description="From `/tables`.")], result: AnyResult, paging: Paging
) -> Response:
    """The rows of one table."""
    return paging.respond(_table(result, name), name)


def _table(result: Result, name: str) -> Table:
    if name not in result.tables:
        known = ", ".join(islice(result.tables, _MOST_NAMED))
        more = ", and more that /tables lists" * (len(result.tables) > _MOST_NAMED)
        raise NotFoundError(f"This result has no table {name[:80]!r}. It has: {known}{more}.")
    return result.tables[name]


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while block := file.read(_BLOCK_BYTES):
            yield block
