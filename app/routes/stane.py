"""The routes that only STANE results have."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from app.dependencies import JobNetwork, result_of
from app.paging import Paging, paged
from core.errors import InputError
from core.stane.result import (
    ChangedNode,
    ChangedPair,
    Embedding,
    GroupEmbedding,
    ScoredEntry,
    StaneResult,
)

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["stane"])

MAX_PREDICTIONS = 1_000_000

Fit = Annotated[StaneResult, Depends(result_of(StaneResult))]
Snapshot = Annotated[str | None, Query(description="A snapshot's label; by default all of them.")]


class PredictionRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    pairs: list[tuple[str, str, str]] = Field(
        max_length=MAX_PREDICTIONS,
        fail_fast=True,
        description="Each is [source, target, time]: two node names and a snapshot's label.",
    )


class Predictions(BaseModel):
    probabilities: list[float] = Field(description="In the order of the request.")


@router.get("/embeddings", **paged(GroupEmbedding | Embedding))
def list_embeddings(
    result: Fit,
    paging: Paging,
    group: Annotated[int | None, Query(description="Give this group's U, and not Z.")] = None,
) -> Response:
    """Each node's position: in the embedding shared by all times, or in one group's."""
    return paging.respond(result.embeddings(group), "embeddings")


@router.get("/changed-nodes", **paged(ChangedNode))
def list_changed_nodes(
    result: Fit,
    paging: Paging,
    time: Annotated[str | None, Query(description="The label of a change point.")] = None,
    group: Annotated[int | None, Query(description="Against the shared structure.")] = None,
    from_group: Annotated[int | None, Query(description="With `to_group`.")] = None,
    to_group: Annotated[int | None, Query(description="With `from_group`.")] = None,
) -> Response:
    """Every node, the most changed first: at a change point, in a group, or between two groups."""
    match time, group, from_group, to_group:
        case str(label), None, None, None:
            table = result.changed_at(label)
        case None, int(k), None, None:
            table = result.changed_in(k)
        case None, None, int(first), int(second):
            table = result.changed_between(first, second)
        case _:
            raise InputError("Give one of: time; group; or from_group together with to_group.")
    return paging.respond(table, "changed-nodes")


@router.get("/changed-pairs", **paged(ChangedPair))
def list_changed_pairs(
    result: Fit,
    paging: Paging,
    time: Annotated[str, Query(description="The label of a change point.")],
    direction: Literal["gained", "lost"] = "gained",
) -> Response:
    """The 100 pairs whose probability of an edge rose most, or fell most, at a change point."""
    return paging.respond(result.changed_pairs(time, direction), f"{direction}-pairs")


@router.get("/missing-edges", **paged(ScoredEntry))
def list_missing_edges(result: Fit, paging: Paging, time: Snapshot = None) -> Response:
    """The 100 likeliest absent or unobserved edges of each snapshot, the likeliest first."""
    return paging.respond(result.entries("missing", time), "missing-edges")


@router.get("/surprising-edges", **paged(ScoredEntry))
def list_surprising_edges(result: Fit, paging: Paging, time: Snapshot = None) -> Response:
    """The 100 least likely edges of each snapshot, the least likely first."""
    return paging.respond(result.entries("surprising", time), "surprising-edges")


@router.post("/predictions")
def predict(result: Fit, network: JobNetwork, request: PredictionRequest) -> Predictions:
    """The probability of an edge between any two nodes, in any snapshot."""
    return Predictions(probabilities=result.predict(network, request.pairs).tolist())
