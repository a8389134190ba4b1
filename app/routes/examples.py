"""Generated networks, to try the service on."""

from typing import Annotated

import polars as pl
from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel

from app.paging import Paging, csv_response, paged
from core.examples import DESIGNS, example
from core.result import Table
from core.writers import edge_table
from store.errors import NotFoundError

router = APIRouter(prefix="/v1/examples", tags=["examples"])


class Example(BaseModel):
    name: str
    description: str


@router.get("", **paged(Example))
def list_examples(paging: Paging) -> Response:
    """The designs of `stane simulate`: networks whose answer is known."""
    rows = [(name, design.description) for name, design in DESIGNS.items()]
    frame = pl.DataFrame(rows, list(Example.model_fields), orient="row")
    return paging.respond(Table.of(frame), "examples")


@router.get(
    "/{name}",
    response_class=Response,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def download_example(
    name: Annotated[str, Path(description="From `/v1/examples`.")],
    seed: Annotated[int, Query(ge=0, lt=2**32)] = 0,
) -> Response:
    """A network drawn from one design, as a CSV file to upload. Nothing is stored."""
    if name not in DESIGNS:
        raise NotFoundError(f"There is no example {name[:80]!r}. There are: {', '.join(DESIGNS)}.")
    return csv_response(edge_table(example(name, seed)), name)
