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

_BLOCK = 2**15  # rows worked on at once, so that the temporaries stay in the processor's cache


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
        hidden_keys = np.unique(entry_keys(unobserved, n, directed))
        hidden = _entries(hidden_keys, n)
        keys, summed = _merge(entry_keys(edges, n, directed), weights)
        distinct = _entries(keys, n)
        t, i, j = distinct.T
        keep = i != j
        if len(hidden):
            keep &= ~np.isin(keys, hidden_keys)
        if (spans != [0, len(times) - 1]).any():
            for node in (i, j):
                keep &= (spans[node, 0] <= t) & (t <= spans[node, 1])
        if not keep.all():
            distinct, summed = distinct.compress(keep, axis=0), summed[keep]
        return cls(
            list(nodes),
            list(times),
            distinct,
            summed,
            directed,
            hidden[hidden[:, 1] != hidden[:, 2]],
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

    def isolated(self) -> NDArray[np.intp]:
        """The nodes with no edge in any snapshot."""
        linked = np.zeros(self.n_nodes, bool)
        for start in range(0, self.n_edges, _BLOCK):
            for column in (1, 2):
                linked[self.edges[start : start + _BLOCK, column].astype(np.intp)] = True
        return np.flatnonzero(~linked)

    def activity(self) -> NDArray[np.int32]:
        """Each node's first and last snapshot with an edge, as in `presence`; (0, -1) if none."""
        spans = np.tile(np.array([0, -1], np.int32), (self.n_nodes, 1))
        forward = range(self.n_snapshots)
        for column, order in enumerate((forward[::-1], forward)):
            for t in order:
                spans[self.edges[self.offsets[t] : self.offsets[t + 1], 1:], column] = t
        return spans

    def undirected(self) -> "Network":
        """Merge i→j with j→i. A pair is unobserved if a direction is, and no edge was seen."""
        return self._merged if self.directed else self

    @cached_property
    def _merged(self) -> "Network":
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
    rows = np.asarray(entries).reshape(-1, 3)
    keys = np.empty(len(rows), np.int64)
    for start in range(0, len(rows), _BLOCK):
        t, i, j = rows[start : start + _BLOCK].T.astype(np.int64, order="C")
        if not directed:
            i, j = np.minimum(i, j), np.maximum(i, j)
        keys[start : start + _BLOCK] = (t * n_nodes + i) * n_nodes + j
    return keys


def _merge(
    keys: NDArray[np.int64], weights: ArrayLike | None
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The distinct keys in order, and the total weight of each. `keys` is overwritten."""
    bits = len(keys).bit_length()
    if weights is None:
        keys.sort()
    elif int(keys.max(initial=0)).bit_length() + bits < 64:
        # Sorting numbers is three times as fast as finding their order, so each carries its row.
        keys <<= bits
        keys |= np.arange(len(keys))
        keys.sort()
        weights = np.asarray(weights, float).take(keys & (2**bits - 1))
        keys >>= bits
    else:
        order = keys.argsort(kind="stable")
        keys, weights = keys[order], np.asarray(weights, float)[order]
    is_first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    if weights is not None and is_first.all():
        return keys, np.asarray(weights)
    starts = np.flatnonzero(is_first)
    if weights is None:
        return keys[starts], np.diff(starts, append=len(keys)).astype(np.float64)
    return keys[starts], np.add.reduceat(weights, starts)


def _entries(keys: NDArray[np.int64], n_nodes: int) -> Entries:
    entries = np.empty((len(keys), 3), dtype=np.int32)
    for start in range(0, len(keys), _BLOCK):
        block, part = keys[start : start + _BLOCK], entries[start : start + _BLOCK]
        rows = block // n_nodes
        part[:, 2] = block - rows * n_nodes
        part[:, 0] = t = rows // n_nodes
        part[:, 1] = rows - t * n_nodes
    return entries
