"""What routes ask for. Each of these checks that the caller owns what it yields."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Depends, Header, Path, Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query

from core.methods import METHODS
from core.network import Network
from core.result import Result
from store import jobs, networks, results
from store.database import AnyRow, Database
from store.errors import InvalidInputError, NoResultError, NotFoundError

R = TypeVar("R", bound=Result)

PRINTABLE = r"^[^\x00-\x1f]*$"  # for text that reaches a query: Postgres refuses NUL
_QUERY_NAMES: dict[str, list[str]] = {}  # of each route, found at its first request


async def _database(request: Request) -> Database:
    return request.app.state.db


async def _key_id(request: Request) -> str:
    return request.state.key_id


Db = Annotated[Database, Depends(_database)]
KeyId = Annotated[str, Depends(_key_id)]
JobId = Annotated[str, Path(description="The job's `id`.")]
NetworkId = Annotated[str, Path(description="The network's `id`.")]
IdempotencyKey = Annotated[
    str | None,
    Header(
        min_length=1,
        max_length=255,
        pattern=PRINTABLE,
        description="Repeating a request with the same value creates nothing new, and answers "
        "with what the first one created.",
    ),
]


def _succeeded_job(db: Db, key_id: KeyId, job_id: JobId) -> AnyRow:
    job = jobs.brief(db, key_id, job_id)
    if job.status in jobs.UNFINISHED:
        raise NoResultError(
            f"The job is still {job.status}. To wait for it, GET /v1/jobs/{job_id} with the header "
            "`Prefer: wait=60`."
        )
    if job.status == "failed":
        raise NoResultError(f"The job failed. GET /v1/jobs/{job_id} says why.")
    if job.status == "cancelled":
        raise NoResultError("The job was cancelled. Submit it again to get a result.")
    return job


SucceededJob = Annotated[AnyRow, Depends(_succeeded_job)]


def result_of(kind: type[R]) -> Callable[..., R]:
    """Use as `Annotated[StaneResult, Depends(result_of(StaneResult))]`."""

    def dependency(db: Db, job: SucceededJob) -> R:
        result = results.load(db, job.id, job.network_id, job.method)
        if not isinstance(result, kind):
            fitting = [name for name, method in METHODS.items() if issubclass(method.result, kind)]
            raise NotFoundError(
                f"Only {' and '.join(fitting)} jobs have this, and this job's method is "
                f"{job.method}. GET /v1/jobs/{job.id}/tables lists what it has."
            )
        return result

    return dependency


def _job_network(db: Db, job: SucceededJob) -> Network:
    return networks.load(db, job.network_id)


AnyResult = Annotated[Result, Depends(result_of(Result))]
JobNetwork = Annotated[Network, Depends(_job_network)]


async def refuse_unknown_query(request: Request) -> None:
    """A misspelt parameter would otherwise give a plausible answer to another question."""
    route = request.scope["route"]
    if route.unique_id not in _QUERY_NAMES:
        fields = get_flat_params(route.dependant)
        _QUERY_NAMES[route.unique_id] = [f.alias for f in fields if isinstance(f.field_info, Query)]
    known = _QUERY_NAMES[route.unique_id]
    for name in request.query_params:
        if name not in known:
            raise InvalidInputError(
                f"There is no query parameter {name[:60]!r}. "
                f"This route takes: {', '.join(known) or 'none'}."
            )
