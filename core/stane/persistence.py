"""Telling a change in the network from ties that merely last.

Where ties outlast a snapshot, a hidden entry is given away by its pair's ties just before and
after. Groups can learn those by heart, so validation finds some in a network that never changes.
But such ties come and go one by one, whereas a real change moves a node's ties the same way.
"""

from functools import cache
from itertools import combinations

import numpy as np

from core.stane.fitting import Starts
from core.stane.lanes import WIDTH, kernel
from core.stane.model import Floats, Labels
from core.stane.pairs import Pairs, count_bits, list_ends
from core.stane.problem import Problem

_LEAST_CARRIED, _MOST_CARRIED = 0.04, 0.95
_LEAST_CONTRAST = 4.0  # in standard deviations; the groups were picked to differ, along any axis
_MISLEADING = 0.3  # where less is carried over, validation is part of the evidence
_FEWEST_NODES = 20  # with fewer, even a plain change can fall short of that
_AXES = 6


def carry_over(pairs: Pairs) -> float:
    """The chance c that a pair keeps its state for the next snapshot, or 0 if that is negligible.

    Turnover grows as 1 - c^lag, so over two snapshots it is 1 + c times that over one.
    """
    if len(pairs.snapshots) < 3 or not (near := _turnover(pairs, 1)):
        return 0.0
    chance = _turnover(pairs, 2) / near - 1
    return min(chance, _MOST_CARRIED) if chance > _LEAST_CARRIED else 0.0


def count_distinct(problem: Problem, groups: Labels) -> int:
    """How many groups are left after merging those that differ only by unrelated ties."""
    pairs, parts = problem.pairs, [frozenset([k]) for k in np.unique(groups).tolist()]
    if len(parts) == 1 or pairs.n_nodes < _FEWEST_NODES or not (carried := carry_over(pairs)):
        return len(parts)
    least = _LEAST_CONTRAST * min(carried / _MISLEADING, 1)
    static = Starts(problem, _AXES, 0).static.canonical()
    axes = np.c_[np.ones(pairs.n_nodes), static.Z]  # blind to when a tie was there
    densities = pairs.densities

    @cache
    def contrast(two: tuple[frozenset[int], frozenset[int]]) -> float:
        problem.meter.on_pass()
        first, second = (np.flatnonzero(np.isin(groups, list(part))) for part in two)
        return _deviations(_moments(pairs, densities, first, second, axes))

    while len(parts) > 1:
        closest = min(combinations(parts, 2), key=contrast)
        if contrast(closest) >= least:
            break
        parts = [part for part in parts if part not in closest] + [closest[0] | closest[1]]
    return len(parts)


def _turnover(pairs: Pairs, lag: int) -> float:
    """Of the edges in two snapshots `lag` apart, the median share that are in only one."""
    seen = pairs.observed[:, lag:] & pairs.observed[:, :-lag]
    early, late = pairs.edges[:, :-lag] & seen, pairs.edges[:, lag:] & seen
    n_edges = count_bits(early) + count_bits(late)
    return float(np.median(count_bits(early ^ late) / np.maximum(n_edges, 1)))


def _deviations(moments: Floats) -> float:
    """How far the nodes' shifts exceed those of terms with random signs, on the clearest axis."""
    shifts, squares, fourths = moments
    moved = squares > 1e-30
    squares = np.where(moved, squares, 1)
    excess = np.sum(shifts**2 / squares - 1, axis=0, where=moved)
    variance = 2 * np.sum(1 - fourths / squares**2, axis=0, where=moved)
    return float(np.max(excess / np.sqrt(np.maximum(variance, 1))))


@kernel
def _moments(
    pairs: Pairs, densities: Floats, first: Labels, second: Labels, axes: Floats
) -> Floats:
    """(3, N, axes): for each node, the sums of its terms, their squares and their fourth powers.

    A term is a pair's ties in the `first` snapshots beyond their share of its ties in both, times
    the partner's position on an axis.
    """
    sums = np.zeros((3, *axes.shape))
    for tile in range(len(pairs.edges)):
        ends, linked = list_ends(pairs, tile), 0
        for bits in pairs.edges[tile]:
            linked |= bits
        for lane in range(WIDTH):
            if not linked >> lane & 1:
                continue
            ties, chances = _tally(pairs, tile, lane, densities, first)
            other_ties, other_chances = _tally(pairs, tile, lane, densities, second)
            if not ties + other_ties:
                continue
            surplus = (ties * other_chances - other_ties * chances) / (chances + other_chances)
            for side in range(2):
                node, partner = ends[side, lane], ends[1 - side, lane]
                for r in range(axes.shape[1]):
                    term = surplus * axes[partner, r]
                    sums[0, node, r] += term
                    sums[1, node, r] += term**2
                    sums[2, node, r] += term**4
    return sums


@kernel
def _tally(
    pairs: Pairs, tile: int, lane: int, densities: Floats, snapshots: Labels
) -> tuple[int, float]:
    """A pair's ties in these snapshots, and the summed density of those where it is observed."""
    ties, chances = 0, 0.0
    for t in snapshots:
        seen = pairs.observed[tile, t] >> lane & 1
        ties += pairs.edges[tile, t] >> lane & seen
        chances += seen * densities[t]
    return ties, chances
