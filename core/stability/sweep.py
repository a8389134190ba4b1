"""The optimal partition of each window, and the stability of its rivals there.

Windows that end together share one product, which grows backwards from that end. Each end has
its own random numbers, so ends can be done in any order, on any thread or worker.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from core.network import Network
from core.stability import shocks
from core.stability.jit import stream
from core.stability.leiden.search import optimise
from core.stability.partitions import Labels, Partition
from core.stability.product import Product
from core.stability.sizing import Size
from core.stability.spec import StabilitySpec
from core.stability.walk import Floats, Ints, Walk

_ROUNDING = 1e-13  # stabilities that differ by less are equal


class Windows(NamedTuple):
    """The findings for each window, in a grid of E ends by K taus, or of taus by starts."""

    communities: Ints  # (E, K, N), numbered from 0; -1 for an inactive node
    stability: Floats  # (E, K, 1 + rivals), the optimal partition's first
    error: Floats  # (E, K): the optimal stability on the sampled walk, less its real one
    evidence: Floats  # (E, K, ...): see `shocks.evidence`

    @classmethod
    def empty(cls, cells: tuple[int, int], size: Size, width: int) -> "Windows":
        return cls(
            np.full((*cells, size.n_nodes), -1, np.int32),
            np.full((*cells, 1 + size.n_rivals), np.nan),
            np.zeros(cells),
            np.zeros((*cells, 2, 2 * width, 3)),
        )


@dataclass(frozen=True)
class Sweep:
    network: Network
    spec: StabilitySpec
    size: Size
    check: Callable[[], None]

    def modularity_partition(self, walk: Walk, start: int, stop: int) -> Labels:
        """The communities of the walk on the sum of these snapshots."""
        state = stream(self.spec.seed, start, stop)
        one_step = np.zeros(1, np.int32)
        product = Product(walk, one_step, True, self.size.row_limit, state, self.check).extend_to(1)
        return product.spread(optimise(product.autocovariance(), False, state, self.check))

    def static_curve(self, summed: Walk, labels: Labels) -> Floats:
        """Markov stability on the summed network: for each tau, the least over steps up to it."""
        steps = np.zeros(self.size.taus[-1], np.int32)
        state = stream(self.spec.seed)
        product = Product(summed, steps, True, self.size.row_limit, state, self.check, labels)
        values = [product.extend_to(s + 1).stability(labels) for s in range(len(steps))]
        return np.minimum.accumulate(values)[np.array(self.size.taus) - 1]

    def fill(self, found: Windows, row: int, end: int, walk: Walk, rivals: list[Partition]) -> None:
        """Do the windows whose last snapshot is `end - 1`, into one row of `found`."""
        taus = [tau for tau in self.size.taus if tau <= end]
        snapshots = np.arange(end - 1, end - 1 - taus[-1], -1, dtype=np.int32)
        state = stream(self.spec.seed, end)
        covariance = self.spec.null_model == "covariance"
        limit = self.size.row_limit
        product = Product(walk, snapshots, covariance, limit, state, self.check)

        def stability(labels: Labels) -> float:
            if not product.sampled:
                return product.stability(labels)
            # One stream for every partition, so that no rival changes another's score.
            steps, same = snapshots[: product.n_steps], stream(self.spec.seed, end, 0, 0)
            narrow = Product(walk, steps, covariance, limit, same, self.check, labels)
            return narrow.extend_to(len(steps)).stability(labels)

        best, highest = np.empty(0, np.int32), 1 - float(walk.omega @ walk.omega)  # nobody moves
        for k, (shorter, tau) in enumerate(pairwise([0, *taus])):
            nodes = product.extend_to(tau).nodes
            if walk.first_row[end - tau] < walk.first_row[end - shorter]:  # it has new edges
                best = optimise(product.autocovariance(), tau > 1, state, self.check)
                highest = stability(product.spread(best))
            others = [rival.at(end - tau) for rival in rivals]
            scores = [stability(labels) for labels in others]
            for labels, score in zip(others, scores, strict=True):
                if score > highest + _ROUNDING:
                    start = np.unique(labels[nodes], return_inverse=True)[1].astype(np.int32)
                    improved = optimise(product.autocovariance(), tau > 1, state, self.check, start)
                    pairs = [(stability(product.spread(c)), c) for c in (start, improved)]
                    highest, best = max(pairs, key=lambda pair: pair[0])
            found.communities[row, k, nodes] = best
            found.stability[row, k] = max(highest, *scores), *scores
            if product.sampled:
                found.error[row, k] = product.stability(product.spread(best)) - highest
            shocks.evidence(walk, found.communities[row, k], end - tau, end, found.evidence[row, k])
