"""What the client raises. Each message names the cause and the cure.

StaneError
    APIError: InvalidInputError (and TooLargeError), AuthenticationError, NotFoundError,
              NoResultError, QuotaError, ServerError
    UnreachableError
    JobFailedError, JobCancelledError, WaitTimeoutError
"""

import httpx


class StaneError(Exception):
    """`type` and `status` are those of the server's problem document, where there is one."""

    def __init__(self, detail: str, type: str | None = None, status: int | None = None) -> None:
        super().__init__(detail)
        self.detail, self.type, self.status = detail, type, status


class APIError(StaneError):
    """The server refused a request."""


class InvalidInputError(APIError, ValueError):
    """The data, an option or a query cannot be used as it is."""


class TooLargeError(InvalidInputError):
    """The data or the job is past one of the server's limits."""


class AuthenticationError(APIError):
    """The key is missing, unknown or revoked, or the server needs one from where you are."""


class NotFoundError(APIError):
    """There is no such network, job or table, or it is another key's."""


class NoResultError(APIError):
    """The job has not succeeded."""


class QuotaError(APIError):
    """The key has too many jobs, or has stored too much."""


class ServerError(APIError):
    """The server met a fault, or stayed unavailable."""


class UnreachableError(StaneError, ConnectionError):
    """No answer came, or none from STANE."""


class JobFailedError(StaneError):
    """The job ended with an error."""


class JobCancelledError(StaneError):
    """The job was cancelled."""


class WaitTimeoutError(StaneError, TimeoutError):
    """The job had not ended in time. It goes on running."""


_BY_STATUS: dict[int, type[APIError]] = {
    400: InvalidInputError,
    401: AuthenticationError,
    403: AuthenticationError,
    404: NotFoundError,
    409: NoResultError,
    413: TooLargeError,
    422: InvalidInputError,
    429: QuotaError,
}


def refusal(response: httpx.Response) -> APIError:
    status = response.status_code
    kind = ServerError if status >= 500 else _BY_STATUS.get(status, APIError)
    if not response.headers.get("content-type", "").startswith("application/problem+json"):
        moved = (
            f" It points to {response.headers['location']}."
            if response.has_redirect_location
            else ""
        )
        answer = f"{response.url} answered {status} {response.reason_phrase}"
        return kind(f"{answer}, which came from a proxy or another service.{moved}", None, status)
    problem = response.json()
    if problem.get("type") == "urn:stane:too-large":
        kind = TooLargeError
    cure = " Give the client `key`, or set STANE_API_KEY." if status == 401 else ""
    return kind(f"{problem.get('detail')}{cure}", problem.get("type"), status)
