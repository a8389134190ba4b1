"""The client, and the networks that it has uploaded."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote

import httpx

from stane_client import packing
from stane_client.connection import Connection
from stane_client.errors import AuthenticationError, InvalidInputError, StaneError
from stane_client.frames import Frame, Library, choose
from stane_client.job import Job
from stane_client.progress import Progress
from stane_client.result import Result
from stane_client.values import label, plain

DEFAULT_URL = "http://127.0.0.1:8000"
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_CONNECT_SECONDS = 10
_RECORDS_AT_ONCE = 100


class Client:
    """A connection to a STANE server. Threads may share one.

    `url` and `key` default to STANE_URL (or http://127.0.0.1:8000) and STANE_API_KEY. `frames` is
    what tables come as: "pandas", "polars" or "records" (lists of dicts); by default the first
    that is installed. `timeout` is the seconds that the server may stay silent in one request, and
    a request that fails for a passing reason is repeated for `retry_seconds`. Anything else, such
    as `verify` or `transport`, goes to `httpx.Client`.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        frames: Library | None = None,
        timeout: float = 300,
        retry_seconds: float = 60,
        **http_options: Any,
    ) -> None:
        self.url = (url or os.environ.get("STANE_URL") or DEFAULT_URL).strip().rstrip("/")
        if not self.url.startswith(("http://", "https://")):
            raise ValueError(f"The address {self.url!r} must begin with http:// or https://.")
        key = (os.environ.get("STANE_API_KEY", "") if key is None else key).strip()
        if not (key.isascii() and key.isprintable()):
            raise AuthenticationError("The key holds characters that no key has. Copy it again.")
        library = choose(frames)
        defaults: dict[str, Any] = {
            "timeout": httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            "trust_env": httpx.URL(self.url).host not in _LOOPBACK,  # no proxy reaches our loopback
        }
        http = httpx.Client(base_url=self.url, **defaults | http_options)
        if key:
            http.headers["Authorization"] = f"Bearer {key}"
        self._connection = Connection(http, retry_seconds, library)

    def __repr__(self) -> str:
        return f"<Client of {httpx.URL(self.url).copy_with(userinfo=b'')}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.http.close()

    def upload(
        self,
        data: Any,
        *,
        name: str | None = None,
        nodes: Any = None,
        unobserved: Any = None,
        node_names: Iterable[Any] | None = None,
        times: Iterable[Any] | None = None,
        **options: Any,
    ) -> "Network":
        """Store a network. `options` are the API's reading options, as in `bin="1mo"`.

        `data` is a path or an open file, a folder or a list of paths; a pandas or polars frame, a
        list or an array with a row per edge; an array of shape (time, node, node); or a list, or a
        dict by time, of NetworkX graphs or of dense or sparse matrices.

        `nodes` (attributes) and `unobserved` (source, target, time) are tables, in any of those
        forms. `node_names` names the rows of matrices, and `times` labels a list's snapshots.
        """
        given = {option: value for option, value in options.items() if value is not None}
        package = packing.pack(data, given, node_names, times)
        tables = {"nodes": package.nodes}
        for field, table in (("nodes", nodes), ("unobserved", unobserved)):
            if table is not None:
                tables[field] = packing.pack_table(table, field)
        parts = [("file", file) for file in package.files]
        parts += [(field, file) for field, file in tables.items() if file]
        fields = package.options | ({} if name is None else {"name": name})
        info = self._connection.create(
            "/v1/networks",
            data={field: label(value) for field, value in fields.items()},
            # As streams: one large block of bytes would be copied again at each write.
            files=[(field, (file.name, io.BytesIO(file.content))) for field, file in parts],
        )
        return Network(self._connection, info)

    def network(self, id: str) -> "Network":
        return Network(self._connection, self._record("networks", id))

    def networks(self, name: str | None = None) -> Iterator["Network"]:
        """Your networks, newest first; with `name`, those whose name contains it."""
        for page in self._connection.pages("/v1/networks", _RECORDS_AT_ONCE, name=name):
            yield from (Network(self._connection, info) for info in page)

    def job(self, id: str) -> Job:
        return Job(self._connection, self._record("jobs", id))

    def jobs(
        self, *, status: str | None = None, method: str | None = None, network_id: str | None = None
    ) -> Iterator[Job]:
        """Your jobs, newest first."""
        filters = {"status": status, "method": method, "network_id": network_id}
        for page in self._connection.pages("/v1/jobs", _RECORDS_AT_ONCE, **filters):
            yield from (Job(self._connection, info) for info in page)

    def _record(self, kind: str, id: str) -> dict[str, Any]:
        if not id.strip("."):
            raise InvalidInputError(f"{id!r} is not an id.")
        return self._connection.json("GET", f"/v1/{kind}/{quote(id, safe='')}")


class Network:
    """A network on the server. `read_as` says how it was read, and `notes` what was dropped."""

    def __init__(self, connection: Connection, info: dict[str, Any]) -> None:
        self._connection, self.info = connection, info
        self.id: str = info["id"]
        self.name: str = info["name"]
        self.n_nodes: int = info["n_nodes"]
        self.n_snapshots: int = info["n_snapshots"]
        self.n_edges: int = info["n_edges"]
        self.directed: bool = info["directed"]
        self.times: list[str] = info["times"]
        self.read_as: dict[str, Any] = info["read_as"]
        self.notes: list[str] = info["notes"]
        self._path = f"/v1/networks/{self.id}"

    def __repr__(self) -> str:
        size = f"{self.n_nodes:,} nodes, {self.n_snapshots:,} snapshots, {self.n_edges:,} edges"
        return f"<Network {self.id} {self.name!r}: {size}>"

    def fit(
        self,
        method: str | Mapping[str, Any] = "stane",
        *,
        progress: bool | Progress | None = None,
        **options: Any,
    ) -> Result:
        """`submit`, and wait for `Job.result`. Ctrl-C cancels the job."""
        job = self.submit(method, **options)
        try:
            return job.result(progress=progress)
        except KeyboardInterrupt:
            with suppress(StaneError):
                job.cancel()
            raise
        except StaneError as error:
            if not job.done:
                error.add_note(f"The job may yet finish: `client.job({job.id!r}).result()`.")
            raise

    def submit(self, method: str | Mapping[str, Any] = "stane", **options: Any) -> Job:
        """Queue an analysis. `method` is a method's name or a whole spec; `options` add to it."""
        spec = {"method": method} if isinstance(method, str) else dict(method)
        body = {"network_id": self.id, "spec": plain(spec | options)}
        return Job(self._connection, self._connection.create("/v1/jobs", json=body))

    def nodes(self, *, limit: int | None = None) -> Frame:
        """Each node with its attributes."""
        return self._connection.table(f"{self._path}/nodes", limit)

    def edges(self, *, limit: int | None = None) -> Frame:
        """The edges as they were read: source, target, time and weight."""
        return self._connection.table(f"{self._path}/edges", limit)

    def delete(self) -> None:
        """Delete the network, with all its jobs and results."""
        self._connection.delete(self._path)
