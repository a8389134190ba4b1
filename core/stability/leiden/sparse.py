"""Moving, grouping and merging on sparse rows, in time that grows with their entries."""

import numpy as np

from core.stability.jit import helper, inlined
from core.stability.leiden.graph import (
    MAX_SWEEPS,
    TOLERANCE,
    Graph,
    count_to,
    renumber,
)
from core.stability.partitions import Labels
from core.stability.walk import Floats, Ints


@inlined
def _tally(graph: Graph, i: int, labels: Labels, pull: Floats, touched: Ints, count: int) -> int:
    """Add node i's weights to `pull` by label, list the new labels in `touched`, and count them."""
    for entry in range(np.uint64(graph.first[i]), np.uint64(graph.first[i + 1])):
        c = np.uint32(labels[np.uint32(graph.neighbour[entry])])
        touched[count] = c
        count += pull[c] == 0
        pull[c] += graph.weight[entry] + 1e-300  # never 0, which marks a label as not yet touched
    return count


@helper
def move_sparse(graph: Graph, labels: Labels, order: Ints) -> bool:
    """As `move_dense`, but after a first sweep it revisits only the neighbours of movers."""
    n, _, first, neighbour, _, omega, q = graph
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
    for _ in range(MAX_SWEEPS):
        n_moves = 0
        for i in order:
            if settled[i]:
                continue
            settled[i] = True
            n_touched = _tally(graph, i, labels, pull, touched, 0)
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
            if highest - staying <= TOLERANCE * abs(staying):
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
def group_sparse(graph: Graph, labels: Labels, order: Ints, by_mean: bool) -> Labels:
    """As `group_dense`."""
    n, omega, q = graph.n, graph.omega, graph.q
    groups, joined = count_to(n), np.zeros(n, np.int32)
    starts, ends = np.empty(n), np.empty(n)
    for i in range(n):
        starts[i], ends[i] = omega[i], q[i]
    pull, touched = np.zeros(n), np.empty(n + 1, np.int32)
    for i in order:
        if joined[i]:
            continue
        n_touched = _tally(graph, i, groups, pull, touched, 0)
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
    renumber(groups)
    return groups


@helper
def merge_sparse(graph: Graph, groups: Labels) -> Graph:
    n_fine, dense, _, fine_neighbour, _, fine_omega, fine_q = graph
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
            n_touched = _tally(graph, i, groups, pull, touched, n_touched)
            i = older[i] - 1
        for k in range(n_touched):
            h = np.uint32(touched[k])
            neighbour[used], weight[used] = h, pull[h]
            used += h != g
            pull[h] = 0
        first[g + 1] = used
    return Graph(n, dense, first, neighbour[:used], weight[:used], omega, q)
