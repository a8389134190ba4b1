"""First guesses at the groups, from how alike the snapshots are."""

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage

from core.stane.lanes import inlined, kernel
from core.stane.model import Floats, Labels, in_order_of_appearance
from core.stane.pairs import Bits, Pairs

_LLOYD_ROUNDS = 20


class Likeness:
    """The inner products of the snapshots, and the groupings that they suggest."""

    def __init__(self, gram: Floats) -> None:
        self.gram, self.components = gram, principal_components(gram)

    def guesses(self, n_groups: int, contiguous: bool) -> list[Labels]:
        periods = segmentation(self.gram, n_groups)
        clusters = periods if contiguous else k_means(self.components, n_groups)
        return [periods] if np.array_equal(clusters, periods) else [clusters, periods]


def snapshot_gram(pairs: Pairs, ignore_density: bool) -> Floats:
    """(T, T): the share of the pairs observed in both snapshots that are edges in both."""
    edges = pairs.edges & pairs.observed
    gram = _overlaps(edges[edges.any(axis=1)]) / np.maximum(_overlaps(pairs.observed), 1)
    if not ignore_density:
        return gram
    lengths = np.sqrt(np.diag(gram)) + 1e-12
    return gram / lengths / lengths[:, None]


def principal_components(gram: Floats) -> Floats:
    """Each snapshot as a point, with the strongest component last."""
    centred = gram - gram.mean(axis=0) - gram.mean(axis=1)[:, None] + gram.mean()
    values, vectors = np.linalg.eigh(centred)
    return vectors * np.sqrt(np.maximum(values, 0))


def k_means(components: Floats, n_groups: int) -> Labels:
    """Lloyd's rounds from Ward's clusters, on the leading principal components."""
    points = components[:, -n_groups:]
    groups = cut_tree(linkage(points, "ward"), n_groups)[:, 0]
    for _ in range(_LLOYD_ROUNDS):
        centres = np.array([points[groups == k].mean(axis=0) for k in range(n_groups)])
        nearest = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        if len(set(nearest)) < n_groups or np.array_equal(nearest, groups):
            break
        groups = nearest
    return in_order_of_appearance(groups)


def segmentation(gram: Floats, n_groups: int) -> Labels:
    """The unbroken periods with the least k-means cost, by dynamic programming."""
    sums = np.pad(gram.cumsum(axis=0).cumsum(axis=1), (1, 0))
    index = np.arange(len(sums))
    length = index - index[:, None]
    block = np.diag(sums) + np.diag(sums)[:, None] - 2 * sums
    worth = np.where(length > 0, block / np.maximum(length, 1), -np.inf)  # of snapshots a to b - 1
    best, starts = worth[0], []
    for _ in range(n_groups - 1):
        extended = best[:, None] + worth
        best = extended.max(axis=0)
        starts.append(extended.argmax(axis=0))
    groups, end = np.zeros(len(gram), dtype=np.int64), len(gram)
    for start in reversed(starts):
        end = start[end]
        groups[end:] += 1
    return groups


def beyond_doubt(gram: Floats, groups: Labels) -> bool:
    """Whether any two snapshots of one group are closer than any two of different groups."""
    distances = np.diag(gram) + np.diag(gram)[:, None] - 2 * gram
    together = groups == groups[:, None]
    # A group of one or two can be an outlier, which is far from everything.
    return np.bincount(groups).min() >= 3 and distances[together].max() < distances[~together].min()


@inlined
def _count_bits(x: np.uint32) -> np.uint32:
    x = np.uint32(x - ((x >> 1) & 0x55555555))
    x = np.uint32((x & 0x33333333) + ((x >> 2) & 0x33333333))
    return np.uint32(np.uint32(((x + (x >> 4)) & 0x0F0F0F0F) * 0x01010101) >> 24)


@kernel
def _overlaps(bits: Bits) -> Labels:
    """(T, T): how many bits each two columns share."""
    n_snapshots = bits.shape[1]
    counts = np.zeros((n_snapshots, n_snapshots), dtype=np.int64)
    for start in range(0, len(bits), 256):  # a piece that stays in cache
        piece = np.ascontiguousarray(bits[start : start + 256].T)
        for s in range(n_snapshots):
            for t in range(s + 1):
                shared = np.uint32(0)
                for tile in range(piece.shape[1]):
                    shared = np.uint32(shared + _count_bits(piece[s, tile] & piece[t, tile]))
                counts[s, t] += shared
                counts[t, s] = counts[s, t]
    return counts
