"""The partition with the highest stability, by the Leiden scheme (Traag and others, 2019).

A round moves nodes between communities, splits each community into well-knit groups, and repeats
with the groups as nodes. Moving, grouping and merging each have a form for a dense matrix and one
for sparse rows; everything above them is shared.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.stability.jit import Stream, helper, kernel, uniform
from core.stability.partitions import Labels
from core.stability.walk import Floats, Ints

Singles = NDArray[np.float32]

# Further rounds gain less than a fresh start does.
_ROUNDS = 3
# Fresh starts end when one agrees with the best so far. A small problem is cheap, and its starts
# often agree on a poor answer, so it waits for more agreements: _TINY² / n² of them.
_STARTS = 4
_TINY = 32
# A problem with more sparse entries gets one start, and a look at cancelling after each round.
_LARGE = 500_000
# A move must gain this share of the sums that it is read from, or it may be rounding error.
_TOLERANCE = 1e-5
_MAX_SWEEPS = 50


class Graph(NamedTuple):
    """The gain from putting two nodes together, which is symmetric and 0 for a node with itself.

    It is `dense[i, j]`; or, if that is empty, a sparse weight - omega[i] q[j] - q[i] omega[j].
    """

    n: int
    dense: Singles
    first: NDArray[np.int64]  # node i has the entries first[i]:first[i + 1]
    neighbour: Ints
    weight: Singles
    omega: Floats
    q: Floats


_NO_ROWS = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float32)


def dense_graph(gains: Singles) -> Graph:
    return Graph(len(gains), gains, *_NO_ROWS, np.empty(0), np.empty(0))


def sparse_graph(
    first: NDArray[np.int64], neighbour: Ints, weight: Singles, omega: Floats, q: Floats
) -> Graph:
    return Graph(len(omega), np.empty((0, 0), np.float32), first, neighbour, weight, omega, q)


def optimise(
    graph: Graph, state: Stream, check: Callable[[], None], start: Labels | None = None
) -> Labels:
    """The best partition found, numbered from 0. It is at least as good as `start`."""
    labels = np.arange(graph.n, dtype=np.int32) if start is None else start.astype(np.int32)
    if len(graph.weight) + graph.dense.size // 10 <= _LARGE:
        patience = min(12, max(1, _TINY**2 // max(1, graph.n) ** 2))
        return _search(graph, labels, _STARTS * patience, patience, 0, _ROUNDS + 1, state)
    for round_ in range(_ROUNDS + 1):
        check()
        labels = _search(graph, labels, 1, 1, round_, round_ + 1, state)
    return labels


@kernel
def _search(
    graph: Graph,
    labels: Labels,
    n_starts: int,
    patience: int,
    first_round: int,
    stop_round: int,
    state: Stream,
) -> Labels:
    best, highest, agreed = labels, -np.inf, 0
    for start in range(n_starts):
        if start:
            labels = _count_to(graph.n)
        if patience > 1 and start % 2:  # singletons lead to few answers, so add random starts
            for i in range(graph.n):
                labels[i] = int(uniform(state) * min(graph.n, 2 + start % 3))
        for round_ in range(first_round, stop_round):
            if not _round(graph, labels, round_, state) and round_:
                break
        quality = _quality(graph, labels) if n_starts > 1 else 0.0
        if quality > highest:
            best, highest, agreed = labels, quality, 0
        agreed += quality == highest
        if agreed > patience:
            break
    return best


@helper
def _round(graph: Graph, labels: Labels, round_: int, state: Stream) -> bool:
    """Improve `labels` in place, and say whether anything moved. The last round moves nodes only.

    Groups are joined for their total pull, which makes them large and the round fast, and in odd
    rounds for their mean pull, which keeps them small and finds other moves.
    """
    by_mean = round_ % 2 == 1
    level, communities, node_of = graph, labels, _count_to(graph.n)
    if _renumber(labels) == graph.n and graph.dense.size:  # moving is slow among singletons
        everyone = np.zeros(graph.n, np.int32)
        communities = _group_dense(graph.dense, everyone, _shuffled(graph.n, state), by_mean)[0]
    moved = False
    while True:
        order = _shuffled(level.n, state)
        if level.dense.size:
            moved |= _move_dense(level.dense, communities, order)
        else:
            moved |= _move_sparse(level, communities, order)
        if _renumber(communities) == level.n or round_ == _ROUNDS:
            break
        if level.dense.size:
            groups, sums = _group_dense(level.dense, communities, order, by_mean)
            coarse = _merge_dense(level, groups, sums)
        else:
            groups = _group_sparse(level, communities, order, by_mean)
            coarse = _merge_sparse(level, groups)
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
    _renumber(labels)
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


@helper
def _count_to(n: int) -> Ints:
    numbers = np.empty(n, np.int32)
    for i in range(n):
        numbers[i] = i
    return numbers


@helper
def _shuffled(n: int, state: Stream) -> Ints:
    order = np.empty(n, np.int32)
    for i in range(n):
        j = int(uniform(state) * (i + 1))
        order[i] = order[j]
        order[j] = i
    return order


@helper
def _renumber(labels: Labels) -> int:
    """Number labels below len(labels) from 0, in place, and count them."""
    number = np.zeros(len(labels), np.int32)
    count = 0
    for i, label in enumerate(labels):
        if not number[label]:
            count += 1
            number[label] = count
        labels[i] = number[label] - 1
    return count


@helper
def _move_dense(gains: Singles, labels: Labels, order: Ints) -> bool:
    """Move each node to its best community, or out on its own, until none gains by moving."""
    n = len(labels)
    n_slots = _renumber(labels)
    pull = np.empty((n + 1, n), np.float32)  # pull[c, i]: the gain between i and all of c
    size = np.zeros(n + 1, np.int32)
    for i, c in enumerate(labels):
        if size[c]:
            for j in range(n):
                pull[c, j] += gains[i, j]
        else:
            for j in range(n):
                pull[c, j] = gains[i, j]
        size[c] += 1
    live = _count_to(n + 1)  # the first n_slots are in use
    moved = False
    for _ in range(_MAX_SWEEPS):
        settled = True
        for i in order:
            own = labels[i]
            staying = pull[own, i] if size[own] > 1 else np.float32(0)
            best, highest = live[n_slots], np.float32(0)
            for k in range(n_slots):
                c = np.uint32(live[k])
                if pull[c, i] > highest and c != own:
                    best, highest = c, pull[c, i]
            if highest - staying <= _TOLERANCE * abs(staying):
                continue
            if not size[best]:
                n_slots += 1
                for j in range(n):
                    pull[best, j] = 0
            for j in range(n):
                pull[own, j] -= gains[i, j]
            for j in range(n):
                pull[best, j] += gains[i, j]
            labels[i] = best
            size[own] -= 1
            size[best] += 1
            if not size[own]:
                n_slots -= 1
                for k in range(n_slots):
                    if live[k] == own:
                        live[k], live[n_slots] = live[n_slots], own
            settled, moved = False, True
        if settled:
            break
    return moved


@helper
def _group_dense(
    gains: Singles, labels: Labels, order: Ints, by_mean: bool
) -> tuple[Labels, Singles]:
    """Let each node that is still alone join the best node or group of its own community.

    Returns the groups, numbered from 0, and the sum of the rows of each.
    """
    n = len(labels)
    bits = gains.view(np.int32)  # positive floats are ordered as their bits are
    sums = np.empty((n, n), np.float32)
    groups = np.empty(n, np.int32)
    alone_in = np.empty(n, np.int32)  # a node's community while it is alone, and then -1
    for i in range(n):
        alone_in[i] = labels[i]
    newest = np.zeros(n, np.int32)  # each community's groups as a linked list, counted from 1
    older = np.empty(n, np.int32)
    size = np.ones(n, np.float32)  # stays 1 unless `by_mean`
    n_groups = 0
    for i in order:
        community = alone_in[i]
        if community < 0:
            continue
        alone_in[i] = -1
        key = 0
        for j in range(n):
            key = max(key, (np.int64(bits[i, j]) << 32 | j) if alone_in[j] == community else 0)
        partner = key & 0xFFFFFFFF if key >> 32 else i
        best, highest = -1, gains[i, partner]
        g = newest[community] - 1
        while g >= 0:
            if sums[g, i] > highest * size[g]:
                best, highest = g, sums[g, i] / size[g]
            g = older[g] - 1
        if best < 0:
            best = n_groups
            n_groups += 1
            older[best], newest[community] = newest[community], n_groups
            groups[partner], alone_in[partner] = best, -1
            for j in range(n):
                sums[best, j] = gains[partner, j]
        if highest > 0:
            for j in range(n):
                sums[best, j] += gains[i, j]
            size[best] += by_mean
        groups[i] = best
    return groups, sums[:n_groups]


@helper
def _merge_dense(graph: Graph, groups: Labels, sums: Singles) -> Graph:
    n = len(sums)
    gains = np.zeros((n, n), np.float32)
    for i, g in enumerate(groups):
        for h in range(n):
            gains[g, h] += sums[h, i]
    for g in range(n):
        gains[g, g] = 0
    return Graph(n, gains, graph.first, graph.neighbour, graph.weight, graph.omega, graph.q)


@helper
def _move_sparse(graph: Graph, labels: Labels, order: Ints) -> bool:
    """As `_move_dense`, but after a first sweep it revisits only the neighbours of movers."""
    n, _, first, neighbour, weight, omega, q = graph
    starts, ends, size = np.zeros(n + 1), np.zeros(n + 1), np.zeros(n + 1, np.int32)
    for i, c in enumerate(labels):
        starts[c] += omega[i]
        ends[c] += q[i]
        size[c] += 1
    empty, n_empty = np.empty(n + 1, np.int32), 0
    for c in range(n, -1, -1):
        empty[n_empty] = c
        n_empty += size[c] == 0
    pull, touched = np.zeros(n + 1), np.empty(n + 1, np.int32)
    settled = np.zeros(n, np.int32)
    moved = False
    for _ in range(_MAX_SWEEPS):
        n_moves = 0
        for i in order:
            if settled[i]:
                continue
            settled[i] = True
            n_touched = 0
            for entry in range(np.uint64(first[i]), np.uint64(first[i + 1])):
                c = np.uint32(labels[np.uint32(neighbour[entry])])
                touched[n_touched] = c
                n_touched += pull[c] == 0
                pull[c] += weight[entry] + 1e-300
            own = labels[i]
            null = omega[i] * (ends[own] - q[i]) + q[i] * (starts[own] - omega[i])
            staying = pull[own] - null if size[own] > 1 else 0.0
            best, highest = empty[n_empty - 1], 0.0
            for k in range(n_touched):
                c = np.uint32(touched[k])
                gain = pull[c] - omega[i] * ends[c] - q[i] * starts[c]
                pull[c] = 0
                if gain > highest and c != own:
                    best, highest = c, gain
            if highest - staying <= _TOLERANCE * abs(staying):
                continue
            n_empty -= size[best] == 0
            labels[i] = best
            for c, sign in ((own, -1), (np.int32(best), 1)):
                starts[c] += sign * omega[i]
                ends[c] += sign * q[i]
                size[c] += sign
            if not size[own]:
                empty[n_empty] = own
                n_empty += 1
            for entry in range(np.uint64(first[i]), np.uint64(first[i + 1])):
                j = np.uint32(neighbour[entry])
                settled[j] &= labels[j] == best
            n_moves += 1
        if not n_moves:
            break
        moved = True
    return moved


@helper
def _group_sparse(graph: Graph, labels: Labels, order: Ints, by_mean: bool) -> Labels:
    """As `_group_dense`."""
    n, _, first, neighbour, weight, omega, q = graph
    groups, joined = _count_to(n), np.zeros(n, np.int32)
    starts, ends = np.empty(n), np.empty(n)
    for i in range(n):
        starts[i], ends[i] = omega[i], q[i]
    pull, touched = np.zeros(n), np.empty(n + 1, np.int32)
    for i in order:
        if joined[i]:
            continue
        n_touched = 0
        for entry in range(np.uint64(first[i]), np.uint64(first[i + 1])):
            g = np.uint32(groups[np.uint32(neighbour[entry])])
            touched[n_touched] = g
            n_touched += pull[g] == 0
            pull[g] += weight[entry] + 1e-300
        best, highest = i, 0.0
        for k in range(n_touched):
            g = np.uint32(touched[k])
            gain = (pull[g] - omega[i] * ends[g] - q[i] * starts[g]) * (labels[g] == labels[i])
            gain /= 1 + by_mean * joined[g]
            pull[g] = 0
            if gain > highest:
                best, highest = g, gain
        if best != i:
            groups[i] = best
            joined[best] += 1
            starts[best] += omega[i]
            ends[best] += q[i]
    _renumber(groups)
    return groups


@helper
def _merge_sparse(graph: Graph, groups: Labels) -> Graph:
    n_fine, dense, fine_first, fine_neighbour, fine_weight, fine_omega, fine_q = graph
    n = 0
    newest, older = np.zeros(n_fine, np.int32), np.empty(n_fine, np.int32)
    for i, g in enumerate(groups):
        n = max(n, g + 1)
        older[i], newest[g] = newest[g], i + 1
    first, omega, q = np.zeros(n + 1, np.int64), np.zeros(n), np.zeros(n)
    room = min(len(fine_neighbour), n * n) + 1
    neighbour, weight = np.empty(room, np.int32), np.empty(room, np.float32)
    pull, touched = np.zeros(n), np.empty(n + 1, np.int32)
    used = 0
    for g in range(n):
        n_touched = 0
        i = newest[g] - 1
        while i >= 0:
            omega[g] += fine_omega[i]
            q[g] += fine_q[i]
            for entry in range(np.uint64(fine_first[i]), np.uint64(fine_first[i + 1])):
                h = np.uint32(groups[np.uint32(fine_neighbour[entry])])
                touched[n_touched] = h
                n_touched += pull[h] == 0
                pull[h] += fine_weight[entry] + 1e-300
            i = older[i] - 1
        for k in range(n_touched):
            h = np.uint32(touched[k])
            neighbour[used], weight[used] = h, pull[h]
            used += h != g
            pull[h] = 0
        first[g + 1] = used
    return Graph(n, dense, first, neighbour[:used], weight[:used], omega, q)
