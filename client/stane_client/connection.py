"""Requests that are safe to repeat, and lists that come a page at a time."""

import csv
import random
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import httpx

from stane_client import frames
from stane_client.errors import APIError, NotFoundError, UnreachableError, refusal
from stane_client.values import label

T = TypeVar("T")

PAGE_ROWS = 10_000  # the most that the API gives
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
# A server that has never answered is more likely a wrong address than a restart.
_FIRST_CONTACT_SECONDS = 2.0
_PASSING_STATUSES = {408, 429, 502, 503, 504}
_LASTING_PROBLEM = "urn:stane:storage-quota"  # only the user can end it
_PASSING_FAILURES = (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError)


class Connection:
    """Every request here either changes nothing when repeated, or carries an idempotency key."""

    def __init__(self, http: httpx.Client, retry_seconds: float, library: frames.Library) -> None:
        self.http, self._retry_seconds, self._library = http, retry_seconds, library
        self._has_answered = False

    def json(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        return self.send(method, path, _json, **request)

    def create(self, path: str, **request: Any) -> dict[str, Any]:
        return self.json("POST", path, headers={"Idempotency-Key": uuid.uuid4().hex}, **request)

    def delete(self, path: str) -> None:
        self.send("DELETE", path, httpx.Response.read)

    def download(self, path: str, target: str | PathLike[str], **query: Any) -> Path:
        """Put the file in place only once it is whole."""
        target = Path(target).expanduser()
        partial = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")

        def save(response: httpx.Response) -> None:
            with partial.open("wb") as file:
                file.writelines(response.iter_bytes())

        try:
            self.send("GET", path, save, params=_query(query))
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        return target

    def pages(self, path: str, size: int, **query: Any) -> Iterator[list[dict[str, Any]]]:
        params: Mapping[str, Any] = _query(query | {"limit": size})
        while True:
            page = self.json("GET", path, params=params)
            yield page["items"]
            if page["next"] is None:
                return
            # Only its query: behind a proxy, the server may not know the address that we use.
            params = httpx.URL(page["next"]).params

    def table(self, path: str, limit: int | None = None, **query: Any) -> frames.Frame:
        """The whole of a table, or its first `limit` rows."""

        def wanted() -> Iterator[list[dict[str, Any]]]:
            left = limit
            for rows in self.pages(
                path, PAGE_ROWS if left is None else min(left, PAGE_ROWS), **query
            ):
                yield rows[:left]
                if left is not None and (left := left - len(rows)) <= 0:
                    return

        def header() -> list[str]:
            params = _query(query | {"format": "csv"})
            text = self.send("GET", path, httpx.Response.read, params=params).decode("utf-8-sig")
            return next(csv.reader([text]))

        return frames.build(self._library, wanted(), header)

    def send(
        self, method: str, path: str, read: Callable[[httpx.Response], T], **request: Any
    ) -> T:
        """Try until `read` has had a whole answer, or the time for retries is spent."""
        failing_since = None
        for attempt in count():
            pause = min(_FIRST_PAUSE * 2 ** min(attempt, 10), _LONGEST_PAUSE)
            pause *= random.uniform(1, 1.5)
            failure: APIError | UnreachableError
            try:
                with self.http.stream(method, path, **request) as response:
                    self._has_answered = True
                    if response.is_success:
                        return read(response)
                    response.read()
                    failure = refusal(response)
                    if method == "DELETE" and attempt and isinstance(failure, NotFoundError):
                        return read(response)  # an earlier attempt did it, and its answer was lost
                if failure.status not in _PASSING_STATUSES or failure.type == _LASTING_PROBLEM:
                    raise failure
                if (asked := response.headers.get("retry-after", "")).isdigit():
                    pause = max(pause, int(asked))
            except httpx.RequestError as error:
                failure = UnreachableError(
                    f"No answer from {self.http.base_url}: {error or type(error).__name__}. Check "
                    "the address, and that `stane serve` is running there."
                )
                if not isinstance(error, _PASSING_FAILURES):
                    raise failure from error
            failing_since = failing_since or time.monotonic()
            patience = self._retry_seconds
            if not self._has_answered:
                patience = min(patience, _FIRST_CONTACT_SECONDS)
            if time.monotonic() + pause - failing_since > patience:
                break
            time.sleep(pause)
        raise failure


def _json(response: httpx.Response) -> dict[str, Any]:
    if not response.headers.get("content-type", "").startswith("application/json"):
        raise UnreachableError(f"{response.url} did not answer as STANE does. Check the address.")
    response.read()
    return response.json()


def _query(given: Mapping[str, Any]) -> dict[str, str]:
    return {name: label(value) for name, value in given.items() if value is not None}
