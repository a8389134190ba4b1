"""An analysis on the server: follow it, stop it, and get its result."""

import math
import time
from typing import Any, Self

from stane_client.connection import Connection
from stane_client.errors import JobCancelledError, JobFailedError, WaitTimeoutError
from stane_client.progress import Progress, reporter
from stane_client.result import Result

# How long the server holds each request. It answers at once when the job ends.
_WATCHED_SECONDS, _UNWATCHED_SECONDS = 0.4, 20.0
_LEAST_INTERVAL = 0.1  # between requests, should a proxy drop the header that asks for the wait


class Job:
    """`info` is the API's description of the job, as of the last request."""

    def __init__(self, connection: Connection, info: dict[str, Any]) -> None:
        self._connection, self.info = connection, info
        self.id: str = info["id"]
        self._path = f"/v1/jobs/{self.id}"

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.info['spec']['method']}, {self.status}>"

    @property
    def status(self) -> str:
        """`queued`, `running`, `succeeded`, `failed` or `cancelled`. `refresh` updates it."""
        return self.info["status"]

    @property
    def done(self) -> bool:
        return self.status not in ("queued", "running")

    def refresh(self) -> Self:
        self.info = self._connection.json("GET", self._path)
        return self

    def cancel(self) -> Self:
        """Stop the job. One that has already ended stays as it is."""
        self.info = self._connection.json("POST", f"{self._path}/cancel")
        return self

    def delete(self) -> None:
        """Delete the job and its result."""
        self._connection.delete(self._path)

    def result(
        self, *, timeout: float | None = None, progress: bool | Progress | None = None
    ) -> Result:
        """Wait for the job to end. A timeout or Ctrl-C ends only the wait.

        `progress` is True for a bar, False for none, or a function of the fraction done and the
        stage. By default there is a bar in a terminal or a notebook.
        """
        if not self.done:
            with reporter(progress) as report:
                self._wait(math.inf if timeout is None else timeout, report)
        if self.status == "cancelled":
            raise JobCancelledError(f"Job {self.id} was cancelled.")
        if self.status == "failed":
            error = self.info["error"]
            detail = f"Job {self.id} failed. {error['detail']}"
            raise JobFailedError(detail, error["type"], error["status"])
        return Result(self._connection, self.id)

    def _wait(self, timeout: float, report: Progress | None) -> None:
        deadline = time.monotonic() + timeout
        hold = _WATCHED_SECONDS if report else _UNWATCHED_SECONDS
        hold = min(hold, (self._connection.http.timeout.read or math.inf) / 2)
        while True:
            asked = time.monotonic()
            prefer = {"Prefer": f"wait={max(0, min(hold, deadline - asked)):.3f}"}
            self.info = self._connection.json("GET", self._path, headers=prefer)
            if report:
                state = self.info["progress"]
                stage = state["stage"] if self.status == "running" else self.status
                report(state["fraction"], stage)
            if self.done:
                return
            if time.monotonic() >= deadline:
                raise WaitTimeoutError(
                    f"Job {self.id} is still {self.status} after {timeout:g} s. Wait again with "
                    "`result()`, or stop it with `cancel()`."
                )
            time.sleep(max(0, asked + _LEAST_INTERVAL - time.monotonic()))
