"""A dynamic network: named nodes, labelled snapshots, and the edges of each snapshot."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

Entries = NDArray[np.int32]
"""Rows of (snapshot, source, target), shape (n, 3): distinct, and sorted in that order."""


@dataclass(frozen=True)
class Outline:
    """All of a network but its edges: enough to check a spec against it."""

    nodes: Sequence[str]
    times: Sequence[str]
    edges_per_snapshot: Sequence[int]
    directed: bool
    attributes: Mapping[str, Sequence[str | None]]

    @property
    def n_nodes(self) -> int:
        return len(self.nodes)

    @property
    def n_snapshots(self) -> int:
        return len(self.times)

    @property
    def n_edges(self) -> int:
        return sum(self.edges_per_snapshot)


@dataclass(frozen=True, eq=False)
class Network:
    """Holds memory in proportion to its edges. Make one with `Network.build`.

    A (pair, snapshot) is unobserved if `unobserved` lists it, or if the snapshot lies outside the
    `presence` of either node. An unobserved entry is never an edge. In an undirected network
    source < target.
    """

    nodes: Sequence[str]
    times: Sequence[str]
    edges: Entries
    weights: NDArray[np.float64]  # one per edge
    directed: bool
    unobserved: Entries
    presence: NDArray[np.int32]  # (N, 2): each node's first and last snapshot, both included
    attributes: Mapping[str, Sequence[str | None]] = field(default_factory=dict)  # one per node

    @classmethod
    def build(
        cls,
        nodes: Sequence[str],
        times: Sequence[str],
        edges: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        directed: bool = False,
        unobserved: ArrayLike = (),
        presence: ArrayLike | None = None,
        attributes: Mapping[str, Sequence[str | None]] | None = None,
    ) -> "Network":
        """Make a network from rows of (snapshot, source, target) indexes in any order.

        Repeated rows add their weights. Self-loops and edges at unobserved entries are dropped.
        """
        n = len(nodes)
        if presence is None:
            presence = np.tile([0, len(times) - 1], (n, 1))
        spans = np.asarray(presence, dtype=np.int32).reshape(n, 2)
        hidden = _entries(np.unique(entry_keys(unobserved, n, directed)), n)
        hidden = hidden[hidden[:, 1] != hidden[:, 2]]

        keys, position = np.unique(entry_keys(edges, n, directed), return_inverse=True)
        summed = np.bincount(position, None if weights is None else np.asarray(weights, float))
        distinct = _entries(keys, n)
        t, i, j = distinct.T
        keep = (i != j) & ~np.isin(keys, entry_keys(hidden, n, directed))
        for node in (i, j):
            keep &= (spans[node, 0] <= t) & (t <= spans[node, 1])
        kept_weights = summed[keep].astype(np.float64)
        return cls(
            list(nodes),
            list(times),
            distinct[keep],
            kept_weights,
            directed,
            hidden,
            spans,
            dict(attributes or {}),
        )

    @property
    def n_nodes(self) -> int:
        return len(self.nodes)

    @property
    def n_snapshots(self) -> int:
        return len(self.times)

    @property
    def n_edges(self) -> int:
        return len(self.edges)

    @cached_property
    def offsets(self) -> NDArray[np.intp]:
        """Snapshot t's edges are `edges[offsets[t]:offsets[t + 1]]`."""
        return np.searchsorted(self.edges[:, 0], np.arange(self.n_snapshots + 1, dtype=np.int32))

    @cached_property
    def outline(self) -> Outline:
        counts = np.diff(self.offsets).tolist()
        return Outline(self.nodes, self.times, counts, self.directed, self.attributes)

    @cached_property
    def sha256(self) -> str:
        """A fingerprint of everything that a method can see."""
        sizes = [self.n_edges, len(self.unobserved)]
        names = [self.nodes, self.times, self.directed, self.attributes, sizes]
        digest = hashlib.sha256(json.dumps(names, sort_keys=True).encode())
        for array in (self.edges, self.weights, self.unobserved, self.presence):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def undirected(self) -> "Network":
        """Merge i→j with j→i. A pair is unobserved if a direction is, and no edge was seen."""
        if not self.directed:
            return self
        n = self.n_nodes
        merged = Network.build(
            self.nodes,
            self.times,
            self.edges,
            self.weights,
            presence=self.presence,
            attributes=self.attributes,
        )
        hidden = np.setdiff1d(entry_keys(self.unobserved, n), entry_keys(merged.edges, n))
        return replace(merged, unobserved=_entries(hidden, n))


def entry_keys(entries: ArrayLike, n_nodes: int, directed: bool = False) -> NDArray[np.int64]:
    """Number each row of (snapshot, source, target), so that the numbers sort as the rows do."""
    t, i, j = np.asarray(entries).reshape(-1, 3).T
    if not directed:
        i, j = np.minimum(i, j), np.maximum(i, j)
    return (t.astype(np.int64) * n_nodes + i.astype(np.int64)) * n_nodes + j.astype(np.int64)


def _entries(keys: NDArray[np.int64], n_nodes: int) -> Entries:
    entries = np.empty((len(keys), 3), dtype=np.int32)
    rows, entries[:, 2] = np.divmod(keys, n_nodes)
    entries[:, 0], entries[:, 1] = np.divmod(rows, n_nodes)
    return entries
