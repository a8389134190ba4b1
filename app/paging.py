"""Lists: a page of JSON with a link to the next, or the whole table as CSV."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any, Generic, Literal, TypeVar

import polars as pl
from fastapi import Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from app.dependencies import PRINTABLE
from core.result import Table
from core.writers import csv_chunks

Item = TypeVar("Item")
Model = TypeVar("Model", bound=BaseModel)

MAX_LIMIT = 10_000
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT, description="The most items on a page.")]
Format = Annotated[
    Literal["json", "csv"], Query(description="`csv` gives the whole table, whatever the `limit`.")
]


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The URL of the next page, if there is one.")


def paged(row: Any, page: type[BaseModel] | None = None) -> dict[str, Any]:
    """Declare a list of this row model, as in `@router.get("/nodes", **paged(Node))`.

    A list with more fields than `items` and `next` names its subclass of `Page` too.
    """
    csv = {"text/csv": {"schema": {"type": "string"}}}
    return {"response_model": page or Page[row], "responses": {200: {"content": csv}}}


@dataclass
class TablePaging:
    """For a table that does not change, paged by position."""

    request: Request
    limit: int
    offset: int
    format: str

    def respond(self, table: Table, name: str, **fields: Any) -> Response:
        """`name` is the stem of the CSV file's name. `fields` go beside a page's `items`."""
        if self.format == "csv":
            return csv_response(table, name)
        start = min(self.offset, table.n_rows)
        stop = min(start + self.limit, table.n_rows)
        url = self.request.url.include_query_params(offset=stop)
        items = table.read(start, stop).write_json()
        return _page(items, url if stop < table.n_rows else None, **fields)


@dataclass
class RecordPaging:
    """For networks and jobs, which come and go, paged by cursor."""

    request: Request
    limit: int
    cursor: str | None
    format: str

    def respond(
        self,
        fetch: Callable[[int, str | None], tuple[Sequence[Model], str | None]],
        name: str,
        columns: Mapping[str, Callable[[Model], Any]],
    ) -> Response:
        """`fetch` takes a limit and a cursor; `columns` say how to flatten a record for CSV."""
        if self.format == "json":
            records, cursor = fetch(self.limit, self.cursor)
            items = ",".join(record.model_dump_json() for record in records)
            url = self.request.url.include_query_params(cursor=cursor)
            return _page(f"[{items}]", url if cursor else None)
        rows, cursor = [], None
        while True:
            records, cursor = fetch(self.limit, cursor)
            rows += [[cell(record) for cell in columns.values()] for record in records]
            if cursor is None:
                frame = pl.DataFrame(rows, list(columns), orient="row", infer_schema_length=None)
                return csv_response(Table.of(frame), name)


async def _table_paging(
    request: Request,
    limit: Limit = 1000,
    offset: Annotated[int, Query(ge=0, description="How many items to skip.")] = 0,
    format: Format = "json",
) -> TablePaging:
    return TablePaging(request, limit, offset, format)


async def _record_paging(
    request: Request,
    limit: Limit = 100,
    cursor: Annotated[str | None, Query(pattern=PRINTABLE, description="From `next`.")] = None,
    format: Format = "json",
) -> RecordPaging:
    return RecordPaging(request, limit if format == "json" else 1000, cursor, format)


Paging = Annotated[TablePaging, Depends(_table_paging)]
CursorPaging = Annotated[RecordPaging, Depends(_record_paging)]


def csv_response(table: Table, name: str) -> Response:
    chunks = csv_chunks(table)
    first = next(chunks)  # while a failure can still become a problem document
    headers = attachment(f"{name}.csv")
    return StreamingResponse(chain([first], chunks), media_type="text/csv", headers=headers)


def attachment(filename: str) -> dict[str, str]:
    plain = re.sub(r"[^\w.-]", "_", filename, flags=re.ASCII)
    return {"Content-Disposition": f'attachment; filename="{plain}"'}


def _page(items: str, url: object | None, **fields: Any) -> Response:
    """`items` is JSON already."""
    rest = json.dumps({"next": url and str(url), **fields}).removeprefix("{")
    return Response(f'{{"items":{items},{rest}', media_type="application/json")
