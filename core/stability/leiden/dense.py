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
        # Reading a column of `pull` is slow, so each node's best offer is found along its rows.
        offer, offered_by = np.zeros(n, np.float32), np.full(n, -1, np.int32)
        for c in live[:n_slots]:
            for j in range(n):
                better = (pull[c, j] > offer[j]) & (labels[j] != c)
                offer[j] = pull[c, j] if better else offer[j]
                offered_by[j] = c if better else offered_by[j]
        for i in order:
            own, best = labels[i], offered_by[i]
            staying = pull[own, i] if size[own] > 1 else np.float32(0)
            if best < 0:
                best, highest = live[n_slots], np.float32(0)
            elif size[best] and best != own:
                highest = pull[best, i]  # it may have changed since the offer
            else:
                continue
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
    offer, offered_by = np.zeros(n, np.float32), np.full(n, -1, np.int32)  # the best from a group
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
        if offer[i] > gains[i, partner]:
            g = offered_by[i]
        else:
            g = np.int32(n_groups)
            n_groups += 1
            groups[partner], alone_in[partner] = g, -1
            for j in range(n):
                sums[g, j] = gains[partner, j]
            if partner == i:
                continue
        groups[i] = g
        size[g] += by_mean
        scale = np.float32(1) / size[g]
        for j in range(n):
            sums[g, j] += gains[i, j]
        for j in range(n):
            pull = sums[g, j] * scale
            better = ((pull > offer[j]) | (offered_by[j] == g)) & (alone_in[j] == community)
            offer[j] = pull if better else offer[j]
            offered_by[j] = g if better else offered_by[j]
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
