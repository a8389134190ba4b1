"""Moving, grouping and merging on a dense matrix, in passes along rows that vectorise."""

import numpy as np

from core.stability.jit import helper
from core.stability.leiden.graph import (
    MAX_SWEEPS,
    TOLERANCE,
    Graph,
    Singles,
    count_to,
    renumber,
)
from core.stability.partitions import Labels
from core.stability.walk import Ints


@helper
def move_dense(gains: Singles, labels: Labels, order: Ints) -> bool:
    """Move each node to its best community, or out on its own, until none gains by moving."""
    n = len(labels)
    n_slots = renumber(labels)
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
    live = count_to(n + 1)  # the first n_slots are in use
    moved = False
    for _ in range(MAX_SWEEPS):
        settled = True
        # Reading a column of `pull` is slow, so first find along its rows who might move.
        elsewhere = np.zeros(n, np.float32)
        for c in live[:n_slots]:
            for j in range(n):
                other = pull[c, j] if labels[j] != c else np.float32(0)
                elsewhere[j] = other if other > elsewhere[j] else elsewhere[j]
        for i in order:
            own = labels[i]
            staying = pull[own, i] if size[own] > 1 else np.float32(0)
            if elsewhere[i] <= staying:
                continue
            best, highest = live[n_slots], np.float32(0)
            for k in range(n_slots):
                c = np.uint32(live[k])
                if pull[c, i] > highest and c != own:
                    best, highest = c, pull[c, i]
            if highest - staying <= TOLERANCE * abs(staying):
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
def group_dense(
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
        key = np.int64(0)
        for j in range(n):
            key = max(
                key, (np.int64(bits[i, j]) << 32 | j) if alone_in[j] == community else np.int64(0)
            )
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
def merge_dense(graph: Graph, groups: Labels, sums: Singles) -> Graph:
    n = len(sums)
    gains = np.zeros((n, n), np.float32)
    for i, g in enumerate(groups):
        for h in range(n):
            gains[g, h] += sums[h, i]
    for g in range(n):
        gains[g, g] = 0
    return Graph(n, gains, graph.first, graph.neighbour, graph.weight, graph.omega, graph.q)
