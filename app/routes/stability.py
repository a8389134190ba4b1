"""The routes that only stability results have."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from app.dependencies import result_of
from app.paging import Paging, paged
from core.stability.result import CurveRow, Member, MembershipRow, StabilityResult, TimeScale

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["stability"])

Stability = Annotated[StabilityResult, Depends(result_of(StabilityResult))]


@router.get("/communities", **paged(Member))
def list_communities(
    result: Stability,
    paging: Paging,
    time: Annotated[str, Query(description="The label of the window's first snapshot.")],
    tau: Annotated[int | None, Query(description="One of `taus`; by default the first.")] = None,
) -> Response:
    """Each node's community in the optimal partition of one window."""
    tau = result.summary.taus[0] if tau is None else tau
    return paging.respond(result.communities(time, tau), "communities")


@router.get("/membership", **paged(MembershipRow))
def list_membership(
    result: Stability,
    paging: Paging,
    tau: Annotated[int | None, Query(description="One of `taus`; by default all.")] = None,
) -> Response:
    """Each node's community in every window: by tau, then time, then node."""
    return paging.respond(result.membership(tau), "membership")


@router.get("/curves", **paged(CurveRow))
def list_curves(result: Stability, paging: Paging) -> Response:
    """The mean stability of each partition at each tau."""
    return paging.respond(result.curves(), "curves")


@router.get("/time-scales", **paged(TimeScale))
def list_time_scales(result: Stability, paging: Paging) -> Response:
    """The ranges of taus over which the optimal partition holds."""
    return paging.respond(result.time_scales(), "time-scales")
