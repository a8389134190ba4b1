"""The random walk: one step in each snapshot, and where the walkers start."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from core.network import Network

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]


class Walk(NamedTuple):
    """The rows of each M[t] for the nodes that have an edge in t. Other nodes keep their walker."""

    first_row: NDArray[np.int64]  # snapshot t has the rows first_row[t]:first_row[t + 1]
    source: Ints  # the node of each row
    first_move: NDArray[np.int64]  # row r has the moves first_move[r]:first_move[r + 1]
    target: Ints  # of each move; staying put is a move
    chance: Floats  # of each move
    omega: Floats  # (N,) each node's share of the walkers


def links_per_activation(network: Network) -> float:
    return max(1.0, network.n_edges / max(1, np.count_nonzero(_active(network))))


def activity_distribution(activity: Floats, m: float) -> Floats:
    """Where walkers settle in the activity-driven model with m links per activation."""
    load = activity + m * activity.mean()
    phi = np.mean(m * activity**2 / load) / (1 - np.mean(activity / load))
    omega = (m * activity + phi) / load
    return omega / omega.sum()


def temporal_walk(network: Network, weighted: bool, m: float) -> Walk:
    """M[t] = D⁻¹(A[t] + I), from the activity distribution."""
    active = _active(network)
    omega = activity_distribution(active.mean(axis=0), m)
    weights = network.weights if weighted else np.ones(network.n_edges)
    t, i, j = network.edges.T
    adjacency = _adjacency(active, t, i, j, weights, network.directed)
    return _walk(active, adjacency, np.ones(adjacency.shape[0]), omega)


def summed_walk(network: Network, weighted: bool, start: int, stop: int) -> Walk:
    """One step M = D⁻¹A on the sum of some snapshots, from π = out-degree / total.

    Its one-step stability is modularity. A node that edges only enter keeps its walker.
    """
    span = slice(network.offsets[start], network.offsets[stop])
    _, i, j = network.edges[span].T
    weights = network.weights[span] if weighted else np.ones(len(i))
    active = np.zeros((1, network.n_nodes), bool)
    active[0, i] = active[0, j] = True
    adjacency = _adjacency(active, np.zeros_like(i), i, j, weights, network.directed)
    degree = adjacency.sum(axis=1)
    pi = np.zeros(network.n_nodes)
    pi[active[0]] = degree / (degree.sum() or 1)
    return _walk(active, adjacency, 1.0 * (degree == 0), pi)


def _active(network: Network) -> NDArray[np.bool_]:
    """(T, N): whether a node has an edge, in either direction."""
    active = np.zeros((network.n_snapshots, network.n_nodes), bool)
    t, i, j = network.edges.T
    active[t, i] = active[t, j] = True
    return active


def _adjacency(
    active: NDArray[np.bool_], t: Ints, i: Ints, j: Ints, weights: Floats, directed: bool
) -> sparse.csr_array:
    """A row for each active (snapshot, node), and a column for each node."""
    row_of = np.cumsum(active, dtype=np.int32).reshape(active.shape)
    shape = (row_of[-1, -1], active.shape[1])
    forward = sparse.csr_array((weights, (row_of[t, i] - 1, j)), shape)
    if directed:
        return forward
    return forward + sparse.csr_array((weights, (row_of[t, j] - 1, i)), shape)


def _walk(
    active: NDArray[np.bool_], adjacency: sparse.csr_array, stay: Floats, omega: Floats
) -> Walk:
    source = np.nonzero(active)[1].astype(np.int32)
    first_stay = np.arange(len(source) + 1, dtype=np.int32)
    moves = adjacency + sparse.csr_array((stay, source, first_stay), adjacency.shape)
    return Walk(
        np.concatenate([[0], np.cumsum(active.sum(axis=1))]),
        source,
        moves.indptr.astype(np.int64),
        moves.indices.astype(np.int32, copy=False),
        moves.data / np.repeat(moves.sum(axis=1), np.diff(moves.indptr)),
        omega,
    )
