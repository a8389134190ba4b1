"""Comparing partitions: variation of information, time-scales, and labels that follow communities.

Partitions here are numbered from 0, with -1 for an inactive node.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from core.stability.jit import helper, kernel
from core.stability.partitions import Labels
from core.stability.result import TimeScale
from core.stability.walk import Floats, Ints

# Partitions are alike within this many nats. Merging two of five equal communities costs 0.28.
_ALIKE = 0.3


@helper
def _overlaps(a: Labels, b: Labels, tally: Ints) -> Ints:
    """Rows of (label in a, label in b, nodes in both), where there are any.

    Labels in `a` are below its length. `tally` has a zero for each label in `b`, and keeps it.
    """
    newest, older = np.zeros(len(a), np.int32), np.empty(len(a), np.int32)
    n_labels = n_common = 0
    for i, label in enumerate(a):
        if label >= 0 and b[i] >= 0:
            older[i], newest[label] = newest[label], i + 1
            n_labels = max(n_labels, label + 1)
            n_common += 1
    rows, n = np.empty((n_common, 3), np.int32), 0
    for label in range(n_labels):
        first, i = n, newest[label] - 1
        while i >= 0:
            if not tally[b[i]]:
                rows[n, 0], rows[n, 1] = label, b[i]
                n += 1
            tally[b[i]] += 1
            i = older[i] - 1
        for row in range(first, n):
            rows[row, 2], tally[rows[row, 1]] = tally[rows[row, 1]], 0
    return rows[:n]


@helper
def _variation(a: Labels, b: Labels) -> tuple[float, bool]:
    """The variation of information among the nodes active in both, and whether they are alike."""
    in_a, in_b = np.zeros(len(a), np.int32), np.zeros(len(a), np.int32)
    rows = _overlaps(a, b, in_b)
    n = 0
    for row in range(len(rows)):
        in_a[rows[row, 0]] += rows[row, 2]
        in_b[rows[row, 1]] += rows[row, 2]
        n += rows[row, 2]
    if not n:
        return np.nan, False
    nats = joint = 0.0
    for row in range(len(rows)):
        both = float(rows[row, 2])
        nats += both / n * np.log(float(in_a[rows[row, 0]]) * in_b[rows[row, 1]] / (both * both))
        joint += both / n * np.log(n / both)
    return nats, nats < min(_ALIKE, joint / 2)  # a single community is like nothing


@kernel
def compare(communities: Ints, taus: NDArray[np.int64], t: int, maps: Floats, counts: Ints) -> None:
    """Fill in start t of the maps (persistence, scale, time) and counts (communities, inactive
    nodes, the tau until which the partition holds).
    """
    n_taus = 0
    for tau in taus:
        n_taus += t + tau <= communities.shape[1]
    for k in range(n_taus):
        own = communities[k, t]
        n_communities = n_inactive = 0
        for label in own:
            n_communities = max(n_communities, label + 1)
            n_inactive += label < 0
        counts[0, k, t], counts[1, k, t] = n_communities, n_inactive
        maps[0, k, t] = _variation(own, communities[0, t])[0]
        if t + taus[k] < communities.shape[1]:
            maps[2, k, t] = _variation(own, communities[k, t + 1])[0]
        counts[2, k, t] = taus[k]
        for longer in range(k + 1, n_taus):
            nats, alike = _variation(own, communities[longer, t])
            if longer == k + 1:
                maps[1, k, t] = nats
            if not alike:
                break
            counts[2, k, t] = taus[longer]


def time_scales(
    taus: Sequence[int], holds_until: Ints, n_communities: Ints, stability: Floats
) -> list[TimeScale]:
    """The longest ranges of taus that a partition lasts from at least half of the starts."""
    scales: list[TimeScale] = []
    for k, tau in enumerate(taus):
        for last in range(len(taus) - 1, k, -1):
            possible = (n_communities[k] > 0) & (n_communities[last] > 0)
            lasting = possible & (holds_until[k] >= taus[last])
            if scales and scales[-1].to_tau >= taus[last]:
                break
            if lasting.any() and 2 * lasting.sum() >= possible.sum():
                scale = TimeScale(
                    from_tau=tau,
                    to_tau=taus[last],
                    share_of_starts=lasting.sum() / possible.sum(),
                    n_communities=np.median(n_communities[k, lasting]),
                    stability=stability[last, lasting].mean(),
                )
                scales.append(scale)
    return scales


@kernel
def follow(communities: Ints, capacity: int) -> int:
    """Relabel (starts, nodes) in place so that labels follow communities, and count the labels.

    A community takes the free label that most of its nodes had at the previous start; failing
    that, the one they had before it vanished or they fell silent; failing that, a new one. An
    inactive node i gets the count plus i. `capacity` is the number of communities over all starts.
    """
    n_starts, n = communities.shape
    memory = np.full((2, n), -1, np.int32)  # each node's previous label, and its former one
    tally, claim = np.zeros(capacity, np.int32), np.zeros(capacity, np.int32)
    taken_at = np.full(capacity, -1, np.int32)
    n_labels = 0
    for t in range(n_starts):
        own = communities[t]
        label_of = np.full(n, -1, np.int32)
        for depth in range(2):
            rows = _overlaps(own, memory[depth], tally)
            _match(rows, label_of, claim, taken_at, t)
        for i in range(n):
            if own[i] >= 0:
                if label_of[own[i]] < 0:
                    label_of[own[i]], taken_at[n_labels] = n_labels, t
                    n_labels += 1
                own[i] = label_of[own[i]]
            previous, memory[0, i] = memory[0, i], own[i]
            if previous >= 0 and (own[i] < 0 or taken_at[previous] != t):
                memory[1, i] = previous
    for t in range(n_starts):
        for i in range(n):
            if communities[t, i] < 0:
                communities[t, i] = n_labels + i
    return n_labels


@helper
def _match(rows: Ints, label_of: Labels, claim: Ints, taken_at: Ints, t: int) -> None:
    """Pair communities with labels, largest overlap first: each round takes the mutual bests."""
    wish = np.zeros(len(label_of), np.int32)
    n = len(rows)
    while n:
        n_open = 0
        for row in range(n):
            community, label, both = rows[row, 0], rows[row, 1], rows[row, 2]
            if label_of[community] < 0 and taken_at[label] != t:
                rows[n_open, 0], rows[n_open, 1], rows[n_open, 2] = community, label, both
                wish[community], claim[label] = max(wish[community], both), max(claim[label], both)
                n_open += 1
        n = n_open
        for row in range(n):
            community, label, both = rows[row, 0], rows[row, 1], rows[row, 2]
            free = label_of[community] < 0 and taken_at[label] != t
            if free and both == wish[community] and both == claim[label]:
                label_of[community], taken_at[label] = label, t
        for row in range(n):
            wish[rows[row, 0]] = claim[rows[row, 1]] = 0
