"""The sweep as one would write it without us: SciPy products, fed to a published optimiser.

Each peer gets every advantage that we could think of: products are extended a step at a time, are
sparse while that is faster, cover only the active nodes, and run in one process for each core.
"""

import contextlib
import io
import time
from collections.abc import Sequence

import igraph
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from core.network import Network

with contextlib.redirect_stdout(io.StringIO()):  # it advertises its extras on import
    from pygenstability.generalized_louvain import run_louvain

Floats = NDArray[np.float64]


def leiden(flow: sparse.coo_array, omega: Floats) -> Sequence[int]:
    pairs = flow.row > flow.col
    graph = igraph.Graph(
        len(omega), zip(flow.row[pairs].tolist(), flow.col[pairs].tolist(), strict=True)
    )
    weights = flow.data[pairs].tolist()
    return graph.community_leiden("CPM", weights, resolution=1, node_weights=omega).membership


def louvain(flow: sparse.coo_array, omega: Floats) -> Sequence[int]:
    pairs = flow.row >= flow.col
    null = np.array([omega, omega])
    return run_louvain(flow.row[pairs], flow.col[pairs], flow.data[pairs], pairs.sum(), null, 2, 1)[
        1
    ]


PEERS = {"igraph Leiden": leiden, "PyGenStability Louvain": louvain}


def sweep(
    peer: str, network: Network, omega: Floats, taus: list[int], starts: range
) -> tuple[float, Floats]:
    """The seconds taken, and the stability under the activity null at (tau, start), else 0."""
    began, scoring = time.perf_counter(), 0.0
    n, n_snapshots = network.n_nodes, network.n_snapshots
    steps, active = [], np.zeros((n_snapshots, n), bool)
    for t in range(n_snapshots):
        _, i, j = network.edges[network.offsets[t] : network.offsets[t + 1]].T
        active[t, i] = active[t, j] = True
        edges = sparse.csr_array((np.ones(len(i)), (i, j)), (n, n))
        edges = edges + edges.T + sparse.eye_array(n)
        steps.append((edges @ sparse.diags_array(1 / edges.sum(axis=1))).tocsr())  # M[t]ᵀ

    stability = np.zeros((len(taus), n_snapshots))
    for t in starts:
        flow = sparse.diags_array(omega).tocsr()
        for tau in range(1, min(taus[-1], n_snapshots - t) + 1):
            if active[t + tau - 1].any():
                flow = steps[t + tau - 1] @ flow
            if sparse.issparse(flow) and flow.nnz > 0.05 * n * n:
                flow = flow.toarray()
            if tau not in taus:
                continue
            nodes = np.flatnonzero(active[t : t + tau].any(axis=0))
            labels = n + np.arange(n)
            if len(nodes):
                among = flow if len(nodes) == n else flow[nodes][:, nodes]
                labels[nodes] = PEERS[peer](sparse.coo_array((among + among.T) / 2), omega[nodes])
            found = time.perf_counter()
            inside = (flow * np.equal.outer(labels, labels)).sum()
            stability[taus.index(tau), t] = inside - (np.bincount(labels, omega) ** 2).sum()
            scoring += time.perf_counter() - found
    return time.perf_counter() - began - scoring, stability
