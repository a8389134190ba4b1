"""The result of a job. Its tables stay on the server until they are asked for."""

import io
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import httpx

from stane_client.connection import PAGE_ROWS, Connection
from stane_client.errors import InvalidInputError, StaneError
from stane_client.frames import Frame
from stane_client.values import as_list, is_a, labels

_PAIRS_AT_ONCE = 250_000  # within the API's limits on pairs and on bytes, even with long names
_PAIR = ["source", "target", "time"]


class Result:
    """Each table comes whole, or as its first `limit` rows. A `time` is a snapshot's label."""

    def __init__(self, connection: Connection, job_id: str) -> None:
        self._connection, self.job_id = connection, job_id
        self._path = f"/v1/jobs/{job_id}"

    def __repr__(self) -> str:
        return f"<Result of job {self.job_id}>"

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The finding, with `notes` and the `spec` in which every "auto" is resolved."""
        return self._connection.json("GET", f"{self._path}/result")

    # Every method

    def table_names(self) -> list[str]:
        pages = self._connection.pages(f"{self._path}/tables", PAGE_ROWS)
        return [table["name"] for page in pages for table in page]

    def table(self, name: str, *, limit: int | None = None) -> Frame:
        """Any of `table_names()`."""
        return self._read(f"tables/{quote(name, safe='')}", limit)

    def save_table(self, name: str, path: str | PathLike[str]) -> Path:
        """Write any of `table_names()` as CSV, without holding it in memory."""
        route = f"{self._path}/tables/{quote(name, safe='')}"
        return self._connection.download(route, path, format="csv")

    def save_report(self, path: str | PathLike[str]) -> Path:
        """Write the report: one HTML page that works offline."""
        return self._connection.download(f"{self._path}/report", path)

    def arrays(self) -> dict[str, Any]:
        """The contents of `result.npz`. This needs NumPy."""
        import numpy as np

        content = self._connection.send("GET", f"{self._path}/result.npz", httpx.Response.read)
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return dict(arrays)

    # STANE and stability

    def change_points(self) -> Frame:
        """When the network changed, each dated by the first snapshot of the new state."""
        return self._read("change-points")

    def snapshots(self) -> Frame:
        """A row for each snapshot or, from stability, for each snapshot and tau."""
        return self._read("snapshots")

    # STANE

    def changed_nodes(
        self,
        time: Any = None,
        *,
        group: int | None = None,
        from_group: int | None = None,
        to_group: int | None = None,
        limit: int | None = None,
    ) -> Frame:
        """Every node, most changed first: at a change point, in a group, or between two groups."""
        groups = {"group": group, "from_group": from_group, "to_group": to_group}
        return self._read("changed-nodes", limit, time=time, **groups)

    def changed_pairs(self, time: Any, direction: Literal["gained", "lost"] = "gained") -> Frame:
        """The pairs whose probability of an edge rose or fell most at a change point."""
        return self._read("changed-pairs", time=time, direction=direction)

    def embeddings(self, group: int | None = None, *, limit: int | None = None) -> Frame:
        """Each node's position: in the embedding that all times share, or in one group's."""
        return self._read("embeddings", limit, group=group)

    def missing_edges(self, time: Any = None, *, limit: int | None = None) -> Frame:
        """The likeliest edges that are absent or unobserved."""
        return self._read("missing-edges", limit, time=time)

    def surprising_edges(self, time: Any = None, *, limit: int | None = None) -> Frame:
        """The least likely edges that are present."""
        return self._read("surprising-edges", limit, time=time)

    def predict(self, pairs: Any) -> list[float]:
        """The probability of an edge for any number of (source, target, time).

        `pairs` is a list or an array of triples, or a data frame with those three columns.
        """
        columns, probabilities = _pair_columns(pairs), []
        for start in range(0, len(columns[0]), _PAIRS_AT_ONCE):
            batch = [labels(column[start : start + _PAIRS_AT_ONCE]) for column in columns]
            body = {"pairs": list(zip(*batch, strict=True))}
            try:
                answer = self._connection.json("POST", f"{self._path}/predictions", json=body)
            except StaneError as error:
                if start:
                    error.add_note(f"Pairs are counted from number {start:,} of yours.")
                raise
            probabilities += answer["probabilities"]
        return probabilities

    # Stability

    def communities(self, time: Any, tau: int | None = None) -> Frame:
        """Each node's community in the `tau` snapshots from `time`; by default the shortest."""
        return self._read("communities", time=time, tau=tau)

    def membership(self, tau: int | None = None, *, limit: int | None = None) -> Frame:
        """Each node's community at every start time, for one tau or for all."""
        return self._read("membership", limit, tau=tau)

    def curves(self) -> Frame:
        """The mean stability of each partition at each tau."""
        return self._read("curves")

    def time_scales(self) -> Frame:
        """The ranges of taus over which the optimal partition holds."""
        return self._read("time-scales")

    # Link evaluation

    def metrics(self) -> Frame:
        """The scores of the model and of the baseline, in each repeat."""
        return self.table("metrics")

    def _read(self, route: str, limit: int | None = None, **query: Any) -> Frame:
        return self._connection.table(f"{self._path}/{route}", limit, **query)


def _pair_columns(pairs: Any) -> list[list[Any]]:
    if hasattr(pairs, "columns"):
        if not set(_PAIR) <= set(pairs.columns):
            raise InvalidInputError(f"A frame of pairs needs the columns {', '.join(_PAIR)}.")
        return [pairs[name].to_list() for name in _PAIR]
    if is_a(pairs, "numpy", "ndarray") and pairs.shape[1:] == (3,):
        return [as_list(column) for column in pairs.T]
    rows = list(pairs)
    if any(isinstance(row, str) or not hasattr(row, "__len__") or len(row) != 3 for row in rows):
        raise InvalidInputError("Give a list of pairs, each as (source, target, time).")
    return [[row[k] for row in rows] for k in range(3)]
