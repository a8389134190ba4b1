"""Turns every failure into a problem document."""

import logging
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.wording import explain
from core.errors import InputError, NotInResultError, TooLargeError
from store.errors import InvalidInputError, Problem, ServiceError, UnavailableError, problem

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_MEANINGS = {
    400: "The request cannot be parsed.",
    401: "The API key is missing, unknown or revoked.",
    403: "A keyless server was called from a web page or under a foreign host name.",
    404: "There is no such thing, or it is another key's.",
    408: "The body stopped arriving.",
    409: "The job has not succeeded, so it has no result.",
    413: "The request is larger than the limit.",
    415: "The body has the wrong Content-Type.",
    422: "The input cannot be used: `detail` says why, and what to do.",
    429: "The key is at a quota. See `Retry-After`.",
    503: "The service cannot do this just now. See `Retry-After`.",
    507: "The server's disk is full.",
}
_ROUTING = {
    404: "There is no such route. /docs lists them all.",
    405: "This route does not take that method. /docs says which it takes.",
}


class ProblemResponse(JSONResponse):
    media_type = MEDIA_TYPE

    def __init__(self, document: Problem, headers: Mapping[str, str] | None = None) -> None:
        # A detail may quote the user's JSON, which can hold half of a surrogate pair.
        detail = document.detail.encode(errors="replace").decode()
        super().__init__(document.model_dump() | {"detail": detail}, document.status, headers)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that can answer with these problems."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def respond(error: Exception) -> ProblemResponse:
    if isinstance(error, ServiceError):
        if isinstance(error, UnavailableError) and error.__cause__:
            log.warning(str(error), extra={"cause": str(error.__cause__)})
        wait = {"Retry-After": str(error.retry_after)} if error.retry_after else None
        return ProblemResponse(error.problem, wait)
    if isinstance(error, InputError):
        kinds = {TooLargeError: "too-large", NotInResultError: "not-in-result"}
        kind = kinds.get(type(error), InvalidInputError.kind)
        return ProblemResponse(problem(422, kind, str(error)))
    if isinstance(error, RequestValidationError):
        return ProblemResponse(InvalidInputError(_explain_request(error.errors())).problem)
    if isinstance(error, HTTPException):
        kind = HTTPStatus(error.status_code).phrase.lower().replace(" ", "-")
        kind = {413: "too-large", 415: "wrong-content-type"}.get(error.status_code, kind)
        detail = _ROUTING.get(error.status_code, error.detail)
        return ProblemResponse(problem(error.status_code, kind, detail), error.headers)
    if isinstance(error, ClientDisconnect):
        return ProblemResponse(problem(400, "bad-request", "The request ended early."))
    detail = "STANE met a fault of its own. The server's log has the details."
    return ProblemResponse(ServiceError(detail).problem)


def install(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> ProblemResponse:
        response = respond(error)
        if "allow" in response.headers:  # Starlette lists the methods of only one route at the path
            path = getattr(request.scope.get("route"), "path", None)
            if described := app.openapi()["paths"].get(path):
                response.headers["allow"] = ", ".join(described).upper()
        return response

    expected = (ServiceError, InputError, RequestValidationError, HTTPException, ClientDisconnect)
    for kind in (*expected, Exception):
        app.add_exception_handler(kind, handle)


def _explain_request(errors: Iterable[Any]) -> str:
    """Each location starts with where in the request it is, which the field's name makes plain."""
    errors = list(errors)
    if errors[0]["type"] == "json_invalid":
        cause, position = errors[0]["ctx"]["error"], errors[0]["loc"][-1]
        return f"The body is not valid JSON: {cause}, at character {position}."
    if errors[0]["loc"] == ("body",) and isinstance(errors[0]["input"], bytes | None):
        return "Send a JSON object as the body, with the header Content-Type: application/json."
    return explain(error | {"loc": error["loc"][1:] or error["loc"]} for error in errors)
