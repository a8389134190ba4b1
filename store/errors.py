"""What can go wrong in the service. Requests and failed jobs report it in the same shape."""

from typing import ClassVar

from pydantic import BaseModel, Field


class Problem(BaseModel):
    """A problem document (RFC 9457)."""

    type: str = Field(description="Stable: programs may branch on it.")
    title: str
    status: int
    detail: str = Field(description="The cause and the cure.")


class ServiceError(Exception):
    """The message is written for the user, and becomes the problem's `detail`."""

    status: ClassVar[int] = 500
    kind: ClassVar[str] = "internal-error"
    retry_after: ClassVar[int | None] = None  # seconds, where trying again may help

    @property
    def problem(self) -> Problem:
        return problem(self.status, self.kind, str(self))


class NotFoundError(ServiceError):
    status, kind = 404, "not-found"


class NoResultError(ServiceError):
    status, kind = 409, "no-result"


class InvalidInputError(ServiceError):
    status, kind = 422, "invalid-input"


class IdempotencyError(ServiceError):
    status, kind = 422, "idempotency-key-reused"


class TimeLimitError(ServiceError):
    status, kind = 422, "time-limit"


class QueueQuotaError(ServiceError):
    status, kind, retry_after = 429, "too-many-jobs", 5


class StorageQuotaError(ServiceError):
    status, kind, retry_after = 429, "storage-quota", 60


class WorkerLostError(ServiceError):
    status, kind = 500, "worker-lost"


class OutOfMemoryError(ServiceError):
    status, kind = 500, "out-of-memory"


class UnavailableError(ServiceError):
    status, kind, retry_after = 503, "unavailable", 2


class DiskFullError(UnavailableError):
    status, kind, retry_after = 507, "disk-full", 60

    def __str__(self) -> str:
        return "The server's disk is full. Ask its operator to free space, then try again."


def problem(status: int, kind: str, detail: str) -> Problem:
    title = kind.replace("-", " ").capitalize()
    return Problem(type=f"urn:stane:{kind}", title=title, status=status, detail=detail)
