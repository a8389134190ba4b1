"""The random walk: one step in each snapshot, and where the walkers start."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.errors import InputError
from core.network import Network
from core.stability.jit import kernel

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]


class Walk(NamedTuple):
    """The rows of each M[t] for the nodes that have an edge in t. Other nodes keep their walker."""

    first_row: NDArray[np.int64]  # snapshot t has the rows first_row[t]:first_row[t + 1]
    source: Ints  # the node of each row
    first_move: NDArray[np.int64]  # row r has the moves first_move[r]:first_move[r + 1]
    target: Ints  # of each move; the first of a row is to stay put
    chance: Floats  # of each move
    omega: Floats  # (N,) each node's share of the walkers


def links_per_activation(network: Network, walk: Walk) -> float:
    """Edges for each active (node, snapshot), and at least 1."""
    return max(1.0, network.n_edges / max(1, len(walk.source)))


def activity_distribution(activity: Floats, m: float) -> Floats:
    """Where walkers settle in the activity-driven model with m links per activation."""
    load = activity + m * activity.mean()
    phi = np.mean(m * activity**2 / load) / (1 - np.mean(activity / load))
    omega = (m * activity + phi) / load
    return omega / omega.sum()


def temporal_walk(network: Network, weighted: bool, m: float | None = None) -> Walk:
    """M[t] = D⁻¹(A[t] + I), from the activity distribution."""
    walk = _walk(network, weighted, network.offsets, 1.0)
    activity = np.bincount(walk.source, minlength=network.n_nodes) / network.n_snapshots
    omega = activity_distribution(activity, m or links_per_activation(network, walk))
    return walk._replace(omega=omega)


def summed_walk(network: Network, weighted: bool, start: int, stop: int) -> Walk:
    """One step M = D⁻¹A on the sum of some snapshots, from π = out-degree / total.

    Its one-step stability is modularity. A node that edges only enter keeps its walker.
    """
    walk = _walk(network, weighted, network.offsets[[start, stop]], 0.0)
    pi = walk.omega / (walk.omega.sum() or 1)
    return walk._replace(target=walk.target.copy(), chance=walk.chance.copy(), omega=pi)


def _walk(network: Network, weighted: bool, bounds: NDArray[np.intp], stay: float) -> Walk:
    """A step for the edges between each two bounds. Its `omega` is the out-degree."""
    span = slice(bounds[0], bounds[-1])
    edges = np.ascontiguousarray(network.edges[span])
    weights = network.weights[span] if weighted else np.ones(len(edges))
    if len(edges) and not 0 <= weights.min() <= weights.max() < 1e200:
        raise InputError(
            "Walkers cannot follow weights that are negative or above 1e200. Use "
            "`weighted: false`, or upload the network with other weights."
        )
    return Walk(*_rows(edges, weights, bounds - bounds[0], network.n_nodes, network.directed, stay))


@kernel
def _rows(
    edges: Ints, weights: Floats, bounds: NDArray[np.intp], n: int, directed: bool, stay: float
) -> tuple[NDArray[np.int64], Ints, NDArray[np.int64], Ints, Floats, Floats]:
    """Sort each step's moves by source, add up the repeated ones, and divide by the row's sum."""
    most_rows = min(2 * len(edges), n * (len(bounds) - 1))
    first_row, first_move = np.zeros(len(bounds), np.int64), np.zeros(most_rows + 1, np.int64)
    source = np.empty(most_rows, np.int32)
    target = np.empty(2 * len(edges) + most_rows, np.int32)
    chance, degree = np.empty(len(target)), np.zeros(n)
    cursor = np.zeros(n, np.int64)  # a node's count of moves, and then where its next one goes
    written_at = np.full(n, -1, np.int64)  # of the latest move to each node
    n_rows = used = 0
    for step in range(len(bounds) - 1):
        for edge in range(bounds[step], bounds[step + 1]):
            for side in range(2):
                i = edges[edge, 1 + side]
                if not cursor[i]:
                    source[n_rows], cursor[i] = i, 1
                    n_rows += 1
                cursor[i] += not (directed and side)
        nodes = source[first_row[step] : n_rows]
        first_row[step + 1] = n_rows

        read = place = used
        for i in nodes:
            target[place], chance[place] = i, stay
            cursor[i], place = place + 1, place + cursor[i]
        for edge in range(bounds[step], bounds[step + 1]):
            for side in range(1 if directed else 2):
                i = edges[edge, 1 + side]
                target[cursor[i]], chance[cursor[i]] = edges[edge, 2 - side], weights[edge]
                cursor[i] += 1

        for k, i in enumerate(nodes):
            first, total = used, 0.0
            for move in range(read, cursor[i]):
                j, weight = target[move], chance[move]
                total += weight
                if written_at[j] < first:
                    target[used], chance[used], written_at[j] = j, 0.0, used
                    used += 1
                chance[written_at[j]] += weight
            degree[i] += total - stay
            if not total:
                chance[first] = total = 1.0
            for move in range(first, used):
                chance[move] /= total
            first_move[first_row[step] + k + 1] = used
            read, cursor[i] = cursor[i], 0
    return first_row, source[:n_rows], first_move, target[:used], chance[:used], degree
