"""First guesses at the groups, from how alike the snapshots are."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import pdist

from core.stane.lanes import inlined, kernel
from core.stane.model import Floats, Labels, Model, in_order_of_appearance
from core.stane.pairs import Bits, Pairs
from core.stane.sizing import MOST_LANDMARKS

_LLOYD_ROUNDS = 20
_UNUSUAL = 100  # of the landmarks
_KIN = 10  # a snapshot is unusual if fewer landmarks than this are like it


class Likeness:
    """The snapshots as points (T, dimensions), and the groupings that they suggest."""

    def __init__(self, points: Floats, landmarks: Labels) -> None:
        self.landmarks = landmarks
        centred = points - points.mean(axis=0)
        self.points = centred @ np.linalg.eigh(centred.T @ centred)[1]  # the strongest axis last

    def best(self, n_groups: int, contiguous: bool) -> Labels:
        return (self.periods if contiguous else self.clusters)(n_groups)

    def guesses(self, n_groups: int, contiguous: bool) -> list[Labels]:
        periods = self.periods(n_groups)
        clusters = periods if contiguous else self.clusters(n_groups)
        return [periods] if np.array_equal(clusters, periods) else [clusters, periods]

    def clusters(self, n_groups: int) -> Labels:
        """k-means on the leading principal components, from Ward's clusters of the landmarks."""
        points = self.points[:, -n_groups:]
        seeds = points[self.landmarks]
        ward = cut_tree(linkage(pdist(seeds), "ward"), n_groups)[:, 0]
        groups = _nearest_centre(points, seeds, ward)
        groups[self.landmarks] = ward
        for _ in range(_LLOYD_ROUNDS):
            nearest = _nearest_centre(points, points, groups)
            if len(set(nearest)) < n_groups or np.array_equal(nearest, groups):
                break
            groups = nearest
        return in_order_of_appearance(groups)

    def periods(self, n_groups: int) -> Labels:
        """The unbroken periods with the least k-means cost, of those that begin at landmarks."""
        best, starts = self._worth[0], []
        for _ in range(n_groups - 1):
            extended = best + self._worth.T
            best = extended.max(axis=1)
            starts.append(extended.argmax(axis=1))
        groups, end = np.zeros(len(self.points), dtype=np.int64), len(self.landmarks)
        for start in reversed(starts):
            end = start[end]
            groups[self.landmarks[end] :] += 1
        return groups

    def beyond_doubt(self, groups: Labels) -> bool:
        """Whether any two snapshots of one group are closer than any two of different groups."""
        # A group of one or two can be an outlier, which is far from everything.
        if np.bincount(groups[self.landmarks], minlength=groups.max() + 1).min() < 3:
            return False
        together = groups[:, None] == groups[self.landmarks]
        return bool(self._apart[together].max() < self._apart[~together].min())

    @cached_property
    def _apart(self) -> Floats:
        return _distances(self.points, self.points[self.landmarks])

    @cached_property
    def _worth(self) -> Floats:
        """What k-means gains from a period from each landmark to each later one, or the end."""
        cuts = np.r_[self.landmarks, len(self.points)]
        sums = np.pad(self.points.cumsum(axis=0), ((1, 0), (0, 0)))[cuts]
        length = cuts - cuts[:, None]
        return np.where(length > 0, _distances(sums, sums) / np.maximum(length, 1), -np.inf)


def snapshot_likeness(pairs: Pairs, ignore_density: bool) -> Likeness:
    """Points whose inner products are the shares of jointly observed pairs that are edges in both.

    In a long series, that holds where one of the two is a landmark (Nyström's approximation).
    """
    edges = pairs.edges & pairs.observed
    edges = edges[edges.any(axis=1)]
    lengths = np.sqrt(pairs.densities) + 1e-12

    def cosines(columns: Labels) -> Floats:
        shares = _overlaps(edges, columns) / np.maximum(_overlaps(pairs.observed, columns), 1)
        return shares / (lengths[:, None] * lengths[columns])

    landmarks, gram = _landmarks(len(lengths), cosines)
    if not ignore_density:
        gram *= lengths[:, None] * lengths[landmarks]
    values, vectors = np.linalg.eigh(gram[landmarks])
    noise = max(1e-9 * values[-1], -values[0])  # unobserved pairs make some values negative
    return Likeness(gram @ (vectors / np.sqrt(np.where(values > noise, values, np.inf))), landmarks)


def pattern_points(model: Model) -> Floats:
    """Points as far apart as the snapshots' dynamic parts, U diag(V) Uᵀ."""
    axes = np.concatenate(list(model.U), axis=1)
    values, vectors = np.linalg.eigh((axes.T @ axes) ** 2)
    roots = vectors * np.sqrt(np.maximum(values, 0))
    return (model.membership.T[:, :, None] * model.V[:, None]).reshape(len(model.V), -1) @ roots


def _landmarks(n_snapshots: int, cosines: Callable[[Labels], Floats]) -> tuple[Labels, Floats]:
    """The landmarks in order, and each snapshot's cosine with each.

    A long series has one in every stretch, at random because even steps could miss half a cycle.
    The snapshots least like these join them, or a brief regime would have too few to show.
    """
    if n_snapshots <= MOST_LANDMARKS:
        return np.arange(n_snapshots), cosines(np.arange(n_snapshots))
    stretches = np.linspace(1, n_snapshots, MOST_LANDMARKS - _UNUSUAL).astype(np.int64)
    spread = np.r_[0, np.random.default_rng(0).integers(stretches[:-1], stretches[1:])]
    alike = cosines(spread)
    unusual = np.argsort(np.sort(alike)[:, -_KIN], kind="stable")
    unusual = unusual[~np.isin(unusual, spread)][:_UNUSUAL]
    landmarks, order = np.unique(np.r_[spread, unusual], return_index=True)
    return landmarks, np.c_[alike, cosines(unusual)][:, order]


def _nearest_centre(points: Floats, members: Floats, groups: Labels) -> Labels:
    centres = np.array([members[groups == k].mean(axis=0) for k in range(groups.max() + 1)])
    return np.asarray(_distances(points, centres).argmin(axis=1))


def _distances(first: Floats, second: Floats) -> Floats:
    """Squared."""
    return np.sum(first**2, axis=1)[:, None] + np.sum(second**2, axis=1) - 2 * first @ second.T


@inlined
def _count_bits(x: np.uint32) -> np.uint32:
    x = np.uint32(x - ((x >> 1) & 0x55555555))
    x = np.uint32((x & 0x33333333) + ((x >> 2) & 0x33333333))
    return np.uint32(np.uint32(((x + (x >> 4)) & 0x0F0F0F0F) * 0x01010101) >> 24)


@kernel
def _overlaps(bits: Bits, landmarks: Labels) -> Labels:
    """(T, landmarks): how many bits each column shares with each landmark's."""
    counts = np.zeros((bits.shape[1], len(landmarks)), dtype=np.int64)
    for start in range(0, len(bits), 256):  # a piece that stays in cache
        piece = np.ascontiguousarray(bits[start : start + 256].T)
        for s in range(len(piece)):
            for column, t in enumerate(landmarks):
                shared = np.uint32(0)
                for tile in range(piece.shape[1]):
                    shared = np.uint32(shared + _count_bits(piece[s, tile] & piece[t, tile]))
                counts[s, column] += shared
    return counts
