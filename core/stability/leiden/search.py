"""Starts, rounds and levels: the part of the optimiser that all graphs share."""

from collections.abc import Callable

import numpy as np

from core.stability.jit import Stream, helper, kernel, uniform
from core.stability.leiden.dense import group_dense, merge_dense, move_dense
from core.stability.leiden.graph import (
    Graph,
    count_to,
    renumber,
    shuffled,
)
from core.stability.leiden.sparse import group_sparse, merge_sparse, move_sparse
from core.stability.partitions import Labels

# Further rounds gain less than a fresh start does.
_ROUNDS = 3
# Fresh starts end when one agrees with the best so far. A small problem is cheap, and its starts
# often agree on a poor answer, so it waits for more agreements: _TINY² / n² of them.
_STARTS = 4
_TINY = 32
_MAX_PATIENCE = 12
# A problem with more sparse entries gets one start, and a look at cancelling after each round.
_LARGE = 500_000
# So does one with more nodes, over which the luck of a start averages out.
_MANY_NODES = 10_000


def optimise(
    graph: Graph,
    smooth: bool,
    state: Stream,
    check: Callable[[], None],
    start: Labels | None = None,
) -> Labels:
    """The best partition found, numbered from 0. It is at least as good as `start`.

    A `smooth` graph, such as a walk of several steps, has few local optima: a first answer that a
    second round cannot improve needs no other start to confirm it.
    """
    labels = np.arange(graph.n, dtype=np.int32) if start is None else start.copy()
    if graph.n < 2:
        return labels
    if len(graph.weight) + graph.dense.size // 10 <= _LARGE and graph.n <= _MANY_NODES:
        patience = min(_MAX_PATIENCE, max(1, _TINY**2 // graph.n**2))
        return _search(graph, labels, patience, smooth and graph.n > _TINY, state)
    # Round 1 coarsens slowly, and on sparse rows its many levels all keep most entries.
    for round_ in (0, 2, _ROUNDS) if smooth and not graph.dense.size else range(_ROUNDS + 1):
        check()
        if not improve_once(graph, labels, round_, state) and round_:
            break
    return labels


@kernel
def _search(graph: Graph, labels: Labels, patience: int, smooth: bool, state: Stream) -> Labels:
    best, highest, agreed = labels, -np.inf, 0
    for start in range(_STARTS * patience):
        if start:
            labels = count_to(graph.n)
        if patience > 1 and start % 2:  # singletons lead to few answers, so add random starts
            for i in range(graph.n):
                labels[i] = int(uniform(state) * min(graph.n, 2 + start % 3))
        for round_ in range(_ROUNDS + 1):
            if not improve_once(graph, labels, round_, state) and round_:
                break
        if smooth and start == 0 and round_ == 1:
            break
        quality = _quality(graph, labels)
        if quality > highest:
            best, highest, agreed = labels, quality, 0
        agreed += quality == highest
        if agreed > patience:
            break
    return best


@kernel
def improve_once(graph: Graph, labels: Labels, round_: int, state: Stream) -> bool:
    """Improve `labels` in place, and say whether anything moved. The last round moves nodes only.

    Groups are joined for their total pull, which makes them large and the round fast, and in odd
    rounds for their mean pull, which keeps them small and finds other moves.
    """
    by_mean = round_ % 2 == 1
    level, communities, node_of = graph, labels, count_to(graph.n)
    if renumber(labels) == graph.n and graph.dense.size:  # moving is slow among singletons
        everyone = np.zeros(graph.n, np.int32)
        communities = group_dense(graph.dense, everyone, shuffled(graph.n, state), by_mean)[0]
    moved = False
    while True:
        order = shuffled(level.n, state)
        if level.dense.size:
            moved |= move_dense(level.dense, communities, order)
        else:
            moved |= move_sparse(level, communities, order)
        if renumber(communities) == level.n or round_ == _ROUNDS:
            break
        if level.dense.size:
            groups, sums = group_dense(level.dense, communities, order, by_mean)
            coarse = merge_dense(level, groups, sums)
        else:
            groups = group_sparse(level, communities, order, by_mean)
            coarse = merge_sparse(level, groups)
        if coarse.n == level.n:
            break
        coarse_communities = np.empty(coarse.n, np.int32)
        for i in range(level.n):
            coarse_communities[groups[i]] = communities[i]
        for i in range(graph.n):
            node_of[i] = groups[node_of[i]]
        level, communities = coarse, coarse_communities
    for i in range(graph.n):
        node_of[i] = communities[node_of[i]]
    for i in range(graph.n):
        labels[i] = node_of[i]
    renumber(labels)
    return moved


@helper
def _quality(graph: Graph, labels: Labels) -> float:
    """Stability, up to a constant and a factor of two."""
    n, dense, first, neighbour, weight, omega, q = graph
    total = 0.0
    if dense.size:
        for i in range(n):
            for j in range(np.uint64(i)):
                total += dense[i, j] if labels[j] == labels[i] else 0.0
        return 2 * total
    ends = np.zeros(n)
    for i in range(n):
        ends[labels[i]] += q[i]
    for i in range(n):
        total -= 2 * omega[i] * ends[labels[i]]
        for entry in range(np.uint64(first[i]), np.uint64(first[i + 1])):
            total += weight[entry] * (labels[np.uint32(neighbour[entry])] == labels[i])
    return total
