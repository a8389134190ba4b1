"""The walk over a window, M(t, tau), and what follows from it: stability and autocovariance."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from core.stability.jit import Stream, kernel
from core.stability.leiden.graph import Graph, dense_graph, sparse_graph
from core.stability.partitions import Labels
from core.stability.steps import Rows, dense_steps, order_nodes, sparse_steps, to_dense
from core.stability.walk import Floats, Ints, Walk

# Dense rows are faster once more than this share of their entries is in use.
_DENSE_FROM = 0.04
# Scoring makes no graph of its rows, so it has the memory for dense ones this many times as long.
_WIDER_FOR_SCORING = 4
# About a fifth of a second of dense steps, in multiplications: the gap between looks at cancelling.
_BETWEEN_CHECKS = 1_000_000_000
# The null term is shrunk by this much, so that walkers who are fully mixed form one community
# and not communities of rounding error.
_RESOLUTION = 1 - 1e-11

_NO_MATRIX = np.empty((0, 0))
_NO_ROWS = Rows(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0))


class Product:
    """A product of steps over the active nodes alone, grown one step at a time at its front.

    It starts sparse, and turns dense if it fills up and has at most `row_limit` columns.
    Otherwise, longer rows are sampled. Given `labels`, the columns are communities, not nodes:
    that is enough to score that one partition, and is much narrower.
    """

    def __init__(
        self,
        walk: Walk,
        snapshots: Ints,  # last one first
        covariance: bool,
        row_limit: int,
        state: Stream,
        check: Callable[[], None],
        labels: Labels | None = None,
    ) -> None:
        self._walk, self._snapshots, self._covariance = walk, snapshots, covariance
        self._row_limit, self._state, self._check = row_limit, state, check
        self._order, self._local, self._counts = order_nodes(walk, snapshots)
        n = len(self._order)
        self._communities, columns, self._widths = None, np.arange(n), self._counts
        if labels is not None:
            self._communities, columns = np.unique(labels[self._order], return_inverse=True)
            self._widths = np.full(len(snapshots), len(self._communities), np.int32)
        # The number of entries at which to turn dense. Rows that are not active yet have one.
        widest = row_limit * (1 if labels is None else _WIDER_FOR_SCORING)
        share = _DENSE_FROM if self._widths[-1] <= widest else 1.0
        self._full = share * self._counts * self._widths + (n - self._counts)
        self._rows = Rows(np.arange(n), np.arange(1, n + 1), columns.astype(np.int32), np.ones(n))
        self._matrix = _NO_MATRIX
        self.n_steps = 0
        self.sampled = False

    def extend_to(self, n_steps: int) -> "Product":
        while self.n_steps < n_steps:
            self._check()
            if self._matrix.size:
                self._take_dense_steps(n_steps)
            else:
                self._take_sparse_steps(n_steps)
        self.nodes = self._order[: self._counts[n_steps - 1]]
        self._omega = self._walk.omega[self.nodes]
        self._arrivals = _arrivals(
            self._matrix, self._rows, self._omega, int(self._widths[n_steps - 1])
        )
        return self

    def stability(self, labels: Labels) -> float:
        """Of a partition of all the network's nodes."""
        columns = labels[self.nodes] if self._communities is None else self._communities
        walk = self._matrix, self._rows, self.nodes, self._walk.omega, self._arrivals
        return _stability(*walk, labels, columns, self._covariance)

    def autocovariance(self) -> Graph:
        """B + Bᵀ over `nodes`, for the optimiser."""
        q = (self._arrivals if self._covariance else self._omega) * _RESOLUTION
        if self._matrix.size:
            return dense_graph(_dense_autocovariance(self._matrix, self._omega, q))
        first, neighbour, weight = _symmetric_flow(self._rows, self._omega)
        return sparse_graph(first, neighbour, weight, self._omega, q)

    def spread(self, communities: Labels) -> Labels:
        """Extend a partition of `nodes` to the whole network, with each other node alone."""
        labels = np.arange(len(self._local), dtype=np.int32)
        labels[self.nodes] = self.nodes[communities]
        return labels

    def _take_sparse_steps(self, n_steps: int) -> None:
        rows, span, width = self._rows, slice(self.n_steps, n_steps), int(self._widths[-1])
        column, value, taken, sampled, full = sparse_steps(
            rows,
            self._walk,
            self._snapshots[span],
            self._local,
            width,
            self._row_limit,
            self._full[span],
            self._state,
        )
        self._rows = Rows(rows.start, rows.stop, column, value)
        self.n_steps += taken
        self.sampled |= sampled
        if full:
            self._matrix = to_dense(self._rows, width)
            self._rows = _NO_ROWS

    def _take_dense_steps(self, n_steps: int) -> None:
        moves_per_step = len(self._walk.target) // (len(self._walk.first_row) - 1) + 1
        at_once = 1 + _BETWEEN_CHECKS // (moves_per_step * self._matrix.shape[1])
        snapshots = self._snapshots[self.n_steps : min(n_steps, self.n_steps + at_once)]
        self.n_steps += len(snapshots)
        dense_steps(
            self._matrix, self._walk, snapshots, self._local, int(self._widths[self.n_steps - 1])
        )


@kernel
def _arrivals(matrix: Floats, rows: Rows, omega: Floats, width: int) -> Floats:
    """omegaᵀ P: the share of the walkers that ends in each column."""
    arrivals = np.zeros(width)
    for i, share in enumerate(omega):
        if matrix.size:
            for c in range(width):
                arrivals[c] += share * matrix[i, c]
        else:
            for entry in range(rows.start[i], rows.stop[i]):
                arrivals[rows.column[entry]] += share * rows.value[entry]
    return arrivals


@kernel
def _stability(
    matrix: Floats,
    rows: Rows,
    nodes: Ints,
    omega: Floats,
    arrivals: Floats,
    labels: Labels,
    columns: Labels,
    covariance: bool,
) -> float:
    """The share of the walkers that ends in the community it began in, less the null model's."""
    starts, moved = np.zeros(len(omega)), np.zeros(len(omega))  # by community
    total = 0.0
    for node, label in enumerate(labels):
        starts[label] += omega[node]
        total += omega[node]
    for i, node in enumerate(nodes):
        label, inside = labels[node], 0.0
        if matrix.size:
            for c in range(len(columns)):
                inside += matrix[i, c] * (columns[c] == label)
        else:
            for entry in range(np.uint64(rows.start[i]), np.uint64(rows.stop[i])):
                inside += rows.value[entry] * (columns[np.uint32(rows.column[entry])] == label)
        total -= omega[node] * (1 - inside)
        moved[label] -= omega[node]
    for c, label in enumerate(columns):
        moved[label] += arrivals[c]
    for label, share in enumerate(starts):
        total -= share * (share + covariance * moved[label])
    return total


@kernel
def _dense_autocovariance(matrix: Floats, omega: Floats, q: Floats) -> NDArray[np.float32]:
    """The null is taken off in double precision, so single precision is enough for the rest."""
    n = len(omega)
    b = np.empty((n, n), np.float32)
    for i in range(n):
        for j in range(n):
            b[i, j] = omega[i] * (matrix[i, j] - q[j])
        b[i, i] = 0
    for top in range(0, n, 16):
        for j in range(np.uint64(top), np.uint64(n)):
            for i in range(np.uint64(top), np.uint64(min(top + 16, int(j)))):
                b[i, j] = b[j, i] = b[i, j] + b[j, i]
    return b


@kernel
def _symmetric_flow(
    rows: Rows, omega: Floats
) -> tuple[NDArray[np.int64], Ints, NDArray[np.float32]]:
    """diag(omega) P and its transpose as sparse rows, without the diagonal. Pairs may repeat."""
    n = len(omega)
    first = np.zeros(n + 2, np.int64)
    for i in range(n):
        for j in rows.column[rows.start[i] : rows.stop[i]]:
            first[i + 2] += j != i
            first[j + 2] += j != i
    for i in range(n):
        first[i + 2] += first[i + 1]
    neighbour, weight = np.empty(first[n + 1], np.int32), np.empty(first[n + 1], np.float32)
    for i in range(n):
        for entry in range(rows.start[i], rows.stop[i]):
            j = rows.column[entry]
            if j != i:
                neighbour[first[i + 1]], neighbour[first[j + 1]] = j, i
                weight[first[i + 1]] = weight[first[j + 1]] = omega[i] * rows.value[entry]
                first[i + 1] += 1
                first[j + 1] += 1
    return first[: n + 1], neighbour, weight
